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

/// A word or stem of up to 15 bytes, lowest byte first, with its length in the highest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Short(u128);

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
        let key = Short::new(word);
        let slot = key.and_then(|key| self.slot(key));
        let cached = slot.filter(|(word, _)| Some(*word) == key);
        if !cached.is_some_and(|(_, stem)| stem.push_to(out)) {
            self.push_uncached(word, out);
            if let Some(entry) = key.zip(Short::new(out.split_at(start).1)) {
                self.remember(entry);
            }
        }
        out.len() > start
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    pub(super) fn push_uncached(&self, word: &str, out: &mut String) {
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
        let hash = word.0.wrapping_mul(GOLDEN_RATIO) >> 96;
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

impl Short {
    fn new(text: &str) -> Option<Self> {
        // In registers, since a wide load just after a short copy stalls.
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        let (low, high) = match text.as_bytes().split_first_chunk() {
            Some((_, high)) if high.len() >= 8 => return None,
            Some((low, high)) => (u64::from_le_bytes(*low), number(high)),
            None => (number(text.as_bytes()), 0),
        };
        let high = high | (text.len() as u64) << 56;
        Some(Self(u128::from(high) << 64 | u128::from(low)))
    }

    /// Appends the text, and returns whether it could.
    fn push_to(self, out: &mut String) -> bool {
        let bytes = self.0.to_le_bytes();
        let length = (self.0 >> 120) as usize;
        if length == 0 {
            return true;
        }
        let text = str::from_utf8(bytes.split_at(length).0);
        text.map(|text| out.push_str(text)).is_ok()
    }
}
