//! Words, phrases and their BM25 scores.
