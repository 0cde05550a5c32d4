//! A disk that refuses to remove, rename or replace a file that is in use.

use std::path::PathBuf;

use lumbung::{Durability, Options};
use lumbung_lsm::Disk;
use lumbung_simulation::{CallKind, Fault, SimDisk};

use super::{MODES, Sacks, calls_of, files, has_ending, reader, tiny};

fn guarded() -> SimDisk {
    SimDisk::default().guarding_open_files(true)
}

fn named(disk: &SimDisk, ending: &str) -> Vec<PathBuf> {
    Vec::from_iter(
        files(disk)
            .into_keys()
            .filter(|path| has_ending(path, ending)),
    )
}

#[test]
fn a_store_is_never_in_its_own_way() {
    for durability in MODES {
        let [guarded, plain] = [guarded(), SimDisk::default()].map(|disk| {
            calls_of(&disk, || {
                let sacks = Sacks::open(&disk, tiny(durability)).unwrap();
                sacks.fill(0..100).unwrap();
                let follower = Sacks::open(&disk, reader()).unwrap();
                sacks.fill(100..200).unwrap();
                drop(follower);
                sacks.fill(200..300).unwrap();
                sacks.store.compact().unwrap();
                sacks.store.close().unwrap();
            })
        });
        for (kind, ending) in [
            (CallKind::Rename, "MANIFEST"),
            (CallKind::Rename, ".log"),
            (CallKind::Remove, ".log"),
            (CallKind::Remove, ".pin"),
            (CallKind::Remove, ".table"),
        ] {
            // A call that was refused would have been made again.
            let [guarded, plain] = [&guarded, &plain].map(|calls| {
                (calls.iter())
                    .filter(|call| call.kind == kind && has_ending(&call.path, ending))
                    .count()
            });
            assert!(plain > 0, "{kind:?} {ending}");
            assert_eq!(guarded, plain, "{kind:?} {ending}");
        }
    }
}

#[test]
fn a_closed_store_holds_no_file_though_its_handles_live() {
    for has_failed in [false, true] {
        let disk = guarded();
        let sacks = Sacks::open(&disk, Options::new()).unwrap();
        sacks.fill(0..50).unwrap();
        if has_failed {
            disk.plan_fault(disk.calls(), Fault::Refused);
            sacks.put(50).unwrap_err();
        }
        assert_eq!(sacks.store.close().is_err(), has_failed);
        assert_eq!(sacks.disk.descriptors(), 0);
        assert_eq!(named(&disk, ".log").is_empty(), !has_failed);
        let again = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
        assert_eq!(again.count().unwrap(), 50);
    }
}

#[test]
fn a_file_that_another_program_holds_is_removed_later_and_fails_nothing() {
    for ending in [".table", ".log", ".pin"] {
        let disk = guarded();
        let sacks = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
        sacks.fill(0..50).unwrap();
        sacks.store.compact().unwrap();
        let path = named(&disk, ending).remove(0);
        let scanner = disk.new_process().map(&path).unwrap();
        let follower = Sacks::open(&disk, reader()).unwrap();
        sacks.fill(50..100).unwrap();
        drop(follower);
        sacks.store.compact().unwrap();
        assert!(named(&disk, ending).contains(&path));
        drop(scanner);
        while sacks.store.step().unwrap() {}
        assert!(!named(&disk, ending).contains(&path), "{path:?}");
        assert_eq!(sacks.count().unwrap(), 100);
    }
}

#[test]
fn a_manifest_that_another_program_holds_stops_no_writes_for_good() {
    let disk = guarded();
    let sacks = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
    sacks.fill(0..50).unwrap();
    let scanner = disk.new_process().map(&named(&disk, "MANIFEST")[0]);
    sacks.store.compact().unwrap_err();
    sacks.put(50).unwrap();
    drop(scanner);
    sacks.store.compact().unwrap();
    sacks.fill(51..100).unwrap();
    assert_eq!(sacks.count().unwrap(), 100);
}
