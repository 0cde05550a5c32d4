//! Tries a bucket out: whether its puts are conditional, and what its clock shows.

use std::ops::RangeInclusive;

use super::prefix::{Name, Prefix};
use super::slot::{SlotBuilder, SlotHeader};
use crate::clock::Clock;
use crate::error::{Error, Result};

const RACING_CREATES: usize = 16;
/// Five seconds, and one more for the buckets that tell whole seconds.
const CLOCK_SKEW_MICROS_MAX: u64 = 6_000_000;

impl Prefix {
    pub(crate) fn random_id(&self) -> Result<u64> {
        let failed = std::io::Error::other;
        getrandom::u64().map_err(|e| Error::io("get random bytes for", &self.path(""), failed(e)))
    }

    /// Fails if two calls can create one object.
    pub(crate) fn check_conditional(&self) -> Result<()> {
        let creates = self.with_probe(|_, create| {
            let creates = self.call_each(RACING_CREATES, 0..RACING_CREATES, |_| create());
            // All must have ended before the probe is deleted.
            let creates = Vec::from_iter(creates).into_iter();
            creates
                .map(|made| made.map(usize::from))
                .sum::<Result<usize>>()
        })?;
        match creates {
            0 | 1 => Ok(()),
            _ => Err(Error::Unconditional(self.url())),
        }
    }

    /// Fails if the wall clock is far from the bucket's.
    pub(crate) fn check_clock(&self, clock: &dyn Clock) -> Result<()> {
        let (own, stored_micros): (RangeInclusive<u64>, _) = self.with_probe(|name, create| {
            let before_micros = clock.wall_micros();
            create()?;
            let own = before_micros..=clock.wall_micros().max(before_micros);
            Ok((
                own,
                self.probe_micros(name)?.ok_or_else(|| self.missing(name))?,
            ))
        })?;
        let own_micros = stored_micros.clamp(*own.start(), *own.end());
        if own_micros.abs_diff(stored_micros) < CLOCK_SKEW_MICROS_MAX {
            return Ok(());
        }
        let seconds = own_micros.abs_diff(stored_micros) / 1_000_000;
        Err(Error::ClockSkew(self.url(), seconds))
    }

    /// Lends a name of its own, and a call that creates an object there.
    fn with_probe<T>(
        &self,
        trial: impl FnOnce(Name, &(dyn Fn() -> Result<bool> + Sync)) -> Result<T>,
    ) -> Result<T> {
        let name = Name::Probe(self.random_id()?);
        let probe = SlotBuilder::new(Vec::new()).finish(SlotHeader::default());
        let found = trial(name, &|| self.create(name, &probe.bytes));
        let deleted = self.delete([name]);
        found.and_then(|found| deleted.map(|()| found))
    }
}
