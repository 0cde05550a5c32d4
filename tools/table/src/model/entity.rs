//! An entity: two keys, the time of its last write, and its own properties.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::percent_decode_str;

use super::date_time::DateTime;
use super::value::Value;
use crate::error::{Code, Result, TableError, excerpt, phrase};

pub(crate) const PARTITION_KEY: &str = "PartitionKey";
pub(crate) const ROW_KEY: &str = "RowKey";
pub(crate) const TIMESTAMP: &str = "Timestamp";

/// Besides those three.
pub(crate) const PROPERTIES_MAX: usize = 1024;

const ETAG_START: &str = "W/\"datetime'";
const ETAG_END: &str = "'\"";

/// What tells an entity from the others of its table, and orders it among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) partition: String,
    pub(crate) row: String,
}

impl Key {
    pub(crate) const PARTITION_BYTES_MAX: usize = 1024;
    const ROW_BYTES_MAX: usize = 255;

    /// Fails unless a new entity may have it.
    pub(crate) fn check(&self) -> Result<()> {
        for (name, text, bytes_max) in [
            (PARTITION_KEY, &self.partition, Self::PARTITION_BYTES_MAX),
            (ROW_KEY, &self.row, Self::ROW_BYTES_MAX),
        ] {
            if text.is_empty() {
                let message = format!("{} Give the {name} a value", phrase::EMPTY_KEY);
                return Err(TableError::invalid(message));
            }
            if text.len() > bytes_max {
                let message = format!("the {name} has {} bytes; use up to {bytes_max}", text.len());
                return Err(Code::OutOfRangeInput.because(message));
            }
            if text.contains(|found: char| found.is_control() || "/\\#?".contains(found)) {
                return Err(Code::OutOfRangeInput.because(format_args!(
                    "the {name} {:?} may not contain /, \\, #, ? or a control character",
                    excerpt(text)
                )));
            }
        }
        Ok(())
    }

    /// The lowest key above it.
    pub(crate) fn successor(mut self) -> Self {
        self.row.push('\0');
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        let text = match name {
            PARTITION_KEY => &self.partition,
            ROW_KEY => &self.row,
            _ => return None,
        };
        Some(Cow::Owned(Value::String(text.clone())))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (partition, row) = (excerpt(&self.partition), excerpt(&self.row));
        write!(formatter, "({partition:?}, {row:?})")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Property<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) value: Value,
}

#[derive(Debug)]
pub(crate) struct Entity<'a> {
    pub(crate) key: Key,
    pub(crate) timestamp: DateTime,
    pub(crate) properties: Vec<Property<'a>>,
}

impl Entity<'_> {
    /// A key, the timestamp, or one of its own properties.
    pub(crate) fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        if name == TIMESTAMP {
            return Some(Cow::Owned(Value::DateTime(self.timestamp)));
        }
        self.key.get(name).or_else(|| {
            let own = self.properties.iter().find(|own| own.name == name)?;
            Some(Cow::Borrowed(&own.value))
        })
    }
}

/// Names one version of an entity. It is made of the timestamp alone, since SDKs compute it from
/// that where an answer has no metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Etag(pub(crate) DateTime);

impl Etag {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let time = text.strip_prefix(ETAG_START)?.strip_suffix(ETAG_END)?;
        DateTime::parse(&percent_decode_str(time).decode_utf8().ok()?).map(Self)
    }

    pub(crate) fn to_text(self) -> String {
        let time = self.0.to_string().replace(':', "%3A");
        [ETAG_START, &time, ETAG_END].concat()
    }

    /// Appends the same as a JSON string. Every entity in an answer needs this.
    pub(crate) fn write_json(self, out: &mut Vec<u8>) {
        let time = self.0.to_ascii();
        out.extend_from_slice(br#""W/\"datetime'"#);
        for piece in [&time[..13], b"%3A", &time[14..16], b"%3A", &time[17..]] {
            out.extend_from_slice(piece);
        }
        out.extend_from_slice(br#"'\"""#);
    }
}
