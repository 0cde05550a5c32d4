//! Evaluates the search functions, and the scores that rank items.

mod score;
mod text;
mod vector;

pub use score::Score;
pub use text::TextQuery;
pub use vector::{VectorOptions, VectorQuery};
