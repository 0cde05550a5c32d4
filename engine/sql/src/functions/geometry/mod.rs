//! Points, lines and polygons on the globe or in the plane.

mod geojson;
mod plane;
mod relate;
mod shape;
mod sphere;

use lumbung_json::Value;

pub(super) use geojson::Projection;
pub(super) use plane::Outline;
pub(super) use relate::{area_square_metres, distance_metres, intersects, is_within};
pub(super) use shape::Shape;

use crate::budget::Budget;
use crate::error::Result;

/// A valid shape, or why it is not valid.
pub(super) type Checked = std::result::Result<Shape, &'static str>;

/// Reads and checks a GeoJSON geometry.
pub(super) fn read(
    value: &Value,
    projection: Projection,
    strict: bool,
    budget: &mut Budget<'_>,
) -> Result<Checked> {
    // In the plane a ring has only one inside, whichever way it winds.
    let strict = strict && projection == Projection::Degrees;
    let shape = match geojson::geometry(value, projection) {
        Ok(geometry) => Shape::new(geometry, strict, budget)?,
        Err(reason) => return Ok(Err(reason)),
    };
    Ok(relate::defect(&shape, budget)?.map_or(Ok(shape), Err))
}
