//! An amount of request units, and a value that comes with one.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Deref};

/// What a call cost, in request units (RU). Reading one item of 1 KB costs 1.
///
/// The same call on the same items always costs the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Charge {
    pub(crate) hundredths: u64,
}

impl Charge {
    /// Nothing.
    pub const ZERO: Self = Self::hundredths(0);

    pub(crate) const fn hundredths(hundredths: u64) -> Self {
        Self { hundredths }
    }

    /// The number of request units.
    pub fn units(self) -> f64 {
        self.hundredths as f64 / 100.0
    }

    /// What this is above `other`, if anything.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self::hundredths(self.hundredths.saturating_sub(other.hundredths))
    }
}

impl Add for Charge {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::hundredths(self.hundredths.saturating_add(other.hundredths))
    }
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Charge {
    fn sum<I: Iterator<Item = Self>>(charges: I) -> Self {
        charges.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Charge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{:.2} RU", self.units()))
    }
}

impl serde::Serialize for Charge {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.units())
    }
}

/// A call's value, with what it cost. The value's methods can be called on it directly.
#[derive(Clone, Debug)]
pub struct Response<T> {
    /// The value.
    pub value: T,
    /// The cost.
    pub charge: Charge,
}

impl<T> Response<T> {
    pub(crate) fn new(value: T, charge: Charge) -> Self {
        Self { value, charge }
    }
}

impl<T> Deref for Response<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
