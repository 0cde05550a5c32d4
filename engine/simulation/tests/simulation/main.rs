//! What a store must survive.

#![cfg(test)]

mod store;
mod trees;
