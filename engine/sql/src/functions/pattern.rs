//! Functions of regular expressions.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::{Arguments, Env, Function, metered};
use crate::error::{Error, Result};
use crate::value::Value;

const COMPILED_BYTES_MAX: usize = 2 << 20;
const PATTERN_BYTES_MAX: usize = 32 << 10;
const COMPILE_WORK: usize = 20_000;

pub(super) static TABLE: &[Function] = &[
    metered("REGEXMATCH", 2..=3, |env, a| {
        Ok(prepare(env, a)?.map(|(text, regex)| regex.is_match(text).into()))
    }),
    metered("REGEXEXTRACT", 2..=4, |env, a| {
        Ok(extract(env, a, 1)?.and_then(|mut found| found.pop()))
    }),
    metered("REGEXEXTRACTALL", 2..=4, |env, a| {
        Ok(extract(env, a, usize::MAX)?.map(Value::from_iter))
    }),
];

/// Takes the arguments text, pattern and modifiers, and pays for one search.
fn prepare<'v>(env: &mut Env<'_>, a: &'v [Value]) -> Result<Option<(&'v str, Arc<Regex>)>> {
    let (Some(text), Some(pattern), Some(modifiers)) =
        (a.text(0), a.text(1), a.or(2, "", Value::as_str))
    else {
        return Ok(None);
    };
    if !modifiers.chars().all(|modifier| "imsx".contains(modifier)) {
        return Ok(None);
    }
    env.budget.read(text.len().saturating_mul(pattern.len()))?;
    let key = [1, 2].map(|index| a.get(index).cloned().unwrap_or_default());
    let regex = env.regexes.get_or_make(key, |_| {
        env.budget.spend(COMPILE_WORK)?;
        compile(pattern, modifiers)
    })?;
    Ok(Some((text, regex)))
}

fn compile(pattern: &str, modifiers: &str) -> Result<Regex> {
    if pattern.len() > PATTERN_BYTES_MAX {
        return Err(Error::limit(format!(
            "a regular expression may have at most {PATTERN_BYTES_MAX} bytes"
        )));
    }
    RegexBuilder::new(pattern)
        .case_insensitive(modifiers.contains('i'))
        .multi_line(modifiers.contains('m'))
        .dot_matches_new_line(modifiers.contains('s'))
        .ignore_whitespace(modifiers.contains('x'))
        .size_limit(COMPILED_BYTES_MAX)
        .nest_limit(32)
        .build()
        .map_err(|cause| Error::invalid(format!("the regular expression cannot be used: {cause}")))
}

/// The text that a group, the fourth argument, takes in each of the first matches.
fn extract(env: &mut Env<'_>, a: &[Value], matches_max: usize) -> Result<Option<Vec<Value>>> {
    let (Some((text, regex)), Some(group)) = (prepare(env, a)?, a.or(3, 0, Value::as_usize)) else {
        return Ok(None);
    };
    let (mut found, mut bytes) = (Vec::new(), 0);
    for captures in regex.captures_iter(text).take(matches_max) {
        // Each search may look through the rest of the text.
        env.budget.spend(1 + text.len() / 4096)?;
        let value = captures
            .get(group)
            .map_or(Value::Undefined, |part| part.as_str().into());
        bytes += value.memory_bytes();
        env.budget.allow(bytes)?;
        found.push(value);
    }
    Ok(Some(found))
}
