//! The continuous backup: a quick share of the long run, and what that does not look at.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lumbung::archive::Archive;
use lumbung::{Container, ContainerDefinition, DefaultTtl, ErrorKind, Options, Store};
use lumbung_lsm::Disk;
use lumbung_simulation::{Flaw, Report, Scenario, SimBucket, SimClock, SimDisk};
use serde_json::json;

fn scenario(seed: u64) -> Scenario {
    Scenario {
        operations: 300,
        ..Scenario::from_seed(seed)
    }
}

#[test]
fn every_restore_equals_its_moment_whatever_fails() {
    let mut total = Report::default();
    (0..4).for_each(|seed| total.add(&scenario(seed).run_archive(None).unwrap()));
    assert!(
        total.faults > 100 && total.restores > 30 && total.gaps > 0 && total.takeovers > 0,
        "{total:?}"
    );
}

#[test]
fn each_safeguard_is_needed() {
    // The first seed of each only saves time.
    for (flaw, first, symptom) in [
        (Flaw::SlotsOverwritten, 1, "a deposed writer gets None"),
        (Flaw::FailuresIgnored, 0, "it is missing"),
        (Flaw::RivalsIgnored, 1, "a deposed writer gets None"),
        (Flaw::OwnSlotsDisowned, 1, "takes itself for deposed"),
        (Flaw::TablesLate, 0, "it is missing"),
        (Flaw::FencesCollected, 2, "a deposed writer gets None"),
        (Flaw::CheckpointsCollectedLast, 1, "it is missing"),
        (Flaw::RetentionIgnored, 0, "have lost a part"),
    ] {
        let mut failures =
            (first..30).filter_map(|seed| scenario(seed).run_archive(Some(flaw)).err());
        let is_symptom = |failure| format!("{failure:#}").contains(symptom);
        assert!(failures.any(is_symptom), "{flaw:?}");
    }
}

struct Farm {
    disk: SimDisk,
    clock: SimClock,
    bucket: SimBucket,
    archive: Archive,
}

impl Farm {
    fn new() -> Self {
        let (disk, clock) = (SimDisk::default(), SimClock::default());
        let bucket = SimBucket::new(&clock, 0);
        let options = Options::new().simulated(Arc::new(disk.clone()), Arc::new(clock.clone()));
        Self {
            archive: Archive::with_options(Arc::new(bucket.clone()), options)
                .retention(Duration::from_hours(1)),
            disk,
            clock,
            bucket,
        }
    }

    fn options(&self) -> Options {
        Options::new().simulated(Arc::new(self.disk.clone()), Arc::new(self.clock.clone()))
    }

    fn open(&self, path: &str) -> lumbung::Result<Store> {
        self.options().archive(&self.archive).open(path)
    }

    /// A second after whatever came before, and a second before whatever follows.
    fn put(&self, store: &Store, id: &str) -> SystemTime {
        self.clock.advance_seconds(1);
        sacks(store).upsert(&json!({"id": id})).unwrap();
        let time = store.now();
        self.clock.advance_seconds(1);
        time
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let names = Vec::from_iter(self.bucket.state().objects.keys().cloned());
        Vec::from_iter(names.into_iter().filter(|name| name.starts_with(folder)))
    }

    fn ids_at(&self, at: Option<SystemTime>) -> lumbung::Result<String> {
        let path = format!("/restored{}", self.disk.calls());
        self.archive.restore(at, &path)?;
        let query = "SELECT VALUE c.id FROM c ORDER BY c.id";
        let ids: Vec<String> = sacks(&self.options().open(path)?).query(query).all()?;
        Ok(ids.join(" "))
    }
}

fn sacks(store: &Store) -> Container {
    let definition = ContainerDefinition::new("sacks", ["/id"]).default_ttl(DefaultTtl::PerItem);
    let farm = store.ensure_database("farm").unwrap();
    farm.ensure_container(definition).unwrap()
}

fn work(store: &Store) {
    (0..30).for_each(|_| store.step_archive().unwrap());
}

#[test]
fn an_idle_store_makes_no_call_though_its_clock_writes_to_the_wal() {
    let farm = Farm::new();
    let store = farm.open("/store").unwrap();
    farm.put(&store, "rice");
    let idle = |rounds| {
        for _ in 0..rounds {
            farm.clock.advance_seconds(600);
            while store.step().unwrap() {}
            work(&store);
        }
        (farm.bucket.state().calls, store.counters().logged_bytes)
    };
    let (before, after) = (idle(3), idle(300));
    assert_eq!(after.0, before.0);
    assert!(after.1 > before.1);
}

#[test]
fn each_table_is_uploaded_once_and_collected_after_the_window() {
    let farm = Farm::new();
    let mut times = Vec::new();
    for round in 0..12 {
        let store = farm.open("/store").unwrap();
        times.push(farm.put(&store, &format!("{round:x}")));
        if round % 2 == 0 {
            store.compact().unwrap();
        }
        store.close().unwrap();
        farm.clock.advance_seconds(1500);
    }
    let mut uploads = farm.bucket.state().creates.clone();
    uploads.retain(|name| name.starts_with("tables/"));
    assert_eq!(BTreeSet::from_iter(&uploads).len(), uploads.len());
    assert!(farm.names("tables/").len() * 2 < uploads.len());
    assert_eq!(farm.names("checkpoints/").len(), 4);

    assert_eq!(farm.archive.spans().unwrap().len(), 1);
    assert_eq!(farm.ids_at(Some(times[8])).unwrap(), "0 1 2 3 4 5 6 7 8");
    let refusal = farm.ids_at(Some(times[7])).unwrap_err();
    assert!(refusal.to_string().contains("before the backup's start"));
}

#[test]
fn a_store_whose_clock_is_far_ahead_collects_nothing_early() {
    let farm = Farm::new();
    let mut times = Vec::new();
    for id in ["rice", "maize", "millet"] {
        times.push(farm.put(&farm.open("/store").unwrap(), id));
        farm.clock.step_wall_seconds(1_000_000);
    }
    assert_eq!(farm.ids_at(Some(times[0])).unwrap(), "rice");
}

#[test]
fn after_the_clock_is_set_back_a_time_means_its_last_showing() {
    let farm = Farm::new();
    let store = farm.open("/store").unwrap();
    let rice = farm.put(&store, "rice");
    farm.clock.advance_seconds(1000);
    farm.put(&store, "maize");
    farm.clock.step_wall_seconds(-900);
    for _ in 0..2 {
        store.keep_time().unwrap();
        farm.clock.advance_seconds(200);
    }
    let millet = farm.put(&store, "millet");
    farm.put(&store, "oats");
    work(&store);
    assert_eq!(farm.ids_at(Some(rice)).unwrap(), "rice");
    assert_eq!(farm.ids_at(Some(millet)).unwrap(), "maize millet rice");
    assert_eq!(farm.ids_at(None).unwrap(), "maize millet oats rice");
}

#[test]
fn an_outage_shows_as_lag_and_leaves_no_gap() {
    let farm = Farm::new();
    let store = farm.open("/store").unwrap();
    work(&store);
    farm.bucket.state().fault_share = 1.0;
    let rice = farm.put(&store, "rice");
    work(&store);
    farm.put(&store, "maize");
    let status = store.archive_status().unwrap();
    assert_eq!(status.lag, Duration::from_secs(3));
    assert!(status.unshipped_bytes > 0 && status.error.unwrap().contains("simulated://bucket/log"));

    farm.bucket.state().fault_share = 0.0;
    work(&store);
    let status = store.archive_status().unwrap();
    assert_eq!(
        (status.lag, status.gaps, status.error),
        (Duration::ZERO, 0, None)
    );
    assert_eq!(farm.ids_at(Some(rice)).unwrap(), "rice");

    farm.bucket.state().fault_share = 1.0;
    farm.put(&store, "millet");
    let unshipped = store.close().unwrap_err();
    assert!(unshipped.to_string().contains("its backup lacks"));
}

#[test]
fn a_bucket_that_is_away_or_another_stores_is_refused_before_anything_is_made() {
    let farm = Farm::new();
    farm.put(&farm.open("/store").unwrap(), "rice");
    drop(farm.options().open("/other").unwrap());
    let before = farm.bucket.state().creates.len();
    for path in ["/other", "/new"] {
        assert_eq!(farm.open(path).unwrap_err().kind(), ErrorKind::Conflict);
    }
    assert_eq!(farm.bucket.state().creates.len(), before);
    farm.bucket.state().fault_share = 1.0;
    assert_eq!(farm.open("/new").unwrap_err().kind(), ErrorKind::Io);
    assert!(farm.disk.list("/new".as_ref()).is_err());
}

#[test]
fn any_object_that_is_damaged_missing_or_of_a_later_version_is_found() {
    let farm = Farm::new();
    let store = farm.open("/store").unwrap();
    let secret = store.secret();
    work(&store);
    for id in ["rice", "maize"] {
        farm.put(&store, id);
        store.flush().unwrap();
        work(&store);
    }
    farm.put(&store, "millet");
    work(&store);
    let last = farm.names("log/").pop();
    let objects = farm.bucket.state().objects.clone();
    for (name, (bytes, time)) in &objects {
        assert!(!bytes.windows(secret.len()).any(|part| part == secret));
        let change = |place: usize| {
            let mut changed = bytes.to_vec();
            changed[place] ^= 4;
            (farm.bucket.state().objects).insert(name.clone(), (changed.into(), *time));
        };
        let is_found = || {
            let faults = farm.archive.verify().unwrap().corruptions.listed;
            assert!(faults.iter().all(|fault| fault.file.ends_with(name)));
            assert_eq!(farm.ids_at(None).unwrap_err().kind(), ErrorKind::Corrupt);
            !faults.is_empty()
        };
        change(20);
        assert!(is_found(), "{name}");
        if !name.starts_with("tables/") {
            change(8);
            let refusals = [farm.archive.verify().err(), farm.ids_at(None).err()];
            let kinds = refusals.map(|refusal| refusal.unwrap().kind());
            assert_eq!(kinds, [ErrorKind::UnknownVersion; 2]);
        }
        if !name.starts_with("checkpoints/") && Some(name) != last.as_ref() {
            farm.bucket.state().objects.remove(name);
            assert!(is_found(), "{name}");
        }
        farm.bucket.state().objects.clone_from(&objects);
    }
    assert_eq!(farm.ids_at(None).unwrap(), "maize millet rice");
}

#[test]
fn a_backup_that_someone_has_emptied_starts_again() {
    let farm = Farm::new();
    let store = farm.open("/store").unwrap();
    farm.put(&store, "rice");
    store.flush().unwrap();
    work(&store);
    farm.bucket.state().objects.clear();
    farm.clock.advance_seconds(3600);
    farm.put(&store, "maize");
    store.flush().unwrap();
    work(&store);
    assert_eq!(store.archive_status().unwrap().gaps, 1);
    assert_eq!(farm.ids_at(None).unwrap(), "maize rice");
}

#[test]
fn tables_that_wait_for_the_bucket_do_not_fill_the_disk() {
    let mut farm = Farm::new();
    farm.archive = farm.archive.unshipped_bytes_max(1 << 20);
    let store = farm.open("/store").unwrap();
    let (sacks, mut rng) = (sacks(&store), fastrand::Rng::with_seed(0));
    let husk = String::from_iter((0..300_000).map(|_| rng.alphanumeric()));
    sacks.create(&json!({"id": "rice", "husk": husk})).unwrap();
    work(&store);
    farm.bucket.state().fault_share = 1.0;
    let mut used_bytes = Vec::new();
    for _ in 0..24 {
        store.compact().unwrap();
        used_bytes.push(farm.disk.used_bytes());
    }
    assert!(used_bytes[23] < used_bytes[20] + 100_000, "{used_bytes:?}");
    assert_eq!(store.archive_status().unwrap().gaps, 1);
    farm.bucket.state().fault_share = 0.0;
    store.sync_archive().unwrap();
    assert_eq!(farm.ids_at(None).unwrap(), "rice");
}

#[test]
fn a_backup_that_has_vanished_is_made_again_within_a_minute_or_at_closing() {
    for closes in [false, true] {
        let farm = Farm::new();
        let store = farm.open("/store").unwrap();
        farm.put(&store, "rice");
        work(&store);
        farm.bucket.state().objects.clear();
        farm.clock.advance_seconds(if closes { 0 } else { 60 });
        farm.put(&store, "maize");
        match closes {
            true => store.close().unwrap(),
            false => work(&store),
        }
        assert_eq!(farm.ids_at(None).unwrap(), "maize rice");
    }
}

#[test]
fn an_older_copy_of_the_store_may_not_take_the_backup() {
    let farm = Farm::new();
    farm.put(&farm.open("/store").unwrap(), "rice");
    let rolled_back = Arc::new(farm.disk.after_power_cut(0));
    let copy = Options::new().simulated(rolled_back, Arc::new(farm.clock.clone()));
    farm.put(&farm.open("/store").unwrap(), "maize");
    let refusal = copy.archive(&farm.archive).open("/store").unwrap_err();
    assert!(refusal.to_string().contains("an older copy"));
    assert_eq!(farm.ids_at(None).unwrap(), "maize rice");
}

#[test]
fn writes_without_a_checkpoint_are_not_passed_over_unasked() {
    let farm = Farm::new();
    let rice = farm.put(&farm.open("/store").unwrap(), "rice");
    farm.put(&farm.open("/store").unwrap(), "maize");
    let newest = farm.names("checkpoints/").pop().unwrap();
    assert!(!farm.archive.verify().unwrap().has_unrestorable_writes);
    farm.bucket.state().objects.remove(&newest);
    assert!(farm.archive.verify().unwrap().has_unrestorable_writes);
    assert!(
        farm.ids_at(None)
            .unwrap_err()
            .to_string()
            .contains("lack a checkpoint")
    );
    assert_eq!(farm.ids_at(Some(rice)).unwrap(), "rice");
}

#[test]
fn a_copy_that_has_gone_its_own_way_may_not_take_the_backup() {
    let mut farm = Farm::new();
    let store = farm.open("/store").unwrap();
    farm.put(&store, "rice");
    let copy = farm.disk.copy();
    farm.put(&store, "maize");
    store.close().unwrap();

    farm.disk = copy;
    let diverged = farm.options().open("/store").unwrap();
    farm.put(&diverged, "millet");
    assert!(diverged.lsn() > store.lsn());
    diverged.close().unwrap();
    assert_eq!(farm.open("/store").unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn an_opening_that_names_no_retention_keeps_the_last_one() {
    let mut farm = Farm::new();
    let unstated = Archive::with_options(Arc::new(farm.bucket.clone()), farm.options());
    farm.archive = unstated.clone().retention(Duration::from_hours(30 * 24));
    let store = farm.open("/store").unwrap();
    let first = farm.put(&store, "rice");
    store.close().unwrap();

    farm.archive = unstated;
    for _ in 0..3 {
        farm.clock.advance_seconds(8 * 24 * 3600);
        let store = farm.open("/store").unwrap();
        farm.put(&store, "maize");
        store.close().unwrap();
    }
    assert_eq!(farm.ids_at(Some(first)).unwrap(), "rice");
}
