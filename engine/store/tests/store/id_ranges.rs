//! Scans of a range of ids, and the time of a write to the microsecond.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use lumbung::*;
use serde_json::json;

use crate::support::*;

/// Letters below, at and above the bytes that end the row keys of one, two and three levels.
fn random_id(random: &mut fastrand::Rng) -> String {
    let letters = ['\0', '\x10', ' ', '-', '0', 'a', 'é'];
    let length = random.usize(1..4);
    String::from_iter((0..length).map(|_| letters[random.usize(..letters.len())]))
}

#[test]
fn a_range_of_ids_comes_in_their_order_whatever_they_begin_with() {
    let mut random = fastrand::Rng::with_seed(22);
    let one_level = (plain(), PartitionKey::from("east"));
    let three_levels = (
        ContainerDefinition::new(plain().name, ["/k", "/barn", "/bin"]),
        PartitionKey::from(("east", 1, 2)),
    );
    for (definition, key) in [one_level, three_levels] {
        let bench = Bench::new();
        let (container, mut model) = (bench.create(definition), BTreeSet::new());
        for step in 0..400 {
            let id = random_id(&mut random);
            let item = |k| json!({"id": id, "k": k, "barn": 1, "bin": 2});
            container.upsert(&item("west")).unwrap();
            if model.remove(&id) {
                container.delete(key.clone(), &id).unwrap();
            } else {
                container.create(&item("east")).unwrap();
                model.insert(id);
            }
            if step % 150 == 100 {
                bench.store.flush().unwrap();
            }

            let ends = [random_id(&mut random), random_id(&mut random)];
            let [start, end] = (ends.each_ref())
                .map(|id| [Included(&**id), Excluded(&**id), Unbounded][random.usize(..3)]);
            let found = container.scan_ids(key.clone(), (start, end)).unwrap();
            let found = Vec::from_iter(found.map(|item| item.unwrap().id().to_owned()));
            let wanted = (model.iter().map(String::as_str))
                .filter(|id| RangeBounds::<&str>::contains(&(start, end), id));
            assert_eq!(found, Vec::from_iter(wanted), "{start:?} to {end:?}");
        }
    }
}

#[test]
fn a_range_of_ids_needs_a_whole_key_and_costs_what_a_scan_does() {
    let bench = Bench::new();
    let container = bench.create(ContainerDefinition::new("sacks", ["/k", "/barn"]));
    for id in ["a", "b"] {
        let item = json!({"id": id, "k": "east", "barn": 1});
        container.create(&item).unwrap();
    }
    let prefix = container.scan_ids("east", ..).map(drop).unwrap_err();
    assert_eq!(prefix.kind(), ErrorKind::WrongPartitionKey);

    let charge = |mut items: Items| (items.by_ref().count(), items.charge());
    assert_eq!(
        charge(container.scan_ids(("east", 1), ..).unwrap()),
        charge(container.scan(Scope::key(("east", 1))).unwrap())
    );
}

#[test]
fn the_time_in_microseconds_stays_within_the_second_of_ts() {
    let bench = Bench::new();
    let container = bench.create(plain());
    let item = |id| json!({"id": id, "k": "east"});
    let plain = container.create(&item("plain")).unwrap();
    let slow = container.transaction("east", |transaction| {
        let item = transaction.create(&item("slow"));
        bench.pass_seconds(2);
        item
    });
    let slow = slow.unwrap();
    assert_eq!(plain.ts_micros() / 1_000_000, plain.ts_seconds());
    assert_eq!(slow.ts_micros(), slow.ts_seconds() * 1_000_000 + 999_999);

    bench.store.flush().unwrap();
    for written in [plain, slow] {
        let read = container.read("east", written.id()).unwrap().value.unwrap();
        assert_eq!(read.ts_micros(), written.ts_micros());
    }
}
