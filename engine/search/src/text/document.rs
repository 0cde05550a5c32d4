//! An item's text after analysis.

use super::term::Term;

/// The stems of a text, in order and without stop words.
#[derive(Debug, Clone, Default)]
pub struct Document {
    /// The stems, with nothing between them.
    text: String,
    ends: Vec<usize>,
}

impl Document {
    /// Its length for BM25, which leaves out stop words.
    pub fn word_count(&self) -> u32 {
        self.ends.len().try_into().unwrap_or(u32::MAX)
    }

    /// Its stems. The position of each is its number in this order.
    pub fn stems(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let range = std::mem::replace(&mut start, end)..end;
            &self.text[range]
        })
    }

    /// How often `term` occurs. Occurrences of a phrase may overlap.
    pub fn frequency(&self, term: &Term) -> u32 {
        let Some(last_place) = term.word_count().checked_sub(1) else {
            return 0;
        };
        // Shift-and: bit `n` says that the phrase up to its place `n` ends at this stem.
        let (mut matched, mut frequency) = (0_u128, 0_u32);
        for stem in self.stems() {
            matched = term.places_matching(stem, matched << 1 | 1);
            frequency = frequency.saturating_add((matched >> last_place) as u32);
        }
        frequency
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    /// Adds the stem that `append` appends, if it says that it did.
    pub(super) fn push_with(&mut self, append: impl FnOnce(&mut String) -> bool) {
        if append(&mut self.text) {
            self.ends.push(self.text.len());
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.text.capacity() + self.ends.capacity() * size_of::<usize>()
    }
}
