//! The values that queries compute with.

mod composite;
mod json;
mod number;

use std::cmp::Ordering;
use std::sync::Arc;

use composite::Measure;
pub use composite::{Array, Object};
pub(crate) use json::{Parse, read_value};
pub use number::Number;

/// How deep a value may nest: an item's 128 levels, and as many again that a query adds.
pub(crate) const VALUE_DEPTH_MAX: usize = 256;

/// A JSON value, or undefined. Cloning copies no text and no elements.
///
/// `Ord` is the order of `ORDER BY`: the variants in the order below, strings by their UTF-8
/// bytes. `Eq` and `Hash` agree with it: `1` equals `1.0`, and member order does not count.
///
/// ```
/// use lumbung_sql::Value;
///
/// let value = Value::from_json(br#"{"b": 1.0, "a": [18446744073709551615]}"#)?;
/// assert_eq!(value, Value::from_json(br#"{"a": [18446744073709551615], "b": 1}"#)?);
/// assert_eq!(value.to_string(), r#"{"b":1,"a":[18446744073709551615]}"#);
/// # Ok::<(), lumbung_sql::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// A missing member, or the result of a wrongly typed operation.
    #[default]
    Undefined,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(Arc<str>),
    /// An array.
    Array(Array),
    /// An object.
    Object(Object),
}

impl Value {
    /// Whether this is anything but [`Value::Undefined`].
    pub fn is_defined(&self) -> bool {
        !matches!(self, Self::Undefined)
    }

    /// Whether this is null, a boolean, a number or a string.
    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Undefined | Self::Array(_) | Self::Object(_))
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self {
            Some(*truth)
        } else {
            None
        }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<Number> {
        if let Self::Number(number) = self {
            Some(*number)
        } else {
            None
        }
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// The elements, if this is an array.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(array) = self {
            Some(array)
        } else {
            None
        }
    }

    /// The object, if this is one.
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self {
            Some(object)
        } else {
            None
        }
    }

    /// About how much memory the value takes, counting shared parts each time. Constant time.
    pub fn memory_bytes(&self) -> usize {
        self.measure().bytes
    }

    /// Whether it holds no NaN and no infinity, at any depth. Constant time.
    pub fn is_finite(&self) -> bool {
        self.measure().finite
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        self.as_number().map(Number::as_f64)
    }

    pub(crate) fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    pub(crate) fn as_usize(&self) -> Option<usize> {
        self.as_i64()?.try_into().ok()
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub(crate) fn measure(&self) -> Measure {
        let scalar = |heap_bytes: usize, finite| Measure {
            bytes: size_of::<Self>() + heap_bytes,
            depth: 0,
            finite,
        };
        match self {
            Self::Array(array) => array.measure(),
            Self::Object(object) => object.measure(),
            Self::String(text) => scalar(2 * size_of::<usize>() + text.len(), true),
            Self::Number(Number::Float(float)) => scalar(0, float.is_finite()),
            _ => scalar(0, true),
        }
    }

    /// The place of the value's type in the sort order.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Undefined => 0,
            Self::Null => 1,
            Self::Bool(_) => 2,
            Self::Number(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Number(a), Self::Number(b)) => a.cmp(b),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => a.iter().cmp(b.iter()),
            (Self::Object(a), Self::Object(b)) => a.compare(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

macro_rules! value_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

value_from! {
    bool => Value::Bool,
    Number => Value::Number,
    i32 => |int| Value::from(i64::from(int)),
    i64 => |int| Value::Number(Number::Int(int)),
    u64 => |int| Value::Number(Number::from_i128(i128::from(int))),
    usize => |int| Value::from(int as u64),
    f64 => |float| Value::Number(Number::Float(float)),
    &str => |text| Value::String(Arc::from(text)),
    String => |text| Value::String(Arc::from(text)),
}

/// Collects an array.
impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(elements: I) -> Self {
        Self::Array(elements.into_iter().collect())
    }
}
