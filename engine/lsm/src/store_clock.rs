//! The store's time, which follows the wall clock but never lets an expired row return.
//!
//! It is the monotonic clock plus an offset. The offset follows a jump of the wall clock only once
//! that jump has lasted, so a clock that is briefly wrong expires nothing.
//!
//! No read records that it has seen a row expire. Instead each time in the WAL or the manifest is a
//! lease: until the next one, readers can have seen a time at most [`LEASE_MICROS`] later.
//!
//! A cluster has no lease, since an idle one puts nothing. Its replicas judge by the log's time, and
//! a request that meets a row which has expired since then is answered only once the log has caught up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::definition::ClockStep;
use crate::ids::Lsn;

/// While rows can expire, the writer logs its time twice as often as this.
pub(crate) const LEASE_MICROS: u64 = 4_000_000;
/// A smaller difference from the wall clock is no jump.
const TOLERANCE_MICROS: u64 = 250_000;
/// A jump is followed once it has lasted this long.
const JUMP_TRUSTED_AFTER_MICROS: u64 = 180_000_000;
/// The expiry time advances in these steps, so that few snapshots have to write to it.
const EXPIRY_STEP_MICROS: u64 = 1000;

/// What the manifest keeps of the store's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClockState {
    pub(crate) time_micros: u64,
    /// The store's time less the monotonic clock's. While it holds, no clock has been set.
    pub(crate) offset_micros: i64,
    /// The latest expiry that anyone has seen. It is known only while no writer is running.
    pub(crate) expired_through_micros: Option<u64>,
}

/// Any thread may call any method.
pub(crate) struct StoreClock {
    source: Arc<dyn Clock>,
    offset_micros: AtomicI64,
    /// The time by which snapshots judge expiry. Changed only under `holds`.
    expiry_micros: AtomicU64,
    holds: Mutex<Holds>,
    /// The latest expiry of a row that has been treated as expired.
    expired_through_micros: AtomicU64,
    /// In a cluster, the time up to which the log has every transaction. Otherwise the highest.
    logged_micros: AtomicU64,
    /// How often a row was met whose expiry is due, and not yet in the log.
    unlogged_expiries: AtomicU64,
    /// The offset that the wall clock has jumped to, and the monotonic time since which it has.
    jump: Mutex<Option<(i64, u64)>>,
    /// The backward steps in the store's life, oldest first.
    pub(crate) steps: ArcSwap<Vec<ClockStep>>,
}

/// What keeps the expiry time from advancing.
#[derive(Default)]
struct Holds {
    /// Commits that are not yet visible, each with the expiry of a row that it replaces. Until it is
    /// visible that row must not expire, or it would vanish and then return. Both numbers ascend.
    renewals: VecDeque<(Lsn, u64)>,
    /// A definition is changing, and the old one must not be applied to a later time.
    is_frozen: bool,
}

impl Holds {
    fn release_through(&mut self, visible: Lsn) {
        while (self.renewals.pop_front_if(|(lsn, _)| *lsn <= visible)).is_some() {}
    }
}

impl StoreClock {
    pub(crate) fn new(source: Arc<dyn Clock>) -> Self {
        Self {
            offset_micros: wall_offset_micros(&*source).into(),
            source,
            expiry_micros: 0.into(),
            holds: Mutex::default(),
            expired_through_micros: 0.into(),
            logged_micros: u64::MAX.into(),
            unlogged_expiries: 0.into(),
            jump: Mutex::default(),
            steps: ArcSwap::default(),
        }
    }

    pub(crate) fn now_micros(&self) -> u64 {
        self.state_at(self.offset_micros.load(SeqCst)).time_micros
    }

    pub(crate) fn state(&self) -> ClockState {
        self.state_at(self.offset_micros.load(SeqCst))
    }

    /// The state that the clock would have with another offset.
    pub(crate) fn state_at(&self, offset_micros: i64) -> ClockState {
        ClockState {
            time_micros: (self.source.monotonic_micros()).saturating_add_signed(offset_micros),
            offset_micros,
            expired_through_micros: None,
        }
    }

    /// The state to store when the writer closes.
    pub(crate) fn final_state(&self) -> ClockState {
        // A snapshot from before a backward step may have seen a later expiry, which that step recorded.
        let seen_micros = self.expired_through_micros.load(SeqCst);
        ClockState {
            expired_through_micros: Some(seen_micros.min(self.expiry_micros.load(SeqCst))),
            ..self.state()
        }
    }

    /// Takes over from the process that left `stored`, and keeps expired whatever that one may have
    /// seen expire. Returns the time up to which that is.
    pub(crate) fn resume(&self, stored: ClockState) -> u64 {
        let offset_micros = self.offset_micros.load(SeqCst);
        let is_same_clock = offset_micros.abs_diff(stored.offset_micros) <= TOLERANCE_MICROS
            && self.state_at(stored.offset_micros).time_micros >= stored.time_micros;
        let mut lease_micros = stored.time_micros.saturating_add(LEASE_MICROS);
        if is_same_clock {
            self.offset_micros.fetch_max(stored.offset_micros, SeqCst);
            lease_micros = lease_micros.min(self.now_micros());
        }
        let seen_micros = stored.expired_through_micros.unwrap_or(lease_micros);
        let _holds = self.holds.lock();
        self.expiry_micros.fetch_max(seen_micros, SeqCst);
        self.note_expired(seen_micros);
        seen_micros
    }

    /// The time by which a snapshot of the LSN `visible` judges expiry. It never goes back, but for
    /// a [step](Self::set_offset).
    pub(crate) fn expiry_micros(&self, now_micros: u64, visible: Lsn) -> u64 {
        let expiry_micros = self.expiry_micros.load(SeqCst);
        if now_micros / EXPIRY_STEP_MICROS <= expiry_micros / EXPIRY_STEP_MICROS {
            return expiry_micros;
        }
        let mut holds = self.holds.lock();
        holds.release_through(visible);
        let limit_micros = match holds.renewals.front() {
            _ if holds.is_frozen => 0,
            Some((_, deadline_micros)) => deadline_micros - 1,
            None => u64::MAX,
        };
        // Read again under the lock, since the clock may have been stepped back.
        let time_micros = self.now_micros().min(limit_micros);
        time_micros.max(self.expiry_micros.fetch_max(time_micros, SeqCst))
    }

    /// Takes note that a row with this expiry has been treated as expired.
    pub(crate) fn note_expired(&self, expiry_micros: u64) {
        if self.expired_through_micros.load(SeqCst) < expiry_micros {
            self.expired_through_micros.fetch_max(expiry_micros, SeqCst);
        }
        if self.logged_micros.load(SeqCst) < expiry_micros {
            self.note_unlogged_expiry();
        }
    }

    #[cold]
    pub(crate) fn note_unlogged_expiry(&self) {
        self.unlogged_expiries.fetch_add(1, SeqCst);
    }

    pub(crate) fn unlogged_expiries(&self) -> u64 {
        self.unlogged_expiries.load(SeqCst)
    }

    pub(crate) fn set_logged(&self, time_micros: u64) {
        self.logged_micros.store(time_micros, SeqCst);
    }

    /// Has a replica, whose expiry time is frozen, judge by the time of its log.
    pub(crate) fn follow_log(&self, time_micros: u64) {
        let _holds = self.holds.lock();
        self.expiry_micros.store(time_micros, SeqCst);
    }

    /// Has a new writer go on from the log's time or its own, whichever is later. A wall clock that
    /// is behind is then a jump like any other.
    pub(crate) fn lead_from(&self, time_micros: u64) {
        self.follow_wall_clock();
        let behind_micros = time_micros.saturating_sub(self.now_micros());
        (self.offset_micros).fetch_add(behind_micros.cast_signed(), SeqCst);
        self.set_logged(time_micros);
        self.expired_through_micros.store(time_micros, SeqCst);
        self.freeze_expiry(false);
    }

    /// Keeps the expiry time before `deadline_micros` until `lsn` is visible. Returns the time, or
    /// `None` if the deadline has passed.
    pub(crate) fn hold_until_visible(
        &self,
        lsn: Lsn,
        deadline_micros: u64,
        visible: Lsn,
    ) -> Option<u64> {
        let mut holds = self.holds.lock();
        let now_micros = Some(self.now_micros()).filter(|now| *now < deadline_micros)?;
        holds.release_through(visible);
        let is_covered = |(_, other_micros): &mut (Lsn, u64)| *other_micros >= deadline_micros;
        while holds.renewals.pop_back_if(is_covered).is_some() {}
        holds.renewals.push_back((lsn, deadline_micros));
        Some(now_micros)
    }

    /// For when the pending commits will never be visible.
    pub(crate) fn release_holds(&self) {
        self.holds.lock().renewals.clear();
    }

    /// Stops the expiry time, or lets it go on. Returns where it stands.
    pub(crate) fn freeze_expiry(&self, is_frozen: bool) -> u64 {
        let mut holds = self.holds.lock();
        holds.is_frozen = is_frozen;
        self.expiry_micros.load(SeqCst)
    }

    /// Compares the store's time with the wall clock. Returns the offset to [change
    /// to](Self::set_offset), if the wall clock has jumped and stayed there.
    pub(crate) fn lasting_jump(&self) -> Option<i64> {
        let own_micros = self.offset_micros.load(SeqCst);
        let wall_micros = wall_offset_micros(&*self.source);
        let (mut jump, monotonic_micros) = (self.jump.lock(), self.source.monotonic_micros());
        if wall_micros.abs_diff(own_micros) <= TOLERANCE_MICROS {
            *jump = None;
            return None;
        }
        match *jump {
            Some((seen, since)) if seen.abs_diff(wall_micros) <= TOLERANCE_MICROS => {
                (monotonic_micros >= since + JUMP_TRUSTED_AFTER_MICROS).then_some(wall_micros)
            }
            _ => {
                let seconds = (wall_micros - own_micros) as f64 / 1e6;
                tracing::warn!(
                    seconds,
                    "the wall clock has jumped; the store follows it if it stays there for three minutes"
                );
                *jump = Some((wall_micros, monotonic_micros));
                None
            }
        }
    }

    pub(crate) fn set_offset(&self, offset_micros: i64) {
        self.offset_micros.store(offset_micros, SeqCst);
    }

    /// Whether the process that left `stored` was following the wall clock as it is now.
    pub(crate) fn is_wall_clock(&self, stored: ClockState) -> bool {
        wall_offset_micros(&*self.source).abs_diff(stored.offset_micros) <= TOLERANCE_MICROS
    }

    pub(crate) fn follow_wall_clock(&self) {
        self.set_offset(wall_offset_micros(&*self.source));
    }

    /// Lets the expiry time go back to the present. The definitions must by now keep expired what
    /// has expired.
    pub(crate) fn restart_expiry(&self) {
        let _holds = self.holds.lock();
        self.expiry_micros.store(0, SeqCst);
        self.expired_through_micros.store(0, SeqCst);
    }
}

/// The wall clock less the monotonic one. A thread that is preempted between the two readings gets
/// too little, so this is the most of three tries.
fn wall_offset_micros(source: &dyn Clock) -> i64 {
    let sample = |_| source.wall_micros().cast_signed() - source.monotonic_micros().cast_signed();
    (0..3).map(sample).fold(i64::MIN, i64::max)
}
