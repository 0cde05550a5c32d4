//! Vectors and their distances.
