//! The path of a request: `[/ACCOUNT]/RESOURCE`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::error::{Result, TableError, excerpt, phrase};
use crate::filter::quoted;
use crate::model::{Key, PARTITION_KEY, ROW_KEY};
use crate::odata::TABLES;

const BATCH: &str = "$batch";
const TABLE_NAME_CHARACTERS_MAX: usize = 254;

pub(super) struct Address {
    pub(super) account: Option<String>,
    pub(super) resource: Resource,
}

pub(super) enum Resource {
    /// `Tables`
    Tables,
    /// `Tables('NAME')`
    Table(String),
    /// `NAME` or `NAME()`
    Entities(String),
    /// `NAME(PartitionKey='A',RowKey='B')`
    Entity(String, Key),
    /// `$batch`
    Batch,
}

impl Address {
    pub(super) fn parse(path: &str) -> Result<Self> {
        let parse = || {
            // Some clients put a slash of their own behind that of the endpoint.
            let mut segments = path.split('/').filter(|segment| !segment.is_empty());
            let resource = Resource::parse(&decode(segments.next_back()?)?)?;
            let account = match segments.next() {
                Some(name) => Some(decode(name)?.into()),
                None => None,
            };
            (segments.next().is_none()).then_some(Self { account, resource })
        };
        let address = parse().ok_or_else(|| {
            TableError::invalid(format_args!(
                "{} The path {:?} names no table or entity",
                phrase::INVALID_URL,
                excerpt(path)
            ))
        })?;
        if let Resource::Table(name) | Resource::Entities(name) | Resource::Entity(name, _) =
            &address.resource
        {
            check_table_name(name)?;
        }
        Ok(address)
    }
}

impl Resource {
    fn parse(text: &str) -> Option<Self> {
        let (name, keys) = match text.split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')')?),
            None => (text, ""),
        };
        Some(match (name, keys) {
            (BATCH, "") => Self::Batch,
            (_, "") if name.eq_ignore_ascii_case(TABLES) => Self::Tables,
            _ if name.eq_ignore_ascii_case(TABLES) => match quoted(keys)? {
                (table, "") => Self::Table(table),
                _ => return None,
            },
            (_, "") => Self::Entities(name.into()),
            _ => Self::Entity(name.into(), parse_key(keys)?),
        })
    }
}

/// `PartitionKey='A',RowKey='B'`, in either order.
fn parse_key(text: &str) -> Option<Key> {
    fn pair(text: &str) -> Option<(&str, String, &str)> {
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = quoted(rest.trim_start())?;
        Some((name.trim(), value, rest.trim_start()))
    }
    let (first_name, first, rest) = pair(text)?;
    let (second_name, second, rest) = pair(rest.strip_prefix(',')?)?;
    let (partition, row) = match (first_name, second_name, rest) {
        (PARTITION_KEY, ROW_KEY, "") => (first, second),
        (ROW_KEY, PARTITION_KEY, "") => (second, first),
        _ => return None,
    };
    Some(Key { partition, row })
}

/// Cosmos DB's rule, and no character or name that an address would read as something else.
pub(crate) fn check_table_name(name: &str) -> Result<()> {
    let reason = if name.is_empty() || name.chars().nth(TABLE_NAME_CHARACTERS_MAX).is_some() {
        format!("must have 1 to {TABLE_NAME_CHARACTERS_MAX} characters")
    } else if name.contains(|found: char| found.is_control() || "/\\#?()'".contains(found)) {
        "may not contain a slash, a backslash, #, ?, a parenthesis, a single quote or a control character".into()
    } else if name.ends_with(' ') {
        "may not end with a blank".into()
    } else if name.eq_ignore_ascii_case(TABLES) || [BATCH, ".", ".."].contains(&name) {
        "is reserved".into()
    } else {
        return Ok(());
    };
    Err(TableError::invalid(format_args!(
        "{} The table name {:?} {reason}",
        phrase::INVALID_VALUE,
        excerpt(name)
    )))
}

/// `None` unless the escapes are UTF-8.
pub(super) fn decode(text: &str) -> Option<Cow<'_, str>> {
    percent_decode_str(text).decode_utf8().ok()
}
