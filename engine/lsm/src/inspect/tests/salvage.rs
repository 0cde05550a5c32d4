use std::collections::BTreeSet;

use super::*;
use crate::Entry;
use crate::inspect::{Corruptions, Loss, Lost, Note, Salvage};

#[derive(Default)]
struct Outcome {
    rows: BTreeMap<String, Vec<u8>>,
    losses: Vec<Loss>,
    doubts: BTreeSet<String>,
    conflicts: Vec<String>,
}

type Supports = Result<Vec<(Vec<u8>, Vec<u8>)>, String>;

fn salvaged_with(fixture: &Fixture, supports: impl FnMut(&Entry) -> Supports) -> Outcome {
    let source = || Vec::from_iter(fixture.files("").iter().map(|file| fs::read(file).unwrap()));
    let (before, copy) = (source(), fixture.dir.path().join("copy"));
    let mut salvage =
        Salvage::<Plain>::begin(&fixture.path(), &copy, options(Access::Read)).unwrap();
    let mut outcome = Outcome {
        losses: salvage.losses().to_vec(),
        ..Outcome::default()
    };
    let key_of = |entry: Entry| String::from_utf8(entry.key.into()).unwrap();
    let note = |note| match note {
        Note::Loss(loss) => outcome.losses.push(loss),
        Note::Doubt(entry) => _ = outcome.doubts.insert(key_of(entry)),
        Note::Conflict(entry) => outcome.conflicts.push(key_of(entry)),
        Note::Invalid(_, reason) => panic!("{reason}"),
    };
    salvage.copy(KEYSPACE, supports, |_| false, note).unwrap();
    salvage.finish().unwrap();
    assert!(source() == before);
    let report = verified(&copy);
    assert_eq!(report.corruptions, Corruptions::default());
    assert_eq!(
        report.tables + 2,
        fs::read_dir(&copy).unwrap().count() as u64
    );
    outcome.rows = contents(&copy);
    outcome
}

fn salvaged(fixture: &Fixture) -> Outcome {
    salvaged_with(fixture, |_| Ok(Vec::new()))
}

/// A closed store with two tables: 200 keys marked `a`, and the same marked `b`.
fn two_generations() -> Fixture {
    let fixture = Fixture::new();
    fixture.fill(200, b'a');
    fixture.engine.flush().unwrap();
    fixture.fill(200, b'b');
    fixture.write("k199", None);
    let backup = fixture.dir.path().join("closed");
    // Closing would compact the two.
    fixture
        .engine
        .back_up(&backup, crate::Transfer::Link, |_| None)
        .unwrap();
    fixture.engine.close().unwrap();
    let engine = Engine::open(&backup, options(Access::Read)).unwrap();
    Fixture { engine, ..fixture }
}

#[test]
fn a_sound_store_is_copied_whole_with_its_log() {
    let fixture = Fixture::new();
    fixture.fill(100, b'a');
    fixture.engine.flush().unwrap();
    fixture.write("k001", None);
    fixture.write("k002", Some(b"new"));
    let outcome = salvaged(&fixture);
    assert_eq!(outcome.rows, contents(&fixture.path()));
    assert!(outcome.losses.is_empty() && outcome.doubts.is_empty());
}

#[test]
fn a_keyspace_that_only_the_log_defines_is_kept() {
    let dir = TempDir::new().unwrap();
    let engine = Engine::open(&dir.path().join("store"), options(Access::Create)).unwrap();
    let (manifest, fixture) = (engine.path().join("MANIFEST"), Fixture { dir, engine });
    let earlier = fs::read(&manifest).unwrap();
    let created = (fixture.engine).alter(|plan| plan.create(KEYSPACE, b"plain", Vec::new()));
    created.unwrap();
    fixture.write("k001", Some(b"new"));
    rewrite(&manifest, |bytes| *bytes = earlier);
    let outcome = salvaged(&fixture);
    assert_eq!(outcome.rows, [("k001".into(), b"new".into())].into());
    assert!(outcome.losses.is_empty());
}

#[test]
fn exactly_the_rows_that_a_corrupt_block_uncovers_are_in_doubt() {
    let fixture = two_generations();
    flip(&fixture.files(".table")[1], 5000);
    let outcome = salvaged(&fixture);
    let mut stale = outcome.rows.clone();
    stale.retain(|_, value| value[0] == b'a');
    assert_eq!((outcome.rows.len(), outcome.losses.len()), (199, 1));
    assert!(!stale.is_empty());
    assert_eq!(outcome.doubts, stale.into_keys().collect());
}

#[test]
fn a_missing_table_puts_a_deleted_row_that_returns_in_doubt() {
    let fixture = two_generations();
    fs::remove_file(&fixture.files(".table")[1]).unwrap();
    let outcome = salvaged(&fixture);
    assert!(outcome.rows.contains_key("k199") && outcome.doubts.contains("k199"));
}

#[test]
fn a_table_without_its_footer_loses_no_row() {
    let fixture = two_generations();
    let expected = contents(&fixture.path());
    rewrite(&fixture.files(".table")[1], |bytes| {
        bytes.truncate(bytes.len() - 40)
    });
    let outcome = salvaged(&fixture);
    assert_eq!(outcome.rows, expected);
    assert!(outcome.doubts.is_empty());
}

#[test]
fn blocks_behind_corruption_are_found_without_manifest_or_footers() {
    let fixture = two_generations();
    fs::remove_file(&fixture.files("MANIFEST")[0]).unwrap();
    for table in fixture.files(".table") {
        rewrite(&table, |bytes| bytes.truncate(bytes.len() - 40));
    }
    rewrite(&fixture.files(".table")[1], |bytes| bytes[..100].fill(0));
    let outcome = salvaged(&fixture);
    let stale = outcome.rows.iter().filter(|(_, value)| value[0] == b'a');
    assert_eq!(outcome.rows.len(), 199);
    assert!((1..25).contains(&stale.clone().count()));
    assert!(stale.clone().all(|(key, _)| outcome.doubts.contains(key)));
    assert_eq!(outcome.losses[0].lost, Lost::Layout);
}

#[test]
fn a_gap_in_the_log_puts_earlier_rows_in_doubt_and_keeps_later_ones() {
    let fixture = Fixture::new();
    for (key, value) in [("a", "old"), ("a", "lost"), ("b", "later")] {
        fixture.write(key, Some(value.as_bytes()));
        fixture.engine.sync().unwrap();
    }
    let log = &fixture.files(".log")[0];
    flip(log, offset_of(log, "lost"));
    let outcome = salvaged(&fixture);
    assert_eq!(
        Vec::from_iter(outcome.rows.into_values()),
        [&b"old"[..], b"later"]
    );
    assert_eq!(outcome.doubts, ["a".to_owned()].into());
    let Lost::Transactions { after, before } = outcome.losses[0].lost else {
        panic!("{:?}", outcome.losses);
    };
    assert_eq!(before.unwrap().0 - after.unwrap().0, 2);
}

#[test]
fn a_tear_or_a_cut_in_the_unsynced_log_is_told_and_what_lies_behind_it_is_kept() {
    for is_cut in [false, true] {
        let fixture = Fixture::new();
        fixture.write("a", Some(b"old"));
        fixture.write("a", Some(b"lost"));
        fixture.write("b", Some(b"later"));
        let log = &fixture.files(".log")[0];
        let offset = offset_of(log, "lost");
        match is_cut {
            true => rewrite(log, |bytes| bytes.truncate(offset)),
            false => flip(log, offset),
        }
        let (report, outcome) = (verified(&fixture.path()), salvaged(&fixture));
        assert_eq!(report.corruptions.listed.len(), usize::from(is_cut));
        assert_eq!(report.stranded_transactions, u64::from(!is_cut));
        assert_eq!(outcome.rows.contains_key("b"), !is_cut);
        assert_eq!(outcome.doubts, ["a".to_owned()].into());
        let lost = &outcome.losses[0].lost;
        assert!(matches!(lost, Lost::Transactions { after: Some(_), .. }));
    }
}

#[test]
fn the_newest_row_keeps_a_contested_auxiliary_key_also_when_claims_spill_to_disk() {
    let fixture = Fixture::new();
    fixture.fill(900, b'a');
    fixture.write("k000", Some(b"newest"));
    let outcome = salvaged_with(&fixture, |entry| {
        let own = [b"own ", &entry.key[..]].concat();
        let is_rival = [&b"k000"[..], b"k450", b"k899"].contains(&&*entry.key);
        let keys = [own]
            .into_iter()
            .chain(is_rival.then(|| b"contested".to_vec()));
        Ok(keys.map(|key| (key, entry.key.to_vec())).collect())
    });
    assert_eq!(outcome.conflicts, ["k450", "k899"]);
    assert_eq!(outcome.rows["contested"], b"k000");
    assert_eq!(outcome.rows.len(), 898 * 2 + 1);
}
