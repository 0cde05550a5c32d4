//! Functions of GeoJSON geometries, on the globe or in the plane.

use std::sync::Arc;

use lumbung_json::{Object, Value};

use super::env::{Env, GeospatialType};
use super::function::{Function, Outcome, metered};
use super::geometry::{self, Checked, Outline, Projection, Shape};
use crate::budget::Budget;
use crate::error::Result;

pub(super) static TABLE: &[Function] = &[
    metered("ST_AREA", 1..=1, area),
    metered("ST_DISTANCE", 2..=2, distance),
    metered("ST_INTERSECTS", 2..=2, |env, a| {
        pair(env, a, geometry::intersects)
    }),
    metered("ST_WITHIN", 2..=2, |env, a| {
        pair(env, a, geometry::is_within)
    }),
    metered("ST_ISVALID", 1..=1, |env, a| {
        let [checked] = read(env, a)?;
        Ok(checked.map(|checked| checked.is_ok().into()))
    }),
    metered("ST_ISVALIDDETAILED", 1..=1, |env, a| {
        let [checked] = read(env, a)?;
        Ok(checked.map(|checked| {
            let mut members = vec![("valid".into(), checked.is_ok().into())];
            if let Err(reason) = *checked {
                members.push(("reason".into(), reason.into()));
            }
            Value::Object(Object::from_unique(members))
        }))
    }),
];

fn area(env: &mut Env<'_>, a: &[Value]) -> Outcome {
    let [checked] = read(env, a)?;
    let Some(Ok(shape)) = checked.as_deref() else {
        return Ok(None);
    };
    let area = match &outlines(env, a)?[..] {
        [outline] => outline.area(shape, &mut env.budget)?,
        _ => geometry::area_square_metres(shape, &mut env.budget)?,
    };
    Ok(Some(area.into()))
}

fn distance(env: &mut Env<'_>, a: &[Value]) -> Outcome {
    let [first, second] = &outlines(env, a)?[..] else {
        return pair(env, a, geometry::distance_metres);
    };
    pair(env, a, |one, other, budget| {
        if geometry::intersects(one, other, budget)? {
            return Ok(0.0);
        }
        // Shapes that do not meet come closest at a vertex of one of them.
        let there = first.distance_to((second, other), budget)?;
        Ok(there.min(second.distance_to((first, one), budget)?))
    })
}

/// One for each argument in the plane, and none on the globe.
fn outlines(env: &mut Env<'_>, a: &[Value]) -> Result<Vec<Arc<Outline>>> {
    if env.geospatial_type == GeospatialType::Geography {
        return Ok(Vec::new());
    }
    let mut outline = |value: &Value| {
        (env.outlines).get_or_make(value.clone(), |value| Outline::of(value, &mut env.budget))
    };
    a.iter().map(&mut outline).collect()
}

/// Reads and checks each argument that is an object at all, under one projection.
fn read<const N: usize>(env: &mut Env<'_>, a: &[Value]) -> Result<[Option<Arc<Checked>>; N]> {
    let projection = match env.geospatial_type {
        GeospatialType::Geography => Projection::Degrees,
        GeospatialType::Geometry => Projection::of_plane(outlines(env, a)?.iter().map(Arc::as_ref)),
    };
    let mut all = [const { None }; N];
    for (checked, value) in all.iter_mut().zip(a) {
        if matches!(value, Value::Object(_)) {
            *checked = Some(
                env.geometries
                    .get_or_make((value.clone(), projection), |(value, _)| {
                        geometry::read(value, projection, env.strict, &mut env.budget)
                    })?,
            );
        }
    }
    Ok(all)
}

/// Applies a relation to two valid geometries.
fn pair<T: Into<Value>>(
    env: &mut Env<'_>,
    a: &[Value],
    relation: impl Fn(&Shape, &Shape, &mut Budget<'_>) -> Result<T>,
) -> Outcome {
    let [first, second] = read(env, a)?;
    let (Some(Ok(first)), Some(Ok(second))) = (first.as_deref(), second.as_deref()) else {
        return Ok(None);
    };
    Ok(Some(relation(first, second, &mut env.budget)?.into()))
}
