//! Words, phrases and their BM25 scores.
//!
//! An analyser cuts text into Unicode words, puts them in lower case, drops stop words and stems
//! the rest. It treats an item's text and a query's terms alike, so a phrase matches where its
//! stems are neighbours once the stop words are gone.

#[cfg(feature = "scoring")]
mod analyzer;
#[cfg(feature = "scoring")]
mod bm25;
#[cfg(feature = "scoring")]
mod document;
mod language;
#[cfg(feature = "scoring")]
mod stemmer;
#[cfg(feature = "scoring")]
mod term;
#[cfg(test)]
#[cfg(feature = "scoring")]
mod tests;

pub use language::{Language, UnknownLanguage};
#[cfg(feature = "scoring")]
pub use {
    analyzer::Analyzer,
    bm25::{Bm25, Statistics},
    document::Document,
    term::{DISTANCE_MAX, PHRASE_WORDS_MAX, TERM_BYTES_MAX, Term, TermError, Word},
};

/// Rises whenever some text would give other stems, so that indexes made before are rebuilt.
pub const ANALYZER_VERSION: u32 = 1;
