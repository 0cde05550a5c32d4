//! Chooses operations. Keys and values are few, so that most writes meet an earlier one.

use std::collections::BTreeMap;

use fastrand::Rng;
use lumbung::{
    ContainerDefinition, DefaultTtl, DistanceFunction, FullTextPolicy, IndexingPolicy,
    VectorEmbedding, VectorIndex, VectorIndexKind,
};

use crate::model::{
    ContainerModel, Doc, Model, Partition, RETENTION_SECONDS, UNIQUE_PATH, Verb, Write,
};

const CONTAINERS: [&str; 3] = ["barns", "fields", "mills"];
const YEAR_SECONDS: i64 = 365 * 24 * 3600;
const TENANTS: u8 = 3;
const USERS: u8 = 2;
const IDS: u8 = 5;
pub(super) const EMAILS: u8 = 7;

/// One thing that a user, an operator or the background does.
#[derive(Clone, Debug)]
pub(super) enum Op {
    Create(&'static str, Box<ContainerDefinition>),
    On(&'static str, ContainerOp),
    /// One transaction on several logical partitions, which commits or gives up at its end.
    Across {
        parts: Vec<(&'static str, Vec<Write>)>,
        commits: bool,
    },
    /// Reads the snapshot that is held, and takes another if there is none.
    Snapshot,
    Swap(&'static str, &'static str),
    /// Lets this many seconds pass.
    Wait(u64),
    /// The wall clock is wrong by this many seconds, for a moment.
    ClockGlitch(i64),
    /// The wall clock is set by this many seconds, and the store runs on until it has followed.
    ClockStep(i64),
    /// The wall clock is set by this many seconds while the store is closed.
    CloseAndStepClock(i64),
    Step,
    Flush,
    Compact,
    Sync,
    Follow,
    Backup,
    /// Restores the last backup, beside the store.
    Restore,
    Close,
    Kill,
}

#[derive(Clone, Debug)]
pub(super) enum ContainerOp {
    Write(Style, Vec<Write>),
    DeleteTenant(u8),
    Read(Partition, u8),
    /// Looks for the items with this email.
    Query(u8),
    /// Scans one tenant, or all, in pages of this size.
    Scan(Option<u8>, usize),
    /// Lets each consumer of the feed fetch one page of this size.
    Consume(usize),
    /// Splits the physical partition at this place, counted round.
    Split(usize),
    Redefine(Box<ContainerDefinition>),
    AddUniqueKey(NewKey),
    Drop,
}

/// How a unique key is added to a container that is in use.
#[derive(Clone, Debug)]
pub(super) struct NewKey {
    /// Deletes of duplicates, without which few keys could be added.
    pub(super) before: Vec<(Style, Vec<Write>)>,
    /// Each follows a step of the job.
    pub(super) meanwhile: Vec<(Style, Vec<Write>)>,
    pub(super) items_per_step: usize,
    /// Otherwise it is given up, and its entries are left to the background.
    pub(super) finishes: bool,
}

/// How writes to one logical partition are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Each is a transaction of its own, and all are in flight together.
    Singly,
    Batch,
    /// In a closure that goes on past failures, and commits or gives up at its end.
    Closure {
        commits: bool,
    },
}

impl Op {
    /// Whether the store must be opened again after it.
    pub(super) fn ends_process(&self) -> bool {
        matches!(self, Self::Close | Self::CloseAndStepClock(_) | Self::Kill)
    }

    pub(super) fn is_write(&self) -> bool {
        matches!(
            self,
            Self::Across { .. }
                | Self::On(_, ContainerOp::Write(..) | ContainerOp::DeleteTenant(_))
        )
    }

    pub(super) fn changes_catalog(&self) -> bool {
        matches!(
            self,
            Self::Create(..)
                | Self::Swap(..)
                | Self::On(
                    _,
                    ContainerOp::Redefine(_)
                        | ContainerOp::Drop
                        | ContainerOp::AddUniqueKey(NewKey { finishes: true, .. })
                )
        )
    }

    /// Whether it makes all writes before it durable, in relaxed mode too.
    pub(super) fn syncs(&self) -> bool {
        self.changes_catalog()
            || matches!(
                self,
                Self::Flush
                    | Self::Sync
                    | Self::Follow
                    | Self::Close
                    | Self::CloseAndStepClock(_)
                    | Self::ClockStep(_)
                    | Self::On(_, ContainerOp::Consume(_))
            )
    }
}

pub(super) struct Workload {
    rng: Rng,
    last_number: u64,
}

pub(super) fn any_partition(rng: &mut Rng) -> Partition {
    Partition {
        tenant: rng.u8(..TENANTS),
        user: rng.u8(..USERS),
    }
}

impl Workload {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            last_number: 0,
        }
    }

    /// Numbers transactions, versions and containers.
    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub(super) fn next(&mut self, model: &Model) -> Op {
        let rng = &mut self.rng;
        let name = rng.choice(CONTAINERS).unwrap_or_default();
        let container = match rng.choice(model) {
            Some(container) if model.contains_key(name) || rng.u32(..20) > 0 => container,
            _ => return Op::Create(name, Box::new(self.definition(name))),
        };
        match rng.u32(..110) {
            100..105 => self.across(model),
            105..110 => Op::Snapshot,
            0..5 if !container.1.has_unique_key() => Op::On(container.0, self.new_key(container.1)),
            5 if model.contains_key(name) && name != *container.0 => Op::Swap(name, container.0),
            0..66 => Op::On(container.0, self.on_container(container.1)),
            66..82 => Op::Step,
            82..84 if rng.u32(..4) == 0 => Op::Compact,
            82..84 => Op::Flush,
            84..85 => Op::Sync,
            85..86 => Op::Restore,
            86..90 => Op::Wait(rng.choice([1, 2, 5, 5, 20, 70]).unwrap_or(0)),
            90..92 => {
                let seconds = rng
                    .choice([-YEAR_SECONDS, -500, -7, 7, 500, YEAR_SECONDS])
                    .unwrap_or(0);
                let kinds = [
                    Op::ClockGlitch,
                    Op::ClockStep,
                    Op::CloseAndStepClock,
                    Op::CloseAndStepClock,
                ];
                rng.choice(kinds).unwrap_or(Op::ClockGlitch)(seconds)
            }
            92..96 => Op::Follow,
            96..97 => Op::Backup,
            97..98 => Op::Close,
            _ => Op::Kill,
        }
    }

    /// Each logical partition gets an id of its own, since the ledger knows a version by its
    /// transaction and id.
    fn across(&mut self, model: &Model) -> Op {
        let (first_id, mut parts) = (self.rng.u8(..IDS), BTreeMap::new());
        for id in (first_id..first_id + self.rng.u8(2..=IDS)).map(|id| id % IDS) {
            let partition = any_partition(&mut self.rng);
            let Some((name, container)) = self.rng.choice(model) else {
                break;
            };
            let writes = (0..self.rng.usize(1..=2)).map(|_| {
                let write = self.write(container, partition);
                let doc = Doc { id, ..write.doc };
                Write { id, doc, ..write }
            });
            parts.insert((*name, partition), Vec::from_iter(writes));
        }
        let mut parts = Vec::from_iter(parts.into_iter().map(|((name, _), writes)| (name, writes)));
        self.rng.shuffle(&mut parts);
        let commits = self.rng.u32(..8) > 0;
        Op::Across { parts, commits }
    }

    fn on_container(&mut self, container: &ContainerModel) -> ContainerOp {
        let rng = &mut self.rng;
        match rng.u32(..200) {
            0..70 => self.writes(container, Style::Singly, 1),
            70..90 => self.writes(container, Style::Singly, 4),
            90..110 => self.writes(container, Style::Batch, 3),
            110..130 => self.writes(container, Style::Closure { commits: true }, 6),
            130..134 => self.writes(container, Style::Closure { commits: false }, 3),
            134..138 => ContainerOp::DeleteTenant(rng.u8(..TENANTS)),
            138..144 => ContainerOp::Query(rng.u8(..EMAILS)),
            144..150 => ContainerOp::Read(any_partition(rng), rng.u8(..IDS)),
            150..164 => ContainerOp::Scan(rng.bool().then(|| rng.u8(..TENANTS)), rng.usize(1..20)),
            164..186 => ContainerOp::Consume(rng.choice([1, 3, 1000]).unwrap_or(1)),
            186..192 => ContainerOp::Split(rng.usize(..64)),
            192..199 => {
                let mut definition = ContainerDefinition::clone(&container.definition)
                    .default_ttl(self.default_ttl());
                if self.rng.u32(..3) == 0 {
                    definition.indexing_policy = self.indexing_policy();
                }
                ContainerOp::Redefine(Box::new(definition))
            }
            _ => ContainerOp::Drop,
        }
    }

    fn new_key(&mut self, container: &ContainerModel) -> ContainerOp {
        // At time 0 nothing has expired.
        let deletes = container
            .duplicates(0)
            .into_iter()
            .filter(|_| self.rng.u32(..8) > 0);
        let before = deletes
            .map(|doc| (Style::Singly, vec![Write::new(Verb::Delete, doc)]))
            .collect();
        let meanwhile = (0..self.rng.usize(..6)).map(|_| {
            let styles = [
                Style::Singly,
                Style::Batch,
                Style::Closure { commits: true },
            ];
            let style = self.rng.choice(styles).unwrap_or(Style::Singly);
            (style, self.some_writes(container, 3))
        });
        ContainerOp::AddUniqueKey(NewKey {
            before,
            meanwhile: meanwhile.collect(),
            items_per_step: self.rng.usize(1..5),
            finishes: self.rng.u32(..6) > 0,
        })
    }

    fn definition(&mut self, name: &str) -> ContainerDefinition {
        let embedding =
            VectorEmbedding::new("/vector", 2).distance_function(DistanceFunction::DotProduct);
        let mut definition = ContainerDefinition::new(name, ["/tenant", "/user"])
            .vector_embedding(embedding)
            .full_text_policy(FullTextPolicy::default().path("/text"))
            .indexing_policy(self.search_indexes());
        if self.rng.u32(..3) == 0 {
            definition = definition.unique_key([UNIQUE_PATH]);
        }
        definition
            .default_ttl(self.default_ttl())
            .feed_retention_minutes(if self.rng.u32(..3) > 0 {
                RETENTION_SECONDS as u32 / 60
            } else {
                0
            })
    }

    fn default_ttl(&mut self) -> DefaultTtl {
        self.rng
            .choice([
                DefaultTtl::Off,
                DefaultTtl::PerItem,
                DefaultTtl::Seconds(8),
                DefaultTtl::Seconds(60),
            ])
            .unwrap_or_default()
    }

    /// Both or neither.
    fn search_indexes(&mut self) -> IndexingPolicy {
        if self.rng.u32(..3) > 0 {
            return IndexingPolicy::default();
        }
        IndexingPolicy::default()
            .vector_index(VectorIndex::new("/vector", VectorIndexKind::DiskAnn))
            .full_text_index("/text")
    }

    fn indexing_policy(&mut self) -> IndexingPolicy {
        let mut policy = self.search_indexes();
        policy.excluded_paths.extend(
            self.rng
                .choice(["/padding/?", "/email/?", "/patches/?"])
                .map(Into::into),
        );
        policy
    }

    fn writes(
        &mut self,
        container: &ContainerModel,
        style: Style,
        writes_max: usize,
    ) -> ContainerOp {
        ContainerOp::Write(style, self.some_writes(container, writes_max))
    }

    fn some_writes(&mut self, container: &ContainerModel, writes_max: usize) -> Vec<Write> {
        let partition = any_partition(&mut self.rng);
        let writes = (0..self.rng.usize(1..=writes_max)).map(|_| self.write(container, partition));
        writes.collect()
    }

    fn write(&mut self, container: &ContainerModel, partition: Partition) -> Write {
        let (version, rng) = (self.next_number(), &mut self.rng);
        let doc = Doc {
            partition,
            id: rng.u8(..IDS),
            email: rng.u8(..EMAILS),
            version,
            patches: 0,
            ttl: rng
                .choice([None, None, None, Some(-1), Some(2), Some(15)])
                .flatten(),
            padding_bytes: rng.choice([0, 20, 100, 300, 1400]).unwrap_or(0),
        };
        let verbs = [
            Verb::Create,
            Verb::Upsert,
            Verb::Upsert,
            Verb::Upsert,
            Verb::Replace,
            Verb::Patch,
            Verb::Delete,
        ];
        let verb = rng.choice(verbs).unwrap_or(Verb::Upsert);
        let id = if verb == Verb::Replace && rng.bool() {
            rng.u8(..IDS)
        } else {
            doc.id
        };
        let current = container
            .records
            .get(&(partition, id))
            .map(|record| record.transaction);
        let if_match = match rng.u32(..10) {
            0 => Some(rng.u64(..version)),
            1 | 2 => current,
            _ => None,
        };
        Write {
            verb,
            id,
            doc,
            if_match,
        }
    }
}
