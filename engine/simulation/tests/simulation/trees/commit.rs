//! What is visible between a commit and its sync, and what a failed sync does to those who wait.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use lumbung_lsm::{Background, Durability, Error, Flags, Lsn, Options, Transaction};
use lumbung_simulation::{Fault, SimClock, SimDisk};

use super::{Rows, Trees, live_rows, options, try_live_rows};

fn open(disk: &SimDisk, durability: Durability) -> Trees {
    Trees::open(
        Options {
            durability,
            ..options(disk, &SimClock::default(), 1 << 20)
        },
        &[],
    )
    .unwrap()
}

fn begin(trees: &Trees, value: &str) -> Lsn {
    let mut transaction = Transaction::with_capacity(0);
    transaction.add(b"a", Flags::default(), value.as_bytes());
    trees
        .engine
        .commit(&trees.keyspace, transaction)
        .unwrap()
        .lsn
}

#[test]
fn a_pending_write_is_seen_only_by_writers_until_a_sync_shows_its_whole_group() {
    let trees = open(&SimDisk::default(), Durability::Durable);
    let (first, second) = (begin(&trees, "1"), begin(&trees, "2"));
    assert_eq!(live_rows(&trees.snapshot()), Rows::new());
    assert_eq!(
        live_rows(&trees.engine.pending_snapshot(&trees.keyspace).unwrap())["a"],
        "2"
    );
    trees.engine.wait(first).unwrap();
    assert_eq!(trees.snapshot().lsn(), second);
}

#[test]
fn no_writer_is_acknowledged_behind_a_failed_sync_and_reads_go_on() {
    for fault in [Fault::Refused, Fault::Partial, Fault::Completed] {
        let disk = SimDisk::default();
        let trees = open(&disk, Durability::Durable);
        trees.put("a", "0");
        let pending = [begin(&trees, "1"), begin(&trees, "2")];
        disk.plan_fault(disk.calls() + 1, fault);
        for lsn in pending {
            assert!(matches!(trees.engine.wait(lsn), Err(Error::Stopped(_))));
        }
        assert!(matches!(trees.engine.flush(), Err(Error::Stopped(_))));
        assert!(matches!(trees.write(&Rows::new()), Err(Error::Stopped(_))));
        assert_eq!(live_rows(&trees.snapshot())["a"], "0");
    }
}

#[test]
fn a_durable_snapshot_leaves_out_what_a_failed_sync_was_to_cover() {
    let disk = SimDisk::default();
    let trees = open(&disk, Durability::Relaxed);
    trees.put("a", "0");
    trees.engine.sync().unwrap();
    trees.put("a", "1");
    disk.plan_fault(disk.calls(), Fault::Refused);
    assert_eq!(
        live_rows(&trees.engine.durable_snapshot(&trees.keyspace).unwrap())["a"],
        "0"
    );
}

#[test]
fn racing_writers_all_end_at_a_fault_and_nothing_seen_or_acknowledged_is_lost() {
    for seed in 0..24 {
        let disk = SimDisk::default();
        let threaded = Options {
            background: Background::Threads,
            ..options(&disk, &SimClock::default(), 8 << 10)
        };
        let trees = Trees::open(threaded, &[]).unwrap();
        disk.plan_fault(
            disk.calls() + 40 + seed * 13,
            [Fault::Refused, Fault::Partial, Fault::Completed][seed as usize % 3],
        );
        let known = [0; 4].map(AtomicU64::new);
        let count = |rows: &Rows, writer: usize| {
            rows.get(&format!("a{writer}"))
                .map_or(0, |count| count.parse().unwrap())
        };
        thread::scope(|scope| {
            for (writer, own) in known.iter().enumerate() {
                let (trees, known) = (&trees, &known);
                scope.spawn(move || {
                    for round in 1..200 {
                        let pair = ["a", "z"]
                            .map(|key| (format!("{key}{writer}"), format!("{round:0100}")));
                        if trees.write(&pair.into()).is_err() {
                            return;
                        }
                        own.fetch_max(round, SeqCst);
                        let other = (writer + 1) % known.len();
                        let (floor, snapshot) = (known[other].load(SeqCst), trees.snapshot());
                        let rows = match try_live_rows(&snapshot) {
                            // The one fault can also hit a reader, whose next try must succeed.
                            Err(lumbung_lsm::Error::Io {
                                operation: "map", ..
                            }) => live_rows(&snapshot),
                            rows => rows.unwrap(),
                        };
                        assert_eq!(
                            rows.get(&format!("a{other}")),
                            rows.get(&format!("z{other}"))
                        );
                        assert!(count(&rows, other) >= floor && count(&rows, writer) == round);
                        known[other].fetch_max(count(&rows, other), SeqCst);
                    }
                });
            }
        });
        let rows = live_rows(&open(&disk.after_power_cut(seed), Durability::Durable).snapshot());
        _ = trees.engine.close();
        for (writer, known) in known.into_iter().map(AtomicU64::into_inner).enumerate() {
            assert!(
                (known..=known + 1).contains(&count(&rows, writer)),
                "seed {seed}"
            );
        }
    }
}
