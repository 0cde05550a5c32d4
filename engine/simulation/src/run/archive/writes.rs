//! The changes that a run makes, to the store and to its history.

use anyhow::{Context, Result};
use lumbung::{ContainerDefinition, DefaultTtl, ErrorKind, Store};
use serde_json::json;

use super::witness::Witness;
use crate::check::DATABASE;

const CONTAINERS: [&str; 3] = ["rice", "maize", "millet"];
const IDS: u32 = 24;
const TTLS_SECONDS: [i64; 5] = [-1, -1, -1, 3, 2000];

impl Witness<'_> {
    /// Commits one transaction, which the history has before it is tried.
    pub(super) fn write(&mut self, store: &Store) -> Result<()> {
        let name = self.rng.choice(CONTAINERS).context("no container")?;
        let (mut state, now_micros) = (self.history.present(), self.now_micros());
        let database = store.ensure_database(DATABASE)?;
        let lsn = store.lsn() + 1;
        let Some(mut items) = state.remove(name) else {
            state.entry(name.into()).or_default();
            self.history.add(now_micros, lsn, state);
            let definition = ContainerDefinition::new(name, ["/id"])
                .unique_key(["/number"])
                .default_ttl(DefaultTtl::PerItem);
            return Ok(database.create_container(definition).map(drop)?);
        };
        if self.rng.u32(..60) == 0 {
            self.history.add(now_micros, lsn, state);
            return Ok(database.drop_container(name)?);
        }

        let mut changes = std::collections::BTreeMap::new();
        for _ in 0..self.rng.u32(1..4) {
            changes
                .entry(self.rng.u32(..IDS).to_string())
                .or_insert(None);
        }
        for (id, item) in &mut changes {
            let is_alive = |(_, expiry): (u64, Option<u64>)| expiry.is_none_or(|e| e > now_micros);
            if items.remove(id).is_some_and(is_alive) && self.rng.u32(..3) == 0 {
                continue;
            }
            let (number, ttl) = (
                self.rng.u32(..),
                self.rng.choice(TTLS_SECONDS).unwrap_or(-1),
            );
            let expiry = |ttl: u64| (now_micros / 1_000_000 + ttl) * 1_000_000;
            items.insert(id.clone(), (number.into(), ttl.try_into().ok().map(expiry)));
            let husk = "-".repeat(self.rng.usize(..200));
            *item = Some(json!({"id": id, "number": number, "ttl": ttl, "husk": husk}));
        }
        state.insert(name.into(), items);
        self.history.add(now_micros, lsn, state);
        let container = database.container(name)?;
        store.transaction(|transaction| {
            changes.iter().try_for_each(|(id, item)| {
                let partition = transaction.on(&container, &**id)?;
                match item {
                    Some(item) => partition.upsert(item).map(drop),
                    None => partition.delete(id).map(drop),
                }
            })
        })?;
        Ok(())
    }

    pub(super) fn split(&mut self, store: &Store) -> Result<()> {
        let containers = store.databases().into_iter().flat_map(|d| d.containers());
        let Some(container) = self.rng.choice(Vec::from_iter(containers)) else {
            return Ok(());
        };
        let partition = self.rng.choice(container.physical_partitions()?);
        match partition.map(|partition| container.split(partition.id)) {
            Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => Err(error.into()),
            _ => Ok(()),
        }
    }
}
