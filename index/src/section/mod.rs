//! What the inverted, vector and full-text indexes share. Each is stored as a section of a table.

mod error;
mod merge_input;
mod reader;

pub use error::Error;
pub(crate) use error::offset;
pub use merge_input::MergeInput;
pub use reader::SectionBytes;
pub(crate) use reader::{Fields, OUT_OF_BOUNDS, partition_point, read};
