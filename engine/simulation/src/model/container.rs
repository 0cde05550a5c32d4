//! Items and containers.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use lumbung::{ContainerDefinition, DefaultTtl, PartitionKey};

/// How long the containers that have an all-versions feed keep their changes.
pub(crate) const RETENTION_SECONDS: u64 = 60;

/// The only unique key that a container may have.
pub(crate) const UNIQUE_PATH: &str = "/email";

/// The containers by name.
pub(crate) type Model = BTreeMap<&'static str, Rc<ContainerModel>>;

/// An item's JSON. No two writes have the same.
pub(crate) type Body = Rc<[u8]>;

/// What one transaction did: each item as it was before and after, sorted.
pub(crate) type Effects = Vec<(Option<Body>, Option<Body>)>;

/// A logical partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Partition {
    pub(crate) tenant: u8,
    pub(crate) user: u8,
}

impl From<Partition> for PartitionKey {
    fn from(partition: Partition) -> Self {
        (i32::from(partition.tenant), i32::from(partition.user)).into()
    }
}

/// An item's properties.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doc {
    pub(crate) partition: Partition,
    pub(crate) id: u8,
    /// The unique key.
    pub(crate) email: u8,
    /// New with each write.
    pub(crate) version: u64,
    pub(crate) patches: u32,
    pub(crate) ttl: Option<i32>,
    pub(crate) padding_bytes: usize,
}

impl Doc {
    /// Like the text, it depends on nothing that a patch changes.
    pub(crate) fn vector(&self) -> [u8; 2] {
        [self.id, (self.padding_bytes % 16) as u8]
    }

    pub(crate) fn text(&self) -> &'static str {
        match self.padding_bytes % 3 {
            0 => "rice",
            1 => "rice barns",
            _ => "maize",
        }
    }

    pub(crate) fn json(&self) -> String {
        let Self {
            partition: Partition { tenant, user },
            id,
            email,
            version,
            patches,
            ..
        } = self;
        let ttl = self
            .ttl
            .map(|ttl| format!(r#","ttl":{ttl}"#))
            .unwrap_or_default();
        let ([x, y], text) = (self.vector(), self.text());
        let padding = "x".repeat(self.padding_bytes);
        format!(
            r#"{{"id":"{id}","tenant":{tenant},"user":{user},"email":{email},"version":{version},"patches":{patches},"vector":[{x},{y}],"text":"{text}"{ttl},"padding":"{padding}"}}"#
        )
    }
}

/// One version of an item.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) doc: Doc,
    pub(crate) body: Body,
    pub(crate) written_seconds: u64,
    /// Transactions are numbered in the order in which they were tried.
    pub(crate) transaction: u64,
    /// The version with which the item was created.
    pub(crate) life: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct ContainerModel {
    /// Tells it from an earlier one of the same name.
    pub(crate) life: u64,
    pub(crate) definition: Rc<ContainerDefinition>,
    /// An expired item stays here until the store has shown it to be gone.
    pub(crate) records: BTreeMap<(Partition, u8), Record>,
    /// Every transaction that changed something, oldest first.
    pub(crate) journal: Vec<Rc<Effects>>,
}

impl ContainerModel {
    pub(crate) fn new(life: u64, definition: ContainerDefinition) -> Self {
        Self {
            life,
            definition: Rc::new(definition),
            records: BTreeMap::new(),
            journal: Vec::new(),
        }
    }

    pub(crate) fn keeps_history(&self) -> bool {
        self.definition.feed_retention_minutes > 0
    }

    pub(crate) fn live(&self, now_seconds: u64) -> impl Iterator<Item = &Record> {
        self.records
            .values()
            .filter(move |record| record.is_live(self.definition.default_ttl, now_seconds))
    }

    pub(crate) fn has_unique_key(&self) -> bool {
        !self.definition.unique_keys.is_empty()
    }

    /// The live items that repeat an earlier one's email in their logical partition.
    pub(crate) fn duplicates(&self, now_seconds: u64) -> Vec<Doc> {
        let mut seen = BTreeSet::new();
        let docs = self.live(now_seconds).map(|record| record.doc);
        docs.filter(|doc| !seen.insert((doc.partition, doc.email)))
            .collect()
    }

    pub(crate) fn find_live(&self, body: &[u8], now_seconds: u64) -> Option<&Record> {
        self.live(now_seconds).find(|record| *record.body == *body)
    }

    /// From here on, no clock and no default may bring back what has expired.
    pub(crate) fn forget_expired(&mut self, now_seconds: u64) {
        let default = self.definition.default_ttl;
        self.records
            .retain(|_, record| record.is_live(default, now_seconds));
    }

    /// Makes one transaction of the journal's entries from the place `first` on.
    pub(crate) fn join_journal_from(&mut self, first: usize) {
        let parts = self.journal.split_off(first);
        let mut effects = Vec::from_iter(parts.iter().flat_map(|part| part.iter().cloned()));
        effects.sort();
        (self.journal).extend((!effects.is_empty()).then(|| Rc::new(effects)));
    }

    pub(crate) fn redefine(&mut self, definition: ContainerDefinition, now_seconds: u64) {
        self.forget_expired(now_seconds);
        self.definition = Rc::new(definition);
    }
}

impl Record {
    pub(super) fn is_live(&self, default: DefaultTtl, now_seconds: u64) -> bool {
        let ttl_seconds = match (default, self.doc.ttl) {
            (DefaultTtl::Off, _) | (_, Some(-1)) | (DefaultTtl::PerItem, None) => return true,
            (_, Some(own)) => own.unsigned_abs(),
            (DefaultTtl::Seconds(default), None) => default,
        };
        now_seconds < self.written_seconds + u64::from(ttl_seconds)
    }
}
