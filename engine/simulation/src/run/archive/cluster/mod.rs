//! Three nodes on one bucket. Any of them takes over at any moment, also in the middle of the
//! writer's calls, and they are killed, wiped, and left behind for longer than the retention.

mod readers;
mod reads;

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail, ensure};
use lumbung::ErrorKind;
use lumbung::archive::Archive;
use lumbung::replication::Replica;

use super::witness::{RETENTION, Witness};
use crate::{Fault, Flaw, Report, Scenario, SimDisk};
use readers::Readers;

const NODES: usize = 3;
const CACHE: &str = "/data/cache";
/// None is a whole outage, which a writer would wait out for ever.
const FAULT_SHARES: [f32; 4] = [0.0, 0.1, 0.3, 0.5];
/// Opening and taking over make many calls, and the first to fail ends them.
const SEVERAL_CALLS_FAULT_SHARE: f32 = 0.03;
const ATTEMPTS_MAX: usize = 1000;

#[derive(Clone)]
struct Node {
    replica: Replica,
    disk: SimDisk,
    /// When it last had all of the log and its tables.
    current_micros: u64,
}

struct Run<'a> {
    witness: Witness<'a>,
    /// The first is the writer. Others may still take themselves for it.
    nodes: Vec<Node>,
    /// A takeover has failed, and its fence may yet arrive.
    has_stray_fence: bool,
    readers: Readers,
}

impl Scenario {
    /// Runs the operations on a cluster. With a `flaw` the run should fail.
    pub fn run_cluster(&self, flaw: Option<Flaw>) -> Result<Report> {
        let mut run = Run {
            witness: Witness::new(self, flaw),
            nodes: Vec::new(),
            has_stray_fence: false,
            readers: Readers::default(),
        };
        let archive = run.witness.archive_on(&SimDisk::default());
        archive
            .retention(RETENTION)
            .found_shard((0, 1), None, Vec::new())?;
        for _ in 0..NODES {
            let node = run.open(SimDisk::default())?;
            run.nodes.push(node);
        }
        run.fail_over()?;
        for number in 0..self.operations {
            let failed = || format!("seed {} failed in operation {number}", self.seed);
            run.take().with_context(failed)?;
        }
        run.witness.report.faults = run.witness.bucket.state().faults;
        Ok(run.witness.report)
    }
}

impl Run<'_> {
    fn node(&self, place: usize) -> Result<Node> {
        self.nodes
            .get(place)
            .cloned()
            .context("there is no such node")
    }

    fn take(&mut self) -> Result<()> {
        let Witness { rng, clock, .. } = &mut self.witness;
        clock.advance_micros(rng.u64(1000..300_000));
        let (any, other, choice) = (rng.usize(..NODES), rng.usize(1..NODES), rng.u32(..200));
        if self.witness.rng.f32() < self.witness.scenario.mishap_share / 4.0 {
            let disk = self.node(any)?.disk;
            let fault =
                (self.witness.rng).choice([Fault::Killed, Fault::Refused, Fault::Completed]);
            let call = disk.calls() + self.witness.rng.u64(..8);
            (fault.into_iter()).for_each(|fault| disk.plan_fault(call, fault));
        }
        match choice {
            0..60 => self.on_writer(|witness, store| witness.write(store)),
            60..90 => {
                self.on_writer(|_, store| (0..4).try_for_each(|_| Ok(store.step().map(drop)?)))
            }
            90..92 => self.on_writer(|_, store| Ok(store.compact()?)),
            92..94 => self.on_writer(|witness, store| witness.split(store)),
            94..114 => self.on_other(other, Self::follow),
            114..124 => self.on_other(other, |_, node| {
                Ok(node.replica.store().step().map(drop)?)
            }),
            124..154 if any == 0 => {
                let writer = self.node(0)?;
                let read = self.read_strongly(&writer);
                self.judge_writer(&writer, read)
            }
            124..154 => self.on_other(any, Self::read_strongly),
            154..164 => self.on_other(other, Self::read_weakly),
            164..170 => {
                let seconds = self.witness.rng.u64(..2400);
                self.witness.clock.advance_seconds(seconds);
                Ok(())
            }
            170..178 => {
                let share = self.witness.rng.choice(FAULT_SHARES).unwrap_or(0.0);
                self.witness.bucket.state().fault_share = share;
                Ok(())
            }
            178..186 => self.witness.examine(None),
            186..190 => self.restart(other),
            190..192 => self.restart(0).and_then(|()| self.fail_over()),
            192..194 => self.outlast_retention(),
            194..197 => self.on_other(other, Self::write_as_deposed),
            _ => self.try_take_over(other).map(drop),
        }
    }

    /// Runs `work` on the writer, and now and then has a replica take over between two of its calls.
    fn on_writer(
        &mut self,
        work: impl FnOnce(&mut Witness<'_>, &lumbung::Store) -> Result<()>,
    ) -> Result<()> {
        let (writer, place) = (self.node(0)?, self.witness.rng.usize(1..NODES));
        let (rival, bucket) = (self.node(place)?.replica, self.witness.bucket.clone());
        let (outcome, interrupted) = mpsc::channel();
        if self.witness.rng.u32(..12) == 0 && !rival.status().is_writer {
            let call = bucket.state().calls + self.witness.rng.u64(..4);
            self.witness.bucket.state().interruption = Some((
                call,
                Box::new(move || {
                    let share = std::mem::take(&mut bucket.state().fault_share);
                    _ = outcome.send(rival.take_over().is_ok());
                    bucket.state().fault_share = share;
                }),
            ));
        }
        let (mark, lsn) = (writer.replica.mark(), writer.replica.store().lsn());
        let done = work(&mut self.witness, writer.replica.store());
        self.witness.bucket.state().interruption = None;
        let is_undone =
            kind(&done) == Some(ErrorKind::Fenced) && !writer.replica.has_stored_since(mark);
        match interrupted.try_recv() {
            Ok(true) => self.enthrone(place)?,
            attempt => {
                self.has_stray_fence |= attempt.is_ok();
                self.judge_writer(&writer, done)?;
            }
        }
        let has_happened = self.node(0)?.replica.store().lsn() > lsn;
        ensure!(
            !(is_undone && has_happened),
            "a write that surely failed has happened"
        );
        Ok(())
    }

    fn judge_writer(&mut self, writer: &Node, done: Result<()>) -> Result<()> {
        let store = writer.replica.store();
        match kind(&done) {
            Some(ErrorKind::Fenced) => {
                ensure!(
                    self.has_stray_fence,
                    "the one writer takes itself for deposed"
                )
            }
            Some(ErrorKind::Io) => {}
            _ => done?,
        }
        if store.health().is_ok() && !writer.disk.has_failed() {
            self.witness.history.recover(store.lsn());
            return Ok(());
        }
        self.restart(0)?;
        self.fail_over()
    }

    /// Runs `work` on a node that is not the writer, and restarts that if it cannot go on.
    fn on_other(
        &mut self,
        place: usize,
        work: impl FnOnce(&mut Self, &Node) -> Result<()>,
    ) -> Result<()> {
        let node = self.node(place)?;
        let done = work(self, &node);
        let age_micros = self.witness.now_micros() - node.current_micros;
        match kind(&done) {
            Some(ErrorKind::Io) => {}
            Some(ErrorKind::Fenced) if node.replica.status().is_writer => {}
            // What it lacks has been collected.
            Some(ErrorKind::Corrupt | ErrorKind::Fenced)
                if age_micros >= RETENTION.as_micros() as u64 => {}
            _ => done?,
        }
        match node.replica.store().health().is_ok() && !node.disk.has_failed() {
            true => Ok(()),
            false => self.restart(place),
        }
    }

    /// As when the writer prompts it.
    fn follow(&mut self, node: &Node) -> Result<()> {
        Ok(node.replica.follow(self.node(0)?.replica.status().slot)?)
    }

    fn write_as_deposed(&mut self, node: &Node) -> Result<()> {
        let written = node.replica.store().create_database("late");
        ensure!(written.is_err(), "a deposed writer's write is acknowledged");
        match written {
            Err(error) if error.kind() != ErrorKind::ReadOnly => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The writer goes on alone, until it has collected what the others would need next.
    fn outlast_retention(&mut self) -> Result<()> {
        self.witness.bucket.state().fault_share = 0.0;
        for _ in 0..3 {
            self.witness.clock.advance_seconds(RETENTION.as_secs());
            self.on_writer(|witness, store| witness.write(store))?;
            self.on_writer(|_, store| Ok(store.settle()?))?;
        }
        Ok(())
    }

    /// Returns whether the node is now the writer.
    fn try_take_over(&mut self, place: usize) -> Result<bool> {
        if self.node(place)?.replica.status().is_writer {
            self.restart(place)?;
        }
        let bucket = self.witness.bucket.clone();
        let share = std::mem::replace(&mut bucket.state().fault_share, SEVERAL_CALLS_FAULT_SHARE);
        self.has_stray_fence = true;
        self.on_other(place, |_, node| Ok(node.replica.take_over()?))?;
        bucket.state().fault_share = share;
        let has_won = self.node(place)?.replica.status().is_writer;
        has_won.then(|| self.enthrone(place)).transpose()?;
        Ok(has_won)
    }

    fn fail_over(&mut self) -> Result<()> {
        for _ in 0..ATTEMPTS_MAX {
            let place = self.witness.rng.usize(..NODES);
            if self.try_take_over(place)? {
                return Ok(());
            }
        }
        bail!("no node can take over")
    }

    /// The log now ends where the new writer stands, which settles any write that was in doubt.
    fn enthrone(&mut self, place: usize) -> Result<()> {
        self.nodes
            .iter()
            .for_each(|node| self.readers.note_seen(node.replica.store()));
        self.nodes.swap(0, place);
        let writer = self.node(0)?;
        self.witness.history.recover(writer.replica.store().lsn());
        self.witness.report.takeovers += 1;
        self.has_stray_fence = false;
        writer.disk.forget_faults();
        if writer.disk.has_failed() {
            return self.restart(0).and_then(|()| self.fail_over());
        }
        self.check_new_writer(writer.replica.store())
    }

    /// Ends a node's process, and starts another on what is left of its disk.
    fn restart(&mut self, place: usize) -> Result<()> {
        let Node { replica, disk, .. } = self.nodes.remove(place);
        self.readers.note_seen(replica.store());
        let choice = self.witness.rng.u32(..4);
        if choice > 0 {
            disk.kill();
        }
        _ = replica.store().close();
        let has_failed = !disk.take_failures().is_empty();
        let node = self.open(match choice {
            0 | 1 if !has_failed => disk.copy(),
            2 => SimDisk::default(),
            _ => disk.after_power_cut(self.witness.scenario.seed),
        })?;
        self.nodes.insert(place, node);
        Ok(())
    }

    fn open(&mut self, disk: SimDisk) -> Result<Node> {
        let Witness {
            scenario,
            clock,
            bucket,
            ..
        } = &self.witness;
        let archive =
            Archive::with_options(Arc::new(bucket.clone()), scenario.options(&disk, clock));
        let share = bucket.state().fault_share;
        let mut attempts = (0..ATTEMPTS_MAX).map(|attempt| {
            // A long log is never read whole while calls fail.
            bucket.state().fault_share = if attempt < 3 {
                SEVERAL_CALLS_FAULT_SHARE
            } else {
                0.0
            };
            archive.open_replica(CACHE, [7; 32])
        });
        let opened =
            attempts.find(|opened| !opened.as_ref().is_err_and(|e| e.kind() == ErrorKind::Io));
        bucket.state().fault_share = share;
        Ok(Node {
            replica: opened.context("a node cannot start")??,
            disk,
            current_micros: self.witness.now_micros(),
        })
    }
}

/// The kind of the store's error, if it was one.
fn kind(done: &Result<()>) -> Option<ErrorKind> {
    Some(
        done.as_ref()
            .err()?
            .downcast_ref::<lumbung::Error>()?
            .kind(),
    )
}
