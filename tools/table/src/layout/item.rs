//! An entity is an item like `{"id":"7","$pk":"east","$id":"7","kg":{"$t":16,"$v":40}}`.
//!
//! Other members, which only another API can have written, are no properties. A merge keeps them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lumbung::Item;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ID_MEMBER, PARTITION_KEY_MEMBER, ROW_KEY_MEMBER};
use crate::error::{Code, Result, TableError, excerpt};
use crate::json::{self, Member, ObjectWriter};
use crate::model::{
    DateTime, EdmType, Entity, Key, PARTITION_KEY, PROPERTIES_MAX, Property, ROW_KEY, TIMESTAMP,
    Value,
};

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

#[derive(Deserialize)]
struct Typed<'a> {
    #[serde(rename = "$t", borrow)]
    number: Option<&'a RawValue>,
    #[serde(rename = "$v", borrow)]
    value: Option<&'a RawValue>,
}

/// The time of the commit. Its seventh digit comes from the LSN, which parts the versions of one
/// microsecond. So a write through any API gives the entity a new etag.
pub(crate) fn timestamp(item: &Item) -> DateTime {
    DateTime::from_unix_micros(item.ts_micros(), item.lsn())
}

pub(crate) fn decode(item: &Item) -> Result<Entity> {
    let members = members(item)?;
    let (mut partition, mut properties) = (None, Vec::with_capacity(members.len()));
    for (member, json) in &members {
        if member == PARTITION_KEY_MEMBER {
            partition = json::string(json);
        } else if let Some(name) = property_name(member)
            && let Some(typed) = typed(json)
        {
            let malformed =
                || not_an_entity(item, &format!("{:?} is no typed value", excerpt(name)));
            properties.push(Property {
                name: name.into(),
                value: decode_value(typed).ok_or_else(malformed)?,
            });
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
    properties: &[Property],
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
    for (member, old) in merged_into.map_or(Ok(Vec::new()), members)? {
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
fn property_name(member: &str) -> Option<&str> {
    match member.strip_prefix(ESCAPE) {
        Some(name) => needs_escape(name).then_some(name),
        None if [PARTITION_KEY, ROW_KEY, TIMESTAMP].contains(&member) => None,
        None => (!needs_escape(member)).then_some(member),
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
    out.extend_from_slice(br#"{"$t":"#);
    json::write(out, &(value.edm_type() as u8));
    out.extend_from_slice(br#","$v":"#);
    match value {
        Value::DateTime(time) => json::write(out, &ticks_text(*time)),
        Value::Int64(integer) => json::write(out, integer),
        _ => value.write_json(out),
    }
    out.push(b'}');
}

/// The JSON of `$t` and of `$v`, if this is an object with either.
fn typed(json: &str) -> Option<[&str; 2]> {
    let typed: Typed<'_> = (json.starts_with('{')).then(|| serde_json::from_str(json).ok())??;
    let halves = [typed.number, typed.value];
    (halves.iter().any(Option::is_some)).then(|| halves.map(|half| half.map_or("", RawValue::get)))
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

fn members(item: &Item) -> Result<Vec<Member<'_>>> {
    json::members(item.body(), usize::MAX).map_err(|cause| not_an_entity(item, &cause.to_string()))
}

fn not_an_entity(item: &Item, reason: &str) -> TableError {
    Code::InternalError.because(format_args!(
        "the item {:?} of partition {} is no entity: {reason}; replace or delete it",
        item.id(),
        item.partition_key()
    ))
}
