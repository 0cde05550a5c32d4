//! The index in memory.

use std::sync::Arc;

use super::error::offset;
use super::log::{Entry, Log};
use super::search::{self, Source};
use super::sorted::{SortedCache, SortedColumn};
use super::term::orient;
use super::tree::{NONE, ROOT, Tree};
use super::visit::{Visitor, visit_item};
use super::{Error, Group, Hits, Lookup, Path, Policy, PropertyIndex, Value, Walk, writer};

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

/// The index of one memtable, and the builder of one table's [`Section`](super::Section).
///
/// Only [`add`](Self::add) needs exclusive access: lookups run beside each other and beside
/// [`write`](Self::write). A column is sorted when it is first searched, and after that only what
/// was added since.
#[derive(Debug)]
pub struct Columns {
    policy: Arc<Policy>,
    tree: Tree,
    log: Log,
    /// The current item's part for each path of a composite index, and whether it is exact.
    captured: Vec<(Vec<u8>, bool)>,
    sorted: SortedCache,
}

impl Columns {
    /// An index of no items.
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            tree: Tree::new(&policy.rules),
            log: Log::default(),
            captured: vec![Default::default(); policy.captures],
            sorted: SortedCache::default(),
            policy,
        }
    }

    /// The policy that it is built under.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// The memory that it holds, in constant time.
    pub fn heap_bytes(&self) -> usize {
        let log = self.log.entries.capacity() * size_of::<Entry>() + self.log.terms.capacity();
        log + self.tree.heap_bytes() + self.sorted.heap_bytes()
    }

    /// Indexes `body`, a JSON object without system properties. Rows must ascend, and may have
    /// gaps. After an error the index is as it was.
    pub fn add(&mut self, row: u32, body: &[u8], extras: Extras<'_>) -> Result<(), Error> {
        if self.policy.indexes_nothing() {
            return Ok(());
        }
        if let Some(last) = self.log.entries.last().filter(|last| last.row >= row) {
            return Err(Error::RowOutOfOrder {
                row,
                previous: last.row,
            });
        }
        for (part, exact) in &mut self.captured {
            part.clear();
            *exact = Value::Undefined.put_part(part);
        }
        let (entries, term_bytes) = (self.log.entries.len(), self.log.terms.len());
        let Self {
            policy,
            tree,
            log,
            captured,
            ..
        } = self;
        let added = Adder {
            policy,
            tree,
            log,
            captured,
            row,
            computed: false,
        }
        .item(body, extras);
        if added.is_err() {
            for entry in log.entries.drain(entries..).rev() {
                if let Some(node) = tree.node_mut(entry.column) {
                    node.last_entry = entry.previous;
                }
            }
            log.terms.truncate(term_bytes);
        }
        added
    }

    /// Appends a section to `out`, or nothing if the policy indexes nothing. `remap` gives each
    /// row a number of its own there, or `None` to leave it out. The bytes depend only on the
    /// policy, the items kept and their new numbers.
    pub fn write(
        &self,
        remap: impl Fn(u32) -> Option<u32>,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        if self.policy.indexes_nothing() {
            return Ok(());
        }
        writer::write(
            &self.tree,
            &self.log,
            self.policy.fingerprint(),
            &remap,
            out,
        )
    }
}

struct Adder<'a> {
    policy: &'a Policy,
    tree: &'a mut Tree,
    log: &'a mut Log,
    captured: &'a mut [(Vec<u8>, bool)],
    row: u32,
    /// Whether the computed properties are being read, rather than the body.
    computed: bool,
}

impl Adder<'_> {
    fn item(&mut self, body: &[u8], extras: Extras<'_>) -> Result<(), Error> {
        // Labels outlive a failed item, so their room is checked beforehand, with some to spare.
        offset(
            self.tree.label_bytes() + body.len() + extras.computed.map_or(0, <[u8]>::len) + 1024,
        )?;
        self.value(ROOT, Value::Object, false);
        visit_item(body, self, ROOT)?;
        for (name, value) in [
            ("_ts", Value::UInt(extras.ts_seconds)),
            ("_rid", Value::String(extras.rid)),
        ] {
            if let Some(column) = self.enter(ROOT, name.as_bytes()) {
                self.value(column, value, true);
            }
        }
        if let Some(computed) = extras.computed {
            self.computed = true;
            visit_item(computed, self, ROOT)?;
        }
        self.composites();
        offset(self.log.terms.len()).map(drop)
    }

    fn composites(&mut self) {
        for composite in self.policy.composites() {
            let term = self.log.push_term(|term| {
                let parts = composite
                    .captures
                    .iter()
                    .filter_map(|&capture| self.captured.get(capture));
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
            let label = composite.column.labels.first();
            if let Some(column) = label.and_then(|label| self.tree.child(ROOT, label, Some)) {
                self.push(column, term);
            }
        }
    }

    fn push(&mut self, column: u32, term: u32) {
        if let Some(node) = self.tree.node_mut(column) {
            let previous = std::mem::replace(&mut node.last_entry, self.log.entries.len() as u32);
            self.log.entries.push(Entry {
                row: self.row,
                column,
                term,
                previous,
            });
        }
    }
}

impl Visitor for Adder<'_> {
    type At = u32;

    fn enter(&mut self, parent: u32, label: &[u8]) -> Option<u32> {
        let rules = &self.policy.rules;
        let child = self
            .tree
            .child(parent, label, |from| rules.step(from, label))?;
        let computed = rules
            .at(self.tree.node(child)?.place)
            .is_some_and(|rule| rule.computed);
        (parent != ROOT || computed == self.computed).then_some(child)
    }

    fn value(&mut self, column: u32, value: Value<'_>, _: bool) {
        let Some(place) = self.tree.node(column).map(|node| node.place) else {
            return;
        };
        if place.covered {
            let term = self.log.push_term(|term| value.put_term(term));
            self.push(column, term);
        }
        let rule = self.policy.rules.at(place);
        if let Some((part, exact)) = rule.and_then(|rule| self.captured.get_mut(rule.capture?)) {
            part.clear();
            *exact = value.put_part(part);
        }
    }
}

impl<'a> Source for &'a Columns {
    type Error = Error;
    type Column = SortedColumn<'a>;

    fn column(self, path: &Path) -> Result<Option<SortedColumn<'a>>, Error> {
        let last_entry = self
            .tree
            .find(path)
            .and_then(|node| Some(self.tree.node(node)?.last_entry));
        Ok(last_entry
            .filter(|&last| last != NONE)
            .and_then(|last| self.sorted.column(&self.log, last)))
    }
}

impl PropertyIndex for Columns {
    type Error = Error;

    fn find(&self, lookup: &Lookup) -> Result<Hits, Error> {
        search::find(self, lookup)
    }

    fn estimate(&self, lookup: &Lookup) -> Result<u64, Error> {
        search::estimate(self, lookup)
    }

    fn next_group(&self, walk: &mut Walk) -> Result<Option<Group>, Error> {
        search::next_group(self, walk)
    }
}
