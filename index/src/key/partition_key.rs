//! The values that place an item in a logical partition.

use std::fmt;
use std::hash::{Hash, Hasher};

use jiter::{Jiter, Peek};
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};

use crate::error::{Error, Result, excerpt};
use crate::limits::KEY_LEVELS_MAX;
use crate::number::Number;

/// One level of a [`PartitionKey`].
#[derive(Clone, Debug)]
pub enum KeyValue {
    /// The item lacks the property. This differs from `Null`, and is written `{}`.
    Missing,
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A finite double. 5 and 5.0 are one key, and so are 0 and -0. Integers beyond 2^53 are
    /// rounded, so neighbours may share a logical partition: use strings for those.
    Number(f64),
    /// Up to 2,048 bytes of text, compared exactly.
    String(String),
}

/// The byte that stands for each kind of value, in hashes and in row keys.
pub(super) mod tag {
    pub(in crate::key) const MISSING: u8 = 0x00;
    pub(in crate::key) const NULL: u8 = 0x01;
    pub(in crate::key) const FALSE: u8 = 0x02;
    pub(in crate::key) const TRUE: u8 = 0x03;
    pub(in crate::key) const NUMBER: u8 = 0x05;
    pub(in crate::key) const STRING: u8 = 0x08;
}

/// Turns -0 into 0, and leaves every other number alone.
pub(super) fn fold_zero(number: f64) -> f64 {
    number + 0.0
}

impl KeyValue {
    /// Reads the next value. `None`, with nothing consumed, if it is an object or an array.
    pub(crate) fn read(json: &mut Jiter<'_>) -> Result<Option<Self>> {
        Ok(Some(match json.peek()? {
            Peek::Object | Peek::Array => return Ok(None),
            Peek::String => json.known_str()?.into(),
            Peek::Null => json.known_null().map(|()| Self::Null)?,
            peek @ (Peek::True | Peek::False) => json.known_bool(peek)?.into(),
            peek => {
                let offset = json.current_index();
                let number = Number::parse(json.known_number_bytes(peek)?);
                let number = number.ok_or(Error::NumberOutOfRange { offset })?;
                number.as_double().into()
            }
        }))
    }

    pub(super) fn tag(&self) -> u8 {
        match self {
            Self::Missing => tag::MISSING,
            Self::Null => tag::NULL,
            Self::Bool(false) => tag::FALSE,
            Self::Bool(true) => tag::TRUE,
            Self::Number(_) => tag::NUMBER,
            Self::String(_) => tag::STRING,
        }
    }

    fn identity(&self) -> (u8, u64, &str) {
        match self {
            Self::Number(number) => (self.tag(), fold_zero(*number).to_bits(), ""),
            Self::String(text) => (self.tag(), 0, text),
            _ => (self.tag(), 0, ""),
        }
    }
}

impl PartialEq for KeyValue {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for KeyValue {}

impl Hash for KeyValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Serialize for KeyValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing => serializer.serialize_map(Some(0))?.end(),
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::String(text) => serializer.serialize_str(text),
            Self::Number(number) if !number.is_finite() => {
                Err(S::Error::custom("a partition key's number must be finite"))
            }
            Self::Number(number) => match Number::Double(*number).as_integer().map(i64::try_from) {
                Some(Ok(integer)) => serializer.serialize_i64(integer),
                _ => serializer.serialize_f64(*number),
            },
        }
    }
}

impl fmt::Display for KeyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if !number.is_finite() => write!(f, "{number}"),
            _ => f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

macro_rules! key_value_from {
    ($($source:ty),+ => |$value:ident| $result:expr) => {$(
        impl From<$source> for KeyValue {
            fn from($value: $source) -> Self {
                $result
            }
        }
    )+};
}

key_value_from!(&str, &String => |text| Self::String(text.into()));
key_value_from!(String => |text| Self::String(text));
key_value_from!(bool => |value| Self::Bool(value));
key_value_from!(f64 => |number| Self::Number(fold_zero(number)));
key_value_from!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => |n| Self::Number(n as f64));
key_value_from!(&KeyValue => |value| value.clone());

/// The values that an item has at its container's partition-key paths: one, or up to three for a
/// hierarchical key. Items with equal keys form a logical partition.
///
/// Reads and writes of one item need every level. Scans and queries also take the first levels
/// alone, as a prefix. A string, number, boolean or [`KeyValue`] converts to a key, and so does a
/// tuple of them. As text, a key is a JSON array with `{}` for a missing value.
///
/// ```
/// # use lumbung_index::{KeyValue, PartitionKey};
/// assert_eq!(PartitionKey::from("bali").to_string(), r#"["bali"]"#);
///
/// let key = PartitionKey::from(("bali", 7, KeyValue::Missing));
/// assert_eq!(key, PartitionKey::from_json(r#"["bali", 7.0, {}]"#)?);
/// # Ok::<(), lumbung_index::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(transparent)]
pub struct PartitionKey(pub(super) Vec<KeyValue>);

impl PartitionKey {
    /// Makes a key of one to three values.
    pub fn from_values(values: Vec<KeyValue>) -> Result<Self> {
        if !(1..=KEY_LEVELS_MAX).contains(&values.len()) {
            let reason = format!("give 1 to {KEY_LEVELS_MAX} values");
            return Err(Error::InvalidPartitionKey { reason });
        }
        Ok(Self(values))
    }

    /// Reads a key from a JSON array, such as `["bali",7]`.
    pub fn from_json(json: &str) -> Result<Self> {
        match read_array(&mut Jiter::new(json.as_bytes())) {
            Ok(Some(values)) => Self::from_values(values),
            _ => Err(Error::InvalidPartitionKey {
                reason: format!(
                    "`{}` is not a JSON array of 1 to {KEY_LEVELS_MAX} strings, numbers, booleans, \
                     nulls or {{}}; write it like [\"a\",7]",
                    excerpt(json)
                ),
            }),
        }
    }

    /// The value of each level, outermost first.
    pub fn values(&self) -> &[KeyValue] {
        &self.0
    }
}

fn read_array(json: &mut Jiter<'_>) -> Result<Option<Vec<KeyValue>>> {
    let mut values = Vec::new();
    let mut next = json.next_array()?;
    while next.is_some() {
        match KeyValue::read(json)? {
            _ if values.len() == KEY_LEVELS_MAX => return Ok(None),
            Some(value) => values.push(value),
            None if json.next_object()?.is_none() => values.push(KeyValue::Missing),
            None => return Ok(None),
        }
        next = json.array_step()?;
    }
    json.finish()?;
    Ok(Some(values))
}

impl fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self.0.iter().map(KeyValue::to_string).collect();
        write!(f, "[{}]", values.join(","))
    }
}

impl From<&PartitionKey> for PartitionKey {
    fn from(key: &PartitionKey) -> Self {
        key.clone()
    }
}

impl<A: Into<KeyValue>> From<A> for PartitionKey {
    fn from(value: A) -> Self {
        Self(vec![value.into()])
    }
}

impl<A: Into<KeyValue>, B: Into<KeyValue>> From<(A, B)> for PartitionKey {
    fn from((a, b): (A, B)) -> Self {
        Self(vec![a.into(), b.into()])
    }
}

impl<A: Into<KeyValue>, B: Into<KeyValue>, C: Into<KeyValue>> From<(A, B, C)> for PartitionKey {
    fn from((a, b, c): (A, B, C)) -> Self {
        Self(vec![a.into(), b.into(), c.into()])
    }
}
