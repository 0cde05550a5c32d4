//! Items and query results as the caller's own types.
//!
//! A struct is shown only the system properties that it has fields for. So one that denies unknown
//! fields fits, and one that names none is read straight from the stored bytes.

use std::fmt;

use lumbung_json::{Object, Value};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use super::output::{Item, Shown};
use crate::error::{Error, Result};

impl Item {
    /// The item as a value of any type. It fails with [`TypeMismatch`](crate::ErrorKind::TypeMismatch).
    ///
    /// Fields named `_etag`, `_ts`, `_rid` or `_self` get those properties, and a type that denies
    /// unknown fields is not shown the others. A map or a `serde_json::Value` gets them all.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let parsed = showing(|shown| {
            if shown == Shown::NONE {
                return from_json(self.body());
            }
            let mut json = Vec::new();
            self.borrowed().write_showing(shown, &mut json);
            from_json(&json)
        });
        parsed.map_err(|cause| Error::type_mismatch(Some(self.id()), cause))
    }
}

/// A query's result. If it is an object, it may be an item that was copied or projected.
pub(crate) fn parse_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    let parse = |value: &Value| -> serde_json::Result<T> {
        let mut json = Vec::with_capacity(128);
        value.write_json(&mut json);
        from_json(&json)
    };
    let object = value.as_object();
    let parsed =
        match object.filter(|object| object.iter().any(|(name, _)| Shown::NONE.hides(name))) {
            Some(object) => showing(|shown| {
                let members = object.iter().filter(|(name, _)| !shown.hides(name));
                parse(&Value::Object(Object::from_unique(
                    members.cloned().collect(),
                )))
            }),
            None => parse(value),
        };
    let id = || object?.get("id")?.as_str();
    parsed.map_err(|cause| {
        let fits_alone = |object: &Object| {
            object.len() == 1 && object.iter().all(|(_, only)| parse(only).is_ok())
        };
        let cause = match object.is_some_and(fits_alone) {
            true => de::Error::custom(format_args!(
                "{cause}; write SELECT VALUE to get the one value without its name"
            )),
            false => cause,
        };
        Error::type_mismatch(id(), cause)
    })
}

fn from_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    // The limits on the nesting of items and of results, which are higher, bound the recursion.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

/// Calls `parse` with the system properties that `T` takes.
#[inline]
fn showing<T: DeserializeOwned>(
    parse: impl Fn(Shown) -> serde_json::Result<T>,
) -> serde_json::Result<T> {
    if let Err(Fields(Some(fields))) = T::deserialize(FieldsProbe) {
        return parse(Shown::those(|name| fields.contains(&name)));
    }
    // A map, a tagged enum or a struct with a flattened field does not say what it takes. If it
    // refuses a property, serde's message lists the fields that it expected instead.
    parse(Shown::ALL).or_else(|refusal| {
        let message = refusal.to_string();
        if !message.starts_with("unknown field") && !message.contains("untagged enum") {
            return Err(refusal);
        }
        let (_, expected) = message.split_once("expected").unwrap_or_default();
        parse(Shown::those(|name| {
            expected.split('`').any(|field| field == name)
        }))
    })
}

/// Learns a struct's field names: it fails with them as soon as the type asks for its data.
struct FieldsProbe;

#[derive(Debug)]
struct Fields(Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldsProbe {
    type Error = Fields;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, Fields> {
        Err(Fields(None))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        _: V,
    ) -> std::result::Result<V::Value, Fields> {
        Err(Fields(Some(fields)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> std::result::Result<V::Value, Fields> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl de::Error for Fields {
    fn custom<M>(_: M) -> Self {
        Self(None)
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl std::error::Error for Fields {}
