//! A cluster: a quick share of the long run, and what that does not look at.

use std::sync::Arc;

use lumbung::archive::Archive;
use lumbung::replication::Replica;
use lumbung::{
    Container, ContainerDefinition, DefaultTtl, ErrorKind, Options, Scope, Store, Throughput,
};
use lumbung_lsm::Clock;
use lumbung_simulation::{Flaw, Report, Scenario, SimBucket, SimClock, SimDisk};
use serde_json::json;

fn scenario(seed: u64) -> Scenario {
    Scenario {
        operations: 300,
        ..Scenario::from_seed(seed)
    }
}

#[test]
fn no_takeover_loses_a_write_or_shows_a_stale_one() {
    let mut total = Report::default();
    (0..4).for_each(|seed| total.add(&scenario(seed).run_cluster(None).unwrap()));
    assert!(
        total.faults > 100 && total.restores > 10 && total.takeovers > 20,
        "{total:?}"
    );
}

#[test]
fn each_safeguard_is_needed() {
    for (flaw, symptom) in [
        (Flaw::SlotsOverwritten, "a strong read gives"),
        (Flaw::FailuresIgnored, "a strong read gives"),
        (Flaw::RivalsIgnored, "a strong read gives"),
        (Flaw::OwnSlotsDisowned, "takes itself for deposed"),
        (Flaw::TablesLate, "it is missing"),
        (
            Flaw::FencesCollected,
            "a deposed writer's write is acknowledged",
        ),
        (Flaw::CheckpointsCollectedLast, "it is missing"),
        (Flaw::RetentionIgnored, "it is missing"),
        (Flaw::HolesTrusted, "a strong read gives"),
        (Flaw::ReadsUnconfirmed, "a strong read gives"),
        (Flaw::ExpiryUnlogged, "a strong read gives"),
    ] {
        let mut failures = (0..30).filter_map(|seed| scenario(seed).run_cluster(Some(flaw)).err());
        let is_symptom = |failure| format!("{failure:#}").contains(symptom);
        assert!(failures.any(is_symptom), "{flaw:?}");
    }
}

const PARTITION_BYTES_MAX: u64 = 100_000;

/// One bucket, whose clock is right.
struct Farm {
    clock: SimClock,
    bucket: SimBucket,
}

impl Farm {
    fn new(shard: (u16, u16)) -> Self {
        let clock = SimClock::default();
        let farm = Self {
            bucket: SimBucket::new(&clock, 0),
            clock,
        };
        farm.archive(&farm.clock)
            .found_shard(shard, None, Vec::new())
            .unwrap();
        farm
    }

    fn archive(&self, clock: &SimClock) -> Archive {
        let options =
            Options::new().simulated(Arc::new(SimDisk::default()), Arc::new(clock.clone()));
        let options = options.physical_partition_bytes_max(PARTITION_BYTES_MAX);
        Archive::with_options(Arc::new(self.bucket.clone()), options)
    }

    fn replica(&self, clock: &SimClock) -> Replica {
        self.archive(clock).open_replica("/cache", [7; 32]).unwrap()
    }

    fn writer(&self) -> Replica {
        let writer = self.replica(&self.clock);
        writer.take_over().unwrap();
        writer
    }

    fn skewed(&self, seconds: i64) -> SimClock {
        SimClock::at_micros(
            self.clock
                .wall_micros()
                .saturating_add_signed(seconds * 1_000_000),
        )
    }
}

fn sacks(store: &Store) -> Container {
    let definition = ContainerDefinition::new("sacks", ["/id"]).default_ttl(DefaultTtl::PerItem);
    store
        .ensure_database("farm")
        .unwrap()
        .ensure_container(definition)
        .unwrap()
}

#[test]
fn an_idle_cluster_makes_no_call() {
    let farm = Farm::new((0, 1));
    let (writer, replica) = (farm.writer(), farm.replica(&farm.clock));
    sacks(writer.store())
        .create(&json!({"id": "rice"}))
        .unwrap();
    let idle = |rounds| {
        for _ in 0..rounds {
            farm.clock.advance_seconds(600);
            while writer.store().step().unwrap() {}
            replica.follow(writer.status().slot).unwrap();
            replica.store().step().unwrap();
        }
        farm.bucket.state().calls
    };
    assert_eq!(idle(30), idle(300));
}

#[test]
fn a_write_waits_out_an_outage() {
    let farm = Farm::new((0, 1));
    let (writer, bucket) = (farm.writer(), farm.bucket.clone());
    let sacks = sacks(writer.store());
    let mut state = farm.bucket.state();
    let end = state.calls + 100;
    state.fault_share = 1.0;
    state.interruption = Some((end, Box::new(move || bucket.state().fault_share = 0.0)));
    drop(state);
    sacks.create(&json!({"id": "rice"})).unwrap();
    assert!(farm.bucket.state().calls > end);
    assert!(
        self::sacks(farm.writer().store())
            .read("rice", "rice")
            .unwrap()
            .is_some()
    );
}

#[test]
fn a_node_whose_clock_is_far_off_reads_but_may_not_write() {
    let farm = Farm::new((0, 1));
    let writer = farm.writer();
    sacks(writer.store())
        .create(&json!({"id": "rice", "ttl": 60}))
        .unwrap();
    for seconds in [-7, 7, 3600] {
        let replica = farm.replica(&farm.skewed(seconds));
        assert!(
            replica
                .take_over()
                .unwrap_err()
                .to_string()
                .contains("set the clock")
        );
        assert!(
            sacks(replica.store())
                .read("rice", "rice")
                .unwrap()
                .is_some()
        );
    }
    writer.confirm().unwrap();
}

#[test]
fn an_expired_item_stays_gone_under_a_writer_whose_clock_is_behind() {
    let farm = Farm::new((0, 1));
    let old = farm.writer();
    sacks(old.store())
        .create(&json!({"id": "rice", "ttl": 1}))
        .unwrap();
    farm.clock.advance_seconds(1);
    let mark = old.mark();
    assert!(sacks(old.store()).read("rice", "rice").unwrap().is_none());
    assert!(old.has_unlogged_expiry_since(mark));
    old.log_time().unwrap();

    let new = farm.replica(&farm.skewed(-4));
    new.take_over().unwrap();
    assert!(sacks(new.store()).read("rice", "rice").unwrap().is_none());
    assert!(new.store().now() >= old.store().now());
}

#[test]
fn a_damaged_slot_stops_a_replica_before_it() {
    let farm = Farm::new((0, 1));
    let (writer, replica) = (farm.writer(), farm.replica(&farm.clock));
    sacks(writer.store())
        .create(&json!({"id": "rice"}))
        .unwrap();
    let name = format!("log/{:020}", writer.status().slot);
    farm.bucket
        .state()
        .objects
        .get_mut(&name)
        .unwrap()
        .0
        .truncate(100);
    let refusal = replica.confirm().unwrap_err();
    assert!(refusal.kind() == ErrorKind::Corrupt && refusal.to_string().contains(&name));
    assert!(replica.take_over().is_err() && replica.store().health().is_err());
}

#[test]
fn a_backup_may_not_claim_a_clusters_log() {
    let farm = Farm::new((0, 1));
    let objects = farm.bucket.state().objects.len();
    let opened = Options::new()
        .archive(&farm.archive(&farm.clock))
        .in_memory();
    assert!(opened.unwrap_err().to_string().contains("holds a cluster"));
    assert_eq!(farm.bucket.state().objects.len(), objects);
}

#[test]
fn a_shard_mirrors_the_catalog_whatever_it_has_missed_and_takes_only_its_own_keys() {
    let [catalog, one, two] = [0, 1, 2].map(|shard| Farm::new((shard, 2)).writer());
    let farm = catalog.store().create_database("farm").unwrap();
    let definition =
        |name| ContainerDefinition::new(name, ["/id"]).throughput(Throughput::Manual(12_000));
    let sacks = farm.create_container(definition("sacks")).unwrap();
    farm.create_container(definition("brief")).unwrap();
    one.mirror(&catalog).unwrap();
    farm.drop_container("brief").unwrap();
    sacks
        .update(|new| new.throughput = Some(Throughput::Manual(70_000)))
        .unwrap();

    let layout = |container: &Container| {
        let partitions = container.physical_partitions().unwrap().into_iter();
        (
            container.to_json(),
            Vec::from_iter(partitions.map(|p| (p.id, p.parents, p.range, p.shard))),
        )
    };
    let mut rids = std::collections::BTreeSet::new();
    for (shard, replica) in [(1, &one), (2, &two)] {
        replica.mirror(&catalog).unwrap();
        assert_eq!(replica.mirrored_lsn(), catalog.store().lsn());
        assert!(replica.store().container("farm", "brief").is_err());
        assert!(replica.store().create_database("own").is_err());
        let own = replica.store().container("farm", "sacks").unwrap();
        assert_eq!(layout(&own), layout(&sacks));
        for id in (0..20).map(|number| number.to_string()) {
            let created = own.create(&json!({"id": id}));
            assert_eq!(
                created.is_ok(),
                sacks.shard_of(&id.as_str().into()).unwrap() == shard
            );
            rids.extend(created.map(|item| item.rid()));
        }
    }
    assert_eq!((rids.len(), layout(&sacks).1.len()), (20, 7));
    assert!(sacks.create(&json!({"id": "1"})).is_err());
}

#[test]
fn a_shard_gets_its_scripts_only_by_mirroring() {
    let [catalog, one] = [0, 1].map(|shard| Farm::new((shard, 2)).writer());
    let procedure = |id| lumbung::Script::procedure(id, "function () {}");
    (sacks(catalog.store()).create_script(procedure("listed"))).unwrap();
    one.mirror(&catalog).unwrap();
    let own = one.store().container("farm", "sacks").unwrap();
    let kind = lumbung::ScriptKind::Procedure;
    for refusal in [
        own.create_script(procedure("own")).unwrap_err(),
        own.drop_script(kind, "listed").unwrap_err(),
    ] {
        assert!(refusal.to_string().contains("only shard 0"), "{refusal}");
    }
    own.script(kind, "listed").unwrap();
}

#[test]
fn a_partition_that_grows_too_large_is_split_through_the_catalog() {
    let [catalog, one] = [0, 1].map(|shard| Farm::new((shard, 2)).writer());
    let listed = sacks(catalog.store());
    one.mirror(&catalog).unwrap();
    let own = one.store().container("farm", "sacks").unwrap();
    for id in 0..120 {
        let sack = json!({"id": id.to_string(), "husk": "-".repeat(1000)});
        own.create(&sack).unwrap();
    }
    one.store().settle().unwrap();
    let ranges = |container: &Container| {
        let partitions = container.physical_partitions().unwrap().into_iter();
        Vec::from_iter(partitions.map(|partition| (partition.id, partition.range)))
    };
    assert_eq!(ranges(&own).len(), 1);

    // The first answer is lost, so the proposal is sent again.
    for _ in 0..2 {
        let [split] = one.proposed_splits().try_into().unwrap();
        catalog.split(split).unwrap();
    }
    one.mirror(&catalog).unwrap();
    one.store().settle().unwrap();
    assert!(one.proposed_splits().is_empty());
    assert_eq!((ranges(&own).len(), ranges(&own)), (2, ranges(&listed)));
    let counts = Vec::from_iter(ranges(&own).into_iter().map(|(_, range)| {
        let query = own.query("SELECT VALUE COUNT(1) FROM c");
        query
            .scope(Scope::Range(range))
            .first::<u32>()
            .unwrap()
            .unwrap()
    }));
    assert_eq!(counts.iter().sum::<u32>(), 120);
    assert!(counts.iter().all(|count| *count > 40), "{counts:?}");
}

#[test]
fn a_split_on_request_reaches_the_shards() {
    let [first, second] = [0, 1].map(|shard| Farm::new((shard, 2)));
    let (catalog, follower, one) = (first.writer(), first.replica(&first.clock), second.writer());
    let listed = sacks(catalog.store());
    follower.confirm().unwrap();
    one.mirror(&follower).unwrap();

    listed.split(0).unwrap();
    follower.confirm().unwrap();
    one.mirror(&follower).unwrap();
    let own = one.store().container("farm", "sacks").unwrap();
    assert_eq!(own.physical_partitions().unwrap().len(), 2);

    follower.take_over().unwrap();
    assert_eq!(follower.store().lsn(), one.mirrored_lsn());
    assert_eq!(
        first.replica(&first.clock).store().lsn(),
        one.mirrored_lsn()
    );
}

#[test]
fn a_shard_refuses_what_its_next_mirroring_would_undo() {
    let [catalog, one] = [0, 1].map(|shard| Farm::new((shard, 2)).writer());
    let shared = (catalog.store()).create_shared_database("farm", Throughput::Manual(400));
    let number = shared.unwrap().put_record(None, json!(1)).unwrap().number();
    sacks(catalog.store());
    one.mirror(&catalog).unwrap();

    let farm = one.store().database("farm").unwrap();
    for refused in [
        farm.put_record(None, json!(2)).map(drop),
        farm.drop_records_if(farm.records_version(), &[number]),
        farm.set_throughput(Throughput::Manual(500)),
        farm.container("sacks").unwrap().split(0),
    ] {
        assert!(refused.unwrap_err().to_string().contains("only shard 0"));
    }
}

#[test]
fn a_record_that_changed_before_a_takeover_fails_a_conditional_write() {
    let farm = Farm::new((0, 1));
    let (writer, replica) = (farm.writer(), farm.replica(&farm.clock));
    let written = writer.store().create_database("farm").unwrap();
    let number = written.put_record(None, json!(1)).unwrap().number();
    replica.confirm().unwrap();
    let followed = replica.store().database("farm").unwrap();
    let version = followed.records_version();

    written.put_record(Some(number), json!(2)).unwrap();
    replica.take_over().unwrap();
    let stale = followed.put_record_if(version, Some(number), json!(3));
    assert_eq!(stale.unwrap_err().kind(), ErrorKind::Retry);
}

#[test]
fn an_impossible_shard_leaves_the_bucket_empty() {
    let clock = SimClock::default();
    let bucket = SimBucket::new(&clock, 0);
    for shard in [(0, 0), (3, 2)] {
        let founded = Archive::new(Arc::new(bucket.clone())).found_shard(shard, None, Vec::new());
        assert_eq!(founded.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert!(bucket.state().objects.is_empty());
}
