//! The index in memory.

use std::sync::Arc;

use super::error::offset;
use super::log::{Item, Log};
use super::search::{self, Source};
use super::sorted::{SortedCache, SortedColumn};
use super::term::orient;
use super::tree::{Node, ROOT, Tree};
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
        self.log.heap_bytes() + self.tree.heap_bytes() + self.sorted.heap_bytes()
    }

    /// Indexes `body`, a JSON object without system properties. Rows must ascend, and may have
    /// gaps. After an error the index is as it was.
    pub fn add(&mut self, row: u32, body: &[u8], extras: Extras<'_>) -> Result<(), Error> {
        if self.policy.indexes_nothing() {
            return Ok(());
        }
        if let Some(last) = self.log.items.last().filter(|last| last.row >= row) {
            return Err(Error::RowOutOfOrder {
                row,
                previous: last.row,
            });
        }
        for (part, exact) in &mut self.captured {
            part.clear();
            *exact = Value::Undefined.put_part(part);
        }
        self.log.reserve(body.len());
        let start = self.log.entries.len();
        let mut adder = Adder {
            policy: &self.policy,
            tree: &mut self.tree,
            log: &mut self.log,
            captured: &mut self.captured,
            computed: false,
        };
        let end = adder
            .item(body, extras)
            .inspect_err(|_| self.log.entries.truncate(start))?;
        self.log.items.push(Item {
            row,
            start: start as u32,
            end,
        });
        Ok(())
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
    /// Whether the computed properties are being read, rather than the body.
    computed: bool,
}

impl Adder<'_> {
    /// Returns where its entries end.
    fn item(&mut self, body: &[u8], extras: Extras<'_>) -> Result<u32, Error> {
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
        offset(self.log.entries.len())
    }

    fn composites(&mut self) {
        for composite in self.policy.composites() {
            let label = composite.column.labels.first();
            let Some(column) = label.and_then(|label| self.tree.child(ROOT, label, Some)) else {
                continue;
            };
            self.note(column);
            self.log.push(column, |term| {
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
        }
    }

    /// Takes note that the current item has an entry in `column`.
    fn note(&mut self, column: u32) {
        let item = self.log.items.len() as u32;
        if let Some(Node { items, .. }) = self.tree.node_mut(column) {
            *items = if items.end == 0 { item } else { items.start }..item + 1;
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
            self.note(column);
            self.log.push(column, |term| value.put_term(term));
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
        let sorted = |column| {
            self.sorted
                .column(&self.log, column, self.tree.node(column)?.items.clone())
        };
        Ok(self.tree.find(path).and_then(sorted))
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
