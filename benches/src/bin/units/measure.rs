//! Runs each operation on items of each size, in each kind of container.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lumbung::{
    Charge, ContainerDefinition, FeedMode, FeedStart, ITEM_BYTES_MAX, IndexingPolicy, Json,
    Operation, PatchOperation, Scope,
};
use lumbung_benches::{Item, Items, PARTITION_KEY_PATH, Scratch, definition, process};

pub(crate) const SIZES_KB: [usize; 7] = [1, 4, 16, 64, 256, 1024, 2048];
/// Microsoft's figures for these sizes without indexing, from "Understand request unit consumption".
const PUBLISHED_READS: [f64; 7] = [1.0, 1.14, 1.67, 4.76, 20.28, 145.9, 291.8];
const PUBLISHED_WRITES: [f64; 7] = [4.95, 6.67, 9.52, 22.67, 98.29, 625.0, 1250.0];
const DATA_KB: usize = 48 << 10;
const ITEMS_MAX: usize = 20_000;

pub(crate) const SETUPS: [&str; 4] = [
    "no index",
    "no index, unique key",
    "indexed",
    "indexed, unique key",
];
pub(crate) const OPERATIONS: [&str; 8] = [
    "create", "read", "query", "feed", "replace", "patch", "delete", "batch",
];

/// The means of one operation. Those of a query, a feed page and a batch are for each item in it.
pub(crate) struct Row {
    pub(crate) setup: &'static str,
    pub(crate) operation: &'static str,
    pub(crate) size_kb: usize,
    pub(crate) units: f64,
    pub(crate) published_units: Option<f64>,
    pub(crate) micros: f64,
    pub(crate) read_bytes: f64,
    pub(crate) written_bytes: f64,
    pub(crate) units_per_cpu_second: f64,
}

pub(crate) fn all() -> Result<Vec<Row>> {
    let plain = ContainerDefinition::new("items", [PARTITION_KEY_PATH]);
    let unindexed =
        |definition: ContainerDefinition| definition.indexing_policy(IndexingPolicy::none());
    let definitions = [
        unindexed(plain.clone()),
        unindexed(definition()),
        plain,
        definition(),
    ];
    let mut rows = Vec::new();
    for (place, (setup, definition)) in SETUPS.into_iter().zip(definitions).enumerate() {
        for ((size_kb, read), write) in SIZES_KB
            .into_iter()
            .zip(PUBLISHED_READS)
            .zip(PUBLISHED_WRITES)
        {
            eprintln!("{setup}: {size_kb} KB");
            let case = Case::new(setup, definition.clone(), size_kb)?;
            for operation in OPERATIONS {
                let published_units = match operation {
                    "read" => Some(read),
                    "create" | "delete" if place == 0 => Some(write),
                    _ => None,
                };
                rows.push(Row {
                    published_units,
                    ..case.measure(operation)?
                });
            }
        }
    }
    Ok(rows)
}

struct Case {
    scratch: Scratch,
    setup: &'static str,
    size_kb: usize,
    /// Each item as created, and its JSON as replaced.
    items: Vec<(Item, String)>,
}

impl Case {
    fn new(setup: &'static str, definition: ContainerDefinition, size_kb: usize) -> Result<Self> {
        let count = (DATA_KB / size_kb).min(ITEMS_MAX) as u64;
        let generator = Items::new(count);
        // A patch must still find room in the largest.
        let bytes = (size_kb << 10).min(ITEM_BYTES_MAX - 64);
        let sized = |number, revision| generator.sized(number, revision, bytes);
        let items = (0..count)
            .map(|number| (sized(number, 0), sized(number, 1).json))
            .collect();
        Ok(Self {
            scratch: Scratch::new(definition)?,
            setup,
            size_kb,
            items,
        })
    }

    /// Time and bytes include the flushes and compactions that the operations cause.
    fn measure(&self, operation: &'static str) -> Result<Row> {
        let store = &self.scratch.store;
        let (cpu_seconds, written_bytes) = (process::cpu_seconds()?, process::written_bytes()?);
        let (read_bytes, began) = (store.counters().read_bytes, Instant::now());
        let units = self.run(operation)?.units();
        store.settle()?;
        let count = self.items.len() as f64;
        Ok(Row {
            setup: self.setup,
            operation,
            size_kb: self.size_kb,
            units: units / count,
            published_units: None,
            micros: began.elapsed().as_secs_f64() * 1e6 / count,
            read_bytes: (store.counters().read_bytes - read_bytes) as f64 / count,
            written_bytes: (process::written_bytes()? - written_bytes) as f64 / count,
            units_per_cpu_second: units / (process::cpu_seconds()? - cpu_seconds),
        })
    }

    fn run(&self, operation: &str) -> Result<Charge> {
        let container = &self.scratch.container;
        let each = |call: &dyn Fn(&Item, &str) -> lumbung::Result<Charge>| {
            let charges = self.items.iter().map(|(item, revised)| call(item, revised));
            Ok(charges.sum::<lumbung::Result<Charge>>()?)
        };
        match operation {
            "create" => each(&|item, _| Ok(container.create(Json(&item.json))?.charge)),
            "read" => each(&|item, _| Ok(container.read(&*item.tenant, &item.id)?.charge)),
            "replace" => {
                each(&|item, revised| Ok(container.replace(&item.id, Json(revised))?.charge))
            }
            "patch" => each(&|item, _| {
                let patch = [PatchOperation::incr("/age", 1)];
                Ok(container.patch(&*item.tenant, &item.id, patch)?.charge)
            }),
            "delete" => each(&|item, _| Ok(container.delete(&*item.tenant, &item.id)?.charge)),
            "query" => self.query(),
            "feed" => self.feed(),
            _ => self.batches(),
        }
    }

    /// Fetches every item, by one query for each tenant.
    fn query(&self) -> Result<Charge> {
        let tenants =
            std::collections::BTreeSet::from_iter(self.items.iter().map(|(item, _)| &item.tenant));
        let query = lumbung::Query::prepare("SELECT * FROM c WHERE c.tenantId = @tenant")?;
        let (mut charge, mut found) = (Charge::ZERO, 0);
        for tenant in tenants {
            let mut results = self
                .scratch
                .container
                .query(&query)
                .parameter("@tenant", tenant)
                .run()?;
            found += results.by_ref().collect::<Result<Vec<_>, _>>()?.len();
            charge += results.charge();
        }
        ensure!(found == self.items.len(), "the queries missed items");
        Ok(charge)
    }

    fn feed(&self) -> Result<Charge> {
        let mut feed = self.scratch.container.changes(
            FeedMode::LatestVersion,
            Scope::All,
            FeedStart::Beginning,
        )?;
        let (mut charge, mut left) = (Charge::ZERO, self.items.len());
        while left > 0 {
            let page = feed.next_page(100)?;
            ensure!(!page.is_empty(), "the feed missed items");
            (charge, left) = (charge + page.charge, left - page.len());
        }
        Ok(charge)
    }

    /// Creates every item, up to ten to a batch.
    fn batches(&self) -> Result<Charge> {
        let mut items = Vec::from_iter(self.items.iter().map(|(item, _)| item));
        items.sort_by_key(|item| &item.tenant);
        let items_max = ((ITEM_BYTES_MAX >> 10) / self.size_kb).min(10);
        let batches = items
            .chunk_by(|a, b| a.tenant == b.tenant)
            .flat_map(|items| items.chunks(items_max));
        let charges = batches.map(|batch| {
            let tenant = &*batch.first().context("a batch is empty")?.tenant;
            let creates = batch.iter().map(|item| Operation::create(Json(&item.json)));
            Ok(self.scratch.container.batch(tenant, creates)?.charge)
        });
        charges.sum()
    }
}
