//! One pass over JSON text that reports each value with its path.

use jiter::{Jiter, Peek};

use super::path::{DEPTH_MAX, ELEMENT};
use super::{Error, Value};

pub(super) trait Visitor {
    /// The visitor's own name for a path.
    type At: Copy;

    /// Steps down from `parent`, or returns `None` to skip the value there.
    fn enter(&mut self, parent: Self::At, label: &[u8]) -> Option<Self::At>;

    /// A container comes before its contents. A leaf is a scalar or an empty container.
    fn value(&mut self, at: Self::At, value: Value<'_>, is_leaf: bool);
}

/// Visits the members of the object in `text`, but not the object itself.
pub(super) fn visit_item<V: Visitor>(
    text: &[u8],
    visitor: &mut V,
    root: V::At,
) -> Result<(), Error> {
    let mut json = Jiter::new(text);
    let first = json
        .next_object()?
        .map(|name| visitor.enter(root, name.as_bytes()));
    visit_members(&mut json, visitor, root, first, 1)?;
    Ok(json.finish()?)
}

/// `next` is the member whose name has just been read, if there is one.
fn visit_members<V: Visitor>(
    json: &mut Jiter<'_>,
    visitor: &mut V,
    object: V::At,
    mut next: Option<Option<V::At>>,
    depth: usize,
) -> Result<(), Error> {
    while let Some(member) = next {
        visit_value(json, visitor, member, depth)?;
        next = json
            .next_key()?
            .map(|name| visitor.enter(object, name.as_bytes()));
    }
    Ok(())
}

pub(super) fn visit_value<V: Visitor>(
    json: &mut Jiter<'_>,
    visitor: &mut V,
    at: Option<V::At>,
    depth: usize,
) -> Result<(), Error> {
    let peek = json.peek()?;
    let Some(at) = at else {
        return Ok(json.known_skip(peek)?);
    };
    let scalar = match peek {
        Peek::String => Value::String(json.known_str()?),
        Peek::True | Peek::False => Value::Bool(json.known_bool(peek)?),
        Peek::Null => json.known_null().map(|()| Value::Null)?,
        Peek::Array | Peek::Object if depth >= DEPTH_MAX => {
            return Err(Error::InvalidItem(format!(
                "it is nested over {DEPTH_MAX} levels deep"
            )));
        }
        Peek::Array => {
            let mut next = json.known_array()?;
            visitor.value(at, Value::Array, next.is_none());
            let element = next.and_then(|_| visitor.enter(at, ELEMENT));
            while next.is_some() {
                visit_value(json, visitor, element, depth + 1)?;
                next = json.array_step()?;
            }
            return Ok(());
        }
        Peek::Object => {
            let name = json.known_object()?;
            visitor.value(at, Value::Object, name.is_none());
            let first = name.map(|name| visitor.enter(at, name.as_bytes()));
            return visit_members(json, visitor, at, first, depth + 1);
        }
        _ => number(json.known_number_bytes(peek)?)
            .ok_or_else(|| Error::InvalidItem("a number is malformed".into()))?,
    };
    visitor.value(at, scalar, true);
    Ok(())
}

/// jiter's own integers stop short of 64 bits.
fn number(text: &[u8]) -> Option<Value<'static>> {
    let text = str::from_utf8(text).ok()?;
    let integer = text
        .parse()
        .map(Value::Int)
        .or_else(|_| text.parse().map(Value::UInt));
    integer.or_else(|_| text.parse().map(Value::Float)).ok()
}
