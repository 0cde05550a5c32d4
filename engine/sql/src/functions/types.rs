//! Functions that test and convert types.

use lumbung_json::{Number, Value};

use super::date_text;
use super::env::Env;
use super::function::{Arguments, Function, Outcome, linear, metered, unary};

pub(super) static TABLE: &[Function] = &[
    unary("IS_ARRAY", |x| Some(x.as_array().is_some().into())),
    unary("IS_BOOL", |x| Some(x.as_bool().is_some().into())),
    unary("IS_DATETIME", |x| {
        Some(x.as_str().and_then(date_text::parse).is_some().into())
    }),
    unary("IS_DEFINED", |x| Some(x.is_defined().into())),
    unary("IS_FINITE_NUMBER", |x| {
        Some(x.as_f64().is_some_and(f64::is_finite).into())
    }),
    unary("IS_INTEGER", |x| Some(x.as_i64().is_some().into())),
    unary("IS_NULL", |x| Some(matches!(x, Value::Null).into())),
    unary("IS_NUMBER", |x| Some(x.as_number().is_some().into())),
    unary("IS_OBJECT", |x| Some(x.as_object().is_some().into())),
    unary("IS_PRIMITIVE", |x| Some(x.is_scalar().into())),
    unary("IS_STRING", |x| Some(x.as_str().is_some().into())),
    metered("STRINGTOARRAY", 1..=1, |env, a| {
        composite(env, a, |x| x.as_array().is_some())
    }),
    metered("STRINGTOOBJECT", 1..=1, |env, a| {
        composite(env, a, |x| x.as_object().is_some())
    }),
    linear("STRINGTOBOOLEAN", 1..=1, |a| {
        Some(a.text(0)?.trim().parse::<bool>().ok()?.into())
    }),
    linear("STRINGTONULL", 1..=1, |a| {
        (a.text(0)?.trim() == "null").then_some(Value::Null)
    }),
    linear("STRINGTONUMBER", 1..=1, |a| {
        Some(Number::parse(a.text(0)?.trim())?.into())
    }),
    linear("TOSTRING", 1..=1, |a| match a.first()? {
        Value::Undefined => None,
        Value::Number(number) => Some(number.to_string().into()),
        text @ Value::String(_) => Some(text.clone()),
        other => Some(other.to_string().into()),
    }),
];

fn composite(env: &mut Env<'_>, a: &[Value], has_type: fn(&Value) -> bool) -> Outcome {
    let Some(json) = a.text(0) else {
        return Ok(None);
    };
    // Two bytes of text can make a whole value.
    env.budget
        .allow((json.len() / 2).saturating_mul(size_of::<Value>()))?;
    env.budget.spend(json.len() / 16)?;
    Ok(Value::from_json(json.as_bytes()).ok().filter(has_type))
}
