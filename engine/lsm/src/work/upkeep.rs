//! Who takes the steps of upkeep: a few threads for the whole store, or the caller.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use event_listener::{Event, Listener};
use lumbung_wal::SegmentId;
use parking_lot::{Mutex, RwLock};

use super::Garbage;
use super::compact::Job;
use crate::commit::Writer;
use crate::manifest::{Change, Counters, Edit, SegmentMeta};
use crate::{Background, Durability, Engine, Error, KeyspaceId, Result, Rules, TreeId};

/// How often idle workers look for what only time brings: expired rows, and files that readers let go.
const IDLE_CHECK: Duration = Duration::from_secs(1);
const RELAXED_SYNC: Duration = Duration::from_millis(200);

type Chore = Box<dyn Fn() -> bool + Send + Sync>;
type Step<R> = fn(&Engine<R>, &Writer<R>) -> Result<bool>;

pub(crate) struct Upkeep<R: Rules> {
    pub(crate) sync: Signal,
    pub(crate) spare: Signal,
    pub(crate) flush: Signal,
    compact: Signal,
    /// The flush lock: one flush or split runs at a time. It guards the sizes at which trees
    /// were found to hold nothing to split between.
    pub(super) flushing: Mutex<HashMap<(KeyspaceId, TreeId), u64>>,
    pub(super) jobs: Mutex<Vec<Arc<Job<R>>>>,
    /// The trees have changed since jobs were last planned.
    pub(super) is_plan_stale: AtomicBool,
    pub(super) garbage: Mutex<Garbage>,
    /// Shared by each running step, so that taking it whole waits for them.
    stepping: RwLock<()>,
    chore: OnceLock<Chore>,
    pub(super) is_stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// Tells a worker that there may be work. Raising it again before the worker looks costs nothing.
#[derive(Default)]
pub(crate) struct Signal {
    is_raised: AtomicBool,
    event: Event,
}

impl Signal {
    pub(crate) fn raise(&self) {
        if !self.is_raised.load(SeqCst) && !self.is_raised.swap(true, SeqCst) {
            self.event.notify(usize::MAX);
        }
    }

    fn take(&self) -> bool {
        self.is_raised.swap(false, SeqCst)
    }
}

impl<R: Rules> Upkeep<R> {
    pub(crate) fn new(garbage: Garbage) -> Self {
        Self {
            sync: Signal::default(),
            spare: Signal::default(),
            flush: Signal::default(),
            compact: Signal::default(),
            flushing: Mutex::default(),
            jobs: Mutex::default(),
            is_plan_stale: AtomicBool::new(true),
            garbage: Mutex::new(garbage),
            stepping: RwLock::default(),
            chore: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
            threads: Mutex::default(),
        }
    }

    /// Takes note that some tree has changed.
    pub(crate) fn reconsider(&self) {
        self.is_plan_stale.store(true, SeqCst);
        self.compact.raise();
    }

    /// Ends the threads. A compaction under way is given up, and a flush is finished.
    pub(crate) fn stop_threads(&self) {
        self.is_stopping.store(true, SeqCst);
        for signal in [&self.sync, &self.spare, &self.flush, &self.compact] {
            signal.event.notify(usize::MAX);
        }
        let threads = std::mem::take(&mut *self.threads.lock());
        // A waker that the sync thread runs may drop the store's last handle.
        let (own, others): (Vec<_>, _) = threads
            .into_iter()
            .partition(|other| other.thread().id() == thread::current().id());
        others.into_iter().for_each(|other| _ = other.join());
        self.is_stopping.store(!own.is_empty(), SeqCst);
    }
}

impl<R: Rules> Engine<R> {
    /// Takes one step of upkeep, the most urgent first. Returns whether there was one to take.
    pub fn step(&self) -> Result<bool> {
        let writer = self.writer()?;
        for step in [
            Self::spare_step,
            Self::flush_or_split_step,
            Self::compact_or_chore_step,
        ] {
            if self.take_step(writer, step)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Flushes everything, and returns once no upkeep is left to do.
    pub fn settle(&self) -> Result<()> {
        self.flush()?;
        loop {
            while self.step()? {}
            // A thread may be in mid-step, and what it finishes may make more work.
            drop(self.writer()?.upkeep.stepping.write());
            if !self.step()? && self.writer()?.upkeep.jobs.lock().is_empty() {
                return Ok(());
            }
        }
    }

    /// Gives the workers a job of the caller's, to run when no compaction is due.
    /// It takes one bounded step, and returns whether it did anything. Only the first call counts.
    pub fn set_chore(&self, chore: impl Fn() -> bool + Send + Sync + 'static) {
        if let Ok(writer) = self.writer() {
            writer.upkeep.chore.get_or_init(|| Box::new(chore));
            writer.upkeep.compact.raise();
        }
    }

    pub(crate) fn start_upkeep(self: &Arc<Self>) -> Result<()> {
        if self.options.background == Background::Steps {
            return Ok(());
        }
        let sync_timer = if self.options.durability == Durability::Relaxed {
            RELAXED_SYNC
        } else {
            IDLE_CHECK
        };
        // Each kind has its own thread, so that what writers wait for is never behind a long step.
        self.spawn(
            "lumbung-sync",
            |upkeep| &upkeep.sync,
            sync_timer,
            |engine, _| engine.sync().map(|()| false),
        )?;
        self.spawn(
            "lumbung-log",
            |upkeep| &upkeep.spare,
            IDLE_CHECK,
            Self::spare_step,
        )?;
        self.spawn(
            "lumbung-flush",
            |upkeep| &upkeep.flush,
            IDLE_CHECK,
            Self::flush_or_split_step,
        )?;
        for _ in 0..self.options.compaction_threads() {
            self.spawn(
                "lumbung-compact",
                |upkeep| &upkeep.compact,
                IDLE_CHECK,
                Self::compact_or_chore_step,
            )?;
        }
        Ok(())
    }

    fn spawn(
        self: &Arc<Self>,
        name: &str,
        signal: fn(&Upkeep<R>) -> &Signal,
        timer: Duration,
        step: Step<R>,
    ) -> Result<()> {
        let engine = self.clone();
        let work = move || {
            let Ok(writer) = engine.writer() else { return };
            let (upkeep, signal) = (&writer.upkeep, signal(&writer.upkeep));
            while !upkeep.is_stopping.load(SeqCst) {
                signal.take();
                let Ok(worked) = engine.take_step(writer, step) else {
                    return;
                };
                let listener = signal.event.listen();
                if !worked && !signal.is_raised.load(SeqCst) && !upkeep.is_stopping.load(SeqCst) {
                    listener.wait_timeout(timer);
                }
            }
        };
        let failed = |cause| Error::Io {
            operation: "start a thread for",
            path: self.path(),
            cause: Arc::new(cause),
        };
        let thread = thread::Builder::new()
            .name(name.into())
            .spawn(work)
            .map_err(failed)?;
        self.writer()?.upkeep.threads.lock().push(thread);
        Ok(())
    }

    /// Any failure of upkeep stops writes: going on would hide it until the store is unusable.
    fn take_step(&self, writer: &Writer<R>, step: Step<R>) -> Result<bool> {
        let _stepping = writer.upkeep.stepping.read();
        writer.check()?;
        let panicked = |_| Err(Error::Internal("a step of upkeep panicked".into()));
        match catch_unwind(AssertUnwindSafe(|| step(self, writer))).unwrap_or_else(panicked) {
            Err(Error::Closed) => Err(Error::Closed),
            result => result.map_err(|cause| writer.stop(cause)),
        }
    }

    fn flush_or_split_step(&self, writer: &Writer<R>) -> Result<bool> {
        // Splits come first, or a steady load that keeps flushes due would put them off for ever.
        let worked = self.split_step(writer)? || self.flush_step(writer)?;
        self.collect_garbage(writer).map(|()| worked)
    }

    fn compact_or_chore_step(&self, writer: &Writer<R>) -> Result<bool> {
        Ok(self.compact_step(writer, u64::MAX)?
            || writer.upkeep.chore.get().is_some_and(|chore| chore()))
    }

    fn spare_step(&self, writer: &Writer<R>) -> Result<bool> {
        let mut segments = writer.segments.lock();
        if !writer.log.wants_spare() {
            return Ok(false);
        }
        let spare = segments.prepare()?;
        self.list_segment(writer, spare.header.id)?;
        writer.log.add_spare(spare);
        Ok(true)
    }

    /// The manifest lists a segment before it is used, so that its loss cannot go unnoticed.
    fn list_segment(&self, writer: &Writer<R>, id: SegmentId) -> Result<()> {
        let mut manifest = writer.manifest.lock();
        let segments = manifest
            .layout()
            .segments
            .iter()
            .copied()
            .chain([SegmentMeta { id, end: None }])
            .collect();
        let counters = Counters {
            last_segment: id,
            ..self.next_counters(writer, manifest.layout())
        };
        self.commit_edit(
            writer,
            &mut manifest,
            Edit {
                counters,
                changes: vec![Change::SetSegments(segments)],
            },
        )
    }
}
