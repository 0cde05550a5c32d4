//! The immutable table format of the Lumbung storage engine.
