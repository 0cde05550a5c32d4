//! Functions of GeoJSON geometries.
//!
//! Lengths and areas are measured on the WGS 84 ellipsoid. Containment and intersection treat an
//! edge as straight in longitude and latitude, as GeoJSON defines it, but going the short way.

use std::sync::Arc;

use geo::orient::Direction;
use geo::{
    Closest, CoordsIter, Distance, Geodesic, GeodesicArea, Geometry, HaversineClosestPoint,
    Intersects, Orient, Point, Polygon, Relate, Validation,
};

use super::{Env, Function, Outcome, antimeridian, geojson, metered};
use crate::error::Result;
use crate::value::{Object, Value};

/// The work of measuring one line on the ellipsoid.
const GEODESIC_WORK: usize = 32;
/// How many pairs of edges can be tested for one unit of work.
const EDGE_PAIRS_PER_WORK: usize = 8;

pub(super) static TABLE: &[Function] = &[
    metered("ST_AREA", 1..=1, area),
    metered("ST_DISTANCE", 2..=2, distance),
    metered("ST_INTERSECTS", 2..=2, |env, a| {
        pair(env, a, |_, a, b| Ok(Some(intersect(a, b).into())))
    }),
    metered("ST_WITHIN", 2..=2, |env, a| {
        pair(env, a, |_, a, b| Ok(Some(is_within(a, b).into())))
    }),
    metered("ST_ISVALID", 1..=1, |env, a| {
        Ok(read(env, a.first())?.map(|read| read.is_ok().into()))
    }),
    metered("ST_ISVALIDDETAILED", 1..=1, validity),
];

type Checked = std::result::Result<Geometry, String>;

/// Reads and checks a geometry, if the value is an object at all.
fn read(env: &mut Env<'_>, value: Option<&Value>) -> Result<Option<Arc<Checked>>> {
    let Some(value @ Value::Object(_)) = value else {
        return Ok(None);
    };
    let checked = env.geometries.get_or_make(value.clone(), |value| {
        let geometry = match geojson::geometry(value).and_then(antimeridian::unwrapped) {
            Ok(geometry) => geometry,
            Err(reason) => return Ok(Err(reason.to_owned())),
        };
        if matches!(geometry, Geometry::Polygon(_) | Geometry::MultiPolygon(_)) {
            env.budget
                .spend(pairs(&geometry, &geometry) / EDGE_PAIRS_PER_WORK)?;
        }
        let problem = geometry.check_validation().err();
        Ok(problem.map_or(Ok(geometry), |problem| {
            Err(format!("The geometry is not valid: {problem}."))
        }))
    });
    checked.map(Some)
}

fn intersect(a: &Geometry, b: &Geometry) -> bool {
    antimeridian::holds(a, b, Intersects::intersects)
}

fn is_within(a: &Geometry, b: &Geometry) -> bool {
    antimeridian::holds(a, b, |a, b| a.relate(b).is_within())
}

fn pairs(a: &Geometry, b: &Geometry) -> usize {
    a.coords_count().saturating_mul(b.coords_count())
}

fn validity(env: &mut Env<'_>, a: &[Value]) -> Outcome {
    Ok(read(env, a.first())?.map(|checked| {
        let reason = checked
            .as_ref()
            .as_ref()
            .err()
            .map_or(Value::Undefined, |reason| reason.as_str().into());
        let members = vec![
            ("valid".into(), checked.is_ok().into()),
            ("reason".into(), reason),
        ];
        Value::Object(Object::from_unique(members))
    }))
}

/// Applies a function to two valid geometries.
fn pair(
    env: &mut Env<'_>,
    a: &[Value],
    apply: fn(&mut Env<'_>, &Geometry, &Geometry) -> Outcome,
) -> Outcome {
    let (first, second) = (read(env, a.first())?, read(env, a.get(1))?);
    let (Some(Ok(first)), Some(Ok(second))) = (first.as_deref(), second.as_deref()) else {
        return Ok(None);
    };
    env.budget
        .spend(first.coords_count() + second.coords_count())?;
    env.budget
        .spend(pairs(first, second) / EDGE_PAIRS_PER_WORK)?;
    apply(env, first, second)
}

fn area(env: &mut Env<'_>, a: &[Value]) -> Outcome {
    let checked = read(env, a.first())?;
    let Some(Ok(geometry)) = checked.as_deref() else {
        return Ok(None);
    };
    env.budget
        .spend(geometry.coords_count().saturating_mul(GEODESIC_WORK))?;
    let area = |polygon: &Polygon| polygon.orient(Direction::Default).geodesic_area_unsigned();
    Ok(Some(Value::from(match geometry {
        Geometry::Polygon(polygon) => area(polygon),
        Geometry::MultiPolygon(polygons) => polygons.iter().map(area).sum(),
        _ => 0.0,
    })))
}

fn distance(env: &mut Env<'_>, a: &[Value]) -> Outcome {
    pair(env, a, |env, a, b| {
        if intersect(a, b) {
            return Ok(Some(0.into()));
        }
        // Shapes that do not meet come closest at a corner of one of them.
        let mut least = None;
        for (corners, shape) in [(a, b), (b, a)] {
            for corner in corners.coords_iter().map(Point) {
                env.budget.spend(GEODESIC_WORK + shape.coords_count())?;
                if let Closest::SinglePoint(nearest) | Closest::Intersection(nearest) =
                    shape.haversine_closest_point(&corner)
                {
                    let metres = Geodesic.distance(corner, nearest);
                    least = Some(metres.min(least.unwrap_or(metres)));
                }
            }
        }
        Ok(least.map(Value::from))
    })
}
