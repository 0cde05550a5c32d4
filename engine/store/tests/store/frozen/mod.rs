//! A store of each format version, as its release wrote it. Every later release must read them.
//!
//! `make` tells their history. If a test here fails, mend the code and leave the files alone.

#![expect(clippy::disallowed_methods, reason = "the store is kept as real files")]

mod answers;
mod backup;
mod contents;
mod make;
mod newer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lumbung::archive::Archive;
use lumbung::inspect::{Directory, Filter, Part};
use lumbung::*;
use lumbung_lsm::{Disk, SystemDisk};
use lumbung_simulation::{CallKind, SimBucket, SimClock, SimDisk};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{assert_fails, body, ids};

/// This list only grows.
const FROZEN: [Format; 2] = [Format(1), Format(2)];
/// When the history begins. Expiry and retention go by this clock, not by today's.
const START_SECONDS: u64 = 1_750_000_000;
const END_SECONDS: u64 = START_SECONDS + 300;

const LEDGER_LINES: u32 = 50;
/// A partition key that rounds to the same double as the next.
const CLUB: u64 = 1_234_567_890_123_456_789;

/// A format version, which has a folder of fixtures.
#[derive(Clone, Copy, Debug)]
struct Format(u32);

impl Format {
    /// The frozen ones, from `version` on.
    fn since(version: u32) -> impl Iterator<Item = Self> {
        FROZEN.into_iter().filter(move |format| format.0 >= version)
    }

    fn folder(self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{}", self.0))
    }

    fn copy(self) -> TempDir {
        copy(&self.folder().join("store"))
    }

    /// Requires the answers that the store's writer gave before it was cut off.
    fn check_answers(self, store: &Store) {
        let kept = kept_in(&self.folder());
        answers::require(answers::of(self, store, &kept["tokens"]), &kept["answers"]);
        let verification = store.verify().unwrap();
        assert!(verification.is_sound(), "{:?}", verification.corruptions);
    }
}

fn kept_in(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("answers.json")).unwrap()).unwrap()
}

fn receipt(line: u32) -> String {
    format!("receipt-{:05}", line * 37)
}

fn clock_at(seconds: u64) -> SimClock {
    SimClock::at_micros(seconds * 1_000_000)
}

/// The small budget keeps the log's segments small.
fn options(clock: &SimClock) -> Options {
    let options = Options::new().memory_bytes(256 << 10).throttling(false);
    options.simulated(Arc::new(SystemDisk), Arc::new(clock.clone()))
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap());
    entries
        .map(|entry| (entry.file_name().into(), fs::read(entry.path()).unwrap()))
        .collect()
}

fn copy_files(from: &Path, to: &Path) {
    for (name, bytes) in files(from) {
        fs::write(to.join(name), bytes).unwrap();
    }
}

fn copy(store: &Path) -> TempDir {
    let dir = TempDir::new().unwrap();
    copy_files(store, dir.path());
    dir
}

fn open(dir: &TempDir, access: Access) -> Result<Store> {
    options(&clock_at(END_SECONDS)).access(access).open(dir)
}

fn directory(dir: &Path) -> Directory {
    Directory::with_options(dir, options(&clock_at(END_SECONDS)))
}

/// All that the dumps of the manifest, the WAL and the tables show.
fn dump(dir: &Path) -> Vec<Part> {
    let (directory, mut parts) = (directory(dir), Vec::new());
    let mut keep = |part| {
        parts.push(part);
        Ok::<_, Error>(())
    };
    directory.dump_manifest(&mut keep).unwrap();
    directory.dump_wal(&Filter::default(), &mut keep).unwrap();
    directory.dump_tables(&Filter::default(), keep).unwrap();
    parts
}

/// How many the manifest lists.
fn segments(parts: &[Part]) -> usize {
    let listed = |part: &Part| match part {
        Part::Store { segments, .. } => segments.len(),
        _ => 0,
    };
    parts.iter().map(listed).sum()
}

#[test]
fn it_answers_as_its_writer_did_also_once_it_is_rewritten() {
    for format in FROZEN {
        let dir = format.copy();
        let found = directory(dir.path()).verify().unwrap();
        assert!(found.is_sound() && found.tables >= 4 && found.logged_transactions >= 6);

        format.check_answers(&open(&dir, Access::Read).unwrap());
        let store = open(&dir, Access::Write).unwrap();
        format.check_answers(&store);
        store.settle().unwrap();
        store.close().unwrap();

        let ledger = |store: &Store| store.container("farm", "ledger").unwrap();
        let store = open(&dir, Access::Write).unwrap();
        format.check_answers(&store);
        (ledger(&store).create(&json!({"id": "new", "year": 2025}))).unwrap();
        store.compact().unwrap();
        store.close().unwrap();

        let store = open(&dir, Access::Write).unwrap();
        ledger(&store).delete(2025, "new").unwrap();
        format.check_answers(&store);
    }
}

#[test]
fn a_power_cut_at_any_point_of_its_upgrade_loses_nothing() {
    let (disk, root) = (SimDisk::default(), Path::new("/store"));
    disk.create_dir(root).unwrap();
    for (name, bytes) in files(&Format(1).folder().join("store")) {
        let file = disk.create(&root.join(name)).unwrap();
        file.write_at(0, &bytes).and_then(|()| file.sync()).unwrap();
    }
    for dir in [root, Path::new("/")] {
        disk.sync_dir(dir).unwrap();
    }
    let old_tables = disk.list(root).unwrap();
    let open = |disk: &SimDisk| {
        let clock = clock_at(END_SECONDS);
        let options = options(&clock).simulated(Arc::new(disk.clone()), Arc::new(clock));
        options.open(root).unwrap()
    };
    let upgrade = |store: &Store, disk: &SimDisk| {
        store.settle().unwrap();
        let mut names = disk.list(root).unwrap().into_iter();
        assert!(!names.any(|name| name.ends_with(".table") && old_tables.contains(&name)));
    };
    let ledger = |store: &Store| store.container("farm", "ledger").unwrap();
    disk.take_moments();
    let store = open(&disk);
    (ledger(&store).create(&json!({"id": "new", "year": 2025}))).unwrap();
    let before = disk
        .take_moments()
        .into_iter()
        .map(|moment| (moment, false));
    upgrade(&store, &disk);
    let after = disk.take_moments().into_iter().map(|moment| (moment, true));
    // Just before these, the most is at stake.
    let is_cut =
        |kind: CallKind| kind.is_sync() || matches!(kind, CallKind::Rename | CallKind::Remove);
    let cuts = Vec::from_iter(
        before
            .chain(after)
            .filter(|(moment, _)| is_cut(moment.call.kind)),
    );
    assert!(cuts.len() > 20);
    for (moment, is_acknowledged) in cuts {
        let disk = moment.disk().after_power_cut(moment.call.number);
        let store = open(&disk);
        upgrade(&store, &disk);
        assert!(ledger(&store).delete(2025, "new").is_ok() || !is_acknowledged);
        Format(1).check_answers(&store);
    }
}

#[test]
fn its_keys_and_partitions_hold() {
    for dir in FROZEN.map(Format::copy) {
        let store = open(&dir, Access::Write).unwrap();
        let sacks = store.container("farm", "sacks").unwrap();
        assert_eq!(sacks.physical_partitions().unwrap().len(), 2);
        assert_eq!(ids(&sacks, Scope::key("north")), ["2", "5", "8"]);

        let add = |id, label| {
            sacks.create(&json!({"id": id, "village": "east", "barn": 0, "label": label}))
        };
        for (label, holder) in [("lot 6", "6"), ("lot 100", "0"), ("late", "late")] {
            let conflict = add("twin", label).unwrap_err();
            assert_eq!(conflict.unique_conflict().unwrap().holder_id, holder);
        }
        let newest = sacks.read(("east", 0), "late").unwrap().value.unwrap();
        let freed = add("new", "lot 0").unwrap();
        assert!(freed.lsn() > newest.lsn() && freed.rid() != newest.rid());

        let odd = store.container("pool", "odd").unwrap();
        let keys: [PartitionKey; 4] = ["é".into(), 1.5.into(), true.into(), KeyValue::Null.into()];
        for key in keys {
            let item = odd.read(key, "one").unwrap().value.unwrap();
            assert!(
                item.body()
                    .ends_with(br#""exact":9007199254740993,"spelt":1.50}"#)
            );
        }
    }
}

#[test]
fn its_indexes_serve_queries() {
    for dir in FROZEN.map(Format::copy) {
        let store = open(&dir, Access::Write).unwrap();
        let sacks = store.container("farm", "sacks").unwrap();
        for (clauses, index, found) in [
            ("c.label = 'lot 5'", "/label", &["5"][..]),
            ("c.tonnes = 0.04", "/tonnes", &["4"]),
            (
                "c.grain = 'rice' ORDER BY c.kg DESC",
                "/grain ASC, /kg DESC",
                &["8", "6", "4", "2", "0"],
            ),
        ] {
            let text = format!("SELECT VALUE c.id FROM c WHERE {clauses}");
            let mut rows = sacks.query(text.as_str()).run().unwrap();
            assert_eq!(rows.parse_all::<String>().unwrap(), found);
            assert_eq!(rows.metrics().indexes, [index]);
            assert_eq!(rows.metrics().items_read, found.len() as u64, "{clauses}");
        }

        let ledger = store.container("farm", "ledger").unwrap();
        for line in 0..LEDGER_LINES {
            let query = ledger.query("SELECT VALUE c.id FROM c WHERE c.receipt = @receipt");
            let mut rows = query.parameter("@receipt", receipt(line)).run().unwrap();
            assert_eq!(rows.parse_all::<String>().unwrap(), [line.to_string()]);
            assert_eq!(rows.metrics().items_read, 1);
        }
    }
}

#[test]
fn its_items_expire_on_time() {
    for dir in FROZEN.map(Format::copy) {
        let clock = clock_at(END_SECONDS);
        let store = options(&clock).open(&dir).unwrap();
        let logins = store.container("farm", "logins").unwrap();
        // `lapsed` is young enough for today's default, but expired under the first.
        assert_eq!(ids(&logins, Scope::All), ["desk", "kiosk", "phone"]);
        clock.advance_seconds(600);
        assert_eq!(ids(&logins, Scope::All), ["desk", "kiosk"]);
        clock.advance_seconds(3600);
        assert_eq!(ids(&logins, Scope::All), ["kiosk"]);
    }
}

#[test]
fn its_scripts_run() {
    for dir in FROZEN.map(Format::copy) {
        let store = open(&dir, Access::Write).unwrap();
        let sacks = store.container("farm", "sacks").unwrap();
        let doubled = sacks.run_procedure(("east", 0), "double", &[21]).unwrap();
        assert_eq!(doubled.parse::<u32>().unwrap(), 42);

        let triggers = Triggers {
            pre: vec!["weigh".into()],
            ..Triggers::default()
        };
        let sack = json!({"id": "new", "village": "east", "barn": 0, "label": "new"});
        sacks
            .execute_with_triggers(Operation::create(&sack), &triggers)
            .unwrap();
        let weighed = sacks.read(("east", 0), "new").unwrap().value.unwrap();
        assert_eq!(body(&weighed)["kg"], 25);

        let query = sacks.query("SELECT VALUE udf.grams(c.kg) FROM c WHERE c.id = '4'");
        assert_eq!(query.run().unwrap().parse_all::<u32>().unwrap(), [40_000]);
    }
}

#[test]
fn its_searches_use_the_stored_indexes() {
    for dir in Format::since(2).map(Format::copy) {
        // A reader cannot have built them anew.
        let store = open(&dir, Access::Read).unwrap();
        for (name, index, clauses) in answers::SEARCHES {
            let (found, metrics) =
                answers::search(&store.container("farm", name).unwrap(), clauses);
            assert_eq!(metrics.indexes, [index]);
            assert!(
                !found.is_empty() && metrics.items_read <= 2 * found.len() as u64,
                "{metrics:?}"
            );
        }
    }
}

#[test]
fn its_added_keys_and_consumers_hold() {
    for dir in Format::since(2).map(Format::copy) {
        let store = open(&dir, Access::Write).unwrap();
        let members = store.container("farm", "members").unwrap();
        let add = |id: &str, club: u64, name: &str, value: Value| {
            let mut member = json!({"id": id, "club": club, "email": id});
            member[name] = value;
            members.create(&member)
        };
        for (name, value, holder) in [
            ("email", json!("2@mill.example"), "2"),
            ("phone", json!(4), "4"),
            ("card", json!(6), "6"),
        ] {
            let conflict = add("twin", CLUB, name, value.clone()).unwrap_err();
            assert_eq!(conflict.unique_conflict().unwrap().holder_id, holder);
            add(name, CLUB + 1, name, value).unwrap();
        }
        // The key on `/seat` was still being added, and others lack a phone and a card too.
        add("guest", CLUB, "seat", json!(0)).unwrap();
        members.delete(CLUB, "guest").unwrap();
        members.add_sparse_unique_key(["/seat"]).unwrap();
        assert!(add("guest", CLUB, "seat", json!(0)).is_err());

        let sacks = store.container("farm", "sacks").unwrap();
        for known in sacks.consumers().unwrap() {
            let consumer = (sacks.consumer(&known.name, known.mode, FeedStart::Now)).unwrap();
            let changes = store.transaction(|transaction| transaction.consume(&consumer, 100));
            assert_eq!(changes.unwrap().len() as u64, known.lag_changes);
        }
    }
}
