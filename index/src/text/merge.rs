//! Merges stored indexes into that of a compacted table, without analysing any text.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::format::OUT_OF_ORDER;
use super::posting::Occurrence;
use super::search::Lists;
use super::stored::StoredIndex;
use super::writer::{Lengths, SectionWriter};
use crate::section::{Error, MergeInput, SectionBytes};

/// In a list that may have doubled, and again while it is sorted.
const HEAP_BYTES_PER_OCCURRENCE: u64 = 3 * size_of::<Occurrence>() as u64;
const HEAP_BYTES_PER_STEM: u64 = 40;
const HEAP_BYTES_PER_ROW: u64 = 16;

impl<B: SectionBytes> MergeInput<'_, StoredIndex<B>> {
    fn rows(&self) -> Range<u32> {
        let count = u32::try_from(self.new_rows.len()).unwrap_or(u32::MAX);
        self.first_row..self.first_row.saturating_add(count)
    }

    fn keep_lengths(&self, lengths: &mut Lengths) -> Result<(), B::Error> {
        let (text_rows, word_count) = (self.index.text_rows()?, self.index.word_counts()?);
        for (row, new_row) in self.rows().zip(self.new_rows) {
            if let Some(new_row) = new_row.filter(|_| text_rows.contains(row)) {
                lengths.set(new_row, word_count(row))?;
            }
        }
        Ok(())
    }

    fn keep_occurrences(&self, number: u32, kept: &mut Vec<Occurrence>) -> Result<(), B::Error> {
        let keep = |old: Occurrence| kept.extend(old.renumbered(self.first_row, self.new_rows));
        Ok(self.index.list(number)?.occurrences(&self.rows(), keep)?)
    }

    fn stem(&self, number: u32) -> Result<Option<&str>, B::Error> {
        let exists = number < self.index.header.stems;
        exists.then(|| self.index.stem(number)).transpose()
    }
}

/// The section that [`MemoryIndex::write`](super::MemoryIndex::write) would make of the kept rows
/// under their new numbers, byte for byte. There must be an input, and all of one field.
pub fn merge<B: SectionBytes>(
    inputs: &[MergeInput<'_, StoredIndex<B>>],
) -> Result<Vec<u8>, B::Error> {
    let mut fingerprints = inputs.iter().map(|input| input.index.fingerprint());
    let fingerprint = fingerprints.next();
    let shared = fingerprint.filter(|first| fingerprints.all(|other| other == *first));
    let fingerprint = shared.ok_or(Error::MixedPolicies)?;

    let mut lengths = Lengths::default();
    // Each input's next stem, the input's place, and the stem's number there.
    let mut heads = BinaryHeap::new();
    for (place, input) in inputs.iter().enumerate() {
        input.keep_lengths(&mut lengths)?;
        heads.extend(input.stem(0)?.map(|stem| Reverse((stem, place, 0))));
    }
    let mut writer = SectionWriter::new(fingerprint, lengths)?;
    let mut kept = Vec::new();
    while let Some(Reverse((stem, place, number))) = heads.pop() {
        #[expect(clippy::indexing_slicing, reason = "the place came from `inputs`")]
        let input = &inputs[place];
        input.keep_occurrences(number, &mut kept)?;
        match input.stem(number + 1)? {
            Some(next) if next <= stem => return Err(OUT_OF_ORDER.into()),
            next => heads.extend(next.map(|next| Reverse((next, place, number + 1)))),
        }
        if heads.peek().is_none_or(|Reverse((next, ..))| *next != stem) {
            writer.add(stem, &mut kept)?;
        }
    }
    Ok(writer.finish()?)
}

/// About how much memory a merge of all of `index` takes besides its output: the longest list, the
/// dictionary and the rows' lengths.
pub fn merge_heap_bytes<B: SectionBytes>(index: &StoredIndex<B>) -> Result<u64, B::Error> {
    let mut longest = 0;
    for number in 0..index.header.stems {
        longest = longest.max(index.list(number)?.occurrence_count());
    }
    Ok(u64::from(longest) * HEAP_BYTES_PER_OCCURRENCE
        + u64::from(index.header.stems) * HEAP_BYTES_PER_STEM
        + u64::from(index.header.row_end) * HEAP_BYTES_PER_ROW)
}
