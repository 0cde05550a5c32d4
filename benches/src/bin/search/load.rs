//! Writes the passages, durably and with every index.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use lumbung::{
    Container, ContainerDefinition, FullTextPolicy, IndexingPolicy, Json, Operation, Store,
    VectorEmbedding, VectorIndex, VectorIndexKind,
};
use lumbung_benches::process;
use lumbung_benches::watch::{MIB, with_peak_heap_mib};
use serde_json::{Value, json};

use crate::workload::{self, DIMENSIONS};

const DATABASE: &str = "library";
const CONTAINER: &str = "passages";
const OVERWRITTEN_ONE_IN: usize = 10;

pub(crate) fn passages(store: &Store) -> Result<Container> {
    Ok(store.container(DATABASE, CONTAINER)?)
}

pub(crate) fn create(store: &Store, workload: &Path) -> Result<Value> {
    let indexes = IndexingPolicy::default()
        .vector_index(VectorIndex::new("/embedding", VectorIndexKind::DiskAnn))
        .full_text_index("/text");
    let definition = ContainerDefinition::new(CONTAINER, ["/id"])
        .vector_embedding(VectorEmbedding::new("/embedding", DIMENSIONS))
        .full_text_policy(FullTextPolicy::default().path("/text"))
        .indexing_policy(indexes);
    (store.create_database(DATABASE)?).create_container(definition)?;
    write(store, &items(workload, |_| true)?)
}

/// The items stay the same, and so do the right answers.
pub(crate) fn overwrite(store: &Store, workload: &Path) -> Result<Value> {
    let mut rng = fastrand::Rng::with_seed(1);
    let is_chosen = |_: &_| rng.usize(..OVERWRITTEN_ONE_IN) == 0;
    write(store, &items(workload, is_chosen)?)
}

fn items(
    workload: &Path,
    is_chosen: impl FnMut(&Result<workload::Record>) -> bool,
) -> Result<Vec<String>> {
    let chosen = workload::read(workload, "passages")?.filter(is_chosen);
    (chosen.map(|passage| Ok(serde_json::to_string(&passage?)?))).collect()
}

fn write(store: &Store, items: &[String]) -> Result<Value> {
    let heap_before_mib = process::heap_bytes()? as f64 / MIB;
    let (seconds, peak_heap_mib) = with_peak_heap_mib(|| {
        let began = Instant::now();
        passages(store)?.write_many(items.iter().map(|item| Operation::upsert(Json(item))))?;
        store.settle()?;
        Ok(began.elapsed().as_secs_f64())
    })?;
    Ok(json!({"seconds": seconds, "heap_mib": peak_heap_mib - heap_before_mib}))
}
