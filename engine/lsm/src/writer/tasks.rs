//! The writer's background tasks, and the step that each takes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::{IDLE_CHECK, Writer};
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::options::{Background, Durability};
use crate::scheduler::{Task, Wakeup};
use crate::version::Keyspace;

const RELAXED_SYNC: Duration = Duration::from_millis(200);

impl<D: Definition> Writer<D> {
    pub(crate) fn start_tasks(self: &Arc<Self>) -> Result<()> {
        let (options, pipeline) = (&self.context.options, &self.pipeline);
        if options.background == Background::Threads {
            let interval = match options.durability {
                Durability::Relaxed => RELAXED_SYNC,
                Durability::Durable => IDLE_CHECK,
            };
            let sync = |writer: &Self| writer.pipeline.sync().map(|()| false);
            self.add_task("sync", 1, interval, pipeline.wake_sync.clone(), sync)?;
        }
        self.add_task("clock", 1, IDLE_CHECK, Wakeup::default(), Self::keep_time)?;
        self.add_task(
            "wal",
            1,
            IDLE_CHECK,
            pipeline.wake_segments.clone(),
            Self::add_spare_segment,
        )?;
        self.add_task(
            "flush",
            1,
            IDLE_CHECK,
            self.context.resources.wake.flush.clone(),
            Self::flush_or_split,
        )?;
        let (threads, wakeup) = (
            options.compaction_threads(),
            self.context.resources.wake.compaction.clone(),
        );
        self.add_task("compact", threads, IDLE_CHECK, wakeup, Self::compact)
    }

    /// Adds a task of the caller's.
    pub(crate) fn add_periodic_task(
        self: &Arc<Self>,
        step: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.add_task("periodic", 1, IDLE_CHECK, Wakeup::default(), move |_| {
            Ok(step())
        })
    }

    /// A step that fails is tried again later. One that panics has broken an invariant, and stops all writes.
    pub(crate) fn add_task(
        self: &Arc<Self>,
        name: &'static str,
        threads: usize,
        interval: Duration,
        wakeup: Wakeup,
        step: impl Fn(&Self) -> Result<bool> + Send + Sync + 'static,
    ) -> Result<()> {
        let writer = self.clone();
        let step = Box::new(move || {
            writer.pipeline.check()?;
            let panicked = |_| {
                Err(writer
                    .pipeline
                    .stop(Error::Internal(format!("the task {name:?} panicked"))))
            };
            let stepped = catch_unwind(AssertUnwindSafe(|| step(&writer))).unwrap_or_else(panicked);
            if stepped
                .as_ref()
                .is_err_and(|error| !matches!(error, Error::Closed))
            {
                writer.context.counters.lock().background_errors += 1;
            }
            stepped
        });
        let task = Task {
            name,
            threads,
            interval,
            wakeup,
            step,
        };
        self.scheduler.add(task, &self.context.dir.root())
    }

    /// Notices a removed directory, follows a lasting jump of the wall clock, and renews the lease on the time.
    pub(crate) fn keep_time(&self) -> Result<bool> {
        self.versions.check_in_place()?;
        let (clock, log) = (self.context.clock(), self.context.log_writer.get());
        if let Some(offset_micros) = clock.lasting_jump() {
            match log.map(|log| log.prefix.check_clock(&*self.context.options.clock)) {
                Some(Err(skew @ Error::ClockSkew(..))) => return Err(self.pipeline.stop(skew)),
                checked => checked.transpose()?,
            };
            let seconds = (offset_micros - clock.state().offset_micros) as f64 / 1e6;
            match seconds > 0.0 {
                true => self.versions.step_clock_forward(offset_micros)?,
                false => self.versions.step_clock_back(offset_micros)?,
            }
            tracing::warn!(
                seconds,
                "the store's time has followed a jump of the wall clock"
            );
            return Ok(true);
        }
        let can_expire = |keyspace: &Arc<Keyspace<D>>| keyspace.definition().can_expire();
        let needs_lease = log.is_none() && self.context.keyspaces().iter().any(can_expire);
        Ok(needs_lease && self.pipeline.renew_lease()?)
    }

    fn add_spare_segment(&self) -> Result<bool> {
        let mut segments = self.garbage.segments.lock();
        if !self.pipeline.wal.wants_spare() {
            return Ok(false);
        }
        let spare = self.list_new_segment(&mut segments)?;
        self.pipeline.wal.add_spare(spare);
        Ok(true)
    }

    fn flush_or_split(&self) -> Result<bool> {
        // Splits come first, or a steady load that keeps flushes due would put them off for ever.
        let worked = self
            .splitter
            .step()
            .and_then(|split| Ok(split || self.flusher.step()?));
        let collected = self.garbage.collect();
        worked.and_then(|worked| collected.map(|()| worked))
    }
}
