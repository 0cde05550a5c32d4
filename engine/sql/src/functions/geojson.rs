//! Reads GeoJSON geometries. An error is the reason that `ST_ISVALIDDETAILED` gives.

use geo::{Coord, Geometry, LineString, MultiLineString, MultiPoint, MultiPolygon, Point, Polygon};

use crate::value::Value;

type Read<T> = Result<T, &'static str>;

pub(super) fn geometry(value: &Value) -> Read<Geometry> {
    let member = |name| value.as_object().and_then(|object| object.get(name));
    let coordinates = member("coordinates").ok_or("A geometry must have coordinates.")?;
    Ok(match member("type").and_then(Value::as_str) {
        Some("Point") => point(coordinates)?.into(),
        Some("MultiPoint") => MultiPoint(list(coordinates, point)?).into(),
        Some("LineString") => line(coordinates)?.into(),
        Some("MultiLineString") => MultiLineString(list(coordinates, line)?).into(),
        Some("Polygon") => polygon(coordinates)?.into(),
        Some("MultiPolygon") => MultiPolygon(list(coordinates, polygon)?).into(),
        _ => {
            return Err("The type must be Point, LineString or Polygon, or a Multi form of these.");
        }
    })
}

fn list<T>(value: &Value, part: fn(&Value) -> Read<T>) -> Read<Vec<T>> {
    let parts = value.as_array().filter(|parts| !parts.is_empty());
    parts
        .ok_or("Coordinates must be arrays that are not empty.")?
        .iter()
        .map(part)
        .collect()
}

fn position(value: &Value) -> Read<Coord> {
    let Some([Value::Number(longitude), Value::Number(latitude), ..]) = value.as_array() else {
        return Err("A position must hold a longitude and a latitude.");
    };
    let (x, y) = (longitude.as_f64(), latitude.as_f64());
    if !(-90.0..=90.0).contains(&y) {
        return Err("Latitude values must be between -90 and 90 degrees.");
    }
    if !(-180.0..=180.0).contains(&x) {
        return Err("Longitude values must be between -180 and 180 degrees.");
    }
    Ok(Coord { x, y })
}

fn point(value: &Value) -> Read<Point> {
    position(value).map(Point)
}

fn line(value: &Value) -> Read<LineString> {
    list(value, position).map(LineString::new)
}

fn ring(value: &Value) -> Read<LineString> {
    let ring = line(value)?;
    if ring.coords().count() < 4 || !ring.is_closed() {
        return Err("A polygon's ring must have at least four positions, and end where it starts.");
    }
    Ok(ring)
}

fn polygon(value: &Value) -> Read<Polygon> {
    let mut rings = list(value, ring)?.into_iter();
    Ok(Polygon::new(
        rings.next().ok_or("A polygon must have a ring.")?,
        rings.collect(),
    ))
}
