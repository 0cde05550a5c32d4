//! Named readers of the feed, and their checkpoints.

use std::thread;
use std::time::Duration;

use lumbung::FeedMode::{AllVersions, LatestVersion};
use lumbung::inspect::Directory;
use lumbung::*;
use serde_json::json;

use crate::support::*;

fn write(container: &Container, ids: &[&str]) {
    for id in ids {
        container.upsert(&json!({"id": id, "k": id})).unwrap();
    }
}

fn open(container: &Container, mode: FeedMode) -> Consumer {
    container
        .consumer("reader", mode, FeedStart::Beginning)
        .unwrap()
}

fn consume(store: &Store, consumer: &Consumer, changes_max: usize) -> Result<Vec<String>> {
    let page = store.transaction(|transaction| transaction.consume(consumer, changes_max))?;
    Ok(page.iter().map(|change| change.id().to_owned()).collect())
}

#[test]
fn the_checkpoint_moves_only_with_a_commit_and_outlasts_a_crash() {
    let bench = Bench::new();
    let c = bench.create(plain());
    write(&c, &["a", "b", "c", "d"]);
    let reader = open(&c, LatestVersion);
    let failed = bench.store.transaction(|transaction| {
        assert_eq!(transaction.consume(&reader, 1)?[0].id(), "a");
        assert_eq!(transaction.consume(&reader, 1)?[0].id(), "b");
        transaction.on(&c, 1)?.delete("missing")
    });
    assert_eq!(failed.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(consume(&bench.store, &reader, 3).unwrap(), ["a", "b", "c"]);

    let bench = bench.after_power_cut();
    let reader = open(&bench.container(), LatestVersion);
    assert!(reader.wait(Duration::ZERO).unwrap());
    assert_eq!(consume(&bench.store, &reader, 3).unwrap(), ["d"]);
    let lsn = bench.store.lsn();
    assert!(!reader.wait(Duration::ZERO).unwrap());
    assert!(consume(&bench.store, &reader, 3).unwrap().is_empty());
    assert_eq!(bench.store.lsn(), lsn);
}

#[test]
fn a_page_is_charged_as_a_feed_charges_it() {
    let bench = Bench::new();
    let c = bench.create(plain());
    write(&c, &["a", "b"]);
    let mut feed = c
        .changes(LatestVersion, Scope::All, FeedStart::Beginning)
        .unwrap();
    let reader = open(&c, LatestVersion);
    let consumed = bench
        .store
        .transaction(|transaction| transaction.consume(&reader, 9));
    assert_eq!(consumed.unwrap().charge, feed.next_page(9).unwrap().charge);
}

#[test]
fn a_checkpoint_is_no_item_and_outlasts_ttl_deletes_compactions_and_splits() {
    let bench = Bench::new();
    let definition = ContainerDefinition::new("c", ["/k", "/id"]).unique_key(["/u"]);
    let c = bench.create(definition.default_ttl(DefaultTtl::Seconds(5)));
    c.create(&json!({"id": "beside"})).unwrap();
    let reader = c.consumer("reader", LatestVersion, FeedStart::Now).unwrap();
    assert_eq!(ids(&c, Scope::All), ["beside"]);
    assert_eq!(c.delete_all(KeyValue::Missing).unwrap().run().unwrap(), 1);
    bench.pass_seconds(100);
    c.compact().unwrap();
    c.split(c.physical_partitions().unwrap()[0].id).unwrap();
    bench.idle();
    write(&c, &["a"]);
    assert_eq!(consume(&bench.store, &reader, 9).unwrap(), ["a"]);
    assert_eq!(
        c.query("SELECT VALUE COUNT(1) FROM c").first().unwrap(),
        Some(1)
    );
    let verification = bench.store.verify().unwrap();
    assert!(verification.is_sound(), "{:?}", verification.corruptions);
    assert_eq!((verification.items, verification.unique_entries), (1, 1));
}

#[test]
fn a_restored_or_salvaged_store_has_the_checkpoint_of_its_time() {
    let bench = Bench::new();
    let c = bench.create(plain());
    write(&c, &["a", "b", "c"]);
    let reader = open(&c, LatestVersion);
    consume(&bench.store, &reader, 1).unwrap();
    _ = bench.store.back_up("/backup").unwrap();
    consume(&bench.store, &reader, 9).unwrap();

    let backup = Directory::with_options("/backup", bench.options_for_others());
    backup.restore("/restored").unwrap();
    let salvaged = backup.salvage("/salvaged", |finding| panic!("{finding:?}"));
    assert_eq!(salvaged.unwrap().items["db/c"], 3);
    for path in ["/restored", "/salvaged"] {
        let store = bench.options_for_others().open(path).unwrap();
        let c = store.container("db", "c").unwrap();
        write(&c, &["d"]);
        assert_eq!(
            consume(&store, &open(&c, LatestVersion), 9).unwrap(),
            ["b", "c", "d"]
        );
    }
}

#[test]
fn lag_counts_what_each_mode_would_give_and_shows_expiry() {
    let bench = Bench::new();
    let c = bench.create(plain().feed_retention_minutes(1));
    let all = c.consumer("all", AllVersions, FeedStart::Now).unwrap();
    let latest = c.consumer("latest", LatestVersion, FeedStart::Now).unwrap();
    write(&c, &["a"]);
    bench.pass_seconds(7);
    write(&c, &["a", "b"]);
    bench.pass_seconds(2);
    let lags = || {
        let stats = bench.store.stats().unwrap().containers.remove(0).consumers;
        assert_eq!(stats, c.consumers().unwrap());
        let lag = |of: &ConsumerStats| (of.lag_changes, of.lag_seconds, of.is_expired);
        Vec::from_iter(stats.iter().map(lag))
    };
    assert_eq!(lags(), [(3, 9, false), (2, 2, false)]);

    consume(&bench.store, &latest, 9).unwrap();
    bench.pass_seconds(600);
    c.compact().unwrap();
    assert!(matches!(lags()[..], [(_, _, true), (0, 0, false)]));
    assert_fails(
        consume(&bench.store, &all, 9),
        ErrorKind::TokenExpired,
        "no longer holds",
    );
    c.drop_consumer("all").unwrap();
    let anew = c
        .consumer("all", AllVersions, FeedStart::Beginning)
        .unwrap();
    assert_eq!(consume(&bench.store, &anew, 1).unwrap(), ["a"]);
    let bench = bench.after_power_cut();
    let anew = bench
        .container()
        .consumer("all", AllVersions, FeedStart::Now);
    assert_eq!(consume(&bench.store, &anew.unwrap(), 9).unwrap(), ["b"]);
}

#[test]
fn misuse_is_refused() {
    let (bench, other) = (Bench::new(), Bench::new());
    let c = bench.create(plain());
    let make = |name, mode| c.consumer(name, mode, FeedStart::Now);
    assert_fails(
        make("a/b", LatestVersion),
        ErrorKind::InvalidInput,
        "consumer name",
    );
    assert_fails(
        make("reader", AllVersions),
        ErrorKind::InvalidInput,
        "retention",
    );
    let reader = make("reader", LatestVersion).unwrap();
    assert_fails(
        make("reader", AllVersions),
        ErrorKind::Conflict,
        "has the mode",
    );
    assert_fails(
        consume(&other.store, &reader, 1),
        ErrorKind::InvalidInput,
        "another store",
    );
    c.drop_consumer("reader").unwrap();
    assert!(c.consumers().unwrap().is_empty());
    assert_fails(
        c.drop_consumer("reader"),
        ErrorKind::NotFound,
        "no consumer",
    );
    assert_fails(
        consume(&bench.store, &reader, 1),
        ErrorKind::NotFound,
        "no consumer",
    );
    assert_fails(
        reader.wait(Duration::ZERO),
        ErrorKind::NotFound,
        "no consumer",
    );
}

#[test]
fn workers_under_one_name_handle_each_change_once() {
    let (_dir, store, c) = on_disk(Options::new().durability(Durability::Relaxed), plain());
    let seen = c
        .database()
        .create_container(ContainerDefinition::new("seen", ["/k"]))
        .unwrap();
    for n in 0..300 {
        c.create(&json!({"id": n.to_string(), "k": n % 5})).unwrap();
    }
    let work = || {
        let reader = open(&c, LatestVersion);
        while reader.wait(Duration::ZERO).unwrap() {
            let copied = store.transaction(|transaction| {
                for change in transaction.consume(&reader, 7)? {
                    let item = Json(change.current().unwrap().body());
                    transaction
                        .on(&seen, change.partition_key())?
                        .create(item)?;
                }
                Ok::<_, Error>(())
            });
            copied.unwrap();
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(ids(&seen, Scope::All), ids(&c, Scope::All));
}

#[test]
fn a_typed_page_that_does_not_fit_is_not_consumed() {
    let bench = Bench::new();
    let container = bench.create(plain());
    container
        .create(Json(r#"{"id": "a", "k": "text"}"#))
        .unwrap();
    let consumer =
        (container.consumer("c", FeedMode::LatestVersion, FeedStart::Beginning)).unwrap();
    #[derive(Debug, serde::Deserialize)]
    struct Keyed<K> {
        k: K,
    }

    // Not even if the closure swallows the error, and commits.
    let unfit = (bench.store).transaction(|transaction| {
        Ok::<_, Error>(transaction.consume_as::<Keyed<u32>>(&consumer, 9))
    });
    assert_fails(unfit.unwrap().value, ErrorKind::TypeMismatch, "item \"a\"");
    let consume = || {
        (bench.store)
            .transaction(|transaction| transaction.consume_as::<Keyed<String>>(&consumer, 9))
    };
    assert_eq!(consume().unwrap()[0].current.as_ref().unwrap().k, "text");
    assert!(consume().unwrap().is_empty());
}

#[test]
fn a_page_that_overdraws_the_budget_does_not_throttle_its_own_transaction() {
    let bench = Bench::new();
    let container = bench.create(plain().throughput(Throughput::Manual(400)));
    let consumer =
        (container.consumer("c", FeedMode::LatestVersion, FeedStart::Beginning)).unwrap();
    let large = serde_json::json!({"id": "a", "k": 0, "text": "x".repeat(1_900_000)});
    container.create(&large).unwrap();
    let consume = || {
        bench.store.transaction(|transaction| {
            transaction.consume(&consumer, 9)?;
            transaction.on(&container, 0)?.delete("a")
        })
    };

    let wait = consume().unwrap_err().retry_after().unwrap();
    bench.clock.advance_micros(wait.as_micros() as u64);
    let used = || container.physical_partitions().unwrap()[0].usage.charge;
    let used_before = used();
    let charge = consume().unwrap().charge;
    assert_eq!(used(), used_before + charge);
}

#[test]
fn one_that_has_caught_up_outlasts_the_retention() {
    let bench = Bench::new();
    let c = bench.create(plain().feed_retention_minutes(1));
    let consumer = open(&c, AllVersions);
    // The second flush marks the first table as dead, and its own newest row is the checkpoint.
    for seed in 0..2 {
        let item = json!({"id": "a", "k": 1, "pad": noise(seed, 100_000)});
        c.upsert(&item).unwrap();
        assert_eq!(consume(&bench.store, &consumer, 9).unwrap(), ["a"]);
        bench.store.flush().unwrap();
    }
    bench.pass_seconds(600);
    bench.idle();
    assert!(bench.store.counters().compactions > 0);
    write(&c, &["b"]);
    assert_eq!(consume(&bench.store, &consumer, 9).unwrap(), ["b"]);
}

#[test]
fn a_snapshot_gives_the_lag_of_its_own_moment() {
    let bench = Bench::new();
    let c = bench.create(plain());
    let consumer = c
        .consumer("counter", LatestVersion, FeedStart::Now)
        .unwrap();
    write(&c, &["a", "b"]);
    let before = bench.store.snapshot().unwrap();
    (bench
        .store
        .transaction(|transaction| transaction.consume(&consumer, 10)))
    .unwrap();
    write(&c, &["c"]);
    assert_eq!(before.consumers(&c).unwrap()[0].lag_changes, 2);
    assert_eq!(c.consumers().unwrap()[0].lag_changes, 1);
}
