//! Collects the best rows of a search over several indexes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::hit::Hit;

/// A bound is summed in another order than the score, so it may round lower.
const ROUNDING_MARGIN: f64 = 1.0 + 1e-9;

/// The best rows so far, and all that tie with the last of them.
#[derive(Debug, Clone)]
pub struct TopRows {
    count: usize,
    /// The best `count` scores. Positive floats sort as their bits do.
    scores: BinaryHeap<Reverse<u64>>,
    /// The least score that is still wanted.
    threshold: f64,
    /// May hold rows that the threshold has since passed.
    rows: Vec<Hit>,
}

impl TopRows {
    /// Collects the best `count` rows.
    pub fn new(count: usize) -> Self {
        Self {
            count,
            scores: BinaryHeap::new(),
            threshold: if count == 0 {
                f64::INFINITY
            } else {
                f64::MIN_POSITIVE
            },
            rows: Vec::new(),
        }
    }

    /// Takes a row if it is among the best so far. Offer each row only once.
    pub fn offer(&mut self, row: Hit) {
        if row.score < self.threshold || row.score.is_nan() {
            return;
        }
        let bits = Reverse(row.score.to_bits());
        if self.scores.len() < self.count {
            self.scores.push(bits);
        } else if let Some(mut least) = self.scores.peek_mut() {
            *least = bits;
        }
        if let Some(Reverse(least)) = self
            .scores
            .peek()
            .filter(|_| self.scores.len() == self.count)
        {
            self.threshold = f64::from_bits(*least);
        }
        if self.rows.len() == self.rows.capacity() {
            self.drop_passed();
            self.rows.reserve(self.rows.len().max(32));
        }
        self.rows.push(row);
    }

    /// The rows by falling score, then by source and number. Ties can make them more than `count`.
    pub fn finish(mut self) -> Vec<Hit> {
        self.drop_passed();
        self.rows
            .sort_unstable_by_key(|row| (Reverse(row.score.to_bits()), row.source, row.row));
        self.rows
    }

    /// Whether a row that scores at most `bound` could be wanted.
    #[inline]
    pub(super) fn is_within_reach(&self, bound: f64) -> bool {
        bound * ROUNDING_MARGIN >= self.threshold
    }

    fn drop_passed(&mut self) {
        self.rows.retain(|row| row.score >= self.threshold);
    }
}
