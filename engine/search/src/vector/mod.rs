//! Vectors and their distances.
//!
//! A vector is a JSON array of numbers. It is read as `f32`, which holds every [`VectorDataType`]
//! exactly, and a [`DistanceFunction`] compares two of them.

#[cfg(feature = "scoring")]
mod distance;
mod read;
#[cfg(test)]
mod tests;
mod types;

pub use read::{VectorError, read_vector, vector_of};
pub use types::{DistanceFunction, VectorDataType};
