//! The eight types of a property, their values, and how those compare.

use std::borrow::Cow;
use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use uuid::Uuid;

use super::date_time::DateTime;
use crate::json;

/// The doubles for which JSON has no number, with the strings that stand for them.
pub(crate) const SPECIAL_DOUBLES: [(&str, f64); 3] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
];

/// The numbers are those that Cosmos DB stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdmType {
    Guid = 0,
    Double = 1,
    String = 2,
    Binary = 5,
    Boolean = 8,
    DateTime = 9,
    Int32 = 16,
    Int64 = 18,
}

impl EdmType {
    pub(crate) const ALL: [Self; 8] = [
        Self::String,
        Self::Int32,
        Self::Double,
        Self::Boolean,
        Self::DateTime,
        Self::Int64,
        Self::Guid,
        Self::Binary,
    ];
    pub(crate) const NUMBERS: [Self; 3] = [Self::Double, Self::Int32, Self::Int64];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Guid => "Edm.Guid",
            Self::Double => "Edm.Double",
            Self::String => "Edm.String",
            Self::Binary => "Edm.Binary",
            Self::Boolean => "Edm.Boolean",
            Self::DateTime => "Edm.DateTime",
            Self::Int32 => "Edm.Int32",
            Self::Int64 => "Edm.Int64",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Guid(Uuid),
    Double(f64),
    String(String),
    Binary(Vec<u8>),
    Boolean(bool),
    DateTime(DateTime),
    Int32(i32),
    Int64(i64),
}

impl Value {
    /// Reads valid JSON as a value of this type. A number or a boolean may come as a string.
    pub(crate) fn from_json(edm_type: EdmType, json: &str) -> Option<Self> {
        let string = json::string(json);
        let text = string.as_deref().unwrap_or(json);
        Some(match edm_type {
            EdmType::Guid => Self::Guid(Uuid::try_parse(&string?).ok()?),
            EdmType::Double => Self::Double(parse_double(text)?),
            EdmType::String => Self::String(string.map(Cow::into_owned)?),
            EdmType::Binary => Self::Binary(STANDARD.decode(&*string?).ok()?),
            EdmType::Boolean => Self::Boolean(match text {
                "true" | "True" | "TRUE" => true,
                "false" | "False" | "FALSE" => false,
                _ => return None,
            }),
            EdmType::DateTime => Self::DateTime(DateTime::parse(&string?)?),
            EdmType::Int32 => Self::Int32(text.parse().ok()?),
            EdmType::Int64 => Self::Int64(text.parse().ok()?),
        })
    }

    /// Appends the JSON that the protocol has for it.
    pub(crate) fn write_json(&self, out: &mut Vec<u8>) {
        let mut quoted = |ascii: &[u8]| {
            out.push(b'"');
            out.extend_from_slice(ascii);
            out.push(b'"');
        };
        match self {
            Self::Guid(guid) => {
                let mut buffer = Uuid::encode_buffer();
                quoted(guid.hyphenated().encode_lower(&mut buffer).as_bytes());
            }
            Self::Binary(bytes) => quoted(STANDARD.encode(bytes).as_bytes()),
            Self::DateTime(time) => quoted(&time.to_ascii()),
            Self::Int64(integer) => quoted(itoa::Buffer::new().format(*integer).as_bytes()),
            Self::Double(double) => match special_name(*double) {
                Some(name) => quoted(name.as_bytes()),
                None => json::write(out, double),
            },
            Self::String(text) => json::write_string(out, text),
            Self::Boolean(truth) => json::write(out, truth),
            Self::Int32(integer) => json::write(out, integer),
        }
    }

    pub(crate) fn edm_type(&self) -> EdmType {
        match self {
            Self::Guid(_) => EdmType::Guid,
            Self::Double(_) => EdmType::Double,
            Self::String(_) => EdmType::String,
            Self::Binary(_) => EdmType::Binary,
            Self::Boolean(_) => EdmType::Boolean,
            Self::DateTime(_) => EdmType::DateTime,
            Self::Int32(_) => EdmType::Int32,
            Self::Int64(_) => EdmType::Int64,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        EdmType::NUMBERS.contains(&self.edm_type())
    }

    /// Numbers of any two types compare exactly. Other values of two types have no order, and nor
    /// has NaN.
    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Guid(left), Self::Guid(right)) => left.partial_cmp(right),
            (Self::Double(left), Self::Double(right)) => left.partial_cmp(right),
            (Self::String(left), Self::String(right)) => left.partial_cmp(right),
            (Self::Binary(left), Self::Binary(right)) => left.partial_cmp(right),
            (Self::Boolean(left), Self::Boolean(right)) => left.partial_cmp(right),
            (Self::DateTime(left), Self::DateTime(right)) => left.partial_cmp(right),
            (Self::Double(_), _) => other.compare(self).map(Ordering::reverse),
            (_, Self::Double(double)) => {
                let integer = self.integer()?;
                // Rounding keeps an order, but may make a tie, which is then between integers.
                let rounded = (integer as f64).partial_cmp(double)?;
                Some(rounded.then(i128::from(integer).cmp(&(*double as i128))))
            }
            _ => self.integer()?.partial_cmp(&other.integer()?),
        }
    }

    fn integer(&self) -> Option<i64> {
        match *self {
            Self::Int32(integer) => Some(integer.into()),
            Self::Int64(integer) => Some(integer),
            _ => None,
        }
    }
}

/// Digits that are too many for a double are refused, and not taken for infinity.
fn parse_double(text: &str) -> Option<f64> {
    let has_digits = || text.bytes().any(|byte| byte.is_ascii_digit());
    (text.parse().ok()).filter(|double: &f64| double.is_finite() || !has_digits())
}

fn special_name(double: f64) -> Option<&'static str> {
    let is_it = |special: f64| special == double || special.is_nan() && double.is_nan();
    (SPECIAL_DOUBLES.into_iter()).find_map(|(name, special)| is_it(special).then_some(name))
}
