//! Finds words, phrases and fuzzy terms, in memory and in tables alike.

use std::ops::Range;

use lumbung_search::text::{Statistics, Term, Word};
use roaring::RoaringBitmap;

use super::format::OUT_OF_ORDER;
use super::matches::Matches;
use super::posting::{Occurrence, Posting, postings_of};
use crate::section::Error;

/// What each kind of index provides. It cannot be named outside this module.
pub trait Lists {
    /// Why it could not be read.
    type Error: From<Error>;
    /// The occurrences of one stem.
    type List<'a>
    where
        Self: 'a;

    /// The lists of the stems that `word` matches.
    fn lists(&self, word: &Word) -> Result<Vec<Self::List<'_>>, Self::Error>;

    /// A list's postings in `rows`, ascending.
    fn postings(list: &Self::List<'_>, rows: &Range<u32>) -> Result<Vec<Posting>, Self::Error>;

    /// Appends a list's occurrences in `rows`.
    fn occurrences(
        list: &Self::List<'_>,
        rows: &Range<u32>,
        out: &mut Vec<Occurrence>,
    ) -> Result<(), Self::Error>;

    /// The rows that have a string at the path.
    fn text_rows(&self) -> Result<RoaringBitmap, Self::Error>;

    /// One more than the last of them.
    fn row_end(&self) -> u32;

    /// The sum of their word counts.
    fn words(&self) -> u64;

    /// Gives the word count of a row, which is 0 if it has no text.
    fn word_counts(&self) -> Result<impl Fn(u32) -> u32, Self::Error>;
}

/// The rows that have a term.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// Exactly those, live or not.
    pub rows: RoaringBitmap,
    /// The work it took: postings, or for a phrase or a fuzzy term occurrences.
    pub postings_read: u64,
}

/// What a [`MemoryIndex`](super::MemoryIndex) and a [`StoredIndex`](super::StoredIndex) answer.
/// Terms must be of the field's language.
pub trait TextIndex: Lists {
    /// The rows that have `term`.
    fn find(&self, term: &Term) -> Result<Found, Self::Error> {
        let mut postings_read = 0;
        let postings = term_postings(self, term, &(0..self.row_end()), &mut postings_read)?;
        let rows = RoaringBitmap::from_sorted_iter(postings.iter().map(|posting| posting.row));
        Ok(Found {
            rows: rows.map_err(|_| OUT_OF_ORDER)?,
            postings_read,
        })
    }

    /// Looks `terms` up once, for both the statistics of `rows` and a search among them. Each of
    /// `rows` counts as a document, with or without text.
    ///
    /// Besides the terms' postings it costs about the fewer of the rows inside and outside `rows`.
    /// `admit` is told the bytes that each distinct term takes, and its error ends the lookup.
    fn matches<E>(
        &self,
        terms: &[Term],
        rows: &RoaringBitmap,
        mut admit: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Result<Matches, E>, Self::Error> {
        let word_count = self.word_counts()?;
        let words_in = |rows: &RoaringBitmap| rows.iter().map(&word_count).map(u64::from).sum();
        let (words, is_every_row) = if rows.len() < u64::from(self.row_end() / 2) {
            (words_in(rows), false)
        } else if rows.contains_range(0..self.row_end()) {
            (self.words(), true)
        } else {
            let others = self.text_rows()? - rows;
            let words = self.words().checked_sub(words_in(&others));
            let words = words.ok_or(Error::Corrupt("the word counts exceed their sum"))?;
            (words, others.is_empty())
        };
        let span = rows.min().zip(rows.max());
        let span = span.map_or(0..0, |(first, last)| first..last.saturating_add(1));
        let (mut lists, mut postings_read) = (Vec::with_capacity(terms.len()), 0);
        let (mut list_of_term, mut hits) = (Vec::new(), Vec::new());
        for (number, term) in terms.iter().enumerate() {
            let earlier = terms.iter().take(number).position(|other| other == term);
            if let Some((&list, &count)) =
                earlier.and_then(|at| list_of_term.get(at).zip(hits.get(at)))
            {
                list_of_term.push(list);
                hits.push(count);
                continue;
            }
            let mut postings = term_postings(self, term, &span, &mut postings_read)?;
            if !is_every_row {
                postings.retain(|posting| rows.contains(posting.row));
            }
            for posting in &mut postings {
                posting.word_count = word_count(posting.row);
            }
            if let Err(error) = admit(postings.capacity() * size_of::<Posting>()) {
                return Ok(Err(error));
            }
            list_of_term.push(lists.len());
            hits.push(postings.len() as u64);
            lists.push(postings);
        }
        let statistics = Statistics {
            documents: rows.len(),
            words,
            hits,
        };
        Ok(Ok(Matches {
            lists,
            list_of_term,
            statistics,
            postings_read,
        }))
    }
}

impl<I: Lists> TextIndex for I {}

/// The postings of `term` in `rows`, ascending.
fn term_postings<I: Lists + ?Sized>(
    index: &I,
    term: &Term,
    rows: &Range<u32>,
    postings_read: &mut u64,
) -> Result<Vec<Posting>, I::Error> {
    // Where the phrase could start, given its words so far.
    let mut starts: Option<Vec<Occurrence>> = None;
    for word in term.words() {
        let lists = index.lists(word)?;
        if let ([list], 1) = (lists.as_slice(), term.word_count()) {
            let postings = I::postings(list, rows)?;
            *postings_read += postings.len() as u64;
            return Ok(postings);
        }
        let mut occurrences = Vec::new();
        for list in &lists {
            I::occurrences(list, rows, &mut occurrences)?;
        }
        *postings_read += occurrences.len() as u64;
        occurrences.sort();
        for place in word.places() {
            // The first word of a term has place 0.
            let starts = starts.get_or_insert_with(|| occurrences.clone());
            if place > 0 {
                retain_followed_by(starts, &occurrences, place);
            }
        }
        if starts.as_ref().is_some_and(Vec::is_empty) {
            break;
        }
    }
    Ok(starts.map_or_else(Vec::new, |starts| postings_of(&starts)))
}

/// Keeps the starts that have one of `occurrences` so many words after them. Both ascend.
fn retain_followed_by(starts: &mut Vec<Occurrence>, occurrences: &[Occurrence], words: u32) {
    let mut occurrences = occurrences.iter().peekable();
    starts.retain(|&start| {
        let position = start.position.saturating_add(words);
        let wanted = Occurrence { position, ..start };
        while occurrences.next_if(|found| **found < wanted).is_some() {}
        occurrences.peek() == Some(&&wanted)
    });
}
