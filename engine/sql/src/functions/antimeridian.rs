//! Lays shapes that cross longitude 180 out on a plane, where their longitudes go on past 180.
//!
//! An edge takes the short way round the Earth, as its length and area assume. The one from -180
//! to 180 has no such way, and spans the map.

use geo::{Coord, CoordsIter, Geometry, LinesIter, MapCoords, Translate};

/// The shape with its edges unbroken.
pub(super) fn unwrapped(shape: Geometry) -> Result<Geometry, &'static str> {
    if !is_torn(&shape) {
        return Ok(shape);
    }
    eastward(&shape).ok_or("A shape that crosses both longitude 0 and longitude 180 must be split.")
}

/// Whether `test` holds for two unwrapped shapes, however they must be laid side by side.
pub(super) fn holds(a: &Geometry, b: &Geometry, test: fn(&Geometry, &Geometry) -> bool) -> bool {
    match (is_unwrapped(a), is_unwrapped(b)) {
        (true, false) => layouts(b).iter().any(|b| test(a, b)),
        (false, true) => layouts(a).iter().any(|a| test(a, b)),
        _ => test(a, b),
    }
}

fn is_unwrapped(shape: &Geometry) -> bool {
    shape.coords_iter().any(|corner| corner.x > 180.0)
}

/// Where a shape can lie among longitudes from 0 to 360.
fn layouts(shape: &Geometry) -> Vec<Geometry> {
    let twice = || vec![shape.clone(), shape.translate(360.0, 0.0)];
    eastward(shape).map_or_else(twice, |shape| vec![shape])
}

/// The shape with longitudes from 0 to 360, unless it crosses longitude 0.
fn eastward(shape: &Geometry) -> Option<Geometry> {
    let moved = shape.map_coords(|Coord { x, y }| Coord {
        x: if x < 0.0 { x + 360.0 } else { x },
        y,
    });
    let is_kept = |(before, after): (f64, f64)| after <= 180.0 && before < 360.0;
    (widths(shape).into_iter().zip(widths(&moved)))
        .all(is_kept)
        .then_some(moved)
}

fn is_torn(shape: &Geometry) -> bool {
    (widths(shape).into_iter()).any(|width| width > 180.0 && width < 360.0)
}

/// How many degrees of longitude each edge spans on the plane.
fn widths(shape: &Geometry) -> Vec<f64> {
    let width = |edge: geo::Line| edge.dx().abs();
    match shape {
        Geometry::LineString(line) => line.lines_iter().map(width).collect(),
        Geometry::MultiLineString(lines) => lines.lines_iter().map(width).collect(),
        Geometry::Polygon(polygon) => polygon.lines_iter().map(width).collect(),
        Geometry::MultiPolygon(polygons) => polygons.lines_iter().map(width).collect(),
        _ => Vec::new(),
    }
}
