//! How indexing, vector and full-text policies spell paths.

use lumbung_json::{Node, Path, Step, Value};

/// Deeper than any item that Cosmos DB accepts, and shallow enough to recurse over.
pub(crate) const DEPTH_MAX: usize = 200;

/// Reads an included or excluded path, and whether it takes in the subtree.
pub(crate) fn parse_rule(text: &str) -> Result<(Path, bool), &'static str> {
    match (text.strip_suffix("/*"), text.strip_suffix("/?")) {
        _ if text == "/" => Ok((Path::new(), true)),
        (Some(stem), _) => Ok((parse_path(stem)?, true)),
        (_, Some(stem)) if !stem.is_empty() => Ok((parse_path(stem)?, false)),
        _ => Err("it must end in /* or, after a name, in /?"),
    }
}

/// Reads `/a/"b c"/[]`, or says what is wrong with it.
pub(crate) fn parse_path(mut text: &str) -> Result<Path, &'static str> {
    let mut path = Path::new();
    while !text.is_empty() {
        if path.len() == DEPTH_MAX {
            return Err("it is nested too deeply");
        }
        text = text
            .strip_prefix('/')
            .ok_or("each step must start with /")?;
        let name = text.split_once('/').map_or(text, |(name, _)| name);
        let (step, length) = match name {
            "" => return Err("a step is empty"),
            "[]" => (Step::AnyElement, name.len()),
            _ if name.starts_with('"') => match Node::new(text.as_bytes()).read_at(&[]) {
                Ok((Value::String(name), length)) => (Step::Member(name), length),
                _ => return Err("a quoted name is not a valid JSON string"),
            },
            _ if name.contains(['*', '?', '"', '[', ']']) => {
                return Err("a name with *, ?, [, ] or \" in it needs double quotes");
            }
            _ => (name.into(), name.len()),
        };
        path.push(step);
        text = text.split_at(length).1;
    }
    Ok(path)
}

/// Reads a path that leads through objects only.
pub(crate) fn member_path(text: &str) -> Result<Path, &'static str> {
    match parse_path(text)? {
        path if path.is_empty() => Err("it is empty"),
        path if path.contains(&Step::AnyElement) => Err("it must not lead through an array"),
        path => Ok(path),
    }
}
