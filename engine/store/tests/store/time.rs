//! A wall clock that is wrong for a while, and expiries that race with writes.

use std::time::{Duration, SystemTime};

use lumbung::*;
use serde_json::json;

use crate::support::*;

const START_SECONDS: u64 = 1_800_000_000;
const YEAR_SECONDS: i64 = 365 * 24 * 3600;

fn sessions() -> ContainerDefinition {
    plain().default_ttl(DefaultTtl::Seconds(1000))
}

fn put(bench: &Bench, id: &str) -> Item {
    let item = json!({"id": id, "k": 1});
    bench.container().upsert(&item).unwrap().value
}

fn value(bench: &Bench, query: &str) -> u64 {
    let mut rows = bench.container().query(query).run().unwrap();
    rows.parse_all::<u64>().unwrap()[0]
}

/// The ids that a scan finds, which an indexed count must agree with.
fn living(bench: &Bench) -> Vec<String> {
    let found = ids(&bench.container(), Scope::All);
    let counted = value(bench, "SELECT VALUE COUNT(1) FROM c WHERE c.id > ''");
    assert_eq!(counted, found.len() as u64);
    found
}

fn now_seconds(bench: &Bench) -> u64 {
    value(bench, "SELECT VALUE GetCurrentTimestamp()") / 1000
}

fn changed_since(bench: &Bench, seconds: u64) -> Vec<String> {
    let start = FeedStart::Time(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
    let feed = (bench.container()).changes(FeedMode::LatestVersion, Scope::All, start);
    let page = feed.unwrap().next_page(100).unwrap();
    page.iter().map(|change| change.id().into()).collect()
}

#[test]
fn after_a_clock_that_was_a_year_ahead_the_store_follows_the_right_one() {
    let bench = Bench::new();
    bench.create(sessions());
    put(&bench, "unseen");
    // A table that has mostly expired would be compacted at the closing, and that counts as seeing it.
    let lasting = json!({"id": "lasting", "k": 1, "ttl": -1, "pad": "x".repeat(1000)});
    bench.container().create(&lasting).unwrap();
    let bench = bench.reopen_with_clock_set_by(YEAR_SECONDS);
    let bench = bench.reopen_with_clock_set_by(-YEAR_SECONDS);
    // No one saw it expire, so the wrong clock has cost nothing.
    assert_eq!(living(&bench), ["lasting", "unseen"]);
    assert_eq!(now_seconds(&bench), START_SECONDS);
    bench.pass_seconds(500);
    assert_eq!(put(&bench, "new").ts_seconds(), START_SECONDS + 500);
    bench.pass_seconds(999);
    assert_eq!(living(&bench), ["lasting", "new"]);
    bench.pass_seconds(1);
    assert_eq!(living(&bench), ["lasting"]);
}

#[test]
fn what_was_seen_to_expire_under_a_wrong_clock_stays_gone_and_nothing_else_does() {
    let bench = Bench::new();
    bench.create(sessions());
    let untimed = bench.create(ContainerDefinition::new("untimed", ["/k"]));
    untimed.create(&json!({"id": "kept"})).unwrap();
    put(&bench, "seen");
    let bench = bench.reopen_with_clock_set_by(YEAR_SECONDS);
    put(&bench, "future");
    assert_eq!(living(&bench), ["future"]);

    let bench = bench.reopen_with_clock_set_by(-YEAR_SECONDS);
    put(&bench, "new");
    bench.pass_seconds(10);
    put(&bench, "newer");
    for default in [
        DefaultTtl::Seconds(999),
        DefaultTtl::Off,
        DefaultTtl::Seconds(2000),
    ] {
        assert_eq!(living(&bench), ["future", "new", "newer"]);
        (bench.container().update(|old| old.default_ttl = default)).unwrap();
        bench.store.settle().unwrap();
    }
    assert_eq!(living(&bench.after_power_cut()), ["future", "new", "newer"]);
    assert_eq!(
        changed_since(&bench, START_SECONDS - 1),
        ["future", "new", "newer"]
    );
    assert_eq!(changed_since(&bench, START_SECONDS + 5), ["newer"]);
    assert!(changed_since(&bench, START_SECONDS + 60).is_empty());

    let untimed = bench.store.container("db", "untimed").unwrap();
    (untimed.update(|old| old.default_ttl = DefaultTtl::Seconds(1000))).unwrap();
    assert_eq!(ids(&untimed, Scope::All), ["kept"]);
}

#[test]
fn a_running_store_follows_a_jump_only_once_it_has_lasted() {
    let bench = Bench::new();
    bench.create(sessions());
    let jump = |seconds, lasts_seconds| {
        bench.clock.step_wall_seconds(seconds);
        bench.idle();
        bench.pass_seconds(lasts_seconds);
        bench.idle();
    };
    put(&bench, "a");
    jump(YEAR_SECONDS, 10);
    assert_eq!(
        (living(&bench), now_seconds(&bench)),
        (vec!["a".into()], START_SECONDS + 10)
    );
    jump(-YEAR_SECONDS, 190);
    assert_eq!(
        (living(&bench), now_seconds(&bench)),
        (vec!["a".into()], START_SECONDS + 200)
    );

    jump(YEAR_SECONDS, 200);
    assert!(living(&bench).is_empty());
    jump(-YEAR_SECONDS, 200);
    assert_eq!(put(&bench, "b").ts_seconds(), START_SECONDS + 600);
    assert_eq!(living(&bench), ["b"]);
    assert_eq!(living(&bench.after_power_cut()), ["b"]);
}

#[test]
fn an_item_that_is_renewed_just_before_it_expires_never_reads_as_gone() {
    let bench = Bench::new();
    let container = bench.create(sessions());
    put(&bench, "renewed");
    put(&bench, "left");
    bench.pass_seconds(999);
    let renewal = json!({"id": "renewed", "k": 1});
    let pending = container.submit(Operation::upsert(&renewal));
    bench.pass_seconds(2);
    assert!(container.read(1, "renewed").unwrap().is_some());
    pending.wait().unwrap();
    assert_eq!(living(&bench), ["renewed"]);
}

#[test]
fn a_read_that_finds_an_expiry_touches_no_file_and_the_item_stays_gone() {
    let bench = Bench::new();
    bench.create(sessions());
    put(&bench, "a");
    bench.pass_seconds(998);
    bench.idle();
    bench.pass_seconds(2);
    let (calls, lsn) = (bench.disk.calls(), bench.store.lsn());
    assert!(living(&bench).is_empty());
    assert_eq!((bench.disk.calls(), bench.store.lsn()), (calls, lsn));
    bench.clock.step_wall_seconds(-1);
    assert!(living(&bench.after_power_cut()).is_empty());
}

#[test]
fn a_quick_restart_after_a_crash_expires_nothing_early() {
    let bench = Bench::new();
    bench.create(sessions());
    put(&bench, "a");
    bench.pass_seconds(999);
    bench.idle();
    assert_eq!(living(&bench.after_power_cut()), ["a"]);
}

#[test]
fn a_clock_that_was_once_behind_hides_no_change_from_a_feed_that_starts_at_a_time() {
    let bench = Bench::new();
    bench.create(plain());
    put(&bench, "early");
    bench.pass_seconds(10);
    put(&bench, "wanted");
    let bench = bench.reopen_with_clock_set_by(-YEAR_SECONDS);
    assert_eq!(changed_since(&bench, START_SECONDS + 5), ["wanted"]);
    let bench = bench.reopen_with_clock_set_by(YEAR_SECONDS + 10);
    put(&bench, "late");
    assert_eq!(changed_since(&bench, START_SECONDS + 5), ["wanted", "late"]);
    assert_eq!(changed_since(&bench, START_SECONDS + 15), ["late"]);
}

#[test]
fn what_had_expired_when_the_default_was_lowered_stays_gone_though_no_read_has_met_it() {
    let bench = Bench::new();
    let container = bench.create(sessions());
    put(&bench, "expired");
    bench.pass_seconds(999);
    put(&bench, "alive");
    bench.pass_seconds(2);
    (container.update(|old| old.default_ttl = DefaultTtl::Seconds(500))).unwrap();
    let bench = bench.reopen_with_clock_set_by(-YEAR_SECONDS);
    assert_eq!(living(&bench), ["alive"]);
}

#[test]
fn a_transaction_does_not_bring_back_an_item_that_a_lowered_default_has_expired_meanwhile() {
    let bench = Bench::new();
    let container = bench.create(sessions());
    put(&bench, "a");
    bench.pass_seconds(10);
    let renewed = container.transaction(1, |transaction| {
        transaction.replace("a", &json!({"id": "a", "k": 1}))?;
        container.update(|old| old.default_ttl = DefaultTtl::Seconds(5))?;
        assert!(living(&bench).is_empty());
        Ok::<_, Error>(())
    });
    assert_eq!(renewed.unwrap_err().kind(), ErrorKind::Retry);
    assert!(living(&bench).is_empty());
}

#[test]
fn a_query_over_plain_objects_goes_by_the_wall_clock() {
    let query = Query::prepare("SELECT VALUE GetCurrentTimestamp() FROM c").unwrap();
    let epoch = SystemTime::UNIX_EPOCH;
    let before = lumbung::TestClock::new()
        .now()
        .duration_since(epoch)
        .unwrap();
    let told = query.run_over(&[json!({})], [], Duration::MAX).unwrap();
    assert!(told[0].as_u64().unwrap() >= before.as_secs() * 1000);
}
