//! What a store must survive.

#![cfg(test)]

mod queries;
mod store;
mod trees;
