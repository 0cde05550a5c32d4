//! What the store held at each moment.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use lumbung::Store;
use serde_json::Value;

use crate::check::Contents;

/// By container and id: each item's number, and when it expires.
pub(super) type State = BTreeMap<String, BTreeMap<String, (u64, Option<u64>)>>;

/// Each item's number, by container and id.
pub(super) type Visible = BTreeMap<String, BTreeMap<String, u64>>;

pub(super) fn alive(state: &State, at_micros: u64) -> Visible {
    let items = |items: &BTreeMap<String, (u64, Option<u64>)>| {
        let alive = (items.iter()).filter(|(_, (_, expiry))| expiry.is_none_or(|e| e > at_micros));
        alive
            .map(|(id, (number, _))| (id.clone(), *number))
            .collect()
    };
    (state.iter().map(|(name, all)| (name.clone(), items(all)))).collect()
}

pub(super) fn read(store: &Store) -> Result<Visible> {
    let mut visible = Visible::new();
    for (container, items) in Contents::read(store)?.0 {
        let found = visible.entry(container.name().into()).or_default();
        for item in items {
            let number = item.parse::<Value>()?.get("number").and_then(Value::as_u64);
            found.insert(item.id().into(), number.context("an item has no number")?);
        }
    }
    Ok(visible)
}

/// The states that were attempted, oldest first, each with its time and its LSN.
#[derive(Default)]
pub(super) struct History(Vec<(u64, u64, State)>);

impl History {
    pub(super) fn add(&mut self, micros: u64, lsn: u64, state: State) {
        self.0.push((micros, lsn, state));
    }

    /// Takes back what a recovery that ends at `lsn` has lost.
    pub(super) fn recover(&mut self, lsn: u64) {
        while self.0.pop_if(|(_, own, _)| *own > lsn).is_some() {}
    }

    pub(super) fn at(&self, micros: u64) -> State {
        let last = self.0.iter().rfind(|(time, ..)| *time <= micros);
        last.map(|(.., state)| state.clone()).unwrap_or_default()
    }

    pub(super) fn at_lsn(&self, lsn: u64) -> State {
        let last = self.0.iter().rfind(|(_, own, _)| *own <= lsn);
        last.map(|(.., state)| state.clone()).unwrap_or_default()
    }

    pub(super) fn present(&self) -> State {
        self.at(u64::MAX)
    }

    pub(super) fn times(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.0.iter().map(|(micros, ..)| *micros)
    }
}
