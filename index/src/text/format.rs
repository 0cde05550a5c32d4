//! The parts of a section, each with its encoding and its decoding.

use std::ops::Range;

use lumbung_sstable::varint;

use super::packed::{Packed, bits_for, pack, packed_bytes};
use super::posting::{Occurrence, Posting};
use crate::section::{Error, Fields};

const VERSION: u8 = 1;
pub(super) const HEADER_BYTES: u64 = 26;
pub(super) const RECORD_BYTES: usize = 12;

#[derive(Debug, Clone, Copy)]
pub(super) struct Header {
    /// Bits in a row's word count.
    pub(super) length_bits: u8,
    pub(super) fingerprint: u64,
    /// One more than the last row with text.
    pub(super) row_end: u32,
    pub(super) stems: u32,
    /// The sum of the word counts.
    pub(super) words: u64,
}

impl Header {
    pub(super) fn encode(&self) -> Vec<u8> {
        let fields: [&[u8]; _] = [
            &[VERSION, self.length_bits],
            &self.fingerprint.to_le_bytes(),
            &self.row_end.to_le_bytes(),
            &self.stems.to_le_bytes(),
            &self.words.to_le_bytes(),
        ];
        fields.concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let mut fields = Fields(bytes);
        let [version] = fields.array()?;
        if version != VERSION {
            return Err(Error::UnknownVersion(version));
        }
        Ok(Self {
            length_bits: u8::from_le_bytes(fields.array()?),
            fingerprint: u64::from_le_bytes(fields.array()?),
            row_end: fields.u32()?,
            stems: fields.u32()?,
            words: u64::from_le_bytes(fields.array()?),
        })
    }

    /// Where the bit of each row is, which says whether it has text.
    pub(super) fn row_set(&self) -> Range<u64> {
        HEADER_BYTES..HEADER_BYTES + packed_bytes(self.row_end, 1)
    }

    /// Where the word count of each row is.
    pub(super) fn lengths(&self) -> Range<u64> {
        let start = self.row_set().end;
        start..start + packed_bytes(self.row_end, self.length_bits)
    }

    pub(super) fn row_bits(&self) -> u8 {
        bits_for(self.row_end)
    }
}

/// One stem of the dictionary. Its text and its list end where those of the next record start.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) prefix: u32,
    /// From the start of the first stem.
    pub(super) stem_start: u32,
    /// From the start of the section.
    pub(super) list_start: u32,
}

impl Record {
    pub(super) fn encode(self, out: &mut Vec<u8>) {
        out.extend(self.prefix.to_be_bytes());
        out.extend(self.stem_start.to_le_bytes());
        out.extend(self.list_start.to_le_bytes());
    }

    #[inline]
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let mut fields = Fields(bytes);
        Ok(Self {
            prefix: u32::from_be_bytes(fields.array()?),
            stem_start: fields.u32()?,
            list_start: fields.u32()?,
        })
    }
}

/// The first bytes of a stem, as a number that sorts as they do.
pub(super) fn prefix_of(stem: &str) -> u32 {
    let mut bytes = stem.bytes();
    u32::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
}

/// The rows that have one stem, how often, and where.
pub struct List<'a> {
    rows: Packed<'a>,
    /// For each row, how many occurrences up to its last are not the first in their row. Most lists
    /// have few or none, so this is smaller than the end of the row's positions, which it gives.
    repeats: Packed<'a>,
    positions: Packed<'a>,
}

impl<'a> List<'a> {
    /// Appends the list of `occurrences`, which ascend.
    pub(super) fn encode(occurrences: &[Occurrence], row_bits: u8, out: &mut Vec<u8>) {
        let by_row = || occurrences.chunk_by(|a, b| a.row == b.row);
        let positions = || occurrences.iter().map(|occurrence| occurrence.position);
        let row_count = by_row().count();
        let repeat_count = occurrences.len() - row_count;
        // At least one, so that a list's bytes bound what reading it allocates.
        let position_bits = bits_for(positions().fold(1, u32::max));
        varint::put(out, row_count as u64);
        varint::put(out, repeat_count as u64);
        out.push(position_bits);
        pack(
            out,
            by_row().flat_map(<[_]>::first).map(|first| first.row),
            row_bits,
        );
        let repeats = by_row().scan(0, |repeats, in_row| {
            *repeats += in_row.len() as u32 - 1;
            Some(*repeats)
        });
        pack(out, repeats, bits_for(repeat_count as u32));
        pack(out, positions(), position_bits);
    }

    pub(super) fn decode(bytes: &'a [u8], row_bits: u8) -> Result<Self, Error> {
        let mut fields = Fields(bytes);
        let (row_count, repeat_count) = (fields.varint()?, fields.varint()?);
        let [position_bits] = fields.array()?;
        let count = row_count
            .checked_add(repeat_count)
            .filter(|_| position_bits > 0);
        let count = count.ok_or(Error::Corrupt("a list's counts are impossible"))?;
        Ok(Self {
            rows: Packed::take(&mut fields.0, row_count, row_bits)?,
            repeats: Packed::take(&mut fields.0, row_count, bits_for(repeat_count))?,
            positions: Packed::take(&mut fields.0, count, position_bits)?,
        })
    }

    pub(super) fn row_count(&self) -> u32 {
        self.rows.count()
    }

    pub(super) fn occurrence_count(&self) -> u32 {
        self.positions.count()
    }

    /// Its postings in `rows`, without their word counts.
    pub(super) fn postings(&self, rows: &Range<u32>) -> Result<Vec<Posting>, Error> {
        let (numbers, mut before) = self.seek(rows);
        let pairs = self
            .rows
            .iter(numbers.clone())
            .zip(self.repeats.iter(numbers));
        let postings = Vec::from_iter(pairs.map(|(row, repeats)| {
            let more = repeats.wrapping_sub(std::mem::replace(&mut before, repeats));
            Posting::new(row, more.saturating_add(1))
        }));
        let is_sound = postings.is_sorted_by(|a, b| a.row < b.row);
        is_sound.then_some(postings).ok_or(OUT_OF_ORDER)
    }

    /// Visits its occurrences in `rows`, in order.
    pub(super) fn occurrences(
        &self,
        rows: &Range<u32>,
        mut visit: impl FnMut(Occurrence),
    ) -> Result<(), Error> {
        let (numbers, before) = self.seek(rows);
        let mut start = numbers.start.saturating_add(before);
        let pairs = self
            .rows
            .iter(numbers.clone())
            .zip(self.repeats.iter(numbers.clone()));
        for (number, (row, repeats)) in numbers.zip(pairs) {
            let end = (number + 1).saturating_add(repeats);
            if end <= start {
                return Err(OUT_OF_ORDER);
            }
            for position in self.positions.iter(start..end) {
                visit(Occurrence { row, position });
            }
            start = end;
        }
        Ok(())
    }

    /// The numbers of the postings in `rows`, and the repeats before the first.
    fn seek(&self, rows: &Range<u32>) -> (Range<u32>, u32) {
        let numbers = self.rows.count_below(rows.start)..self.rows.count_below(rows.end);
        let previous = numbers.start.checked_sub(1);
        (
            numbers,
            previous
                .and_then(|number| self.repeats.get(number))
                .unwrap_or(0),
        )
    }
}

pub(super) const OUT_OF_ORDER: Error = Error::Corrupt("stems or postings are out of order");
