//! Recognises objects that wrap an array of items. They may be longer than the text in view, so
//! each is judged by the members that can be read.

use lumbung_json::{Kind, Node, Step};

/// How far down a wrapper's array is looked for.
const DEPTH_MAX: usize = 8;

/// The member of a REST response that holds its items.
pub(super) const DOCUMENTS: &str = "Documents";

/// An object's members, up to the first that is not valid JSON.
pub(crate) fn members(object: Node<'_>) -> impl Iterator<Item = (String, Node<'_>)> {
    let mut cursor = object.cursor();
    std::iter::from_fn(move || {
        let name = cursor.next_member().ok()??.to_owned();
        Some((name, object.at_offset(cursor.offset())))
    })
}

/// Whether a REST response may have this member beside its items, as it has `_rid` and `_count`.
pub(super) fn belongs_to_envelope(name: &str) -> bool {
    name.starts_with('_')
}

/// Whether the object is a REST response, and not an item that has documents of its own.
pub(super) fn is_envelope(object: Node<'_>) -> bool {
    let mut others = members(object).filter(|(name, _)| !belongs_to_envelope(name));
    let is_documents =
        |(name, value): (String, Node<'_>)| name == DOCUMENTS && value.kind() == Kind::Array;
    others.next().is_some_and(is_documents) && others.next().is_none()
}

/// If the object has no id, the JSON Pointer of an array of objects in it, or else of an empty one.
pub(super) fn array_path(object: Node<'_>) -> Option<String> {
    if members(object).any(|(name, _)| name == "id") {
        return None;
    }
    let mut firsts = [Some(Kind::Object), None].into_iter();
    firsts.find_map(|first| find_array(object, first, DEPTH_MAX))
}

fn find_array(object: Node<'_>, first: Option<Kind>, depth: usize) -> Option<String> {
    members(object).find_map(|(name, value)| {
        let below = if value.kind() == Kind::Array {
            let element = value.at(&[Step::Element(0)]).ok()?;
            (element.map(Node::kind) == first).then(String::new)?
        } else {
            find_array(value, first, depth.checked_sub(1)?)?
        };
        let name = name.replace('~', "~0").replace('/', "~1");
        Some(format!("/{name}{below}"))
    })
}
