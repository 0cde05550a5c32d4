//! Runs the operations on the loaded sample, and notes what they are charged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use lumbung::{Charge, Container, Json, Operation, Query, QueryMetrics, Scope};

use super::workload::Workload;

/// What the calls of one operation were charged.
#[derive(Default)]
pub(super) struct Charges {
    calls: u64,
    pub(super) max: Charge,
    /// In units, by the physical partition that did the work.
    units: BTreeMap<u32, f64>,
}

impl Charges {
    fn add_call(&mut self, partition: u32, charge: Charge) {
        self.calls += 1;
        self.max = self.max.max(charge);
        *self.units.entry(partition).or_default() += charge.units();
    }

    /// The units of the mean call.
    pub(super) fn mean(&self) -> f64 {
        self.units.keys().map(|&id| self.mean_on(id)).sum()
    }

    /// One physical partition's part of the mean call.
    pub(super) fn mean_on(&self, partition: u32) -> f64 {
        let units = self.units.get(&partition);
        units.map_or(0.0, |units| units / self.calls as f64)
    }
}

/// Each operation, made once on each item.
#[derive(Default)]
pub(super) struct ItemTrial {
    pub(super) create: Charges,
    pub(super) read: Charges,
    pub(super) replace: Charges,
    pub(super) patch: Charges,
    pub(super) delete: Charges,
    /// What each index adds to the creates.
    pub(super) indexes: BTreeMap<String, Charge>,
}

impl ItemTrial {
    /// Leaves the items as they were.
    pub(super) fn run(container: &Container, workload: &Workload) -> Result<Self> {
        let (mut trial, mut refusal) = (Self::default(), None);
        for item in container.scan(Scope::All)? {
            let item = item?;
            let (key, id, json) = (&item.partition_key(), item.id(), Json(item.body()));
            let partition = container.physical_partition_of(key)?;
            trial
                .read
                .add_call(partition, container.read(key, id)?.charge);
            match container.patch(key, id, workload.change.clone()) {
                Ok(patched) => {
                    trial.patch.add_call(partition, patched.charge);
                    // Undoing the change touches the same bytes and terms as making it.
                    let replaced = container.execute(Operation::replace(id, json).key(key))?;
                    trial.replace.add_call(partition, replaced.charge);
                }
                Err(error) if lumbung_load::is_about_the_item(&error) => refusal = Some(error),
                Err(error) => return Err(error.into()),
            }
            let deleted = container.delete(key, id)?;
            let created = container.execute(Operation::create(json).key(key))?;
            trial.delete.add_call(partition, deleted.charge);
            trial.create.add_call(partition, created.charge);
            for (index, charge) in container.index_charges(&item) {
                *trial.indexes.entry(index).or_default() += charge;
            }
        }
        match refusal.filter(|_| trial.patch.calls == 0) {
            Some(error) => Err(anyhow::anyhow!("{error}"))
                .context("the change applies to no item; give another with --change"),
            None => Ok(trial),
        }
    }
}

/// One query, run to its end.
#[derive(Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueryTrial {
    #[serde(skip)]
    pub(super) charges: Charges,
    pub(super) results: u64,
    pub(super) items_read: u64,
    pub(super) physical_partitions: BTreeSet<u32>,
    pub(super) indexes: BTreeSet<String>,
    pub(super) unindexed_paths: BTreeSet<String>,
}

impl QueryTrial {
    pub(super) fn run(container: &Container, query: &Query, workload: &Workload) -> Result<Self> {
        let start = || workload.parameters.bind(container.query(query));
        let (mut trial, before) = (Self::default(), container.physical_partitions()?);
        trial.charges.calls = 1;
        if let Some(page_size) = workload.page_size {
            let mut token = None;
            loop {
                let page = start().page(token.as_deref(), page_size.get())?;
                trial.add_page(page.charge, page.value.metrics);
                token = page.value.token;
                if token.is_none() {
                    break;
                }
            }
        } else {
            let mut rows = start().run()?;
            rows.try_for_each(|row| row.map(drop))?;
            trial.add_page(rows.charge(), rows.metrics());
        }
        for (before, after) in before.iter().zip(container.physical_partitions()?) {
            let units = after.usage.charge.units() - before.usage.charge.units();
            trial.charges.units.insert(after.id, units);
        }
        Ok(trial)
    }

    fn add_page(&mut self, charge: Charge, metrics: QueryMetrics) {
        self.charges.max += charge;
        self.results += metrics.rows_returned;
        self.items_read += metrics.items_read;
        self.physical_partitions.extend(metrics.physical_partitions);
        self.indexes.extend(metrics.indexes);
        self.unindexed_paths.extend(metrics.unindexed_paths);
    }
}
