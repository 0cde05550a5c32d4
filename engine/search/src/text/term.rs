//! What a query searches for: a word or a phrase, exact or fuzzy.

/// The most edits that a fuzzy term allows in a word.
pub const DISTANCE_MAX: u8 = 2;
/// The most words in a phrase, not counting stop words.
pub const PHRASE_WORDS_MAX: u32 = u128::BITS;
/// The longest text of a term.
pub const TERM_BYTES_MAX: usize = 4096;

/// Why some text is not a [`Term`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TermError {
    /// The distance is above [`DISTANCE_MAX`].
    #[error("the distance of a fuzzy term must be 0 to {DISTANCE_MAX}, not {0}")]
    Distance(u8),
    /// The text is beyond [`TERM_BYTES_MAX`] or [`PHRASE_WORDS_MAX`].
    #[error(
        "a full-text term may have {PHRASE_WORDS_MAX} words and {TERM_BYTES_MAX} bytes at most; \
         split it into several terms"
    )]
    TooLong,
}

/// A word or phrase after analysis. The default is [empty](Self::is_empty).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Term {
    /// Each only once, in the order of their first places.
    words: Vec<Word>,
    word_count: u32,
}

/// One word of a [`Term`], however often that repeats it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word {
    stem: String,
    /// What was typed, if the word is fuzzy and that is not its stem. A slip can look like a
    /// suffix: `markes` is one edit from `market`, but its stem is two.
    spelling: Option<String>,
    /// The stems that it has once a slip in its suffix is mended, sorted.
    mended_stems: Vec<String>,
    distance: u8,
    /// The [`letters`] of the stem and the spelling together.
    letters: u64,
    /// A bit for each place in the phrase that it has.
    places: u128,
}

impl Term {
    /// Whether its text had only stop words, or no word at all. Then it matches nothing.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Those that a text needs in order to have all of `terms`. No text has an
    /// [empty](Self::is_empty) one, so these count only if there is no other.
    pub fn required(terms: &[Self]) -> impl Iterator<Item = &Self> {
        let are_all_empty = terms.iter().all(Self::is_empty);
        (terms.iter()).filter(move |term| are_all_empty || !term.is_empty())
    }

    /// How many words it has, without stop words. More than one make a phrase.
    pub fn word_count(&self) -> u32 {
        self.word_count
    }

    /// Its distinct words.
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    pub(super) fn push(
        &mut self,
        stem: String,
        typed: &str,
        mut mended_stems: Vec<String>,
        distance: u8,
    ) -> Result<(), TermError> {
        let place = 1_u128.checked_shl(self.word_count);
        let place = place.ok_or(TermError::TooLong)?;
        self.word_count += 1;
        let spelling = (distance > 0 && typed != stem).then(|| typed.into());
        mended_stems.retain(|mended| !is_within(mended, &stem, distance));
        mended_stems.sort_unstable();
        let is_same = |word: &&mut Word| word.stem == stem && word.spelling == spelling;
        match self.words.iter_mut().find(is_same) {
            Some(word) => word.places |= place,
            None => self.words.push(Word {
                letters: letters(&stem) | spelling.as_deref().map_or(0, letters),
                stem,
                spelling,
                mended_stems,
                distance,
                places: place,
            }),
        }
        Ok(())
    }

    /// Those of the places in `wanted` whose word matches `stem`.
    pub(super) fn places_matching(&self, stem: &str, wanted: u128) -> u128 {
        let words = self.words.iter();
        words
            .take_while(|word| word.places.trailing_zeros() <= wanted.ilog2())
            .filter(|word| word.places & wanted != 0 && word.matches(stem))
            .fold(0, |places, word| places | word.places & wanted)
    }
}

impl Word {
    /// The only stem that it matches, unless it is fuzzy.
    pub fn exact_stem(&self) -> Option<&str> {
        (self.distance == 0).then_some(&self.stem)
    }

    /// Whether a word of a text with this `stem` is an occurrence of it.
    pub fn matches(&self, stem: &str) -> bool {
        if let Some(own) = self.exact_stem() {
            return own == stem;
        }
        if self
            .mended_stems
            .binary_search_by(|own| own.as_str().cmp(stem))
            .is_ok()
        {
            return true;
        }
        // Each letter that only `stem` has takes an edit, which rules out most stems cheaply.
        if (letters(stem) & !self.letters).count_ones() > self.distance.into() {
            return false;
        }
        let is_near = |own: &String| is_within(own, stem, self.distance);
        is_near(&self.stem) || self.spelling.as_ref().is_some_and(is_near)
    }

    /// Where it stands in the phrase, counting from 0.
    pub fn places(&self) -> impl Iterator<Item = u32> {
        (0..=self.places.ilog2()).filter(|place| self.places >> place & 1 == 1)
    }
}

/// The set of its characters, in which several share a bit.
fn letters(text: &str) -> u64 {
    text.chars()
        .fold(0, |set, c| set | 1 << (u32::from(c) % 64))
}

/// Whether so many insertions, deletions and substitutions of characters turn `a` into `b`.
fn is_within(a: &str, b: &str, edits: u8) -> bool {
    let Some(fewer) = edits.checked_sub(1) else {
        return a == b;
    };
    if a.len().abs_diff(b.len()) > edits.into() && a.is_ascii() && b.is_ascii() {
        return false;
    }
    let (mut a, mut b) = (a.chars(), b.chars());
    loop {
        let (a_from_here, b_from_here) = (a.as_str(), b.as_str());
        match (a.next(), b.next()) {
            (None, None) => return true,
            (one, other) if one == other => {}
            _ => {
                return is_within(a.as_str(), b.as_str(), fewer)
                    || is_within(a.as_str(), b_from_here, fewer)
                    || is_within(a_from_here, b.as_str(), fewer);
            }
        }
    }
}
