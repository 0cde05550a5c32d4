//! Drops stop words and stems the others, remembering recent answers.

use std::collections::HashSet;
use std::sync::LazyLock;

use frostem::Algorithm;

use super::language::Language;

/// The list that Microsoft publishes for Azure Cosmos DB, in `azure-databases-docs` (CC BY 4.0).
static ENGLISH_STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());

/// Fewer words than this are not worth a cache.
const SLOTS_MIN: usize = 64;
const SLOTS_MAX: usize = 16 * 1024;
/// The longest word or stem that is cached.
const SHORT_BYTES_MAX: usize = 15;

/// A word or stem, padded with zeros, and then its length.
type Short = [u8; SHORT_BYTES_MAX + 1];

#[derive(Debug, Clone)]
pub(super) struct Stemmer {
    language: Language,
    /// Words with their stems, where a stop word's is empty. Each word has one slot that it can be
    /// in, so no choice of words makes a lookup slow.
    slots: Vec<(Short, Short)>,
    /// Since the cache last grew.
    misses: usize,
}

impl Stemmer {
    pub(super) fn new(language: Language) -> Self {
        Self {
            language,
            slots: Vec::new(),
            misses: 0,
        }
    }

    /// Appends the stem of a lower-case `word`, and returns whether it has one.
    pub(super) fn push_stem(&mut self, word: &str, out: &mut String) -> bool {
        let start = out.len();
        let key = shorten(word);
        let slot = key.and_then(|key| self.slot(key));
        let slot = slot.filter(|(word, _)| Some(*word) == key);
        match slot.and_then(|(_, stem)| widen(stem)) {
            Some(stem) => out.push_str(stem),
            None => {
                self.push_uncached(word, out);
                if let Some(entry) = key.zip(shorten(out.split_at(start).1)) {
                    self.remember(entry);
                }
            }
        }
        out.len() > start
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    fn push_uncached(&self, word: &str, out: &mut String) {
        let algorithm = match self.language {
            Language::English if ENGLISH_STOP_WORDS.contains(word) => return,
            Language::English => Algorithm::English,
            Language::French => Algorithm::French,
            Language::German => Algorithm::German,
            Language::Italian => Algorithm::Italian,
            Language::Portuguese | Language::BrazilianPortuguese => Algorithm::Portuguese,
            Language::Spanish => Algorithm::Spanish,
        };
        out.push_str(&frostem::Stemmer::new(algorithm).stem(word));
    }

    fn slot(&mut self, word: Short) -> Option<&mut (Short, Short)> {
        const GOLDEN_RATIO: u128 = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835;
        let hash = u128::from_le_bytes(word).wrapping_mul(GOLDEN_RATIO) >> 96;
        let number = (hash as u64 * self.slots.len() as u64) >> 32;
        self.slots.get_mut(number as usize)
    }

    fn remember(&mut self, entry: (Short, Short)) {
        self.misses += 1;
        let slots = (self.slots.len() * 4).max(SLOTS_MIN);
        if slots <= SLOTS_MAX && self.misses >= slots / 2 {
            self.slots = vec![Default::default(); slots];
            self.misses = 0;
        }
        if let Some(slot) = self.slot(entry.0) {
            *slot = entry;
        }
    }
}

fn shorten(text: &str) -> Option<Short> {
    let mut short = Short::default();
    let [bytes @ .., length] = &mut short;
    bytes
        .get_mut(..text.len())?
        .copy_from_slice(text.as_bytes());
    *length = text.len() as u8;
    Some(short)
}

fn widen([bytes @ .., length]: &Short) -> Option<&str> {
    str::from_utf8(bytes.get(..usize::from(*length))?).ok()
}
