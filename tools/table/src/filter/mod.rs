//! `$filter`: what it can say, and what that means.

mod lexer;
mod parser;
mod tree;

pub(crate) use lexer::quoted;
pub(crate) use parser::parse;
pub(crate) use tree::{Filter, Operator, Test};
