//! Turns text into stems.

use unicode_segmentation::UnicodeSegmentation;

use super::document::Document;
use super::language::Language;
use super::stemmer::Stemmer;
use super::term::{DISTANCE_MAX, TERM_BYTES_MAX, Term, TermError};

/// Longer words are cut here, in items and terms alike.
const WORD_BYTES_MAX: usize = 128;
/// How far from the end of a word a slip can hide its suffix.
const SUFFIX_LETTERS_MAX: usize = 8;

/// Analyses texts and terms of one language. It is cheap to make, and gets faster with use.
///
/// ```
/// use lumbung_search::text::{Analyzer, Language};
///
/// let mut analyzer = Analyzer::new(Language::English);
/// let phrase = analyzer.term("red bicycle", 0)?;
/// let misspelt = analyzer.term("bycycle", 2)?;
/// let document = analyzer.analyze("Two red bicycles, and a blue bicycle.");
/// assert_eq!(document.word_count(), 4);
/// assert_eq!(document.frequency(&phrase), 1);
/// assert_eq!(document.frequency(&misspelt), 2);
/// # Ok::<(), lumbung_search::text::TermError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Analyzer {
    stemmer: Stemmer,
    word: String,
    document: Document,
}

impl Analyzer {
    /// An analyser for `language`.
    pub fn new(language: Language) -> Self {
        Self {
            stemmer: Stemmer::new(language),
            word: String::new(),
            document: Document::default(),
        }
    }

    /// What to search for: a word, or a phrase if `text` has several. Each word may be up to
    /// `distance` edits away from the one that it matches.
    pub fn term(&mut self, text: &str, distance: u8) -> Result<Term, TermError> {
        if distance > DISTANCE_MAX {
            return Err(TermError::Distance(distance));
        }
        if text.len() > TERM_BYTES_MAX {
            return Err(TermError::TooLong);
        }
        let mut term = Term::default();
        for word in text.unicode_words() {
            normalize(word, &mut self.word);
            let mut stem = String::new();
            if self.stemmer.push_stem(&self.word, &mut stem) {
                let mended = (distance > 0).then(|| mended_stems(&self.word, &self.stemmer));
                term.push(stem, &self.word, mended.unwrap_or_default(), distance)?;
            }
        }
        Ok(term)
    }

    /// The stems of an item's text.
    pub fn analyze(&mut self, text: &str) -> &Document {
        self.document.clear();
        for word in text.unicode_words() {
            normalize(word, &mut self.word);
            self.document
                .push_with(|stems| self.stemmer.push_stem(&self.word, stems));
        }
        &self.document
    }

    /// The memory that it keeps between calls.
    pub fn heap_bytes(&self) -> usize {
        self.stemmer.heap_bytes() + self.word.capacity() + self.document.heap_bytes()
    }
}

/// A slip in a suffix keeps the stemmer from cutting it: `runnimg` is far from `run`. So these are
/// the stems of the words that are one edit away from `typed`, near its end, and have a suffix.
fn mended_stems(typed: &str, stemmer: &Stemmer) -> Vec<String> {
    let (mut stems, places) = (Vec::new(), typed.char_indices().map(|(place, _)| place));
    for place in places.chain([typed.len()]).rev().take(SUFFIX_LETTERS_MAX) {
        let (start, end) = typed.split_at(place);
        let rest = end.split_at(end.ceil_char_boundary(1)).1;
        let edits =
            ('a'..='z').flat_map(|letter| [end, rest].map(|end| format!("{start}{letter}{end}")));
        for word in edits.chain([format!("{start}{rest}")]) {
            let mut stem = String::new();
            stemmer.push_uncached(&word, &mut stem);
            if !stem.is_empty() && stem != word && !stems.contains(&stem) {
                stems.push(stem);
            }
        }
    }
    stems
}

/// Puts `word` in lower case, with the apostrophe that stop words and stemmers know.
fn normalize(word: &str, out: &mut String) {
    let (word, _) = word.split_at(word.floor_char_boundary(WORD_BYTES_MAX));
    out.clear();
    if word.is_ascii() {
        out.push_str(word);
        out.make_ascii_lowercase();
    } else {
        out.extend(word.chars().flat_map(char::to_lowercase).map(|c| match c {
            '‘' | '’' => '\'',
            // Lower case has two sigmas where upper case has one.
            'ς' => 'σ',
            other => other,
        }));
    }
}
