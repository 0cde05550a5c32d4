//! Checks a patch, and applies its operations.

use super::operation::{Action, PatchOperation};
use super::place::Place;
use crate::error::{Error, PATCH_OPERATIONS_MAX, Result, excerpt};
use crate::number::Number;

/// Applies 1 to 10 operations to a JSON text, in order. It enforces no limit on size or nesting.
pub fn apply_patch(body: &[u8], operations: &[PatchOperation]) -> Result<Vec<u8>> {
    let mut text = body.to_vec();
    for_each(operations, |operation| apply(&mut text, operation))?;
    Ok(text)
}

/// Refuses a patch with too many operations, a path that is no JSON Pointer, or one for whose names
/// `check_path` gives a reason.
pub fn check_patch(
    operations: &[PatchOperation],
    check_path: impl Fn(&[String]) -> Result<(), String>,
) -> Result<()> {
    for_each(operations, |operation| {
        operation
            .paths()
            .try_for_each(|path| check_path(&parse_pointer(path)?))
    })
}

/// Checks the number of operations, and names the one for which `step` fails.
fn for_each(
    operations: &[PatchOperation],
    mut step: impl FnMut(&PatchOperation) -> Result<(), String>,
) -> Result<()> {
    let count = operations.len();
    if !(1..=PATCH_OPERATIONS_MAX).contains(&count) {
        return Err(Error::PatchOperationCount { count });
    }
    (1..).zip(operations).try_for_each(|(number, operation)| {
        step(operation).map_err(|reason| Error::InvalidPatch {
            number,
            path: excerpt(&operation.path),
            reason,
        })
    })
}

fn apply(text: &mut Vec<u8>, operation: &PatchOperation) -> Result<(), String> {
    let pointer = parse_pointer(&operation.path)?;
    let find = |text: &[u8]| Place::find(text, &pointer);
    match &operation.action {
        Action::Add(value) => find(text)?.add(text, value.json()?),
        Action::Set(value) => find(text)?.set(text, value.json()?),
        Action::Replace(value) => match find(text)? {
            place if place.value.is_some() => place.set(text, value.json()?),
            _ => return Err("there is nothing to replace; use set to create it".into()),
        },
        Action::Remove => {
            let removed = find(text)?.remove(text);
            removed.ok_or("there is nothing to remove; check the path")?;
        }
        Action::Incr(amount) => {
            let place = find(text)?;
            let current = place.value.clone().and_then(|value| text.get(value));
            let sum = increment(current, amount.json()?)?;
            place.set(text, &sum);
        }
        Action::Move { from } => move_value(text, from, &pointer)?,
    }
    Ok(())
}

fn move_value(text: &mut Vec<u8>, from: &str, target: &[String]) -> Result<(), String> {
    let at_source = |reason: String| format!("from {:?}: {reason}", excerpt(from));
    let source = parse_pointer(from).map_err(at_source)?;
    let place = Place::find(text, &source).map_err(|miss| at_source(miss.into()))?;
    if source == target && place.value.is_some() {
        return Ok(());
    }
    let value = place.remove(text);
    let value =
        value.ok_or_else(|| at_source("there is nothing to move; check the path".into()))?;
    if target.starts_with(&source) {
        return Err("a value cannot move into itself; choose a path outside it".into());
    }
    Place::find(text, target)?.add(text, &value);
    Ok(())
}

pub(super) fn increment(current: Option<&[u8]>, amount_json: &[u8]) -> Result<Vec<u8>, String> {
    let parse = |json| Number::parse(str::from_utf8(json).ok()?);
    let amount = parse(amount_json).ok_or("the amount must be a finite number")?;
    let Some(current) = current else {
        return Ok(amount_json.to_vec());
    };
    let current = parse(current).ok_or("the value is not a number; use set instead")?;
    let exact = current.as_integer().zip(amount.as_integer());
    let exact = exact.and_then(|(a, b)| {
        // A signed counter must not drift to where its owner can no longer read it.
        let signed = |n: i128| i64::try_from(n).is_ok();
        let fits = signed(a + b) || (!(signed(a) && signed(b)) && u64::try_from(a + b).is_ok());
        fits.then_some(a + b)
    });
    let double = current.as_f64() + amount.as_f64();
    let overflow = |kind| format!("{current} + {amount} overflows {kind}; use a smaller amount");
    let sum = match exact {
        Some(sum) => Number::from_i128(sum),
        None if current.is_exact_integer() && amount.is_exact_integer() => {
            return Err(overflow("a 64-bit integer"));
        }
        _ if double.is_finite() => Number::Float(double),
        _ => return Err(overflow("a double")),
    };
    Ok(sum.canonical().into_bytes())
}

/// Splits a JSON Pointer that a patch may use into its unescaped names.
fn parse_pointer(path: &str) -> Result<Vec<String>, String> {
    let path = path.strip_prefix('/').ok_or("start the path with '/'")?;
    let mut escapes = path.split('~').skip(1);
    if !escapes.all(|after| after.starts_with(['0', '1'])) {
        return Err("write '~' in a name as '~0', and '/' as '~1'".into());
    }
    let unescape = |name: &str| name.replace("~1", "/").replace("~0", "~");
    Ok(path.split('/').map(unescape).collect())
}
