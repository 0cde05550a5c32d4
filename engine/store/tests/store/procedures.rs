//! The two example procedures keep their invariants, side by side and through crashes.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use lumbung::*;
use lumbung_simulation::{SimClock, SimDisk};
use serde_json::{Value, json};

use crate::support::*;

const TRANSFER: &str = include_str!("../../../script/procedures/transfer.js");
const IMPORT: &str = include_str!("../../../script/procedures/import.js");
const BARNS: [&str; 3] = ["east", "north", "west"];
const KG_EACH: i64 = 10;

fn stock(container: &Container) {
    container
        .create_script(Script::procedure("transfer", TRANSFER))
        .unwrap();
    container
        .create_script(Script::procedure("import", IMPORT))
        .unwrap();
    for id in BARNS {
        container
            .create(&json!({"id": id, "k": "barns", "kg": KG_EACH}))
            .unwrap();
    }
}

/// By barn, from one snapshot.
fn weights(container: &Container) -> Vec<i64> {
    let items = container.scan(Scope::key("barns")).unwrap();
    items
        .map(|item| body(&item.unwrap())["kg"].as_i64().unwrap())
        .collect()
}

/// Makes a random transfer, and applies it to `model` unless the barn holds too little.
fn transfer(container: &Container, random: &mut Rng, model: &mut [i64]) {
    let (from, kg) = (random.usize(..3), random.i64(1..12));
    let to = (from + random.usize(1..3)) % 3;
    match container.run_procedure("barns", "transfer", &(BARNS[from], BARNS[to], kg)) {
        Ok(_) => (model[from], model[to]) = (model[from] - kg, model[to] + kg),
        Err(error) => assert_eq!(error.sub_status(), 412, "{error:?}"),
    }
}

fn sacks(key: &str, count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| json!({"id": format!("{n:03}"), "k": key}))
        .collect()
}

/// Imports until all is there, and tells `acknowledged` of each run's end.
fn import(
    container: &Container,
    items: &[Value],
    mut done: usize,
    mut acknowledged: impl FnMut(usize),
) {
    let key = items[0]["k"].as_str().unwrap();
    while done < items.len() {
        match container.run_procedure(key, "import", &[&items[done..]]) {
            Ok(output) => done += output.parse::<usize>().unwrap(),
            // This clock also runs while the thread waits for a core.
            Err(error) => assert_eq!(error.kind(), ErrorKind::Interrupted),
        }
        acknowledged(done);
    }
}

/// How many sacks there are, which must be the first so many.
fn imported(container: &Container, key: &str) -> usize {
    let ids = ids(container, Scope::key(key));
    assert!(
        ids.iter().enumerate().all(|(n, id)| id.parse() == Ok(n)),
        "{ids:?}"
    );
    ids.len()
}

/// A run has time for a few dozen items on it.
fn hurried(disk: &SimDisk, clock: &Arc<Ticking>) -> Store {
    Options::new()
        .simulated(Arc::new(disk.clone()), clock.clone())
        .open("/store")
        .unwrap()
}

#[test]
fn concurrent_transfers_lose_nothing_and_are_never_seen_halfway() {
    let (_dir, _store, container) = on_disk(Options::new().script_timeout(Duration::MAX), plain());
    stock(&container);
    let worker = |seed| {
        let (mut random, mut moved) = (Rng::with_seed(seed), [0; 3]);
        for _ in 0..15 {
            transfer(&container, &mut random, &mut moved);
            let weights = weights(&container);
            assert!(
                weights.iter().sum::<i64>() == 3 * KG_EACH && weights.iter().all(|kg| *kg >= 0),
                "{weights:?}"
            );
        }
        moved
    };
    let moved = std::thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|seed| scope.spawn(move || worker(seed)))
            .map(|thread| thread.join().unwrap())
    });
    let expected =
        [0, 1, 2].map(|barn| KG_EACH + moved.iter().map(|moved| moved[barn]).sum::<i64>());
    assert_ne!(expected, [KG_EACH; 3]);
    assert_eq!(weights(&container), expected);
}

#[test]
fn a_crash_at_any_call_keeps_each_transfer_whole_or_not_at_all() {
    let bench = Bench::new();
    let container = bench.create(plain());
    stock(&container);
    let (mut random, mut model, mut crashes) = (Rng::with_seed(7), vec![KG_EACH; 3], 0);
    bench.disk.take_moments();
    for _ in 0..12 {
        let before = model.clone();
        transfer(&container, &mut random, &mut model);
        for moment in bench.disk.take_moments() {
            let disk = Arc::new(moment.disk().after_power_cut(random.u64(..)));
            let store = Options::new()
                .simulated(disk, Arc::new(SimClock::default()))
                .open("/store")
                .unwrap();
            let found = weights(&store.container("db", "c").unwrap());
            assert!(found == before || found == model, "{found:?}");
            crashes += 1;
        }
        assert_eq!(weights(&bench.after_power_cut().container()), model);
    }
    assert!(crashes >= 10);
}

#[test]
fn concurrent_imports_continue_until_each_item_is_there_once() {
    let store = hurried(&SimDisk::default(), &Arc::new(Ticking::by_micros(20_000)));
    let container = store
        .create_database("db")
        .unwrap()
        .create_container(plain().feed_retention_minutes(1000))
        .unwrap();
    stock(&container);
    let mut feed = container
        .changes(FeedMode::AllVersions, Scope::All, FeedStart::Now)
        .unwrap();
    std::thread::scope(|scope| {
        for key in ["a", "a", "b"] {
            let container = &container;
            scope.spawn(move || {
                import(container, &sacks(key, 100), 0, |done| {
                    assert!(imported(container, key) >= done)
                })
            });
        }
    });
    assert_eq!(
        (imported(&container, "a"), imported(&container, "b")),
        (100, 100)
    );
    assert_eq!(drain(&mut feed, 1000).len(), 200);
}

#[test]
fn an_import_goes_on_after_a_crash_at_any_call() {
    let (disk, clock) = (SimDisk::default(), Arc::new(Ticking::by_micros(20_000)));
    let store = hurried(&disk, &clock);
    let container = store
        .create_database("db")
        .unwrap()
        .create_container(plain())
        .unwrap();
    stock(&container);
    let (items, mut ends) = (sacks("a", 100), vec![0]);
    disk.take_moments();
    import(&container, &items, 0, |done| {
        let before = *ends.last().unwrap();
        for moment in disk.take_moments() {
            let store = hurried(&moment.disk().after_power_cut(moment.call.number), &clock);
            let container = store.container("db", "c").unwrap();
            assert!([before, done].contains(&imported(&container, "a")));
            import(&container, &items, before, drop);
            assert_eq!(imported(&container, "a"), 100);
        }
        let store = hurried(&disk.after_power_cut(0), &clock);
        assert_eq!(imported(&store.container("db", "c").unwrap(), "a"), done);
        ends.push(done);
    });
    ends.dedup();
    assert!(ends.len() > 2, "it took one run: {ends:?}");
}
