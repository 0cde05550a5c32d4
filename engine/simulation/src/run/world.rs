//! One run: the store, what it should hold, and the adversary who interrupts it.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use lumbung::{Counters, Durability, Store};
use lumbung_lsm::Clock;

use super::examine::{Examiner, PATH, micros};
use super::in_turn::FAULTS;
use super::workload::{Op, Workload};
use super::{Activity, Report, Scenario};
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
    /// The latest time that the clock has shown.
    pub(super) now_seconds: u64,
    /// From the last state that is known to be durable to the last that was attempted.
    pub(super) states: Vec<Model>,
    /// The place of the last state that a caller was told of.
    acknowledged: usize,
    /// Since the last recovery a sync has failed, so the page cache may hold what no sync will write.
    has_failed_sync: bool,
    pub(super) backups: u32,
    pub(super) consumers: Consumers,
    pub(super) ledger: Ledger,
    pub(super) follower: Option<Follower>,
    pub(super) report: Report,
}

/// Another process that has the store open to read.
pub(super) struct Follower {
    pub(super) store: Store,
    pub(super) clock: SimClock,
    /// What it should show until it is refreshed, and as of when.
    pub(super) view: (Model, u64),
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
            now_seconds: clock.now_micros() / micros(1),
            clock,
            states: vec![Model::new()],
            acknowledged: 0,
            has_failed_sync: false,
            backups: 0,
            consumers: Consumers::new(),
            ledger: Ledger::default(),
            follower: None,
            report: Report::default(),
        };
        world.install(SimDisk::suppressing(scenario.suppressed_sync));
        world
    }

    pub(super) fn run(mut self) -> Result<Report> {
        let mut store = self.reopen()?;
        for number in 0..self.scenario.operations {
            if self.disk.calls() >= self.scenario.crash_calls.end {
                break;
            }
            let op = self.workload.next(&self.present());
            // Compactions come last in upkeep, so only a row of steps gets to them.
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
            .recover(
                &self.disk.after_power_cut(self.scenario.seed),
                &mut self.adversary.clone(),
            )
            .context("after a last power cut")?;
        // On a disk of its own, so that no fault is still to come.
        let (disk, clock) = (
            self.disk.copy(),
            SimClock::at_micros(micros(self.now_seconds)),
        );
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
            times: Times {
                earliest_seconds: self.clock.now_micros() / micros(1),
                latest_seconds: self.now_seconds,
            },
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
        if failures.is_empty() && !matches!(op, Op::Close | Op::Kill) {
            return Ok(store);
        }
        if matches!(op, Op::Follow) {
            self.follower = None;
        } else if !matches!(op, Op::Close | Op::Kill) {
            self.check_stopped(&store, &failures)?;
        }
        self.disk.kill();
        drop(store);
        self.reopen()
    }

    /// Runs `work` at the adversary's mercy, and examines a crash at each of its calls.
    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
        activity: impl FnOnce(&[Moment]) -> Activity,
    ) -> Result<Attempt<T>> {
        let times = self.examiner(0).times;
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
            times,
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

    /// No failure to change the store's files may pass unnoticed, and reads go on after it.
    fn check_stopped(&mut self, store: &Store, failures: &[Call]) -> Result<()> {
        if let Some(failure) = failures
            .iter()
            .find(|call| call.kind.is_change() && call.path.starts_with(PATH))
        {
            let is_refused = store.create_database("late").is_err()
                && self
                    .disk
                    .take_moments()
                    .iter()
                    .all(|moment| !moment.call.kind.is_change());
            ensure!(
                is_refused,
                "the store goes on changing its files after the failure of {failure:?}"
            );
        }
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
                    self.states.truncate(self.acknowledged + place + 1);
                    self.keep_from(self.states.len() - 1);
                    (self.ledger, self.has_failed_sync) = (ledger, false);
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
        Op::Close => Activity::Close,
        Op::Backup => Activity::Backup,
        Op::Follow => Activity::Follow,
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
