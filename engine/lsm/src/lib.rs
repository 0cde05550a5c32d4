//! The LSM trees of the Lumbung storage engine.
