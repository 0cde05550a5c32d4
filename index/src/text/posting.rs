//! Where a stem occurs, word by word and row by row.

/// One word of one row's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    pub(super) row: u32,
    /// How many words precede it, not counting stop words.
    pub(super) position: u32,
}

impl Occurrence {
    /// The same in a new table, given the new numbers from `first_row` on, unless it is dropped.
    #[inline]
    pub(super) fn renumbered(self, first_row: u32, new_rows: &[Option<u32>]) -> Option<Self> {
        let row = (*new_rows.get(self.row.checked_sub(first_row)? as usize)?)?;
        Some(Self { row, ..self })
    }
}

/// A row that has a term, with all that its score for that term needs.
#[derive(Debug, Clone, Copy)]
pub struct Posting {
    pub(super) row: u32,
    pub(super) frequency: u32,
    /// Set by [`TextIndex::matches`](super::TextIndex::matches).
    pub(super) word_count: u32,
}

impl Posting {
    pub(super) fn new(row: u32, frequency: u32) -> Self {
        Self {
            row,
            frequency,
            word_count: 0,
        }
    }
}

/// Counts ascending occurrences by row.
pub(super) fn postings_of(occurrences: &[Occurrence]) -> Vec<Posting> {
    let mut postings = Vec::<Posting>::with_capacity(occurrences.len());
    for occurrence in occurrences {
        match postings.last_mut() {
            Some(last) if last.row == occurrence.row => last.frequency += 1,
            _ => postings.push(Posting::new(occurrence.row, 1)),
        }
    }
    postings
}
