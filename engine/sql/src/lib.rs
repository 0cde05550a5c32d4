//! The query language of the Lumbung storage engine.
