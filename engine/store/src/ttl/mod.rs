//! Time to live: when an item expires.
//!
//! Reads hide an expired item at once, and compaction reclaims its space. Where the feed keeps all
//! versions, the reaper (`jobs/reaper.rs`) commits a delete instead, so that the feed shows it.

mod reaping;

use lumbung_index::ItemTtl;
use lumbung_lsm::{ClockStep, Lifespan, Lifetime, Lsn};
use serde::{Deserialize, Serialize};

pub(crate) use reaping::{Pass, Reaping};

use crate::error::{Error, Result};

/// The item has no `ttl` of its own.
const INHERITED: Lifetime = Lifetime(0);
/// The item's `ttl` is -1. Any other lifetime is its `ttl` in seconds.
pub(crate) const FOREVER: Lifetime = Lifetime(u32::MAX);

/// When a container's items expire, counted from their last write.
///
/// Unless this is `Off`, an item's own `ttl` property comes first: a number of seconds, or -1 for
/// never. An item that has expired stays gone, whatever this is changed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DefaultTtl {
    /// Nothing expires, and `ttl` is an ordinary property.
    #[default]
    Off,
    /// Only items with a `ttl` expire. This is -1 in JSON.
    PerItem,
    /// Items without a `ttl` expire after this many seconds, from 1 to `i32::MAX`.
    Seconds(u32),
}

impl DefaultTtl {
    /// The default that Cosmos DB's `defaultTtl` stands for.
    pub fn from_number(number: Option<i64>) -> Result<Self> {
        match number {
            None => Ok(Self::Off),
            Some(-1) => Ok(Self::PerItem),
            Some(seconds @ 1..=0x7fff_ffff) => Ok(Self::Seconds(seconds as u32)),
            Some(other) => Err(Error::invalid(format!(
                "the default TTL is {other}; give -1, or 1 to {} seconds",
                i32::MAX
            ))),
        }
    }

    pub(crate) fn to_number(self) -> Option<i64> {
        match self {
            Self::Off => None,
            Self::PerItem => Some(-1),
            Self::Seconds(seconds) => Some(seconds.into()),
        }
    }

    fn lifetime(self) -> Option<Lifetime> {
        self.to_number().map(|number| Lifetime(number as u32))
    }
}

/// The lifetime to store with an item. Without TTL a `ttl` is no one's business, so it cannot be wrong.
pub(crate) fn lifetime(ttl: ItemTtl, has_ttl: bool) -> Result<Lifetime> {
    match ttl {
        ItemTtl::Negative | ItemTtl::Invalid if has_ttl => Err(invalid_ttl()),
        ItemTtl::Absent | ItemTtl::Null | ItemTtl::Negative | ItemTtl::Invalid => Ok(INHERITED),
        ItemTtl::Never => Ok(FOREVER),
        ItemTtl::Seconds(seconds) => Ok(Lifetime(seconds)),
    }
}

pub(crate) fn invalid_ttl() -> Error {
    Error::invalid(format!(
        "the item's ttl is not valid; give -1, or a whole number of seconds from 1 to {}",
        i32::MAX
    ))
}

/// What had expired before the default was changed or the clock was set back, and must stay gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TtlHistory(Vec<PastTtl>);

/// Whatever this default had expired by this time is gone for good.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PastTtl {
    default: Lifetime,
    until_micros: u64,
    /// Where the clock has since been set back. Later rows can have earlier times, and are not meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before_lsn: Option<Lsn>,
}

impl TtlHistory {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a row's LSN, and not its lifespan alone, can decide that it has expired.
    pub(crate) fn needs_lsn(&self) -> bool {
        self.0.iter().any(|past| past.before_lsn.is_some())
    }

    /// Takes note that the default `old` has been in force until now. That is needed even if the next
    /// is no longer, since the clock may yet be set back.
    pub(crate) fn close(&mut self, old: DefaultTtl, until_micros: u64) {
        let Some(default) = old.lifetime() else {
            return;
        };
        // It has expired all that an earlier and longer default did.
        (self.0).retain(|past| past.until_micros > until_micros || past.default.0 < default.0);
        self.0.push(PastTtl {
            default,
            until_micros,
            before_lsn: None,
        });
    }

    /// Takes note that the clock steps back while the default is `current`.
    pub(crate) fn step_back(&mut self, current: DefaultTtl, step: ClockStep) {
        if step.expired_through_micros > step.time_micros {
            self.close(current, step.expired_through_micros);
        }
        for past in self
            .0
            .iter_mut()
            .filter(|past| past.until_micros > step.time_micros)
        {
            past.before_lsn.get_or_insert(step.lsn);
        }
    }

    /// When a row of the transaction `lsn` expires, if it does. It is 0 for one that is gone for good.
    #[inline]
    pub(crate) fn expiry_micros(
        &self,
        current: DefaultTtl,
        lsn: Lsn,
        Lifespan(written_micros, own): Lifespan,
    ) -> Option<u64> {
        let under = |default: Lifetime| {
            let lifetime = if own == INHERITED { default } else { own };
            (lifetime != FOREVER).then(|| {
                (written_micros / 1_000_000 + u64::from(lifetime.0)).saturating_mul(1_000_000)
            })
        };
        let has_expired = |past: &PastTtl| {
            past.before_lsn.is_none_or(|before| lsn < before)
                && under(past.default).is_some_and(|expiry| expiry <= past.until_micros)
        };
        match self.0.iter().any(has_expired) {
            true => Some(0),
            false => current.lifetime().and_then(under),
        }
    }
}
