//! What a store must survive.

#![cfg(test)]

mod trees;
