//! From text to a tree, and from parts of the tree back to text.

mod clauses;
mod expression;
mod lexer;
mod operand;
mod parser;
mod printer;
pub(crate) mod tree;

#[cfg(feature = "search")]
pub(crate) use parser::TEXT_BYTES_MAX;
pub(crate) use parser::{DEPTH_MAX, Entry, parse};
pub(crate) use printer::{print, quote};
