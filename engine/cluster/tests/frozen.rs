//! The bucket of a cluster of each format version, as its release wrote it. Every later release must read them.
//!
//! If a test here fails, mend the code and leave the files alone.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "the bucket is kept as real files"
)]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lumbung::replication::Replica;
use lumbung::{ContainerDefinition, ErrorKind, Options, Result, Scope, Store, Throughput};
use lumbung_cluster::{Cluster, Consistency, Region, Settings};
use lumbung_simulation::{SimBucket, SimClock, SimDisk};
use serde_json::{Value, json};

/// This list only grows. Format 1 had no clusters.
const FROZEN: [u32; 1] = [2];
/// The format that today's code writes. No check goes by this.
const WRITTEN: u32 = 2;

const START_SECONDS: u64 = 1_750_000_000;
const END_SECONDS: u64 = START_SECONDS + 300;

fn folder(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}"))
}

fn settings() -> Settings {
    let region = |name: &str, takes_writes| Region {
        name: name.into(),
        endpoint: format!("https://{name}.example:8081/"),
        takes_writes,
    };
    let mut settings = Settings::default();
    settings.consistency = Consistency::BoundedStaleness;
    settings.staleness_seconds = 7;
    settings.regions = vec![region("east", true), region("west", false)];
    settings.shards = 2;
    settings
}

/// A cluster in memory, and one machine.
struct Farm {
    clock: SimClock,
    bucket: SimBucket,
    options: Options,
    cluster: Cluster,
}

impl Farm {
    fn on(bucket: SimBucket, clock: SimClock) -> Self {
        let options = Options::new().throttling(false);
        let options = options.simulated(Arc::new(SimDisk::default()), Arc::new(clock.clone()));
        Self {
            cluster: Cluster::new(Arc::new(bucket.clone())).options(options.clone()),
            clock,
            bucket,
            options,
        }
    }

    fn frozen(format: u32) -> Self {
        let clock = SimClock::at_micros(END_SECONDS * 1_000_000);
        let bucket = SimBucket::load(&folder(format).join("bucket"), &clock);
        Self::on(bucket.unwrap(), clock)
    }

    /// One of each shard, from the catalog's on.
    fn replicas(&self, cache: &str) -> Result<Vec<Replica>> {
        let archives = self.cluster.archives()?.into_iter();
        (archives.map(|archive| archive.open_replica(cache, [7; 32]))).collect()
    }

    fn writers(&self, cache: &str) -> Result<Vec<Replica>> {
        let replicas = self.replicas(cache)?;
        replicas.iter().try_for_each(Replica::take_over)?;
        Ok(replicas)
    }

    /// Restores each moment that was noted, and returns the answers at the last.
    fn check_moments(&self, format: u32, destination: &str) -> Value {
        for archive in self.cluster.archives().unwrap() {
            assert_eq!(archive.verify().unwrap().corruptions.listed, []);
        }
        let kept = fs::read(folder(format).join("answers.json")).unwrap();
        let mut moments: Vec<Value> = serde_json::from_slice(&kept).unwrap();
        for moment in &moments {
            let seconds = moment["seconds"].as_u64().unwrap();
            let at = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            let path = PathBuf::from(format!("{destination}-{seconds}"));
            self.cluster.restore(Some(at), &path, true).unwrap();
            let open = |shard| {
                self.options
                    .clone()
                    .open(path.join(format!("shard-{shard}")))
            };
            let stores = [0, 1, 2].map(|shard| open(shard).unwrap());
            assert_eq!(answers(&stores), moment["answers"], "at {seconds}");
        }
        moments.pop().unwrap()["answers"].take()
    }
}

/// Each shard's containers. Items are kept as text, so their spelling and order count too.
fn answers<'a>(stores: impl IntoIterator<Item = &'a Store>) -> Value {
    let of_shard = |store: &Store| {
        let containers = store.database("farm").unwrap().containers();
        Value::from_iter(containers.iter().map(|container| {
            let partitions = container.physical_partitions().unwrap().into_iter();
            let items = container.scan(Scope::All).unwrap();
            json!({
                "definition": container.to_json(),
                "partitions": Value::from_iter(partitions.map(|one| format!("{} of {:?} in shard {}", one.id, one.parents, one.shard))),
                "items": Value::from_iter(items.map(|item| item.unwrap().to_string())),
            })
        }))
    };
    stores.into_iter().map(of_shard).collect()
}

fn mirror(writers: &[Replica]) -> Result<()> {
    (writers[1..].iter()).try_for_each(|writer| writer.mirror(&writers[0]))
}

/// Writes a sack in each of six villages, through the shard that holds it. Returns their `_rid`s.
fn put(writers: &[Replica], id: &str, kg: u32) -> Result<Vec<String>> {
    let sacks = |shard: u16| {
        writers[usize::from(shard)]
            .store()
            .container("farm", "sacks")
    };
    let put = |village: i64| {
        let sack = json!({"id": id, "village": village, "label": id, "kg": kg});
        Ok(sacks(sacks(0)?.shard_of(&village.into())?)?
            .upsert(&sack)?
            .rid())
    };
    (0..6).map(put).collect()
}

#[test]
fn it_restores_each_moment_also_once_new_writers_have_taken_over() -> Result<()> {
    for format in FROZEN {
        let farm = Farm::frozen(format);
        let last = farm.check_moments(format, "/before");
        let replicas = farm.replicas("/replica")?;
        assert_eq!(answers(replicas.iter().map(Replica::store)), last);
        let stored: Settings = serde_json::from_slice(&replicas[0].settings()).unwrap();
        assert_eq!(stored, settings());
        for replica in &replicas[1..] {
            assert_eq!(replica.status().term, 2);
            assert_eq!(replica.mirrored_lsn(), replicas[0].store().lsn());
        }

        let writers = farm.writers("/writer")?;
        mirror(&writers)?;
        for rid in put(&writers, "new", 9)? {
            assert!(!last.to_string().contains(&rid));
        }
        (writers.iter()).try_for_each(|writer| writer.store().compact())?;
        let written = answers(writers.iter().map(Replica::store));
        replicas.iter().try_for_each(Replica::confirm)?;
        for replicas in [replicas, farm.replicas("/later")?] {
            assert_eq!(answers(replicas.iter().map(Replica::store)), written);
        }
        farm.check_moments(format, "/after");
    }
    Ok(())
}

#[test]
fn a_newer_version_of_any_object_is_refused_and_nothing_is_touched() {
    for kind in [
        "cluster/",
        "shards/1/log/",
        "shards/1/checkpoints/",
        "shards/1/tables/",
    ] {
        let farm = Farm::frozen(2);
        assert!(farm.bucket.raise_versions(kind) > 0);
        let objects = farm.bucket.state().objects.clone();
        let taken = farm.writers("/cache");
        let restored = farm.cluster.restore(None, "/restored".as_ref(), true);
        for refusal in [taken.err(), restored.err()] {
            assert_eq!(
                refusal.as_ref().map(lumbung::Error::kind),
                Some(ErrorKind::UnknownVersion),
                "{kind}: {refusal:?}"
            );
        }
        assert!(farm.bucket.state().objects == objects, "{kind}");
    }
}

#[test]
#[ignore = "writes the fixtures, which is done once for each format version"]
fn make_the_fixtures_of_a_new_format() -> Result<()> {
    let folder = folder(WRITTEN);
    fs::create_dir(&folder).expect("a frozen format's fixtures are never replaced");
    let clock = SimClock::at_micros(START_SECONDS * 1_000_000);
    let farm = Farm::on(SimBucket::new(&clock, 0), clock);
    let (mut moments, mut seconds) = (Vec::new(), START_SECONDS);
    let mut note_moment = |writers: &[Replica]| {
        let answers = answers(writers.iter().map(Replica::store));
        moments.push(json!({"seconds": seconds, "answers": answers}));
        farm.clock.advance_seconds(10);
        seconds += 10;
    };
    let work = |writers: &[Replica]| {
        writers.iter().try_for_each(|writer| {
            while writer.store().step()? {}
            Ok::<_, lumbung::Error>(())
        })
    };

    farm.cluster.found(None, &settings())?;
    let first = farm.writers("/first")?;
    let definition = ContainerDefinition::new("sacks", ["/village"]).unique_key(["/label"]);
    let database = first[0].store().create_database("farm")?;
    database.create_container(definition.throughput(Throughput::Manual(12_000)))?;
    mirror(&first)?;
    put(&first, "rice", 1)?;
    (first.iter()).try_for_each(|writer| writer.store().flush())?;
    work(&first)?;
    note_moment(&first);

    // The first writers are deposed with rows that only the log has, and so are these left.
    put(&first, "rice", 2)?;
    let second = farm.writers("/second")?;
    work(&second)?;
    second[0].store().container("farm", "sacks")?.split(0)?;
    mirror(&second)?;
    put(&second, "maize", 3)?;
    note_moment(&second);
    second[1].log_time()?;

    farm.bucket.save(&folder.join("bucket")).unwrap();
    fs::write(
        folder.join("answers.json"),
        format!("{:#}\n", Value::from(moments)),
    )
    .unwrap();
    Ok(())
}
