//! JSON numbers by value, whatever their spelling.

use std::fmt;
use std::ops::RangeInclusive;

/// The integers that stay exact: those of `i64` and of `u64`.
pub(crate) const EXACT_INTEGERS: RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;

/// A number as written. Equal values display alike: `1.0` as `1`, and `-0` as `0`.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Double(f64),
}

impl Number {
    /// Reads one valid JSON value. `None` if it is not a number, or overflows a double.
    pub(crate) fn parse(json: &[u8]) -> Option<Self> {
        let text = str::from_utf8(json).ok()?;
        match text.parse() {
            Ok(integer) if EXACT_INTEGERS.contains(&integer) => Some(Self::Integer(integer)),
            _ => {
                let double: f64 = text.parse().ok()?;
                double.is_finite().then_some(Self::Double(double))
            }
        }
    }

    /// The value, if it is whole and fits 64 bits.
    pub(crate) fn as_integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Double(double) => {
                Some(double as i128).filter(|n| double.fract() == 0.0 && EXACT_INTEGERS.contains(n))
            }
        }
    }

    pub(crate) fn as_double(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Double(double) => double,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_integer(), self.as_double()) {
            (Some(integer), _) => write!(f, "{integer}"),
            (None, double) if (1e-5..1e16).contains(&double.abs()) => write!(f, "{double}"),
            (None, double) => write!(f, "{double:e}"),
        }
    }
}
