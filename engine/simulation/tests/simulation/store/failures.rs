//! Calls that fail, and disks that run out of space or descriptors.

use lumbung::{ContainerDefinition, Durability, ErrorKind, Json, Options};
use lumbung_simulation::{Call, CallKind, Fault, SimDisk};

use super::{Sacks, calls_of, has_ending, recovered, sack, tiny};

const ITEMS: u32 = 3;

fn start() -> (SimDisk, Sacks) {
    let disk = SimDisk::default();
    let sacks = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
    (disk, sacks)
}

/// Writes, flushes, splits, compacts and closes. Returns how many writes were acknowledged, and how it ended.
fn work(sacks: &Sacks) -> (u32, lumbung::Result<()>) {
    let mut acknowledged = 0;
    let ended = (0..ITEMS).try_for_each(|number| {
        sacks.put(number)?;
        acknowledged += 1;
        sacks.container.upsert(Json(sack(0)))?;
        sacks.store.flush()
    });
    let ended = ended
        .and_then(|()| sacks.container.split(0))
        .and_then(|()| sacks.store.settle());
    (acknowledged, ended.and_then(|()| sacks.store.close()))
}

/// Lets each call of the work that `is_chosen` go wrong in turn. It must end in an error, after
/// which nothing is changed, and the store must reopen with all that was acknowledged.
fn fail_each(fault: Fault, is_chosen: impl Fn(&Call) -> bool) {
    let (disk, sacks) = start();
    let calls = calls_of(&disk, || work(&sacks).1.unwrap());
    assert!(sacks.store.counters().compactions > 0 && calls.iter().any(&is_chosen));
    for call in calls.iter().filter(|call| is_chosen(call)) {
        let (disk, sacks) = start();
        disk.plan_fault(call.number, fault);
        disk.take_moments();
        let (acknowledged, ended) = work(&sacks);
        let Some(failure) = disk.take_failures().first().cloned() else {
            // All that was still to be written went over bytes that exist.
            assert_eq!(fault, Fault::Full);
            continue;
        };
        assert_eq!(
            ended.map_err(|error| error.kind()),
            Err(ErrorKind::Io),
            "{failure:?}"
        );
        disk.set_quota_bytes(None);
        sacks.put(ITEMS).unwrap_err();
        _ = sacks.store.close();
        let last_change = disk
            .take_moments()
            .into_iter()
            .rfind(|moment| moment.call.kind.is_change());
        // A table's buffer tries its failed write once more as it is dropped.
        let Call { kind, path, .. } = last_change.unwrap().call;
        assert_eq!((kind, &path), (failure.kind, &failure.path));

        let sacks = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
        let count = sacks.count().unwrap();
        assert!(
            (acknowledged..=acknowledged + 1).contains(&count),
            "{failure:?}"
        );
        sacks.put(count).unwrap();
        assert_eq!(
            recovered(&disk.after_power_cut(call.number)),
            count + 1,
            "{failure:?}"
        );
    }
}

#[test]
fn every_failed_sync_is_reported() {
    fail_each(Fault::Refused, |call| call.kind.is_sync());
}

#[test]
fn nothing_is_deleted_after_a_manifest_edit_that_failed_but_persisted() {
    fail_each(Fault::Completed, |call| {
        has_ending(&call.path, "MANIFEST") && call.kind.is_change()
    });
}

#[test]
fn nothing_is_appended_behind_a_write_that_a_full_disk_cut_short() {
    fail_each(Fault::Full, |call| {
        matches!(call.kind, CallKind::WriteAt(_))
    });
}

#[test]
fn a_thousand_physical_partitions_need_only_a_few_descriptors() {
    let disk = SimDisk::default();
    disk.set_descriptors_max(Some(16));
    let options = Options::new().memory_bytes(16 << 20).throttling(false);
    let sacks = Sacks::open(&disk, options.clone()).unwrap();
    let definition = ContainerDefinition::new("wide", ["/id"]).physical_partitions(1000);
    let wide = sacks
        .container
        .database()
        .create_container(definition)
        .unwrap();
    (0..300).for_each(|number| _ = wide.create(Json(sack(number))).unwrap());
    sacks.store.close().unwrap();

    let sacks = Sacks::open(&disk, options).unwrap();
    let wide = sacks.store.container("farm", "wide").unwrap();
    assert_eq!(wide.physical_partitions().unwrap().len(), 1000);
    assert_eq!(
        wide.scan(lumbung::Scope::All)
            .unwrap()
            .map(Result::unwrap)
            .count(),
        300
    );
    assert!(sacks.store.verify().unwrap().tables > 200);
}
