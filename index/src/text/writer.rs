//! Writes a section, for a flush and for a merge alike.

use super::format::{Header, List, OUT_OF_ORDER, Record, prefix_of};
use super::packed::{bits_for, pack};
use super::posting::Occurrence;
use crate::section::{Error, offset};

/// The word count of each row of a new table, if it has text.
#[derive(Default)]
pub(super) struct Lengths(Vec<Option<u32>>);

impl Lengths {
    pub(super) fn set(&mut self, row: u32, word_count: u32) -> Result<(), Error> {
        let row_end = row.checked_add(1).ok_or(Error::TooLarge)?;
        self.0.resize(self.0.len().max(row_end as usize), None);
        match self
            .0
            .get_mut(row as usize)
            .map(|slot| slot.replace(word_count))
        {
            Some(None) => Ok(()),
            _ => Err(Error::Corrupt("two rows were given the same number")),
        }
    }

    fn word_counts(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|length| length.unwrap_or(0))
    }
}

pub(super) struct SectionWriter {
    header: Header,
    lengths: Lengths,
    out: Vec<u8>,
    stems: String,
    records: Vec<u8>,
}

impl SectionWriter {
    pub(super) fn new(fingerprint: u64, lengths: Lengths) -> Result<Self, Error> {
        let header = Header {
            length_bits: bits_for(lengths.word_counts().fold(0, u32::max)),
            fingerprint,
            row_end: offset(lengths.0.len())?,
            stems: 0,
            words: lengths.word_counts().map(u64::from).sum(),
        };
        let mut out = header.encode();
        pack(
            &mut out,
            lengths.0.iter().map(|length| length.is_some().into()),
            1,
        );
        pack(&mut out, lengths.word_counts(), header.length_bits);
        Ok(Self {
            header,
            lengths,
            out,
            stems: String::new(),
            records: Vec::new(),
        })
    }

    /// Adds the next stem in order, unless it has no occurrences. It sorts and takes them.
    pub(super) fn add(
        &mut self,
        stem: &str,
        occurrences: &mut Vec<Occurrence>,
    ) -> Result<(), Error> {
        if occurrences.is_empty() {
            return Ok(());
        }
        // The stable sort finds the sorted run of each input of a merge.
        occurrences.sort();
        if !occurrences.is_sorted_by(|a, b| a < b) {
            return Err(OUT_OF_ORDER);
        }
        let is_in_text = |occurrence: &Occurrence| {
            let length = self.lengths.0.get(occurrence.row as usize);
            matches!(length, Some(Some(length)) if occurrence.position < *length)
        };
        if !occurrences.iter().all(is_in_text) {
            return Err(Error::Corrupt("a stem lies outside its row's text"));
        }
        offset(occurrences.len())?;
        self.add_record(stem)?;
        self.header.stems += 1;
        List::encode(occurrences, self.header.row_bits(), &mut self.out);
        occurrences.clear();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<u8>, Error> {
        self.add_record("")?;
        let header = self.header.encode();
        self.out.splice(..header.len(), header);
        self.out
            .reserve_exact(self.stems.len() + self.records.len());
        self.out.extend_from_slice(self.stems.as_bytes());
        self.out.extend_from_slice(&self.records);
        offset(self.out.len())?;
        Ok(self.out)
    }

    fn add_record(&mut self, stem: &str) -> Result<(), Error> {
        let record = Record {
            prefix: prefix_of(stem),
            stem_start: offset(self.stems.len())?,
            list_start: offset(self.out.len())?,
        };
        record.encode(&mut self.records);
        self.stems.push_str(stem);
        Ok(())
    }
}
