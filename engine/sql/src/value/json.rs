//! Values to and from JSON.

use std::fmt;
use std::sync::Arc;

use jiter::{Jiter, Peek};

use super::{Number, Object, VALUE_DEPTH_MAX, Value};
use crate::error::{Error, Result, bad_json};

/// Whose JSON is being read.
#[derive(Clone, Copy)]
pub(crate) enum Parse {
    /// An item's, in which no object repeats a name.
    Item,
    /// Anyone's.
    Foreign,
}

impl Value {
    /// Parses JSON text. Integers of up to 64 bits stay exact, and members keep their order.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let mut jiter = Jiter::new(json);
        let value = read_value(&mut jiter, Parse::Foreign)?;
        jiter.finish().map_err(bad_json)?;
        Ok(value)
    }

    /// Appends compact JSON, the same text as `to_string` gives.
    ///
    /// Undefined, NaN and the infinities, which no query returns, are written as `null`.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(true) => out.extend_from_slice(b"true"),
            Self::Bool(false) => out.extend_from_slice(b"false"),
            Self::Number(number) if number.as_f64().is_finite() => {
                // Writing to a vector cannot fail.
                let _ = std::io::Write::write_fmt(out, format_args!("{number}"));
            }
            Self::Undefined | Self::Null | Self::Number(_) => out.extend_from_slice(b"null"),
            Self::String(text) => write_string(text, out),
            Self::Array(array) => write_list(*b"[]", array, out, Self::write_json),
            Self::Object(object) => write_list(*b"{}", object, out, |(name, value), out| {
                write_string(name, out);
                out.push(b':');
                value.write_json(out);
            }),
        }
    }
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    // Neither a string nor a vector can make serialising fail.
    let _ = serde_json::to_writer(out, text);
}

fn write_list<T>(
    [open, close]: [u8; 2],
    parts: &[T],
    out: &mut Vec<u8>,
    write: fn(&T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(part, out);
    }
    out.push(close);
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

/// Reads the value that `jiter` stands before.
pub(crate) fn read_value(jiter: &mut Jiter<'_>, parse: Parse) -> Result<Value> {
    read(jiter, parse, 0)
}

fn read(jiter: &mut Jiter<'_>, parse: Parse, depth: usize) -> Result<Value> {
    match jiter.peek().map_err(bad_json)? {
        Peek::Array => read_array(jiter, parse, deeper(depth)?),
        Peek::Object => read_object(jiter, parse, deeper(depth)?),
        peek => read_scalar(jiter, peek),
    }
}

fn read_array(jiter: &mut Jiter<'_>, parse: Parse, depth: usize) -> Result<Value> {
    let mut elements = Vec::new();
    let mut next = jiter.known_array();
    while next.map_err(bad_json)?.is_some() {
        elements.push(read(jiter, parse, depth)?);
        next = jiter.array_step();
    }
    Ok(elements.into_iter().collect())
}

fn read_object(jiter: &mut Jiter<'_>, parse: Parse, depth: usize) -> Result<Value> {
    let mut members = Vec::new();
    let mut next = jiter.known_object();
    while let Some(name) = next.map_err(bad_json)?.map(Arc::from) {
        members.push((name, read(jiter, parse, depth)?));
        next = jiter.next_key();
    }
    Ok(Value::Object(match parse {
        Parse::Item => Object::from_unique(members),
        Parse::Foreign => members.into_iter().collect(),
    }))
}

fn read_scalar(jiter: &mut Jiter<'_>, peek: Peek) -> Result<Value> {
    match peek {
        Peek::Null => jiter.known_null().map(|()| Value::Null).map_err(bad_json),
        Peek::True | Peek::False => jiter.known_bool(peek).map(Value::Bool).map_err(bad_json),
        Peek::String => jiter.known_str().map(Value::from).map_err(bad_json),
        _ => {
            let digits = jiter.known_number_bytes(peek).map_err(bad_json)?;
            number(str::from_utf8(digits).map_err(bad_json)?)
        }
    }
}

fn number(text: &str) -> Result<Value> {
    Number::parse(text)
        .map(Value::Number)
        .ok_or_else(|| bad_json("a number is out of range"))
}

fn deeper(depth: usize) -> Result<usize> {
    if depth < VALUE_DEPTH_MAX {
        return Ok(depth + 1);
    }
    Err(Error::limit(format!(
        "JSON nests more than {VALUE_DEPTH_MAX} levels deep"
    )))
}

/// Fails only on a value that nests more than 256 levels deep or holds a number beyond doubles.
impl TryFrom<&serde_json::Value> for Value {
    type Error = Error;

    fn try_from(json: &serde_json::Value) -> Result<Self> {
        convert(json, 0)
    }
}

fn convert(json: &serde_json::Value, depth: usize) -> Result<Value> {
    use serde_json::Value as Json;
    match json {
        Json::Null => Ok(Value::Null),
        Json::Bool(truth) => Ok(Value::Bool(*truth)),
        Json::Number(json) => number(&json.to_string()),
        Json::String(text) => Ok(text.as_str().into()),
        Json::Array(elements) => {
            let depth = deeper(depth)?;
            elements
                .iter()
                .map(|element| convert(element, depth))
                .collect()
        }
        Json::Object(object) => {
            let depth = deeper(depth)?;
            let mut members = Vec::with_capacity(object.len());
            for (name, value) in object {
                members.push((name.as_str().into(), convert(value, depth)?));
            }
            Ok(Value::Object(Object::from_unique(members)))
        }
    }
}
