//! Which rows outlive a flush or a compaction.

use lumbung_lsm::{Error, KeyRange};
use lumbung_simulation::{SimClock, SimDisk};

use super::{Rows, Trees, live_rows, options, text};

/// Runs a script, and returns the stored rows, table by table and newest first.
///
/// `a=1` puts, `a=` deletes, `+9` lets seconds pass, and `|` flushes. `ballast` makes the next table
/// too large to merge with small ones, `crowd` adds enough small ones to force a merge, and `settle`
/// compacts. Their own rows are not shown.
fn survivors(history_seconds: &[u8], script: &str) -> String {
    let clock = SimClock::default();
    let trees = Trees::open(
        options(&SimDisk::default(), &clock, 4 << 20),
        history_seconds,
    )
    .unwrap();
    for word in script.split(' ') {
        match word {
            "|" => trees.engine.flush().unwrap(),
            "settle" => trees.engine.settle().unwrap(),
            "ballast" => {
                (0..20).for_each(|number| _ = trees.put(&format!("z{number}"), &"x".repeat(5000)))
            }
            "crowd" => (0..8).for_each(|number| {
                trees.put(&format!("zz{number}"), "x");
                trees.engine.flush().unwrap();
            }),
            _ => match word.split_once('=') {
                Some((key, value)) => _ = trees.put(key, value),
                None => clock.advance_seconds(word.parse().unwrap()),
            },
        }
    }
    let sources = trees
        .snapshot()
        .sources(&KeyRange {
            start: Vec::new(),
            end: Some(b"z".into()),
        })
        .unwrap();
    let tables = sources.iter().map(|source| {
        let entries = source.rows().map(|row| source.entry(row).unwrap());
        Vec::from_iter(entries.map(|entry| format!("{}={}", text(&entry.key), text(&entry.value))))
            .join(" ")
    });
    Vec::from_iter(tables).join(" | ")
}

fn check(history_seconds: &[u8], cases: &str) {
    for case in cases.trim().lines() {
        let (script, expected) = case.split_once("->").unwrap();
        assert_eq!(
            survivors(history_seconds, script.trim()),
            expected.trim(),
            "{case}"
        );
    }
}

#[test]
fn only_the_newest_row_of_a_key_is_kept() {
    check(
        &[],
        "
        a=1 a=2 b=1 |                        -> a=2 b=1
        a=1 b=1 | a=2 |                      -> a=2 | a=1 b=1
        a=1 b=1 | a=2 | settle               -> a=2 | b=1
        a=1 ballast | a=2 | a=3 | crowd settle -> a=3 | a=1
    ",
    );
}

#[test]
fn a_tombstone_stays_while_an_older_table_holds_its_key() {
    check(
        &[],
        "
        a=1 a= b=1 |                         -> b=1
        a=1 | a= |                           -> a= | a=1
        a=1 | a= | settle                    ->
        a=1 ballast | a= | crowd settle      -> a= | a=1
        a=1 ballast | b=1 | b= | crowd settle -> a=1
    ",
    );
}

#[test]
fn an_expired_row_never_uncovers_an_older_one() {
    check(
        &[],
        "
        a=~1 +9 |                            -> a=~1
        a=~1 +10 |                           ->
        a=~1 | +10 settle                    ->
        a=1 | a=~2 +10 |                     -> a= | a=1
        a=1 ballast | a=~2 | +10 settle      -> a= | a=1
        a=1 ballast | a=~2 | crowd +10 settle -> a= | a=1
    ",
    );
}

#[test]
fn history_is_kept_for_as_long_as_its_last_change_is_recent() {
    check(
        &[60],
        "
        a=1 a=2 a= |                         -> a= a=2 a=1
        a=1 +100 a=2 | settle                -> a=2 a=1
        a=1 a=2 +100 a=3 |                   -> a=3 a=2
        a=1 a=2 b=1 b= | +61 settle          -> a=2
        a=~1 +100 | settle                   -> a=~1
    ",
    );
}

#[test]
fn the_versions_of_a_hot_key_never_straddle_two_tables_of_a_run() {
    let trees = Trees::open(options(&SimDisk::default(), &SimClock::default(), 0), &[60]).unwrap();
    let mut held = Vec::new();
    let mut widest_run = 0;
    for round in 0..150 {
        let value = format!("{round:0200}");
        trees.put("m", &value);
        trees.put(&format!("{}{round}", ["a", "y"][round % 2]), &value);
        while trees.engine.step().unwrap() {}
        let snapshot = trees.snapshot();
        for run in &snapshot.trees()[0].meta().runs {
            assert!(run.is_sorted_by(|a, b| a.last_key < b.first_key));
            widest_run = widest_run.max(run.len());
        }
        held.push((snapshot, value));
    }
    assert!(widest_run > 3);
    for (snapshot, value) in held {
        assert_eq!(snapshot.get(b"m").unwrap().unwrap().value, value);
        assert_eq!(
            trees
                .snapshot()
                .get_as_of(b"m", snapshot.lsn())
                .unwrap()
                .unwrap()
                .value,
            value
        );
    }
}

#[test]
fn a_cold_table_is_rewritten_only_once_a_third_of_it_is_dead() {
    let cold_rows = |key_step: u32| {
        let options = options(&SimDisk::default(), &SimClock::default(), 4 << 20);
        let trees = Trees::open(options, &[]).unwrap();
        let flush = |keys: std::ops::Range<u32>| {
            let rows = keys.map(|key| (format!("{key:04}"), format!("{key:0200}")));
            trees.write(&Rows::from_iter(rows)).unwrap();
            trees.engine.settle().unwrap();
        };
        flush(0..1000);
        (0..10).for_each(|round| flush(round * key_step..round * key_step + 40));
        trees.snapshot().trees()[0].meta().runs.last().unwrap()[0].data_rows
    };
    assert_eq!(cold_rows(0), 1000, "the same 40 keys, ten times");
    assert_eq!(cold_rows(40), 640, "400 keys, once each");
}

#[test]
fn the_compaction_filter_takes_nothing_from_a_snapshot() {
    let clock = SimClock::default();
    let trees = Trees::open(options(&SimDisk::default(), &clock, 0), &[]).unwrap();
    let rows = Rows::from_iter((0..40).map(|key| (key.to_string(), format!("~{key:0200}"))));
    rows.iter()
        .for_each(|(key, value)| _ = trees.put(key, value));
    trees.engine.flush().unwrap();
    let mut held = vec![(trees.snapshot(), rows)];
    clock.advance_seconds(10);
    while trees.engine.step().unwrap() {
        held.push((trees.snapshot(), live_rows(&trees.snapshot())));
    }
    assert_eq!(live_rows(&trees.snapshot()), Rows::new());
    held.iter()
        .for_each(|(snapshot, rows)| assert_eq!(live_rows(snapshot), *rows));
}

#[test]
fn a_damaged_block_fails_a_scan_for_ever_and_aborts_a_compaction_until_its_row_is_replaced() {
    let disk = SimDisk::default();
    let trees = Trees::open(options(&disk, &SimClock::default(), 4 << 20), &[]).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || String::from_iter((0..1000).map(|_| rng.alphabetic()));
    (0..40).for_each(|key| _ = trees.put(&format!("{key:02}"), &noise()));
    trees.engine.flush().unwrap();
    let table = std::path::Path::new("/store/00000001.table");
    disk.damage(table, |bytes| bytes[20_000] ^= 1).unwrap();

    let is_damage = |error: &Error| matches!(error, Error::Corrupt { path, offset: 15_000..=20_000, .. } if path == table);
    let results = Vec::from_iter(
        trees
            .snapshot()
            .scan(KeyRange::default())
            .take(100)
            .skip_while(Result::is_ok),
    );
    assert!(
        results.len() > 60
            && results
                .iter()
                .all(|result| result.as_ref().is_err_and(is_damage))
    );

    let replace = |key| _ = trees.put(&format!("{key:02}"), "new");
    (22..40).for_each(replace);
    assert!(is_damage(&trees.engine.settle().unwrap_err()));
    assert_eq!(trees.snapshot().trees()[0].meta().runs.len(), 2);

    // A dead row's value is dropped unread.
    (0..22).for_each(replace);
    trees.engine.settle().unwrap();
    let rows = live_rows(&trees.snapshot());
    assert!(rows.len() == 40 && rows.values().all(|value| value == "new"));
}

#[test]
fn threads_that_share_a_compaction_keep_every_row_once() {
    for history_seconds in [&[][..], &[60]] {
        let (disk, clock) = (SimDisk::default(), SimClock::default());
        let open = || Trees::open(options(&disk, &clock, 64 << 10), history_seconds).unwrap();
        let (trees, mut model) = (open(), Rows::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..24 {
            let mut row = |_| {
                let value = format!("{round:0200}").repeat(rng.usize(..4));
                (format!("{:03}", rng.u32(..600)), value)
            };
            let rows = Rows::from_iter((0..40).map(&mut row));
            trees.write(&rows).unwrap();
            trees.engine.flush().unwrap();
            model.extend(rows);
            model.retain(|_, value| !value.is_empty());
            if round % 12 == 11 {
                std::thread::scope(|scope| {
                    for _ in 0..4 {
                        scope.spawn(|| while trees.engine.step().unwrap() {});
                    }
                });
                assert_eq!(live_rows(&trees.snapshot()), model);
            }
        }
        let snapshot = trees.snapshot();
        let runs = &snapshot.trees()[0].meta().runs;
        assert!(runs.iter().any(|run| run.len() >= 4), "no job was large");
        for run in runs {
            assert!(run.is_sorted_by(|a, b| a.last_key < b.first_key));
        }
        trees.engine.close().unwrap();
        assert_eq!(live_rows(&open().snapshot()), model);
    }
}
