//! Reads the bodies that clients send.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::names::{TABLE_NAME, TYPE_SUFFIX};
use crate::error::{Code, Result, TableError, excerpt};
use crate::json;
use crate::model::{EdmType, PARTITION_KEY, PROPERTIES_MAX, Property, ROW_KEY, TIMESTAMP, Value};

const NAME_CHARACTERS_MAX: usize = 255;
/// Room for each property's type, and for other annotations and nulls.
const MEMBERS_MAX: usize = 4 * PROPERTIES_MAX;

/// An entity as a body gives it. An address may give the keys instead.
#[derive(Debug, Default)]
pub(crate) struct SentEntity {
    pub(crate) partition_key: Option<String>,
    pub(crate) row_key: Option<String>,
    /// Without those that are null.
    pub(crate) properties: Vec<Property<'static>>,
}

pub(crate) fn read_entity(body: &[u8]) -> Result<SentEntity> {
    let members = read_object(body)?;
    let mut by_name = BTreeMap::new();
    for (name, json) in &members {
        if by_name.insert(&**name, *json).is_some() {
            let message = format!("the body has {:?} twice", excerpt(name));
            return Err(Code::DuplicatePropertiesSpecified.because(message));
        }
    }
    let mut entity = SentEntity::default();
    for (name, json) in &members {
        let is_annotation = name.starts_with("odata.") || name.contains("@odata.");
        if is_annotation || name == TIMESTAMP || *json == "null" {
            continue;
        }
        check_name(name)?;
        let annotation = by_name.get(&*[name, TYPE_SUFFIX].concat()).copied();
        match (&**name, read_value(name, json, annotation)?) {
            (PARTITION_KEY, Value::String(text)) => entity.partition_key = Some(text),
            (ROW_KEY, Value::String(text)) => entity.row_key = Some(text),
            (PARTITION_KEY | ROW_KEY, _) => {
                return Err(TableError::invalid(format!("the {name} must be a string")));
            }
            (_, value) => entity.properties.push(Property {
                name: name.to_string().into(),
                value,
            }),
        }
    }
    Ok(entity)
}

pub(crate) fn read_table_name(body: &[u8]) -> Result<String> {
    let members = read_object(body)?;
    let member = members.iter().find(|(name, _)| name == TABLE_NAME);
    let name = member.and_then(|(_, json)| json::string(json));
    let missing = || format!("the body needs a string for {TABLE_NAME}");
    Ok((name.ok_or_else(|| Code::PropertiesNeedValue.because(missing()))?).into())
}

/// Each name, with the JSON of its value.
fn read_object(body: &[u8]) -> Result<Vec<(Cow<'_, str>, &str)>> {
    let invalid = |what: &str| TableError::invalid(format_args!("the body {what}"));
    let text = str::from_utf8(body).map_err(|_| invalid("is not UTF-8"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str::<IgnoredAny>(text)
        .map_err(|cause| invalid(&format!("is not JSON: {cause}")))?;
    let members = json::members(text).ok_or_else(|| invalid("is no JSON object"))?;
    let members = (members.take(MEMBERS_MAX + 1)).map(|(name, value)| Some((name?, value)));
    let members = (members.collect::<Option<Vec<_>>>())
        .ok_or_else(|| invalid("has a name that is not Unicode"))?;
    if members.len() > MEMBERS_MAX {
        let message = format!("the body has more than {MEMBERS_MAX} members");
        return Err(Code::TooManyProperties.because(message));
    }
    Ok(members)
}

fn check_name(name: &str) -> Result<()> {
    let shown = excerpt(name);
    if name.chars().nth(NAME_CHARACTERS_MAX).is_some() {
        return Err(Code::PropertyNameTooLong.because(format_args!(
            "the name that begins with {shown:?} has more than {NAME_CHARACTERS_MAX} characters"
        )));
    }
    let begins_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if !begins_well || name.contains(char::is_control) {
        let message =
            format!("the name {shown:?} is empty, begins with a digit, or has a control character");
        return Err(Code::PropertyNameInvalid.because(message));
    }
    Ok(())
}

fn read_value(name: &str, json: &str, annotation: Option<&str>) -> Result<Value> {
    let invalid = |what: &str| TableError::invalid(format!("the property {name:?} {what}"));
    let edm_type = match annotation.filter(|json| *json != "null") {
        Some(annotation) => {
            let given = json::string(annotation).unwrap_or_default();
            (EdmType::ALL.into_iter().find(|known| known.name() == given))
                .ok_or_else(|| invalid(&format!("has the unknown type {:?}", excerpt(&given))))?
        }
        None => implied_type(json).map_err(invalid)?,
    };
    Value::from_json(edm_type, json)
        .ok_or_else(|| invalid(&format!("is no valid {}", edm_type.name())))
}

fn implied_type(json: &str) -> std::result::Result<EdmType, &'static str> {
    match json.bytes().next() {
        Some(b'"') => Ok(EdmType::String),
        Some(b't' | b'f') => Ok(EdmType::Boolean),
        Some(b'{' | b'[') => Err("is an object or an array, which an entity cannot hold"),
        _ if json.parse::<i32>().is_ok() => Ok(EdmType::Int32),
        _ if json.contains(['.', 'e', 'E']) => Ok(EdmType::Double),
        // JavaScript sends a large whole double as bare digits.
        _ if (json.parse::<f64>()).is_ok_and(|double| double.to_string() == json) => {
            Ok(EdmType::Double)
        }
        _ => Err("would be rounded as a double; give it the type Edm.Int64"),
    }
}
