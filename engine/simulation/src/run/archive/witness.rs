//! What a run knows, and what its bucket must pass whatever has become of the store and of its calls.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use lumbung::ErrorKind;
use lumbung::archive::{Archive, ArchiveStatus};
use lumbung_lsm::Clock;

use super::history::{History, alive, read};
use crate::{Flaw, Report, Scenario, SimBucket, SimClock, SimDisk};

pub(super) const RETENTION: Duration = Duration::from_hours(1);
const RESTORED_PATH: &str = "/data/restored";

fn micros(time: SystemTime) -> u64 {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_micros() as u64
}

pub(super) struct Witness<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) rng: Rng,
    pub(super) clock: SimClock,
    pub(super) bucket: SimBucket,
    pub(super) history: History,
    /// The microseconds in which a span may end between a manifest edit and a write.
    pub(super) cut_micros: Vec<u64>,
    /// The spans at the last examination.
    promised: Vec<RangeInclusive<u64>>,
    pub(super) report: Report,
}

impl<'a> Witness<'a> {
    pub(super) fn new(scenario: &'a Scenario, flaw: Option<Flaw>) -> Self {
        let clock = SimClock::default();
        let bucket = SimBucket::new(&clock, !scenario.seed);
        bucket.state().flaw = flaw;
        Self {
            scenario,
            rng: Rng::with_seed(scenario.seed),
            clock,
            bucket,
            history: History::default(),
            cut_micros: Vec::new(),
            promised: Vec::new(),
            report: Report::default(),
        }
    }

    /// The bucket, as another machine with this disk sees it.
    pub(super) fn archive_on(&self, disk: &SimDisk) -> Archive {
        let options = self.scenario.options(disk, &self.clock);
        Archive::with_options(Arc::new(self.bucket.calm()), options)
    }

    pub(super) fn examine(&mut self, status: Option<ArchiveStatus>) -> Result<()> {
        let (archive, now_micros) = (self.archive_on(&SimDisk::default()), self.now_micros());
        let spans = match archive.spans() {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            spans => spans?,
        };
        let spans = Vec::from_iter(spans.iter().map(|s| micros(*s.start())..=micros(*s.end())));
        self.check_promises(&spans, now_micros)?;
        let Some(last) = spans.last() else {
            return Ok(());
        };
        if self.rng.u32(..4) == 0 {
            let corruptions = archive.verify()?.corruptions;
            ensure!(corruptions.is_empty(), "{:?}", corruptions.listed);
        }

        if let Some(status) = status {
            let gaps = self.report.gaps + status.gaps;
            ensure!(spans.len() as u64 <= gaps + 1, "a gap was not reported");
            let shipped_micros = now_micros - status.lag.as_micros() as u64;
            let written = self.history.times().rfind(|time| *time < shipped_micros);
            ensure!(
                written <= Some(*last.end()),
                "the backup ends at {last:?}, before the write at {written:?}, with {status:?}"
            );
        }
        // The edges of spans and the moments of writes are where a restore could be off by one.
        let edges = spans.iter().flat_map(|span| [*span.start(), *span.end()]);
        let first_micros = spans.first().map_or(0, |span| *span.start());
        let writes = self.history.times().filter(|time| *time >= first_micros);
        let moments = Vec::from_iter(edges.chain(writes).flat_map(|at| [at - 1, at, at + 1]));
        let at = self.rng.choice(moments).filter(|_| self.rng.u32(..5) > 0);
        self.restore(at, &spans)
            .with_context(|| format!("in a restore at {at:?} of {spans:?}"))
    }

    /// A moment that could once be restored stays so while it is in the retention window.
    fn check_promises(&mut self, spans: &[RangeInclusive<u64>], now_micros: u64) -> Result<()> {
        let horizon_micros = now_micros - RETENTION.as_micros() as u64;
        for promised in std::mem::replace(&mut self.promised, spans.into()) {
            let (from, until) = (horizon_micros.max(*promised.start()), *promised.end());
            let has = |span: &RangeInclusive<u64>| span.contains(&from) && span.contains(&until);
            ensure!(
                from > until || spans.iter().any(has),
                "{spans:?} have lost a part of {from}..={until}"
            );
        }
        Ok(())
    }

    fn restore(&mut self, at: Option<u64>, spans: &[RangeInclusive<u64>]) -> Result<()> {
        let (disk, keeps_ttl) = (SimDisk::default(), self.rng.bool());
        let time = at.map(|at| SystemTime::UNIX_EPOCH + Duration::from_micros(at));
        let restored = match keeps_ttl {
            true => self.archive_on(&disk).restore(time, RESTORED_PATH),
            false => (self.archive_on(&disk)).restore_without_ttl(time, RESTORED_PATH),
        };
        let moment = at.or(spans.last().map(|span| *span.end())).unwrap_or(0);
        if !spans.iter().any(|span| span.contains(&moment)) {
            let refusal = restored.err().map(|error| error.kind());
            ensure!(refusal == Some(ErrorKind::NotFound), "it gives {refusal:?}");
            return Ok(());
        }
        // Writes that were shipped before their epoch's first checkpoint are not passed over unasked.
        let restored = match restored {
            Err(error) if at.is_none() && error.to_string().contains("lack a checkpoint") => {
                return self.restore(Some(moment), spans);
            }
            restored => restored?,
        };
        ensure!(restored.moment_micros == moment, "it gives {restored:?}");
        let disk = disk.after_power_cut(self.rng.u64(..));
        let store = (self.scenario.options(&disk, &self.clock)).open(RESTORED_PATH)?;
        let judged_micros = if keeps_ttl { self.now_micros() } else { moment };
        let state_at = |micros| alive(&self.history.at(micros), judged_micros);
        let (found, expected) = (read(&store)?, state_at(moment));
        let may_precede_write =
            self.cut_micros.contains(&moment) && spans.iter().any(|span| *span.end() == moment);
        ensure!(
            found == expected || may_precede_write && found == state_at(moment - 1),
            "expected {expected:?}, got {found:?}"
        );
        // This spares the work of closing.
        disk.kill();
        self.report.restores += 1;
        Ok(())
    }

    pub(super) fn now_micros(&self) -> u64 {
        self.clock.wall_micros()
    }
}
