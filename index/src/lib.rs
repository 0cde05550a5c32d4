//! Keys and property indexes for the JSON items of the Lumbung storage engine.
