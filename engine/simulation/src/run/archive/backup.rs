//! A store with a continuous backup, whose disk crashes and whose bucket fails. It is restarted,
//! written to without the backup, and replaced by an old copy of itself while it is still running.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use lumbung::archive::Archive;
use lumbung::{Access, ErrorKind, Store};

use super::history::{alive, read};
use super::witness::{RETENTION, Witness};
use crate::run::examine::PATH;
use crate::{Fault, Flaw, Report, Scenario, SimDisk};

const FAULT_SHARES: [f32; 5] = [0.0, 0.1, 0.3, 0.5, 1.0];
/// An opening makes some thirty calls, and the first to fail ends it.
const OPENING_FAULT_SHARE: f32 = 0.03;

struct Run<'a> {
    witness: Witness<'a>,
    disk: SimDisk,
    /// A writer whose backup a copy of its files has taken over, and who has been paused since.
    deposed: Option<(Store, SimDisk)>,
}

impl Scenario {
    /// Runs the operations on a store with a continuous backup, and restores it again and again.
    /// With a `flaw` the run should fail.
    pub fn run_archive(&self, flaw: Option<Flaw>) -> Result<Report> {
        let mut run = Run {
            witness: Witness::new(self, flaw),
            disk: SimDisk::default(),
            deposed: None,
        };
        let mut store = run.open(true)?;
        for number in 0..self.operations {
            let failed = || format!("seed {} failed in operation {number}", self.seed);
            store = run.take(store).with_context(failed)?;
        }
        run.finish(store)
            .with_context(|| format!("seed {} failed at its end", self.seed))
    }
}

impl Run<'_> {
    /// Performs an operation, and returns the store to go on with.
    fn take(&mut self, store: Store) -> Result<Store> {
        self.witness
            .clock
            .advance_micros(self.witness.rng.u64(1000..300_000));
        if self.witness.rng.f32() < self.witness.scenario.mishap_share / 4.0 {
            let fault = [Fault::Killed, Fault::Refused, Fault::Completed];
            let (call, fault) = (
                self.disk.calls() + self.witness.rng.u64(..8),
                self.witness.rng.choice(fault),
            );
            (fault.into_iter()).for_each(|fault| self.disk.plan_fault(call, fault));
        }
        let done = match self.witness.rng.u32(..200) {
            0..70 => self.write(&store),
            70..130 => (0..self.witness.rng.u32(1..6)).try_for_each(|_| Ok(store.step_archive()?)),
            130..160 => store.step().map(drop).map_err(Into::into),
            160..163 => store.compact().map_err(Into::into),
            163..165 => self.witness.split(&store),
            165..172 => {
                self.witness
                    .clock
                    .advance_seconds(self.witness.rng.u64(..2400));
                store.keep_time().map_err(Into::into)
            }
            172..180 => {
                self.witness.bucket.state().fault_share =
                    self.witness.rng.choice(FAULT_SHARES).unwrap_or(0.0);
                Ok(())
            }
            180..192 => self.witness.examine(store.archive_status()),
            192..196 => return self.restart(store),
            196 => return self.crash(store),
            _ => return self.take_over(store),
        };
        if !self.disk.has_failed() {
            self.check_unfenced(&store)?;
            return done.map(|()| store);
        }
        // The process may live on for a while, and must then ship only what is durable.
        (0..4).try_for_each(|_| store.step_archive())?;
        match done {
            Err(error) if !error.is::<lumbung::Error>() => Err(error),
            _ => self.crash(store),
        }
    }

    /// A write that fails, or that begins a gap, may not reach the bucket, while a manifest edit
    /// that was queued before it does.
    fn write(&mut self, store: &Store) -> Result<()> {
        let status = || store.archive_status().unwrap_or_default();
        let (before, written, after) = (status(), self.witness.write(store), status());
        if (written.is_err() || after.gaps > before.gaps)
            && after.unshipped_bytes > before.unshipped_bytes
        {
            (self.witness.cut_micros).push(self.witness.now_micros());
        }
        written
    }

    fn check_unfenced(&self, store: &Store) -> Result<()> {
        let error = store.archive_status().and_then(|status| status.error);
        let is_fenced = error.is_some_and(|error| error.contains("taken over"));
        ensure!(!is_fenced, "the one writer takes itself for deposed");
        Ok(())
    }

    /// Opens the store in a new process, as often as it takes.
    fn open(&mut self, has_archive: bool) -> Result<Store> {
        let unshipped_bytes_max = if self.witness.rng.bool() {
            4000
        } else {
            1 << 20
        };
        let archive = Archive::new(Arc::new(self.witness.bucket.clone()))
            .retention(RETENTION)
            .unshipped_bytes_max(unshipped_bytes_max);
        self.witness.bucket.state().fault_share = OPENING_FAULT_SHARE;
        loop {
            // A copy of the disk has none of the faults that are still planned.
            self.disk = self.disk.copy();
            self.witness.clock.advance_micros(1000);
            let (options, faults) = (self.options(), self.witness.bucket.state().faults);
            let opened = match has_archive {
                true => options.archive(&archive).open(PATH),
                false => options.open(PATH),
            };
            match opened {
                Err(e)
                    if e.kind() == ErrorKind::Io && self.witness.bucket.state().faults > faults => {
                }
                opened => return self.check_opened(opened?),
            }
        }
    }

    fn check_opened(&mut self, store: Store) -> Result<Store> {
        let expected = alive(&self.witness.history.present(), self.witness.now_micros());
        ensure!(read(&store)? == expected, "the store itself is wrong");
        self.witness.bucket.state().fault_share =
            self.witness.rng.choice(FAULT_SHARES).unwrap_or(0.0) / 2.0;
        Ok(store)
    }

    fn options(&self) -> lumbung::Options {
        self.witness
            .scenario
            .options(&self.disk, &self.witness.clock)
    }

    fn restart(&mut self, store: Store) -> Result<Store> {
        let had_archive = store.archive_status().is_some();
        let is_shipped = store.close().is_ok() && had_archive;
        if self.disk.has_failed() {
            return self.crash(store);
        }
        self.note_gaps(&store);
        let has_archive = !had_archive || self.witness.rng.u32(..4) > 0;
        let store = self.open(has_archive)?;
        let gaps = store.archive_status().map_or(0, |status| status.gaps);
        ensure!(!is_shipped || gaps == 0, "a clean restart makes a gap");
        Ok(store)
    }

    fn note_gaps(&mut self, store: &Store) {
        self.witness.report.gaps += store.archive_status().map_or(0, |status| status.gaps);
    }

    fn crash(&mut self, store: Store) -> Result<Store> {
        self.note_gaps(&store);
        self.disk.kill();
        // A process that is dead makes no more calls.
        self.witness.bucket.state().fault_share = 1.0;
        drop(store);
        let has_failed = !self.disk.take_failures().is_empty();
        self.disk = match has_failed || self.witness.rng.bool() {
            true => self.disk.after_power_cut(self.witness.rng.u64(..)),
            false => self.disk.copy(),
        };
        let lsn = self.options().access(Access::Read).open(PATH)?.lsn();
        self.witness.history.recover(lsn);
        self.open(true)
    }

    /// Wakes the deposed writer if there is one, and else has a copy take over from `store`.
    fn take_over(&mut self, store: Store) -> Result<Store> {
        self.witness.bucket.state().fault_share = 0.0;
        if let Some((deposed, disk)) = self.deposed.take() {
            self.disk.forget_faults();
            // A long pause outlasts the slots that the new writer began with.
            for _ in 0..3 * self.witness.rng.u32(..2) {
                self.witness.clock.advance_seconds(RETENTION.as_secs());
                self.write(&store)?;
                store.flush()?;
                (0..30).try_for_each(|_| store.step_archive())?;
            }
            deposed.create_database("late")?;
            let refusal = deposed.sync_archive().err().map(|error| error.kind());
            ensure!(
                refusal == Some(ErrorKind::Fenced),
                "a deposed writer gets {refusal:?}"
            );
            disk.kill();
            self.witness.report.takeovers += 1;
            return Ok(store);
        }
        let can_depose = store.archive_status().is_some() && store.sync_archive().is_ok();
        if !can_depose || self.disk.has_failed() {
            return Ok(store);
        }
        self.note_gaps(&store);
        let copy = self.disk.copy();
        let old_disk = std::mem::replace(&mut self.disk, copy);
        old_disk.forget_faults();
        self.deposed = Some((store, old_disk));
        self.witness.clock.advance_micros(1000);
        let store = self.open(true)?;
        self.witness.bucket.state().fault_share = 0.0;
        Ok(store.sync_archive().map(|()| store)?)
    }

    /// Once the bucket works again, the backup catches up unaided.
    fn finish(mut self, store: Store) -> Result<Report> {
        let store = match store.archive_status() {
            Some(_) if !self.disk.has_failed() => store,
            _ => self.crash(store)?,
        };
        self.disk.forget_faults();
        self.witness.bucket.state().fault_share = 0.0;
        self.witness.clock.advance_micros(1000);
        let is_behind = || (store.archive_status()).is_some_and(|status| !status.lag.is_zero());
        ((0..1000).take_while(|_| is_behind())).try_for_each(|_| store.step_archive())?;
        ensure!(!is_behind(), "it stays at {:?}", store.archive_status());
        self.witness.examine(store.archive_status())?;
        self.witness.report.faults = self.witness.bucket.state().faults;
        Ok(self.witness.report)
    }
}
