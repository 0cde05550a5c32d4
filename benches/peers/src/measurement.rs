//! One job on one engine, in a process of its own: no heap, thread or I/O counter is shared.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use lumbung_benches::{Item, Items, process};
use serde::{Deserialize, Serialize};

use crate::check;
use crate::engines::{Engine, EngineName, Layout};
use crate::phases::{Loaded, Mix, PHASE};
use crate::timing::{Latency, Timing};
use crate::workload::{Job, Workload};

/// More than any engine creates durably in a phase.
const DURABLE_ITEMS_MAX: u64 = 300_000;
/// How much smaller than the items the page cache is for `read-uncached`.
const JSON_BYTES_PER_CACHED_BYTE: f64 = 8.0;

#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub engine: EngineName,
    pub layout: Layout,
    pub job: Job,
    /// The job's workloads that were asked for, in order.
    pub workloads: Vec<Workload>,
    pub items: u64,
    pub load_time_max: Duration,
    /// An empty directory for the store.
    pub dir: PathBuf,
    /// The file that sets the memory limit of this process's control group.
    pub memory_limit_file: Option<PathBuf>,
}

/// One workload's result in one round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub engine: EngineName,
    pub layout: Layout,
    pub workload: Workload,
    pub value: f64,
    pub latency: Option<Latency>,
    /// How many items the store held, if the time cap cut its load short.
    pub capped_at_items: Option<usize>,
}

impl Measurement {
    pub fn run_in_child(&self) -> Result<Vec<Sample>> {
        let output = Command::new(std::env::current_exe()?)
            .args(["--measure", &serde_json::to_string(self)?])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(
            output.status.success(),
            "{} failed ({})",
            self.engine.title(),
            output.status
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn run(&self) -> Result<Vec<Sample>> {
        let generator = Items::new(self.items);
        let count = match self.job {
            Job::Load { .. } => self.items,
            Job::Durable { .. } => DURABLE_ITEMS_MAX,
        };
        let items: Vec<_> = (0..count).map(|number| generator.item(number)).collect();
        let engine = self.engine.open(&self.dir, self.job.mode(), self.layout)?;
        match self.job {
            Job::Load { .. } => self.load(&*engine, &generator, items),
            Job::Durable { threads, .. } => {
                let rate = create_durably(&*engine, &items, threads)?;
                Ok(self
                    .workloads
                    .iter()
                    .map(|&workload| self.sample(workload, rate))
                    .collect())
            }
        }
    }

    fn load(
        &self,
        engine: &dyn Engine,
        generator: &Items,
        mut items: Vec<Item>,
    ) -> Result<Vec<Sample>> {
        let load = Timing::of(self.load_time_max, &items, |item| create(engine, item))?;
        let load = load.including(|| engine.settle())?;
        let capped_at_items = Some(load.operations()).filter(|&count| count < items.len());
        items.truncate(load.operations());
        let json_bytes = items.iter().map(|item| item.json.len()).sum::<usize>() as f64;
        let written = process::written_bytes()? as f64 / json_bytes;
        let disk = engine.disk_bytes(&self.dir)? as f64 / json_bytes;
        let load = (load.per_second(), load.latency());
        check::stored(engine, &items)?;

        // Whatever only reads goes first, so that it finds the store as the load left it.
        let mut workloads = self.workloads.clone();
        workloads.sort_by_key(|workload| {
            use Workload::*;
            matches!(workload, ReplaceIndexed | YcsbA | YcsbB | YcsbF)
        });
        let mut store = Loaded::new(engine, generator, items);
        let mut samples = Vec::new();
        for workload in workloads {
            let mut ycsb = |replace_percent, reads_before_replace| {
                let timing = store.ycsb(Mix {
                    replace_percent,
                    reads_before_replace,
                })?;
                anyhow::Ok((timing.per_second(), timing.latency()))
            };
            let (value, latency) = match workload {
                Workload::CreateIndexed | Workload::CreateUnindexed => load,
                Workload::Disk => (disk, None),
                Workload::Written => (ensure_counted(written, &self.dir)?, None),
                Workload::Read => (store.read()?.per_second(), None),
                Workload::ReadUncached => {
                    let cache_bytes = (json_bytes / JSON_BYTES_PER_CACHED_BYTE) as u64;
                    (self.read_uncached(&store, cache_bytes)?.per_second(), None)
                }
                Workload::PartitionRead => (store.read_partitions()?.per_second(), None),
                Workload::Equality => (store.query_users()?.per_second(), None),
                Workload::ReplaceIndexed => {
                    let timing = store.replace(self.load_time_max)?;
                    (timing.per_second(), timing.latency())
                }
                Workload::YcsbA => ycsb(50, false)?,
                Workload::YcsbB => ycsb(5, false)?,
                Workload::YcsbC => ycsb(0, false)?,
                Workload::YcsbF => ycsb(50, true)?,
                Workload::Durable1 | Workload::Durable16 | Workload::Durable16Unindexed => {
                    anyhow::bail!("{workload} needs a store of its own")
                }
            };
            samples.push(Sample {
                latency,
                capped_at_items,
                ..self.sample(workload, value)
            });
        }
        Ok(samples)
    }

    /// Reads while the control group leaves the page cache only `cache_bytes` beside the heap.
    fn read_uncached(&self, store: &Loaded<'_>, cache_bytes: u64) -> Result<Timing> {
        let file = self
            .memory_limit_file
            .as_ref()
            .context("read-uncached needs --memory-limit-file")?;
        let limit =
            std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let members = file.with_file_name("cgroup.procs");
        let own = std::process::id().to_string();
        ensure!(
            std::fs::read_to_string(&members)?
                .lines()
                .any(|id| id == own),
            "this process is outside the control group; first run: echo $$ > {}",
            members.display()
        );
        let timing = store.read_after(|| {
            Ok(std::fs::write(
                file,
                (process::heap_bytes()? + cache_bytes).to_string(),
            )?)
        });
        std::fs::write(file, limit)?;
        timing
    }

    fn sample(&self, workload: Workload, value: f64) -> Sample {
        let (engine, layout) = (self.engine, self.layout);
        Sample {
            engine,
            layout,
            workload,
            value,
            latency: None,
            capped_at_items: None,
        }
    }
}

fn create(engine: &dyn Engine, item: &Item) -> Result<()> {
    check::written(engine.create(item.json.as_bytes())?)
}

/// Returns the creates per second of all threads together.
fn create_durably(engine: &dyn Engine, items: &[Item], threads: usize) -> Result<f64> {
    let taken = AtomicUsize::new(0);
    let start = Instant::now();
    let write = || {
        while start.elapsed() < PHASE
            && let Some(item) = items.get(taken.fetch_add(1, Ordering::Relaxed))
        {
            create(engine, item)?;
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..threads).map(|_| scope.spawn(write)).collect();
        let mut results = writers.into_iter().map(|writer| writer.join());
        results.try_for_each(|result| result.map_err(|_| anyhow!("a writer panicked"))?)
    })?;
    let elapsed = start.elapsed();
    let created = items.get(..taken.into_inner()).unwrap_or(items);
    check::stored(engine, created)?;
    Ok(created.len() as f64 / elapsed.as_secs_f64())
}

fn ensure_counted(written: f64, dir: &Path) -> Result<f64> {
    Some(written)
        .filter(|&written| written > 0.0)
        .with_context(|| {
            format!(
                "no writes were counted: {} is not on a disk; choose another --dir",
                dir.display()
            )
        })
}
