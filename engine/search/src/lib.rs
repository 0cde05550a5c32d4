//! What makes one item a better match than another: text analysis, BM25 and vector distances.
//!
//! Queries apply these to single items, and the indexes to whole tables, so both give the same
//! scores. This crate knows no index, query or storage.

pub mod text;
pub mod vector;
