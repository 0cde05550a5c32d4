//! Numbers: exact 64-bit integers and doubles, compared by what they are worth.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A JSON number. `1` equals `1.0`, `0` equals `-0.0`, and NaN sorts before every other number.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer; this crate makes one only above `i64::MAX`.
    UInt(u64),
    /// A double.
    Float(f64),
}

/// Doubles hold every integer below this.
const EXACT_FLOAT_MAX: f64 = (1u64 << 53) as f64;

impl Number {
    /// The nearest double.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::UInt(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// The same number as a signed integer, if it is one.
    pub fn as_i64(self) -> Option<i64> {
        self.whole()?.try_into().ok()
    }

    /// The same number as an integer, if it is whole and fits `i64` or `u64`.
    pub fn as_integer(self) -> Option<i128> {
        self.whole()
            .filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole))
    }

    /// Text that is the same for equal numbers: `1.0` as `1`, and `-0` as `0`. Keys store it.
    pub fn canonical(self) -> String {
        match (self.as_integer(), self.as_f64()) {
            (Some(integer), _) => integer.to_string(),
            (None, double) if (1e-5..1e16).contains(&double.abs()) => double.to_string(),
            (None, double) => format!("{double:e}"),
        }
    }

    /// Reads decimal text, keeping integers of up to 64 bits exact. `None` beyond doubles.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let int = text
            .parse()
            .map(Self::Int)
            .or_else(|_| text.parse().map(Self::UInt));
        let float = || text.parse().ok().filter(|float: &f64| float.is_finite());
        int.ok().or_else(|| float().map(Self::Float))
    }

    /// The integer, or the nearest double if it does not fit 64 bits.
    pub fn from_i128(wide: i128) -> Self {
        let int = wide
            .try_into()
            .map(Self::Int)
            .or_else(|_| wide.try_into().map(Self::UInt));
        int.unwrap_or(Self::Float(wide as f64))
    }

    /// The value as an integer, however it is spelled, so that `1.0` always behaves as `1`.
    #[inline]
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(int.into()),
            Self::UInt(int) => Some(int.into()),
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() <= u64::MAX as f64).then_some(float as i128)
            }
        }
    }

    /// Whether it is whole, and not a double so large that it may have been rounded.
    pub(crate) fn is_exact_integer(self) -> bool {
        !matches!(self, Self::Float(float) if float.fract() != 0.0 || float.abs() >= EXACT_FLOAT_MAX)
    }

    /// Whether it is not a number.
    pub fn is_nan(self) -> bool {
        self.as_f64().is_nan()
    }

    /// Applies `exact` where both numbers are whole and it has an answer, and `float` otherwise.
    pub fn combine(
        self,
        other: Self,
        exact: fn(i128, i128) -> Option<i128>,
        float: fn(f64, f64) -> f64,
    ) -> Self {
        let whole = self
            .whole()
            .zip(other.whole())
            .and_then(|(a, b)| exact(a, b));
        whole.map_or_else(
            || Self::Float(float(self.as_f64(), other.as_f64())),
            Self::from_i128,
        )
    }

    /// The sum, exact where both are whole.
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    /// The number with the other sign.
    pub fn negated(self) -> Self {
        self.whole()
            .map_or(Self::Float(-self.as_f64()), |whole| Self::from_i128(-whole))
    }

    /// JavaScript's conversion to 32 bits, which the bit operators use.
    pub fn wrapped_i32(self) -> i32 {
        match self.whole() {
            Some(whole) => whole as i32,
            None => (self.as_f64() % 4_294_967_296.0) as i64 as i32,
        }
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            return a.cmp(b);
        }
        match self.as_f64().partial_cmp(&other.as_f64()) {
            // Rounding keeps order but merges large integers.
            Some(Ordering::Equal) => self.whole().cmp(&other.whole()),
            Some(order) => order,
            None => other.is_nan().cmp(&self.is_nan()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.whole() {
            Some(whole) => whole.hash(state),
            None if self.is_nan() => state.write_u8(0),
            None => self.as_f64().to_bits().hash(state),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(int) => int.fmt(f),
            Self::UInt(int) => int.fmt(f),
            Self::Float(float) if float.fract() == 0.0 && float.abs() < EXACT_FLOAT_MAX => {
                (float as i64).fmt(f)
            }
            Self::Float(float) => match serde_json::Number::from_f64(float) {
                Some(finite) => finite.fmt(f),
                None if float.is_nan() => f.write_str("NaN"),
                None if float > 0.0 => f.write_str("Infinity"),
                None => f.write_str("-Infinity"),
            },
        }
    }
}
