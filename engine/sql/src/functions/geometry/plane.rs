//! Geometries in the plane.
//!
//! The gnomonic projection turns straight lines into great circles, so what is valid, crosses or
//! contains what is decided on the sphere. Only distances and areas are measured here.

use itertools::Itertools;
use lumbung_json::Value;

use super::geojson::Projection;
use super::shape::{Dimension, Shape};
use crate::budget::Budget;
use crate::error::Result;

/// The arrays round a position of a MultiPolygon.
const NESTING_MAX: usize = 3;
const PAIRS_PER_WORK: usize = 4;

type Point = [f64; 2];

/// A geometry's coordinates as they were given. It makes sense only if the geometry is valid.
#[derive(Default)]
pub(crate) struct Outline {
    /// Each list of positions, and whether it is the first in its polygon, and so no hole.
    paths: Vec<(Vec<Point>, bool)>,
    /// The largest magnitude of a coordinate.
    extent: f64,
}

impl Projection {
    /// The scale is a power of two, so that a constant geometry is projected only a few times.
    pub(crate) fn of_plane<'a>(outlines: impl Iterator<Item = &'a Outline>) -> Self {
        let extent = outlines.fold(f64::MIN_POSITIVE, |most, one| most.max(one.extent));
        Self::Gnomonic {
            scale: extent
                .log2()
                .floor()
                .min(f64::from(f64::MAX_EXP - 1))
                .exp2(),
        }
    }
}

impl Outline {
    pub(crate) fn of(geometry: &Value, budget: &mut Budget<'_>) -> Result<Self> {
        let mut outline = Self::default();
        if let Some(coordinates) = geometry
            .as_object()
            .and_then(|members| members.get("coordinates"))
        {
            match point(coordinates) {
                Some(only) => outline.paths.push((vec![only], true)),
                None => outline.collect(coordinates, true, NESTING_MAX),
            }
        }
        budget.spend(outline.points().count())?;
        outline.extent = (outline.points().flatten()).fold(0.0, |most, next| next.abs().max(most));
        Ok(outline)
    }

    fn collect(&mut self, list: &Value, is_first: bool, levels: usize) {
        let parts = list.as_array().unwrap_or_default();
        if parts.first().and_then(point).is_some() {
            self.paths
                .push((parts.iter().filter_map(point).collect(), is_first));
        } else if levels > 1 {
            for (place, part) in parts.iter().enumerate() {
                self.collect(part, place == 0, levels - 1);
            }
        }
    }

    fn points(&self) -> impl Iterator<Item = Point> {
        self.paths.iter().flat_map(|(path, _)| path).copied()
    }

    pub(crate) fn area(&self, shape: &Shape, budget: &mut Budget<'_>) -> Result<f64> {
        if shape.dimension != Dimension::Areas {
            return Ok(0.0);
        }
        budget.spend(shape.edge_count())?;
        let signed = |(ring, is_shell): &(Vec<Point>, bool)| match is_shell {
            true => ring_area(ring),
            false => -ring_area(ring),
        };
        Ok(self.paths.iter().map(signed).sum())
    }

    /// The least distance from one of its positions to a point or an edge of `other`.
    pub(crate) fn distance_to(
        &self,
        other: (&Self, &Shape),
        budget: &mut Budget<'_>,
    ) -> Result<f64> {
        let (outline, shape) = other;
        let mut least = f64::INFINITY;
        for from in self.points() {
            budget.spend(1 + shape.edge_count() / PAIRS_PER_WORK)?;
            least = outline
                .points()
                .fold(least, |least, to| least.min(length(minus(from, to))));
            if shape.dimension != Dimension::Points {
                let edges = (outline.paths.iter())
                    .flat_map(|(path, _)| path.iter().copied().tuple_windows());
                least = edges
                    .filter_map(|edge| distance_abeam(from, edge))
                    .fold(least, f64::min);
            }
        }
        Ok(least)
    }
}

fn point(value: &Value) -> Option<Point> {
    match value.as_array()? {
        [Value::Number(x), Value::Number(y), ..] => Some([x.as_f64(), y.as_f64()]),
        _ => None,
    }
}

fn minus([a, b]: Point, [x, y]: Point) -> Point {
    [a - x, b - y]
}

fn length([x, y]: Point) -> f64 {
    x.hypot(y)
}

fn dot([a, b]: Point, [x, y]: Point) -> f64 {
    a * x + b * y
}

fn cross([a, b]: Point, [x, y]: Point) -> f64 {
    a * y - b * x
}

/// The distance to the edge, if its nearest point lies between its ends.
fn distance_abeam(point: Point, (from, to): (Point, Point)) -> Option<f64> {
    let (edge, offset) = (minus(to, from), minus(point, from));
    let is_abeam = dot(edge, offset) > 0.0 && dot(edge, minus(to, point)) > 0.0;
    is_abeam.then(|| cross(edge, offset).abs() / length(edge))
}

/// The shoelace formula, about the first vertex, so that a far origin costs no precision.
fn ring_area(ring: &[Point]) -> f64 {
    let about_first = (ring.first().into_iter())
        .flat_map(|&first| ring.iter().map(move |&vertex| minus(vertex, first)));
    about_first
        .tuple_windows()
        .map(|(a, b)| cross(a, b))
        .sum::<f64>()
        .abs()
        / 2.0
}
