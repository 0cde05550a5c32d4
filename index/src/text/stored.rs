//! Reads a table's section in place.

use std::fmt;
use std::ops::Range;

use lumbung_search::text::Word;
use roaring::RoaringBitmap;

use super::format::{HEADER_BYTES, Header, List, OUT_OF_ORDER, RECORD_BYTES, Record, prefix_of};
use super::packed::Packed;
use super::posting::{Occurrence, Posting};
use super::search::Lists;
use crate::section::{Error, OUT_OF_BOUNDS, SectionBytes, partition_point, read};

const NOT_UTF8: Error = Error::Corrupt("a stem is not UTF-8");

/// The full-text index of a table. Opening it reads a few bytes, and keeps nothing on the heap.
#[derive(Debug, Clone, Copy)]
pub struct StoredIndex<B> {
    bytes: B,
    pub(super) header: Header,
    stems_start: u64,
    records_start: u64,
}

/// The size of a [`StoredIndex`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Rows with text.
    pub rows: u64,
    /// The sum of their word counts.
    pub words: u64,
    /// Distinct stems.
    pub stems: u32,
    /// Pairs of a stem and a row.
    pub postings: u64,
}

impl<B: SectionBytes> StoredIndex<B> {
    /// Checks the version, and that the parts add up. Other corruption is an error when it is met.
    pub fn open(bytes: B) -> Result<Self, B::Error> {
        let size = bytes.len() as u64;
        let header = Header::decode(read(&bytes, 0..HEADER_BYTES.min(size))?)?;
        let records_bytes = (u64::from(header.stems) + 1) * RECORD_BYTES as u64;
        let records_start = size.checked_sub(records_bytes).ok_or(OUT_OF_BOUNDS)?;
        let last = Record::decode(read(&bytes, size - RECORD_BYTES as u64..size)?)?;
        let stems_start = u64::from(last.list_start);
        if stems_start < header.lengths().end
            || stems_start + u64::from(last.stem_start) != records_start
        {
            return Err(Error::Corrupt("the parts of a full-text index do not add up").into());
        }
        Ok(Self {
            bytes,
            header,
            stems_start,
            records_start,
        })
    }

    /// The fingerprint of the field that it was built for.
    pub fn fingerprint(&self) -> u64 {
        self.header.fingerprint
    }

    /// Counts what it holds, which reads all of it.
    pub fn describe(&self) -> Result<Summary, B::Error> {
        let mut postings = 0;
        for number in 0..self.header.stems {
            postings += u64::from(self.list(number)?.row_count());
        }
        Ok(Summary {
            rows: self.text_rows()?.len(),
            words: self.header.words,
            stems: self.header.stems,
            postings,
        })
    }

    /// The stem with this number, which must be below the header's count.
    pub(super) fn stem(&self, number: u32) -> Result<&str, B::Error> {
        Ok(str::from_utf8(self.stem_bytes(number)?).map_err(|_| NOT_UTF8)?)
    }

    #[inline]
    fn stem_bytes(&self, number: u32) -> Result<&[u8], B::Error> {
        let position = |record: Record| self.stems_start + u64::from(record.stem_start);
        let range = position(self.record(number)?)..position(self.record(number + 1)?);
        read(&self.bytes, range)
    }

    /// The list of the stem with this number.
    pub(super) fn list(&self, number: u32) -> Result<List<'_>, B::Error> {
        let (start, end) = (
            self.record(number)?.list_start,
            self.record(number + 1)?.list_start,
        );
        let bytes = read(&self.bytes, start.into()..end.into())?;
        Ok(List::decode(bytes, self.header.row_bits())?)
    }

    #[inline]
    fn record(&self, number: u32) -> Result<Record, B::Error> {
        let start = self.records_start + u64::from(number) * RECORD_BYTES as u64;
        Ok(Record::decode(read(
            &self.bytes,
            start..start + RECORD_BYTES as u64,
        )?)?)
    }

    /// Tests every stem.
    fn numbers_where(&self, test: impl Fn(&str) -> bool) -> Result<Vec<u32>, B::Error> {
        let stems = read(&self.bytes, self.stems_start..self.records_start)?;
        let stems = str::from_utf8(stems).map_err(|_| NOT_UTF8)?;
        let (records, _) = self.records()?.as_chunks::<RECORD_BYTES>();
        let mut numbers = Vec::new();
        for (number, [record, next]) in (0..).zip(records.array_windows()) {
            let (record, next) = (Record::decode(record)?, Record::decode(next)?);
            let stem = stems.get(record.stem_start as usize..next.stem_start as usize);
            // Lists that overlap could decode to far more than the section holds.
            let stem = stem.filter(|_| record.list_start < next.list_start);
            if test(stem.ok_or(OUT_OF_ORDER)?) {
                numbers.push(number);
            }
        }
        Ok(numbers)
    }

    fn number_of(&self, stem: &str) -> Result<Option<u32>, B::Error> {
        let (prefix, stem) = (prefix_of(stem), stem.as_bytes());
        let (records, _) = self.records()?.as_chunks::<RECORD_BYTES>();
        let (records, _) = records.split_at(records.len().min(self.header.stems as usize));
        let own_prefix = |record: &[u8; _]| Record::decode(record).map_or(0, |it| it.prefix);
        let first = records.partition_point(|record| own_prefix(record) < prefix);
        // Few stems share a prefix, so their end is sought in steps that double.
        let is_alike = |step: &usize| records.get(first + step).map(own_prefix) == Some(prefix);
        let mut steps = (0..u32::BITS).map(|power| (1 << power) - 1);
        let end = steps.find(|step| !is_alike(step)).unwrap_or_default();
        let alike = first as u32..(first + end).min(records.len()) as u32;
        let is_before = |number| Ok::<_, B::Error>(self.stem_bytes(number)? < stem);
        let number = partition_point(alike.clone(), is_before)?;
        Ok((alike.contains(&number) && self.stem_bytes(number)? == stem).then_some(number))
    }

    fn records(&self) -> Result<&[u8], B::Error> {
        read(&self.bytes, self.records_start..self.bytes.len() as u64)
    }
}

impl<B: SectionBytes> Lists for StoredIndex<B> {
    type Error = B::Error;
    type List<'a>
        = List<'a>
    where
        B: 'a;

    fn lists(&self, word: &Word) -> Result<Vec<List<'_>>, B::Error> {
        if let Some(stem) = word.exact_stem() {
            let found = self.number_of(stem)?.into_iter();
            return found.map(|number| self.list(number)).collect();
        }
        let near = self.numbers_where(|stem| word.matches(stem))?.into_iter();
        near.map(|number| self.list(number)).collect()
    }

    fn postings(list: &List<'_>, rows: &Range<u32>) -> Result<Vec<Posting>, B::Error> {
        Ok(list.postings(rows)?)
    }

    fn occurrences(
        list: &List<'_>,
        rows: &Range<u32>,
        out: &mut Vec<Occurrence>,
    ) -> Result<(), B::Error> {
        Ok(list.occurrences(rows, |occurrence| out.push(occurrence))?)
    }

    fn text_rows(&self) -> Result<RoaringBitmap, B::Error> {
        let bits = read(&self.bytes, self.header.row_set())?;
        Ok(RoaringBitmap::from_lsb0_bytes(0, bits))
    }

    fn row_end(&self) -> u32 {
        self.header.row_end
    }

    fn words(&self) -> u64 {
        self.header.words
    }

    fn word_counts(&self) -> Result<impl Fn(u32) -> u32, B::Error> {
        let mut bytes = read(&self.bytes, self.header.lengths())?;
        let lengths = Packed::take(&mut bytes, self.header.row_end, self.header.length_bits)?;
        Ok(move |row| lengths.get(row).unwrap_or(0))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            rows,
            words,
            stems,
            postings,
        } = self;
        write!(
            f,
            "texts: {rows}, words: {words}, stems: {stems}, postings: {postings}"
        )
    }
}
