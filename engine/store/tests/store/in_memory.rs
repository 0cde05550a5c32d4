//! The store in memory, and the clock that a test moves.

use std::time::{Duration, SystemTime};

use lumbung::ErrorKind::{Interrupted, InvalidInput};
use lumbung::*;
use serde_json::json;

use crate::support::{assert_fails, ids, noise, plain};

fn container_in(store: &Store, definition: ContainerDefinition) -> Container {
    let database = store.create_database("db").unwrap();
    database.create_container(definition).unwrap()
}

#[test]
fn a_store_in_memory_flushes_compacts_spills_and_is_backed_up_to_disk() {
    let store = Options::new().memory_bytes(1 << 20).in_memory().unwrap();
    let container = container_in(&store, plain());
    for number in 0..1500 {
        let item = json!({"id": (number % 1000).to_string(), "k": 0, "text": noise(number, 1500)});
        container.upsert(&item).unwrap();
    }
    container.delete(0, "7").unwrap();
    assert!(store.verify().unwrap().is_sound());
    store.compact().unwrap();
    let texts = container.query("SELECT VALUE c.text FROM c GROUP BY c.text");
    assert_eq!(
        texts.memory_bytes(1 << 20).all::<String>().unwrap().len(),
        999
    );
    assert_eq!(store.stats().unwrap().contents.items, 999);
    assert!(Store::in_memory().unwrap().databases().is_empty());

    let dir = tempfile::tempdir().unwrap();
    let backup = store.back_up_linked(dir.path().join("backup")).unwrap();
    assert!(backup.is_sound());
    let restored = Store::open(dir.path().join("backup")).unwrap();
    let copied = ids(&restored.container("db", "c").unwrap(), Scope::All);
    assert_eq!(copied, ids(&container, Scope::All));

    assert_fails(Store::open(":memory:"), InvalidInput, "Store::in_memory()");
    store.close().unwrap();
    assert_eq!(store.path().as_os_str(), ":memory:");
}

#[test]
fn the_test_clock_gives_stamps_and_expiry_but_no_timeouts() {
    let start = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000);
    let clock = TestClock::at(start);
    let options = Options::new().script_timeout(Duration::from_millis(10));
    let store = options.clock(&clock).in_memory().unwrap();
    let definition = plain().default_ttl(DefaultTtl::Seconds(60));
    let container = container_in(&store, definition.feed_retention_minutes(60));
    let item = container.create(&json!({"id": "a", "k": 0})).unwrap();
    assert_eq!(item.ts_seconds(), 1_000_000);

    let mut feed = (container.changes(FeedMode::AllVersions, Scope::All, FeedStart::Now)).unwrap();
    clock.advance(Duration::from_secs(59));
    assert_eq!(
        [clock.now(), store.now()],
        [start + Duration::from_secs(59); 2]
    );
    assert!(container.read(0, "a").unwrap().is_some());
    clock.advance(Duration::from_secs(1));
    assert!(container.read(0, "a").unwrap().is_none());
    store.settle().unwrap();
    assert_eq!(feed.next_page(9).unwrap()[0].kind(), ChangeKind::Expire);

    let endless = Script::procedure("spin", "function () { for (;;) {} }");
    container.create_script(endless).unwrap();
    let spun = container.run_procedure(0, "spin", &());
    assert_eq!(spun.unwrap_err().kind(), Interrupted);

    clock.advance(Duration::MAX);
    let item = container.create(&json!({"id": "a", "k": 0})).unwrap();
    assert_eq!(item.ts_seconds(), 253_402_300_799);
}
