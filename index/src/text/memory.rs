//! The full-text index of a memtable, or of a table that is being written.

use std::collections::HashMap;
use std::ops::Range;

use lumbung_json::{Kind, Node, Path, Value};
use lumbung_search::text::{Analyzer, Word};
use roaring::RoaringBitmap;

use super::field::TextField;
use super::posting::{Occurrence, Posting, postings_of};
use super::search::Lists;
use super::writer::{Lengths, SectionWriter};
use crate::section::Error;

/// What the allocator adds to a stem and its list, and what writing needs for them.
const OVERHEAD_BYTES_PER_STEM: usize = 32 + 56;
/// A word in the section, with room for that to grow.
const WRITE_BYTES_PER_WORD: usize = 8;
/// The new number and the length of a row, while writing.
const WRITE_BYTES_PER_ROW: usize = 24;

/// Indexes the text at one path of items as they arrive.
///
/// ```
/// use lumbung_index::inverted::RoaringBitmap;
/// use lumbung_index::text::*;
/// use lumbung_json::Node;
/// use lumbung_search::text::{Analyzer, Bm25};
///
/// let policy = FullTextPolicy::default().path("/text");
/// let fields = TextField::compile(Some(&policy), &[FullTextIndex::new("/text")]);
/// let mut index = MemoryIndex::new(&fields[0]);
/// index.add(0, Node::new(br#"{"text":"Granaries keep rice dry"}"#))?;
/// index.add(1, Node::new(br#"{"text":"A granary"}"#))?;
///
/// let terms = [Analyzer::new(Language::English).term("granary", 0)?];
/// let go_on = || Ok::<_, std::io::Error>(());
/// let live = RoaringBitmap::from([0, 1]);
/// let matches = index.matches(&terms, &live, |_bytes| go_on())??;
/// let mut top = TopRows::new(1);
/// matches.search(0, &live, &Bm25::new(matches.statistics()), &mut top, go_on)?;
/// assert_eq!(top.finish()[0].row, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct MemoryIndex {
    path: Path,
    fingerprint: u64,
    analyzer: Analyzer,
    /// The occurrences of each stem, in order.
    lists: HashMap<Box<str>, Vec<Occurrence>>,
    text_rows: RoaringBitmap,
    /// For each row up to the last with text.
    word_counts: Vec<u32>,
    words: u64,
    /// What the entries of `lists` point to.
    list_bytes: usize,
    longest_list: usize,
}

impl MemoryIndex {
    /// An empty index of `field`.
    pub fn new(field: &TextField) -> Self {
        Self {
            path: field.path.clone(),
            fingerprint: field.fingerprint(),
            analyzer: Analyzer::new(field.language),
            lists: HashMap::new(),
            text_rows: RoaringBitmap::new(),
            word_counts: Vec::new(),
            words: 0,
            list_bytes: 0,
            longest_list: 0,
        }
    }

    /// Indexes an item, if it has a string at the path. Rows must ascend. An error changes nothing.
    pub fn add(&mut self, row: u32, item: Node<'_>) -> Result<(), Error> {
        if let Some(previous) = self.row_end().checked_sub(1).filter(|last| *last >= row) {
            return Err(Error::RowOutOfOrder { row, previous });
        }
        if row == u32::MAX {
            return Err(Error::TooLarge);
        }
        let found = item.at(&self.path)?;
        let Some(node) = found.filter(|node| node.kind() == Kind::String) else {
            return Ok(());
        };
        if let Some(text) = node.as_plain_str() {
            self.add_text(row, text);
        } else if let Value::String(text) = node.to_value()? {
            self.add_text(row, &text);
        }
        Ok(())
    }

    /// The memory in use, and about what [`write`](Self::write) will need.
    pub fn heap_bytes(&self) -> usize {
        let in_use = self.analyzer.heap_bytes()
            + self.lists.capacity() * size_of::<(Box<str>, Vec<Occurrence>)>() * 8 / 7
            + self.list_bytes
            + self.word_counts.capacity() * size_of::<u32>();
        let to_write = self.words as usize * WRITE_BYTES_PER_WORD
            + self.word_counts.len() * WRITE_BYTES_PER_ROW
            + self.longest_list * 2 * size_of::<Occurrence>();
        in_use + to_write
    }

    /// The section of a table in which each row has the number that `renumber` gives, if any.
    pub fn write(&self, renumber: impl Fn(u32) -> Option<u32>) -> Result<Vec<u8>, Error> {
        let mut lengths = Lengths::default();
        let mut new_rows = Vec::with_capacity(self.word_counts.len());
        for (row, &word_count) in (0..).zip(&self.word_counts) {
            let new_row = self
                .text_rows
                .contains(row)
                .then(|| renumber(row))
                .flatten();
            if let Some(new_row) = new_row {
                lengths.set(new_row, word_count)?;
            }
            new_rows.push(new_row);
        }
        let mut lists = Vec::from_iter(&self.lists);
        lists.sort_unstable_by_key(|(stem, _)| *stem);
        let mut writer = SectionWriter::new(self.fingerprint, lengths)?;
        let mut kept = Vec::new();
        for (stem, list) in lists {
            kept.extend(list.iter().filter_map(|old| old.renumbered(0, &new_rows)));
            writer.add(stem, &mut kept)?;
        }
        writer.finish()
    }

    fn add_text(&mut self, row: u32, text: &str) {
        let document = self.analyzer.analyze(text);
        for (position, stem) in (0..).zip(document.stems()) {
            let list = match self.lists.get_mut(stem) {
                Some(list) => list,
                None => {
                    self.list_bytes += 3 * stem.len() + OVERHEAD_BYTES_PER_STEM;
                    self.lists.entry(stem.into()).or_default()
                }
            };
            let capacity = list.capacity();
            list.push(Occurrence { row, position });
            self.list_bytes += (list.capacity() - capacity) * size_of::<Occurrence>();
            self.longest_list = self.longest_list.max(list.len());
        }
        self.text_rows.insert(row);
        self.word_counts.resize(row as usize, 0);
        self.word_counts.push(document.word_count());
        self.words += u64::from(document.word_count());
    }
}

impl Lists for MemoryIndex {
    type Error = Error;
    type List<'a> = &'a [Occurrence];

    fn lists(&self, word: &Word) -> Result<Vec<&[Occurrence]>, Error> {
        if let Some(stem) = word.exact_stem() {
            return Ok(Vec::from_iter(self.lists.get(stem).map(Vec::as_slice)));
        }
        let near = self.lists.iter().filter(|(stem, _)| word.matches(stem));
        Ok(near.map(|(_, list)| list.as_slice()).collect())
    }

    fn postings(list: &&[Occurrence], rows: &Range<u32>) -> Result<Vec<Posting>, Error> {
        Ok(postings_of(within(list, rows)))
    }

    fn occurrences(
        list: &&[Occurrence],
        rows: &Range<u32>,
        out: &mut Vec<Occurrence>,
    ) -> Result<(), Error> {
        out.extend_from_slice(within(list, rows));
        Ok(())
    }

    fn text_rows(&self) -> Result<RoaringBitmap, Error> {
        Ok(self.text_rows.clone())
    }

    fn row_end(&self) -> u32 {
        self.word_counts.len() as u32
    }

    fn words(&self) -> u64 {
        self.words
    }

    fn word_counts(&self) -> Result<impl Fn(u32) -> u32, Error> {
        Ok(|row| self.word_counts.get(row as usize).copied().unwrap_or(0))
    }
}

fn within<'a>(list: &'a [Occurrence], rows: &Range<u32>) -> &'a [Occurrence] {
    let (list, _) = list.split_at(list.partition_point(|found| found.row < rows.end));
    list.split_at(list.partition_point(|found| found.row < rows.start))
        .1
}
