//! Every term that was added, in the order of arrival, and how to sort some of them.

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub(super) row: u32,
    /// Its path's node.
    pub(super) column: u32,
    /// Where its term is in [`Log::terms`].
    pub(super) term: u32,
    /// The entry before it in the same column.
    pub(super) previous: u32,
}

/// All columns share it, so that adding only appends and a rare path costs no allocation.
#[derive(Debug, Default)]
pub(super) struct Log {
    pub(super) entries: Vec<Entry>,
    /// Each term follows its length, in two bytes.
    pub(super) terms: Vec<u8>,
}

/// A row and its term, with enough of the term at hand to do most comparisons.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Posting {
    pub(super) key: u64,
    pub(super) row: u32,
    pub(super) term: u32,
}

/// A key holds this many bytes of a term, then a byte that counts them, or is one more if the
/// term goes on.
const KEY_BYTES: usize = 7;

pub(super) fn key(rest: &[u8]) -> u64 {
    match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF | (KEY_BYTES as u64 + 1),
        None => {
            let shifts = (1..=KEY_BYTES).rev().map(|byte| byte * 8);
            rest.iter()
                .zip(shifts)
                .fold(rest.len() as u64, |key, (&byte, shift)| {
                    key | u64::from(byte) << shift
                })
        }
    }
}

impl Log {
    /// Stores the term that `put` appends, and returns where it is.
    pub(super) fn push_term(&mut self, put: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let start = self.terms.len();
        self.terms.extend_from_slice(&[0, 0]);
        put(&mut self.terms);
        if let Some((length, term)) = self
            .terms
            .get_mut(start..)
            .and_then(<[u8]>::split_first_chunk_mut)
        {
            *length = (term.len() as u16).to_le_bytes();
        }
        start as u32
    }

    pub(super) fn term(&self, at: u32) -> &[u8] {
        let stored = self
            .terms
            .get(at as usize..)
            .and_then(<[u8]>::split_first_chunk);
        stored
            .and_then(|(length, rest)| rest.get(..u16::from_le_bytes(*length).into()))
            .unwrap_or_default()
    }

    pub(super) fn posting(&self, term: u32, row: u32) -> Posting {
        Posting {
            key: key(self.term(term)),
            row,
            term,
        }
    }

    /// Sorts by term, keeping the order of equals. Afterwards equal terms have equal `term`.
    pub(super) fn sort(&self, postings: &mut [Posting]) {
        self.sort_from(postings, KEY_BYTES);
    }

    /// The keys hold the bytes just before `depth`, and all bytes before those are equal.
    fn sort_from(&self, postings: &mut [Posting], depth: usize) {
        postings.sort_by_key(|posting| posting.key);
        for tied in postings.chunk_by_mut(|a, b| a.key == b.key) {
            let [first, _, ..] = *tied else { continue };
            if usize::from(first.key as u8) > KEY_BYTES {
                for posting in tied.iter_mut() {
                    posting.key = key(self.term(posting.term).get(depth..).unwrap_or_default());
                }
                self.sort_from(tied, depth + KEY_BYTES);
            } else {
                tied.iter_mut()
                    .for_each(|posting| posting.term = first.term);
            }
        }
    }
}
