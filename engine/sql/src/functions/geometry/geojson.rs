//! Reads GeoJSON geometries. An error is the reason that `ST_ISVALIDDETAILED` gives.

use lumbung_json::Value;

use super::sphere::{self, Vector};

type Read<T> = Result<T, &'static str>;

/// Vertices without repeats. A closed ring ends with its first vertex.
pub(super) type Path = Vec<Vector>;

/// How a position becomes a point of the sphere.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Projection {
    Degrees,
    /// From the plane, in which no coordinate is much larger than `scale`.
    Gnomonic {
        scale: f64,
    },
}

pub(super) enum Geometry {
    Points(Vec<Vector>),
    Lines(Vec<Path>),
    /// Each polygon is its shell and then its holes. An empty shell is the whole globe.
    Polygons(Vec<Vec<Path>>),
}

pub(super) fn geometry(value: &Value, on: Projection) -> Read<Geometry> {
    let member = |name| value.as_object().and_then(|object| object.get(name));
    let coordinates = member("coordinates").ok_or("A geometry must have coordinates.")?;
    Ok(match member("type").and_then(Value::as_str) {
        Some("Point") => Geometry::Points(vec![position(coordinates, on)?]),
        Some("MultiPoint") => Geometry::Points(list(coordinates, on, position)?),
        Some("LineString") => Geometry::Lines(vec![line(coordinates, on)?]),
        Some("MultiLineString") => Geometry::Lines(list(coordinates, on, line)?),
        Some("Polygon") => Geometry::Polygons(vec![polygon(coordinates, on)?]),
        Some("MultiPolygon") => Geometry::Polygons(list(coordinates, on, polygon)?),
        _ => {
            return Err("The type must be Point, LineString or Polygon, or a Multi form of these.");
        }
    })
}

fn list<T>(value: &Value, on: Projection, part: fn(&Value, Projection) -> Read<T>) -> Read<Vec<T>> {
    let parts = value.as_array().filter(|parts| !parts.is_empty());
    let parts = parts.ok_or("Coordinates must be arrays that are not empty.")?;
    parts.iter().map(|value| part(value, on)).collect()
}

fn position(value: &Value, on: Projection) -> Read<Vector> {
    let Some([Value::Number(longitude), Value::Number(latitude), ..]) = value.as_array() else {
        return Err("A position must hold a longitude and a latitude.");
    };
    let (longitude, latitude) = (longitude.as_f64(), latitude.as_f64());
    if let Projection::Gnomonic { scale } = on {
        return Ok(Vector([1.0, longitude / scale, latitude / scale]).unit());
    }
    if !(-90.0..=90.0).contains(&latitude) {
        return Err("Latitude values must be between -90 and 90 degrees.");
    }
    if !(-180.0..=180.0).contains(&longitude) {
        return Err("Longitude values must be between -180 and 180 degrees.");
    }
    Ok(Vector::from_degrees(longitude, latitude))
}

fn line(value: &Value, on: Projection) -> Read<Path> {
    let mut line = list(value, on, position)?;
    line.dedup_by(|a, b| a.is_at(*b));
    if line.len() < 2 {
        return Err("A line must have at least two different positions.");
    }
    without_antipodal_edges(line)
}

fn without_antipodal_edges(path: Path) -> Read<Path> {
    if sphere::edges(&path).any(|edge| edge.from.is_at(edge.to * -1.0)) {
        return Err("An edge must not join opposite points of the globe; add a position between.");
    }
    Ok(path)
}

fn ring(value: &Value, on: Projection) -> Read<Path> {
    let positions = list(value, on, position)?;
    if !matches!(positions.as_slice(), [first, _, _, .., last] if first.is_at(*last)) {
        return Err("A polygon's ring must have at least four positions, and end where it starts.");
    }
    let ring = without_map_border(&positions);
    let reaches = |latitude| {
        let pole = Vector::from_degrees(0.0, latitude);
        positions.iter().any(|position| position.is_at(pole))
    };
    match ring.len() {
        1 if reaches(90.0) && reaches(-90.0) => Ok(Path::new()),
        ..4 => Err("A polygon's ring must have at least three different positions."),
        _ => without_antipodal_edges(ring),
    }
}

/// Drops repeated positions, and stretches along longitude 180 that the ring retraces. That is how
/// a flat map draws a shape round a pole; on the globe those stretches are no boundary.
fn without_map_border(positions: &[Vector]) -> Path {
    let retraces = |before: &Vector, tip: &Vector, after: &Vector| {
        before.is_at(*after) && before.is_on_antimeridian() && tip.is_on_antimeridian()
    };
    let mut ring = Path::new();
    for position in positions {
        match ring.as_slice() {
            [.., last] if last.is_at(*position) => {}
            [.., before, tip] if retraces(before, tip, position) => _ = ring.pop(),
            _ => ring.push(*position),
        }
    }
    let mut ring = ring.as_slice();
    while let [tip, inner @ .., _] = ring
        && let [after, .., before] = inner
        && retraces(before, tip, after)
    {
        ring = inner;
    }
    ring.to_vec()
}

fn polygon(value: &Value, on: Projection) -> Read<Vec<Path>> {
    let rings = list(value, on, ring)?;
    if rings.iter().skip(1).any(Vec::is_empty) {
        return Err("A hole must lie inside its polygon.");
    }
    Ok(rings)
}
