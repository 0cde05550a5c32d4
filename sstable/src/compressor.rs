//! Chooses a dictionary for the rows to come, and tells when they have outgrown it.
//!
//! A table takes over an older table's dictionary where that is nearly as good as a new one. The
//! tables of a tree then share it, and a compaction copies their values without compressing them again.

use bytes::Bytes;

use crate::lz4::{DICTIONARY_BYTES_MAX, Encoder, ROW_BYTES_MAX};
use crate::row::{Head, Row, Rows, Stored};
use crate::training;

/// A dictionary is this part of the rows that it is made from, so a small table has a small one.
const DICTIONARY_DIVISOR: usize = 32;
const DICTIONARY_BYTES_MIN: usize = 256;
/// The rows to gather for a dictionary of the full size.
pub(crate) const TRAINING_BYTES: usize = DICTIONARY_DIVISOR * DICTIONARY_BYTES_MAX;
/// This part of their bytes is the sample, and this part of the others tries the dictionary out.
const SAMPLE_DIVISOR: usize = 4;
const TRIAL_DIVISOR: usize = 16;
/// LZ4 finds no match in less.
const VALUE_BYTES_MIN: usize = 16;
/// The dictionary's compression ratio is checked after each so many bytes of values. It is replaced
/// once they take this much more room than in its trial.
const STRETCH_BYTES: usize = 512 << 10;
const GROWTH_MAX: f64 = 1.2;
/// An older table's dictionary is taken over unless values take this much more room with it.
const INHERITED_GROWTH_MAX: f64 = 1.05;
/// Where no dictionary was of use, later rows get another chance.
const STRETCHES_WITHOUT_MAX: usize = 16;

pub(crate) struct Compressor {
    pub(crate) dictionary: Vec<u8>,
    /// The dictionaries of other tables that have been compared with it, and whether each is equal.
    compared: Vec<(Bytes, bool)>,
    encoder: Encoder,
    packed: Vec<u8>,
    trial: Tally,
    stretch: Tally,
    stretches: usize,
    pub(crate) is_stale: bool,
}

/// The bytes of some values, before and after compression.
#[derive(Clone, Copy, Default)]
struct Tally {
    plain_bytes: usize,
    stored_bytes: usize,
}

impl Tally {
    fn share(self) -> f64 {
        self.stored_bytes as f64 / self.plain_bytes.max(1) as f64
    }
}

fn leans_on_dictionary(row: Head<'_>) -> bool {
    row.value_bytes >= VALUE_BYTES_MIN && row.key.len() + row.value_bytes <= ROW_BYTES_MAX
}

/// Picks rows at even steps, so that they have one in `divisor` of the bytes of values.
fn one_in(divisor: usize) -> impl FnMut(&Row<'_>) -> bool {
    let (mut seen_bytes, mut picked_bytes) = (0, 0);
    move |row| {
        let is_picked = picked_bytes * divisor <= seen_bytes;
        seen_bytes += row.value.len();
        picked_bytes += usize::from(is_picked) * row.value.len();
        is_picked
    }
}

impl Compressor {
    /// One for rows like `rows`. It has no dictionary unless that saves more than its two copies take.
    pub(crate) fn for_rows(rows: &Rows, inherited: &[u8]) -> Self {
        let (sample, mut others): (Vec<_>, Vec<_>) =
            (rows.iter().filter(|row| leans_on_dictionary(row.head())))
                .partition(one_in(SAMPLE_DIVISOR));
        let value_bytes: usize = sample
            .iter()
            .chain(&others)
            .map(|row| row.value.len())
            .sum();
        let bytes_max = (value_bytes / DICTIONARY_DIVISOR).min(DICTIONARY_BYTES_MAX);
        if bytes_max < DICTIONARY_BYTES_MIN || others.is_empty() {
            return Self::new(Vec::new(), &[]);
        }
        others.retain(one_in(TRIAL_DIVISOR));
        let sample = Vec::from_iter(sample.iter().map(|row| row.value)).concat();
        let mut with = Self::new(training::train(&sample, bytes_max), &others);
        if (1..=(2 * bytes_max).min(DICTIONARY_BYTES_MAX)).contains(&inherited.len()) {
            let inherited = Self::new(inherited.to_vec(), &others);
            if inherited.trial.share() <= with.trial.share() * INHERITED_GROWTH_MAX {
                with = inherited;
            }
        }
        let without = Self::new(Vec::new(), &others);
        let saved_bytes = (without.trial.share() - with.trial.share()) * value_bytes as f64;
        match saved_bytes > 2.0 * with.dictionary.len() as f64 {
            true => with,
            false => without,
        }
    }

    fn new(dictionary: Vec<u8>, trial: &[Row<'_>]) -> Self {
        let mut new = Self {
            encoder: Encoder::new(&dictionary),
            dictionary,
            compared: Vec::new(),
            packed: Vec::new(),
            trial: Tally::default(),
            stretch: Tally::default(),
            stretches: 0,
            is_stale: false,
        };
        trial.iter().for_each(|row| _ = new.compress(*row));
        new.trial = std::mem::take(&mut new.stretch);
        new
    }

    /// The stored form of a row's value: compressed if that is shorter, and otherwise as it is.
    pub(crate) fn compress<'a>(&'a mut self, row: Row<'a>) -> &'a [u8] {
        if row.value.len() < VALUE_BYTES_MIN {
            return row.value;
        }
        self.encoder.compress(row.key, row.value, &mut self.packed);
        self.count(row.head(), self.packed.len().min(row.value.len()));
        match self.packed.len() < row.value.len() {
            true => &self.packed,
            false => row.value,
        }
    }

    /// Whether another table's `stored` form of a row's value can stand for its own.
    pub(crate) fn takes_over(&mut self, row: Head<'_>, stored: Stored<'_>) -> bool {
        let is_taken = self.has_dictionary(stored.dictionary);
        if is_taken {
            self.count(row, stored.value.len());
        }
        is_taken
    }

    fn has_dictionary(&mut self, other: &Bytes) -> bool {
        // The clones keep the addresses from being used again.
        let known = (self.compared.iter()).rfind(|(known, _)| std::ptr::eq(&**known, &**other));
        known.map(|(_, is_equal)| *is_equal).unwrap_or_else(|| {
            let is_equal = self.dictionary == *other;
            self.compared.push((other.clone(), is_equal));
            is_equal
        })
    }

    fn count(&mut self, row: Head<'_>, stored_bytes: usize) {
        if !leans_on_dictionary(row) {
            return;
        }
        self.stretch.plain_bytes += row.value_bytes;
        self.stretch.stored_bytes += stored_bytes;
        if self.stretch.plain_bytes >= STRETCH_BYTES {
            self.stretches += 1;
            self.is_stale = std::mem::take(&mut self.stretch).share()
                > self.trial.share() * GROWTH_MAX
                || (self.dictionary.is_empty() && self.stretches >= STRETCHES_WITHOUT_MAX);
        }
    }
}
