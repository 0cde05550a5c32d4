//! The load in each second.

use std::ops::AddAssign;

use lumbung::Charge;

use crate::request_log::RequestRecord;

/// How far back the load is known.
pub(super) const LOAD_SECONDS_MAX: u64 = 900;
/// With room for the second that is under way.
const SLOTS: u64 = LOAD_SECONDS_MAX + 2;
const TOO_MANY_REQUESTS: u16 = 429;

/// What was answered in one second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// All requests.
    pub requests: u64,
    /// Those that were refused for lack of throughput or of room.
    pub throttled: u64,
    /// What they cost.
    pub charge: Charge,
}

impl AddAssign for Load {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.throttled += more.throttled;
        self.charge += more.charge;
    }
}

/// A ring in which each slot names the second that it counts, so idle time needs no clearing.
pub(super) struct Seconds(Box<[(u64, Load)]>);

impl Default for Seconds {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Default::default()).collect())
    }
}

impl Seconds {
    pub(super) fn add(&mut self, second: u64, request: &RequestRecord<'_>, is_listed: bool) {
        let Some(slot) = self.0.get_mut((second % SLOTS) as usize) else {
            return;
        };
        if slot.0 != second {
            *slot = (second, Load::default());
        }
        slot.1 += Load {
            requests: is_listed.into(),
            throttled: (request.status == TOO_MANY_REQUESTS).into(),
            charge: request.charge,
        };
    }

    pub(super) fn get(&self, second: u64) -> Load {
        let slot = self.0.get((second % SLOTS) as usize);
        (slot.filter(|slot| slot.0 == second)).map_or_else(Load::default, |slot| slot.1)
    }
}
