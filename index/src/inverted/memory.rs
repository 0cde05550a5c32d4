//! The inverted index in memory: a path trie and a term buffer.

#![expect(
    clippy::indexing_slicing,
    reason = "the policy numbers the captured values"
)]

use std::convert::Infallible;
use std::sync::Arc;

use lumbung_json::{Kind, Node, Number, Token};
use roaring::RoaringBitmap;

use super::flush::flush;
use super::lookup::Lookup;
use super::memory_column::{MemoryColumn, SortedCache};
use super::ordered_scan::{Group, OrderedScan};
use super::path::{COMPOSITE, ColumnName};
use super::path_trie::{PathTrie, ROOT};
use super::policy::Policy;
use super::search::{self, ColumnSource, Hits, InvertedIndex};
use super::term::{orient, put_part, put_term};
use super::term_buffer::{Posting, RowEntries, TermBuffer};
use super::visitor::{ByPath, PathVisitor};
use crate::section::{Error, offset};

/// The most that writing a section takes for each entry, to sort and encode it.
const WRITE_BYTES_PER_ENTRY: usize = 40;
/// A row's key, header and system properties, which its body does not show.
const ROW_BYTES: usize = 128;

/// What is indexed of an item besides its body.
#[derive(Debug, Clone, Copy)]
pub struct Extras<'a> {
    /// Its `_ts`.
    pub ts_seconds: u64,
    /// Its `_rid`.
    pub rid: &'a str,
    /// A JSON object with the computed properties that [`Policy::needs_computed`] asks for.
    pub computed: Option<&'a [u8]>,
}

/// The index of one memtable, and the builder of one table's [`StoredIndex`](super::StoredIndex).
///
/// Only [`add`](Self::add) needs exclusive access: lookups run beside each other and beside
/// [`write`](Self::write). A column is sorted when it is first searched, and after that only what
/// was added since.
#[derive(Debug)]
pub struct MemoryIndex {
    policy: Arc<Policy>,
    trie: PathTrie,
    buffer: TermBuffer,
    /// The current item's part for each path of a composite index, and whether it is exact.
    captured: Vec<(Vec<u8>, bool)>,
    sorted: SortedCache,
    /// About the length of the rows that have been added.
    row_bytes: usize,
}

impl MemoryIndex {
    /// An index of no items.
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            trie: PathTrie::new(&policy.rules),
            buffer: TermBuffer::default(),
            captured: vec![Default::default(); policy.captures],
            sorted: SortedCache::default(),
            row_bytes: 0,
            policy,
        }
    }

    /// The policy that it is built under.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// The memory that it holds, in constant time.
    pub fn heap_bytes(&self) -> usize {
        self.buffer.heap_bytes() + self.trie.heap_bytes() + self.sorted.heap_bytes()
    }

    /// What [`write`](Self::write) may need besides.
    pub fn write_bytes(&self) -> usize {
        self.buffer.entry_count * WRITE_BYTES_PER_ENTRY
    }

    /// How much of that is beyond twice the rows' length. Only items that are little but short
    /// values have any.
    pub fn excess_write_bytes(&self) -> usize {
        self.write_bytes().saturating_sub(2 * self.row_bytes)
    }

    /// Indexes `body`, a JSON object without system properties. Rows must ascend, and may have
    /// gaps. After an error the index is as it was.
    pub fn add(&mut self, row: u32, body: Node<'_>, extras: Extras<'_>) -> Result<(), Error> {
        self.add_outlined(row, body, &[], extras)
    }

    /// The same, without parsing `body` if it has an [`outline`](crate::ParsedItem::outline).
    pub fn add_outlined(
        &mut self,
        row: u32,
        body: Node<'_>,
        outline: &[u8],
        extras: Extras<'_>,
    ) -> Result<(), Error> {
        if self.policy.indexes_nothing() {
            return Ok(());
        }
        if let Some(last) = self.buffer.rows.last().filter(|last| last.row >= row) {
            return Err(Error::RowOutOfOrder {
                row,
                previous: last.row,
            });
        }
        for (part, exact) in &mut self.captured {
            part.clear();
            *exact = put_part(Token::Undefined, part);
        }
        self.buffer.reserve(body.bytes_max());
        let start = self.buffer.entries.len();
        let mut indexer = RowIndexer {
            policy: &self.policy,
            trie: &mut self.trie,
            buffer: &mut self.buffer,
            captured: &mut self.captured,
            computed: false,
        };
        let end = indexer
            .item(body, outline, extras)
            .inspect_err(|_| self.buffer.entries.truncate(start))?;
        self.row_bytes += ROW_BYTES + body.bytes_max();
        self.buffer.rows.push(RowEntries {
            row,
            start: start as u32,
            end,
        });
        Ok(())
    }

    pub(super) fn buffer(&self) -> &TermBuffer {
        &self.buffer
    }

    /// A column's postings, in the order of their arrival.
    pub(super) fn postings_of(&self, name: &ColumnName) -> Vec<Posting> {
        self.node_of(name).map_or_else(Vec::new, |node| {
            let rows = &self.trie.node(node).rows;
            (self.buffer).postings_of(node, rows.start as usize..rows.end as usize)
        })
    }

    fn node_of(&self, name: &ColumnName) -> Option<u32> {
        let child = |parent, label: &[u8]| Ok::<_, Infallible>(self.trie.find(parent, label));
        let Ok(node) = name.descend(ROOT, child);
        node
    }

    /// Appends a section to `out`, or nothing if the policy indexes nothing. `renumber` gives each
    /// row a number of its own there, or `None` to leave it out. The bytes depend only on the
    /// policy, the items kept and their new numbers.
    pub fn write(
        &self,
        renumber: impl Fn(u32) -> Option<u32>,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        if self.policy.indexes_nothing() {
            return Ok(());
        }
        flush(
            &self.trie,
            &self.buffer,
            self.policy.fingerprint(),
            &renumber,
            out,
        )
    }
}

struct RowIndexer<'a> {
    policy: &'a Policy,
    trie: &'a mut PathTrie,
    buffer: &'a mut TermBuffer,
    captured: &'a mut [(Vec<u8>, bool)],
    /// Whether the computed properties are being read, rather than the body.
    computed: bool,
}

impl RowIndexer<'_> {
    /// Returns where its entries end.
    fn item(&mut self, body: Node<'_>, outline: &[u8], extras: Extras<'_>) -> Result<u32, Error> {
        // The trie keeps the labels of a refused item, so their offsets are checked beforehand. The
        // spare kibibyte is for the labels of system properties and composite indexes.
        offset(
            self.trie.label_bytes()
                + body.bytes_max()
                + extras.computed.map_or(0, <[u8]>::len)
                + 1024,
        )?;
        if body.kind() != Kind::Object {
            return Err(Error::InvalidItem(format!("it is {}", body.kind())));
        }
        body.walk_outlined(outline, &mut ByPath(self), ROOT)?;
        for (name, value) in [
            ("_ts", Token::Number(Number::UInt(extras.ts_seconds))),
            ("_rid", Token::String(extras.rid)),
        ] {
            if let Some(column) = self.enter(ROOT, name.as_bytes()) {
                self.value(column, value, true);
            }
        }
        if let Some(computed) = extras.computed {
            self.computed = true;
            Node::new(computed).walk_to_end(&mut ByPath(self), ROOT)?;
        }
        self.composites();
        offset(self.buffer.entries.len())
    }

    fn composites(&mut self) {
        for composite in self.policy.composites() {
            let Some(column) = self.trie.child(ROOT, &[COMPOSITE, composite.number], Some) else {
                unreachable!("a child is made whenever it has a coverage");
            };
            self.extend_rows_of(column);
            self.buffer.push(column, |term| {
                let parts = composite
                    .captures
                    .iter()
                    .map(|&capture| &self.captured[capture]);
                let exact = parts
                    .zip(composite.paths())
                    .all(|((part, exact), &(_, direction))| {
                        let start = term.len();
                        term.extend_from_slice(part);
                        orient(term, start, direction);
                        *exact
                    });
                term.push(exact.into());
            });
        }
    }

    /// Adds the current row to those among which `column` has entries.
    fn extend_rows_of(&mut self, column: u32) {
        let (row, rows) = (
            self.buffer.rows.len() as u32,
            &mut self.trie.node_mut(column).rows,
        );
        *rows = if rows.end == 0 { row } else { rows.start }..row + 1;
    }
}

impl PathVisitor for RowIndexer<'_> {
    type At = u32;

    fn enter(&mut self, parent: u32, label: &[u8]) -> Option<u32> {
        let rules = &self.policy.rules;
        let child = self
            .trie
            .child(parent, label, |from| rules.step(from, label))?;
        let computed = rules
            .at(self.trie.node(child).coverage)
            .is_some_and(|rule| rule.computed);
        (parent != ROOT || computed == self.computed).then_some(child)
    }

    fn value(&mut self, column: u32, value: Token<'_>, _: bool) {
        let coverage = self.trie.node(column).coverage;
        // The object around the computed properties is not the item, whose root has its term.
        if coverage.covered && !(self.computed && column == ROOT) {
            self.extend_rows_of(column);
            self.buffer.push(column, |term| put_term(value, term));
        }
        let rule = self.policy.rules.at(coverage);
        if let Some(capture) = rule.and_then(|rule| rule.capture) {
            let (part, exact) = &mut self.captured[capture];
            part.clear();
            *exact = put_part(value, part);
        }
    }
}

impl<'a> ColumnSource for &'a MemoryIndex {
    type Error = Error;
    type Column = MemoryColumn<'a>;

    fn fingerprint(self) -> u64 {
        self.policy.fingerprint()
    }

    fn column(self, name: &ColumnName) -> Result<Option<MemoryColumn<'a>>, Error> {
        Ok(self.node_of(name).and_then(|node| {
            self.sorted
                .column(&self.buffer, node, self.trie.node(node).rows.clone())
        }))
    }
}

impl InvertedIndex for MemoryIndex {
    type Error = Error;

    fn find(&self, lookup: &Lookup) -> Result<Hits, Error> {
        search::find(self, lookup)
    }

    fn estimate(&self, lookup: &Lookup) -> Result<u64, Error> {
        search::estimate(self, lookup)
    }

    fn next_group(&self, scan: &mut OrderedScan) -> Result<Option<Group>, Error> {
        search::next_group(self, scan)
    }

    fn next_group_with(
        &self,
        scan: &mut OrderedScan,
        wanted: &RoaringBitmap,
        stops_at: impl FnMut(u32) -> bool,
    ) -> Result<Option<Group>, Error> {
        search::next_group_with(self, scan, wanted, stops_at)
    }
}
