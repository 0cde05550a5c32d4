//! One run: the store, what it should hold, and the adversary who interrupts it.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use lumbung::{Container, Counters, Durability, Snapshot, Store};
use lumbung_lsm::Clock;

use super::examine::{Examiner, PATH, micros};
use super::scenario::{Activity, FAULTS, Report, Scenario};
use super::workload::{ContainerOp, Op, Workload};
use crate::check::{Consumers, Ledger, Times};
use crate::model::Model;
use crate::{Call, CallKind, Fault, Moment, SimClock, SimDisk};

const STEPS_IN_A_ROW: u32 = 4;

pub(super) struct World<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) workload: Workload,
    /// Chooses all that goes wrong, so that the workload does not depend on it.
    pub(super) adversary: Rng,
    /// The writing process.
    pub(super) disk: SimDisk,
    pub(super) clock: SimClock,
    /// The store's time, which the wall clock shows too between operations.
    pub(super) now_seconds: u64,
    /// From the last state that is known to be durable to the last that was attempted.
    pub(super) states: Vec<Model>,
    /// The place of the last state that a caller was told of.
    acknowledged: usize,
    /// Since the last recovery a sync has failed, so the page cache may hold what no sync will write.
    has_failed_sync: bool,
    pub(super) backups: u32,
    pub(super) last_backup: Option<Backup>,
    pub(super) consumers: Consumers,
    pub(super) ledger: Ledger,
    pub(super) follower: Option<Follower>,
    pub(super) snapshot: Option<HeldSnapshot>,
    pub(super) report: Report,
}

/// Another process that has the store open to read.
pub(super) struct Follower {
    pub(super) store: Store,
    pub(super) clock: SimClock,
    /// What it should show until it is refreshed, and as of when.
    pub(super) view: (Model, u64),
}

/// A snapshot, and what it should show for as long as it is held.
pub(super) struct HeldSnapshot {
    pub(super) snapshot: Snapshot,
    /// In the order of the state's.
    pub(super) containers: Vec<Container>,
    pub(super) state: Model,
    pub(super) seconds: u64,
}

/// A finished backup, and what was known when it was made.
pub(super) struct Backup {
    pub(super) path: String,
    pub(super) state: Model,
    pub(super) lsn: u64,
    pub(super) seconds: u64,
    pub(super) consumers: Consumers,
}

/// What became of a call into the store.
struct Attempt<T> {
    /// `None` if it failed, which only a failure of the disk excuses.
    value: Option<T>,
    failures: Vec<Call>,
}

impl<'a> World<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        let clock = SimClock::default();
        let mut world = Self {
            scenario,
            workload: Workload::new(scenario.seed),
            adversary: Rng::with_seed(scenario.seed).fork(),
            disk: SimDisk::default(),
            now_seconds: clock.wall_micros() / micros(1),
            clock,
            states: vec![Model::new()],
            acknowledged: 0,
            has_failed_sync: false,
            backups: 0,
            last_backup: None,
            consumers: Consumers::new(),
            ledger: Ledger::default(),
            follower: None,
            snapshot: None,
            report: Report::default(),
        };
        let disk = SimDisk::suppressing(scenario.suppressed_sync);
        world.install(disk.guarding_open_files(scenario.guards_open_files));
        world
    }

    pub(super) fn run(mut self) -> Result<Report> {
        let mut store = self.reopen()?;
        for number in 0..self.scenario.operations {
            if self.disk.calls() >= self.scenario.crash_calls.end {
                break;
            }
            let op = self.workload.next(&self.present());
            // The tasks take turns, so only a row of steps is sure to get to each.
            let repeats = if matches!(op, Op::Step) && self.adversary.bool() {
                STEPS_IN_A_ROW
            } else {
                1
            };
            for _ in 0..repeats {
                store = self
                    .take(store, &op)
                    .with_context(|| format!("in operation {number}, {op:?}"))?;
            }
        }
        self.examiner(0)
            .after_reboot()
            .recover(
                &self.disk.after_power_cut(self.scenario.seed),
                &mut self.adversary.clone(),
            )
            .context("after a last power cut")?;
        // On a disk of its own, so that no fault is still to come.
        let (disk, clock) = (self.disk.copy(), self.examiner(0).new_clock());
        let last = self.scenario.options(&disk, &clock).open(PATH)?;
        self.examiner(self.acknowledged)
            .check_settled(&last, &self.present())
            .context("at the end")?;
        self.disk.kill();
        Ok(self.report)
    }

    /// The last state that was attempted.
    pub(super) fn present(&self) -> Model {
        self.states.last().cloned().unwrap_or_default()
    }

    /// An examiner who allows the states from the place `first` on.
    pub(super) fn examiner(&self, first: usize) -> Examiner<'_> {
        Examiner {
            scenario: self.scenario,
            states: self.states.get(first..).unwrap_or_default(),
            times: Times::exactly(self.now_seconds),
            clock: Some(&self.clock),
            consumers: &self.consumers,
            ledger: &self.ledger,
        }
    }

    /// Performs an operation, and returns the store to go on with.
    fn take(&mut self, store: Store, op: &Op) -> Result<Store> {
        let before = store.counters();
        let Attempt { value, failures } = self.attempt(
            |world| world.perform(&store, op),
            |moments| activity(op, before, store.counters(), moments),
        )?;
        self.report.splits += store.counters().splits - before.splits;
        // A read, or the clean-up after a change, may pass over a failure. A write may not.
        if value.is_some() && (failures.is_empty() || op.is_write()) {
            self.acknowledged = self.states.len() - 1;
            if self.scenario.durability == Durability::Durable || op.syncs() {
                self.keep_from(self.acknowledged);
            }
        }
        if failures.is_empty() && !op.ends_process() {
            return Ok(store);
        }
        if matches!(op, Op::Follow) {
            self.follower = None;
        } else if !op.ends_process()
            && !matches!(op, Op::ClockStep(_))
            && self.survives(&store, &failures)?
        {
            return Ok(store);
        }
        self.disk.kill();
        drop((store, self.snapshot.take()));
        self.reopen()
    }

    /// Runs `work` at the adversary's mercy, and examines a crash at each of its calls.
    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
        activity: impl FnOnce(&[Moment]) -> Activity,
    ) -> Result<Attempt<T>> {
        let began_seconds = self.now_seconds;
        let began_micros = self.clock.monotonic_micros();
        // What callers learn during the work, they did not know at its crashes.
        let (consumers, ledger) = (self.consumers.clone(), self.ledger.clone());
        self.plan_mishap();
        let result = work(self);
        self.disk.set_quota_bytes(None);
        let (moments, failures) = (self.disk.take_moments(), self.disk.take_failures());
        let value = match result {
            Err(error) if error.is::<lumbung::Error>() && !failures.is_empty() => None,
            result => Some(result?),
        };
        self.report.faults += failures.len() as u64;
        if !self.disk.is_killed()
            && failures
                .iter()
                .any(|call| matches!(call.kind, CallKind::Sync | CallKind::SyncFile))
        {
            // The page cache may also have dropped what was not yet durable.
            (self.has_failed_sync, self.acknowledged) = (true, 0);
        }

        let activity = activity(&moments);
        let (mut rng, mut report) = (self.adversary.fork(), std::mem::take(&mut self.report));
        let examiner = Examiner {
            times: Times::exactly(
                began_seconds.max(self.now_seconds) + self.waited_seconds(began_micros),
            ),
            consumers: &consumers,
            ledger: &ledger,
            ..self.examiner(0)
        };
        for moment in moments {
            let is_eligible = moment.call.kind.is_change()
                && self.scenario.crash_calls.contains(&moment.call.number);
            if is_eligible && rng.f32() < self.scenario.crash_share {
                let acknowledged = (!self.has_failed_sync).then_some(self.acknowledged);
                examiner.crash(&moment, acknowledged, &mut rng, &mut report)?;
                if activity == Activity::Backup {
                    self.examiner(self.states.len() - 1).check_backup(
                        &moment.disk().after_power_cut(rng.u64(..)),
                        &self.backup_path(),
                        false,
                    )?;
                }
                *report.crashes.entry(activity).or_default() += 1;
            }
            report.calls.push((activity, moment.call));
        }
        self.report = report;
        Ok(Attempt { value, failures })
    }

    fn waited_seconds(&self, since_micros: u64) -> u64 {
        (self.clock.monotonic_micros() - since_micros) / micros(1)
    }

    fn plan_mishap(&mut self) {
        let rng = &mut self.adversary;
        if rng.f32() < self.scenario.mishap_share {
            let fault = rng
                .choice(FAULTS)
                .filter(|_| rng.u32(..5) > 1)
                .unwrap_or(Fault::Killed);
            self.disk
                .plan_fault(self.disk.calls() + rng.u64(..25), fault);
        }
    }

    /// Finds out what a failure has left of the store, and returns whether it goes on. Only a write
    /// or sync of the WAL or the manifest may stop it.
    fn survives(&mut self, store: &Store, failures: &[Call]) -> Result<bool> {
        if self.disk.is_killed() {
            return Ok(false);
        }
        if let Err(error) = store.health() {
            let is_in_doubt = |call: &Call| {
                matches!(call.kind, CallKind::WriteAt(_) | CallKind::Sync)
                    && (call.path.ends_with("MANIFEST")
                        || call.path.extension() == Some("log".as_ref()))
            };
            ensure!(
                failures.iter().any(is_in_doubt),
                "{error}, after only {failures:?}"
            );
            return self.check_stopped(store).map(|()| false);
        }
        let go_on = |world: &mut Self| {
            store.keep_time()?;
            store.sync()?;
            (world.examiner(world.acknowledged)).identify(store, &world.clock)
        };
        let Attempt { value, failures } = self
            .attempt(go_on, |_| Activity::Other)
            .context("after a passing fault")?;
        let Some((place, ledger)) = value.filter(|_| failures.is_empty()) else {
            return Ok(false);
        };
        self.resume_from(place, ledger);
        self.report.survived_faults += 1;
        Ok(true)
    }

    /// A store that has stopped changes no file, and its reads go on.
    fn check_stopped(&mut self, store: &Store) -> Result<()> {
        let is_refused = store.create_database("late").is_err()
            && (self.disk.take_moments().iter()).all(|moment| !moment.call.kind.is_change());
        ensure!(
            is_refused,
            "the store goes on changing its files after it has stopped"
        );
        let read = self.examiner(self.acknowledged).match_contents(store);
        let is_excused = |error: &anyhow::Error| {
            error.is::<lumbung::Error>() && (self.disk.is_killed() || self.disk.has_failed())
        };
        read.map(drop)
            .or_else(|error| {
                if is_excused(&error) {
                    Ok(())
                } else {
                    Err(error)
                }
            })
            .context("after a failure")
    }

    /// Opens the store in a new process, as often as it takes, and finds out what has survived.
    fn reopen(&mut self) -> Result<Store> {
        loop {
            if self.scenario.mishap_share > 0.0 && self.adversary.bool() {
                let disk = self.disk.after_power_cut(self.adversary.u64(..));
                self.install(disk);
                (self.follower, self.acknowledged, self.has_failed_sync) = (None, 0, false);
            }
            self.disk = self.disk.new_process();
            self.read_before_recovery()?;
            let mut opened = None;
            let open = |world: &mut Self| {
                let store = opened.insert(
                    world
                        .scenario
                        .options(&world.disk, &world.clock)
                        .open(PATH)?,
                );
                world
                    .examiner(world.acknowledged)
                    .identify(store, &world.clock)
            };
            let Attempt { value, failures } = self
                .attempt(open, |_| Activity::Recovery)
                .context("on reopening")?;
            match (value, opened) {
                (Some((place, ledger)), Some(store)) if failures.is_empty() => {
                    self.resume_from(place, ledger);
                    return Ok(store);
                }
                _ => self.disk.kill(),
            }
        }
    }

    /// A reader who comes before the recovery sees only what will outlive it, and any power cut.
    fn read_before_recovery(&mut self) -> Result<()> {
        let read = |world: &mut Self| {
            Ok(world
                .examiner(world.acknowledged)
                .read(&world.disk)?
                .map_or(0, |place| world.acknowledged + place))
        };
        let Attempt { value, .. } = self
            .attempt(read, |_| Activity::Follow)
            .context("in a reader before the recovery")?;
        value
            .filter(|_| !self.has_failed_sync)
            .into_iter()
            .for_each(|place| self.keep_from(place));
        Ok(())
    }

    /// The store has turned out to be in the state at `place` after the acknowledged one, durably.
    fn resume_from(&mut self, place: usize, ledger: Ledger) {
        self.states.truncate(self.acknowledged + place + 1);
        self.keep_from(self.states.len() - 1);
        (self.acknowledged, self.ledger, self.has_failed_sync) = (0, ledger, false);
    }

    /// The state at `place` has become durable.
    fn keep_from(&mut self, place: usize) {
        self.states.drain(..place);
        self.acknowledged = self.acknowledged.saturating_sub(place);
    }

    fn install(&mut self, disk: SimDisk) {
        self.scenario
            .fault
            .iter()
            .for_each(|(call, fault)| disk.plan_fault(*call, *fault));
        disk.take_moments();
        self.disk = disk;
    }
}

/// A write or a step can take a flush or a split along, and then counts as that.
fn activity(op: &Op, before: Counters, after: Counters, moments: &[Moment]) -> Activity {
    let writes_table = || {
        moments.iter().any(|moment| {
            moment.call.kind == CallKind::Create
                && moment
                    .call
                    .path
                    .extension()
                    .is_some_and(|end| end == "table")
        })
    };
    match op {
        Op::Close | Op::CloseAndStepClock(_) => Activity::Close,
        Op::Backup => Activity::Backup,
        Op::Follow => Activity::Follow,
        Op::On(_, ContainerOp::AddUniqueKey(_)) => Activity::UniqueKey,
        _ if after.splits > before.splits => Activity::Split,
        _ if after.flushes > before.flushes => Activity::Flush,
        Op::Step if after.compactions > before.compactions || writes_table() => {
            Activity::Compaction
        }
        _ if op.changes_catalog() => Activity::Catalog,
        _ if op.is_write() => Activity::Commit,
        _ => Activity::Other,
    }
}
