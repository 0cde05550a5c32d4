use std::io::{BufRead, BufReader};

use lumbung::{Json, Store};

use crate::sandbox::Sandbox;

#[test]
fn a_token_resumes_after_what_was_printed() {
    let sandbox = Sandbox::with_sacks();
    let first = sandbox.ok("changes data farm/sacks");
    assert_eq!(first.ids().len(), 3);
    sandbox.ok(r#"put data farm/sacks {"id":"rye"}"#);
    let next = sandbox.ok(&format!(
        "changes data farm/sacks --from {}",
        first.noted("token")
    ));
    assert_eq!(next.ids(), ["rye"]);
}

#[test]
fn the_feed_starts_at_a_time_or_now_and_can_be_scoped() {
    let sandbox = Sandbox::with_sacks();
    let count = |flags: &str| {
        sandbox
            .ok(&format!("changes data farm/sacks {flags}"))
            .ids()
            .len()
    };
    assert_eq!(count("--from 2020-01-01T07:00:00+07:00 --key east"), 2);
    assert_eq!(count("--from 99999999999"), 0);
    assert_eq!(count("--from now"), 0);
    sandbox
        .run("changes data farm/sacks --from 2020-01-01")
        .exits(2)
        .says("offset");
    sandbox
        .run("changes data farm/sacks --from yesterday")
        .exits(1)
        .says("token");
}

#[test]
fn all_versions_shows_deletes_under_a_retention() {
    let sandbox = Sandbox::with_sacks();
    sandbox
        .run("changes data farm/sacks --all-versions")
        .exits(1)
        .says("retention");
    sandbox.ok("alter data farm/sacks --feed-retention 10");
    sandbox.ok("delete data farm/sacks --key west --all");
    let last = sandbox
        .ok("changes data farm/sacks --all-versions")
        .values()
        .pop()
        .unwrap();
    assert_eq!(last["metadata"]["operationType"], "delete");
    assert_eq!(last["previous"]["id"], "maize");
}

#[test]
fn follow_keeps_up_with_a_live_writer_until_the_container_is_dropped() {
    let sandbox = Sandbox::with_sacks();
    let store = Store::open(sandbox.path("data")).unwrap();
    let sacks = store.container("farm", "sacks").unwrap();
    let mut follower = sandbox
        .command("changes data farm/sacks --follow")
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert_eq!(lines.by_ref().take(3).count(), 3);
    for id in ["rye", "oats"] {
        sacks.create(Json(format!(r#"{{"id":"{id}"}}"#))).unwrap();
        assert!(lines.next().unwrap().unwrap().contains(id));
        store.settle().unwrap();
    }
    store.drop_database("farm").unwrap();
    assert!(lines.next().is_none());
    assert_eq!(follower.wait().unwrap().code(), Some(1));
}
