//! The harness can fail: each line of the engine that syncs is left out in turn.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use lumbung::Durability;
use lumbung_simulation::{Report, Scenario, SimDisk, SyncSite};

use super::power::cut_off_copies;
use super::{PATH, Sacks, calls_of, directory, tiny};
use crate::trees::recovery::{fail_a_sync_and_reopen, kill_the_making, read_in_mid_edit};

/// Some syncs matter only in a rare sequence of events. The long run comes upon those, and these
/// tests go straight to them.
const AIMED_TESTS: [fn(SimDisk); 4] = [
    fail_a_sync_and_reopen,
    cut_off_copies,
    read_in_mid_edit,
    kill_the_making,
];

fn scenario(seed: u64) -> Scenario {
    Scenario {
        operations: 120,
        memory_bytes: 4 << 10,
        splits: true,
        ..Scenario::from_seed(seed)
    }
    .calm()
}

/// The lines that sync in these runs, in a backup to another device, and in a salvage.
fn sites(runs: &[Report]) -> BTreeSet<SyncSite> {
    let disk = SimDisk::default();
    let sacks = Sacks::open(&disk, tiny(Durability::Durable)).unwrap();
    sacks.put(0).unwrap();
    sacks.store.flush().unwrap();
    let copies = calls_of(&disk, || {
        _ = sacks.store.back_up("/mnt/copied").unwrap();
        _ = directory(PATH, &disk).salvage("/salvaged", |_| {}).unwrap();
    });
    let calls = runs.iter().flat_map(|run| &run.calls).map(|(_, call)| call);
    calls.chain(&copies).filter_map(|call| call.site).collect()
}

/// Whether the run of `seed` fails without the sync at `site`, in crashes soon after its first `uses_max` uses.
fn run_notices(seed: u64, run: &Report, site: SyncSite, uses_max: usize) -> bool {
    let uses = run.calls.iter().filter(|(_, call)| call.site == Some(site));
    uses.take(uses_max).any(|(_, call)| {
        let crash_calls = call.number + 1..call.number + 10;
        Scenario {
            suppressed_sync: Some(site),
            crash_share: 1.0,
            crash_calls,
            ..scenario(seed)
        }
        .run()
        .is_err()
    })
}

#[test]
fn the_loss_of_any_sync_is_noticed() {
    let runs = Vec::from_iter((0..4).map(|seed| scenario(seed).run().unwrap()));
    let mut unnoticed = sites(&runs);
    assert!(
        unnoticed.len() >= 17,
        "the runs no longer reach every sync: {unnoticed:?}"
    );
    let is_noticed = |site, uses_max| {
        (0..)
            .zip(&runs)
            .any(|(seed, run)| run_notices(seed, run, site, uses_max))
    };
    unnoticed.retain(|site| !is_noticed(*site, 1));
    for test in AIMED_TESTS {
        unnoticed.retain(|site| catch_unwind(|| test(SimDisk::suppressing(Some(site)))).is_ok());
    }
    // A loss that only an unlucky power cut brings out gets many more of them.
    unnoticed.retain(|site| !is_noticed(*site, usize::MAX));
    assert!(
        unnoticed.is_empty(),
        "no test needs these syncs: {unnoticed:?}"
    );
}
