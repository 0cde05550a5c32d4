//! An entity is an item like `{"id":"7","$pk":"east","$id":"7","kg":{"$t":16,"$v":40}}`.
//!
//! Other members, which only another API can have written, are no properties. A merge keeps them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lumbung::Item;

use crate::error::{Code, Result, TableError, excerpt};
use crate::json::{self, ObjectWriter};
use crate::model::{
    DateTime, EdmType, Entity, Key, PARTITION_KEY, PROPERTIES_MAX, Property, ROW_KEY, TIMESTAMP,
    Value,
};

/// The members of an item that hold an entity's keys. The row key is in both of the last two.
pub(super) const PARTITION_KEY_MEMBER: &str = "$pk";
pub(super) const ID_MEMBER: &str = "id";
pub(super) const ROW_KEY_MEMBER: &str = "$id";
/// The members of a property's object.
pub(super) const TYPE_MEMBER: &str = "$t";
pub(super) const VALUE_MEMBER: &str = "$v";

/// Goes before the name of a property that would mean something else in an item.
const ESCAPE: &str = "$$";
/// Such names, besides those that begin with `$`.
const RESERVED_NAMES: [&str; 8] = [
    ID_MEMBER,
    "ttl",
    "_rid",
    "_self",
    "_etag",
    "_ts",
    "_attachments",
    "_lsn",
];

/// What [`encode_value`] writes before a value's type, and before the value.
const BEFORE_TYPE: &str = r#"{"$t":"#;
const BEFORE_VALUE: &str = r#","$v":"#;

/// The time of the commit. Its seventh digit comes from the LSN, which parts the versions of one
/// microsecond. So a write through any API gives the entity a new etag.
pub(crate) fn timestamp(item: &Item) -> DateTime {
    DateTime::from_unix_micros(item.ts_micros(), item.lsn())
}

pub(crate) fn decode(item: &Item) -> Result<Entity<'_>> {
    const PROPERTIES_USUAL: usize = 12;
    let (mut partition, mut properties) = (None, Vec::with_capacity(PROPERTIES_USUAL));
    for member in members(item)? {
        let (member, json) = member?;
        if member == PARTITION_KEY_MEMBER {
            partition = json::string(json);
        } else if let Some(typed) = typed(json)
            && let Some(name) = property_name(member)
        {
            let Some(value) = decode_value(typed) else {
                let reason = format!("{:?} is no typed value", excerpt(&name));
                return Err(not_an_entity(item, &reason));
            };
            properties.push(Property { name, value });
        }
    }
    let partition = partition.ok_or_else(|| not_an_entity(item, "its $pk is no string"))?;
    Ok(Entity {
        key: Key {
            partition: partition.into(),
            row: item.id().into(),
        },
        timestamp: timestamp(item),
        properties,
    })
}

/// The item that has `properties`, and whatever else `merged_into` has.
pub(crate) fn encode(
    key: &Key,
    properties: &[Property<'_>],
    merged_into: Option<&Item>,
) -> Result<Vec<u8>> {
    const BYTES_USUAL: usize = 1024;
    let mut json = Vec::with_capacity(BYTES_USUAL);
    let mut object = ObjectWriter::new(&mut json);
    object.member(ID_MEMBER, &key.row);
    object.member(PARTITION_KEY_MEMBER, &key.partition);
    object.member(ROW_KEY_MEMBER, &key.row);

    let given = (properties.iter()).map(|new| (member_name(&new.name), &new.value));
    let (mut unwritten, mut count) = (BTreeMap::from_iter(given.clone()), properties.len());
    for member in merged_into.map(members).transpose()?.into_iter().flatten() {
        let (member, old) = member?;
        if let Some(new) = unwritten.remove(&*member) {
            encode_value(new, object.name(&member));
        } else if ![ID_MEMBER, PARTITION_KEY_MEMBER, ROW_KEY_MEMBER].contains(&&*member) {
            object.name(&member).extend_from_slice(old.as_bytes());
            count += 1;
        }
    }
    for (member, new) in given.filter(|(member, _)| unwritten.contains_key(member)) {
        encode_value(new, object.name(&member));
    }
    object.end();
    if count > PROPERTIES_MAX {
        let message =
            format!("the entity would have {count} properties; use up to {PROPERTIES_MAX}");
        return Err(Code::TooManyProperties.because(message));
    }
    Ok(json)
}

/// The member in which an item keeps this property.
pub(super) fn member_name(property: &str) -> Cow<'_, str> {
    match needs_escape(property) {
        true => [ESCAPE, property].concat().into(),
        false => property.into(),
    }
}

/// The inverse of [`member_name`].
fn property_name(member: Cow<'_, str>) -> Option<Cow<'_, str>> {
    match member.strip_prefix(ESCAPE) {
        Some(name) => needs_escape(name).then(|| name.to_owned().into()),
        None if [PARTITION_KEY, ROW_KEY, TIMESTAMP].contains(&&*member) => None,
        None => (!needs_escape(&member)).then_some(member),
    }
}

fn needs_escape(name: &str) -> bool {
    name.starts_with('$') || RESERVED_NAMES.contains(&name)
}

/// Ticks of one width, which sort as text.
pub(super) fn ticks_text(time: DateTime) -> String {
    format!("{:020}", time.ticks())
}

fn encode_value(value: &Value, out: &mut Vec<u8>) {
    out.extend_from_slice(BEFORE_TYPE.as_bytes());
    json::write(out, &(value.edm_type() as u8));
    out.extend_from_slice(BEFORE_VALUE.as_bytes());
    match value {
        Value::DateTime(time) => json::write(out, &ticks_text(*time)),
        Value::Int64(integer) => json::write(out, integer),
        _ => value.write_json(out),
    }
    out.push(b'}');
}

/// The JSON of `$t` and of `$v`, if this is an object with either.
fn typed(json: &str) -> Option<[&str; 2]> {
    let as_written = || {
        let (number, rest) = json::split_value(json.strip_prefix(BEFORE_TYPE)?);
        let (value, rest) = json::split_value(rest.strip_prefix(BEFORE_VALUE)?);
        (rest == "}").then_some([number, value])
    };
    as_written().or_else(|| {
        let get = |wanted| json::members(json)?.find(|(name, _)| name.as_deref() == Some(wanted));
        let halves = [TYPE_MEMBER, VALUE_MEMBER].map(|name| get(name).map_or("", |found| found.1));
        Some(halves).filter(|halves| *halves != ["", ""])
    })
}

/// Takes a value only in the form that [`encode_value`] gives it, since a plan finds no other.
fn decode_value([number, json]: [&str; 2]) -> Option<Value> {
    let number: u8 = number.parse().ok()?;
    let edm_type = (EdmType::ALL.into_iter()).find(|known| *known as u8 == number)?;
    if edm_type == EdmType::DateTime {
        let ticks = json::string(json).filter(|ticks| ticks.len() == 20)?;
        return DateTime::from_ticks(ticks.parse().ok()?).map(Value::DateTime);
    }
    let value = Value::from_json(edm_type, json)?;
    let is_canonical = match &value {
        Value::String(_) | Value::Binary(_) => true,
        Value::Guid(_) => json.len() == 38 && !json.contains(char::is_uppercase),
        Value::Double(double) if !double.is_finite() => {
            let mut canonical = Vec::new();
            value.write_json(&mut canonical);
            canonical == json.as_bytes()
        }
        _ => !json.starts_with('"'),
    };
    is_canonical.then_some(value)
}

fn members(item: &Item) -> Result<impl Iterator<Item = Result<(Cow<'_, str>, &str)>>> {
    let unreadable = || not_an_entity(item, "it is not Unicode");
    let members =
        (str::from_utf8(item.body()).ok().and_then(json::members)).ok_or_else(unreadable)?;
    Ok(members.map(move |(name, json)| Ok((name.ok_or_else(unreadable)?, json))))
}

fn not_an_entity(item: &Item, reason: &str) -> TableError {
    Code::InternalError.because(format_args!(
        "the item {:?} of partition {} is no entity: {reason}; replace or delete it",
        item.id(),
        item.partition_key()
    ))
}
