//! The write-ahead log of the Lumbung storage engine.
