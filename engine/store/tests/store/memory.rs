//! What counts against the memory budget.

use lumbung::{Container, Options, Scope};
use lumbung_lsm::Disk;
use serde_json::json;

use crate::support::{Bench, noise, plain};

const BUDGET_BYTES: u64 = 4 << 20;
/// The memtables' share.
const BUFFER_BYTES: u64 = BUDGET_BYTES / 2;

fn open() -> (Bench, Container) {
    let bench = Bench::with(Options::new().memory_bytes(BUDGET_BYTES as usize));
    let container = bench.create(plain());
    (bench, container)
}

fn count(container: &Container, filter: &str) -> Vec<u64> {
    let text = format!("SELECT VALUE COUNT(1) FROM c WHERE {filter}");
    container.query(&text).run().unwrap().parse_all().unwrap()
}

#[test]
fn items_of_many_short_values_count_with_their_index_and_make_short_tables() {
    const VALUES: u64 = 35_000;
    let (bench, container) = open();
    let values = Vec::from_iter(0..VALUES);
    for id in 0..8 {
        let item = json!({"id": id.to_string(), "k": id, "a": values});
        container.create(&item).unwrap();
        let buffered_bytes = bench.store.counters().buffered_bytes;
        assert!((32 * VALUES..BUFFER_BYTES + 64 * VALUES).contains(&buffered_bytes));
    }
    container.compact().unwrap();
    let files = bench.disk.list("/store".as_ref()).unwrap();
    let tables = files.iter().filter(|name| name.ends_with(".table"));
    // All eight would fit in one table, but merging its index would not fit in memory.
    assert!(tables.count() >= 4);
    assert_eq!(count(&container, "ARRAY_CONTAINS(c.a, 0)"), [8]);
}

#[test]
fn a_column_that_a_query_has_sorted_is_counted() {
    let (bench, container) = open();
    for id in 0..1024 {
        let item = json!({"id": id.to_string(), "k": 1, "a": id, "b": id});
        container.create(&item).unwrap();
    }
    assert_eq!(count(&container, "c.a = 7"), [1]);
    let before = bench.store.counters().buffered_bytes;
    assert_eq!(count(&container, "c.b = 7"), [1]);
    assert!(bench.store.counters().buffered_bytes >= before + 1024 * 8);
}

#[test]
fn memtables_that_snapshots_pin_leave_less_for_new_ones_and_never_stop_a_writer() {
    const SNAPSHOTS: u64 = 24;
    let (bench, container) = open();
    let text = noise(1, 10_000);
    let write_until_flushed = || {
        let flushes = bench.store.counters().flushes;
        let mut writes = 0;
        while bench.store.counters().flushes == flushes {
            let item = json!({"id": writes.to_string(), "k": 1, "text": text});
            container.upsert(&item).unwrap();
            bench.store.step().unwrap();
            writes += 1;
        }
        writes
    };
    let usual_writes = write_until_flushed();
    let mut scans = Vec::new();
    for _ in 0..SNAPSHOTS {
        container.upsert(&json!({"id": "a", "k": 1})).unwrap();
        scans.push(container.scan(Scope::All).unwrap());
        write_until_flushed();
    }
    let pinned_bytes = bench.store.counters().pinned_bytes;
    let bytes_max = BUDGET_BYTES * 3 / 4 + SNAPSHOTS * BUFFER_BYTES / 16;
    assert!((BUFFER_BYTES..bytes_max).contains(&pinned_bytes));
    drop(scans);
    assert_eq!(bench.store.counters().pinned_bytes, 0);
    assert!(write_until_flushed() >= usual_writes * 9 / 10);
}
