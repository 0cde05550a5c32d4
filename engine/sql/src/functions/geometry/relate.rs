//! Validity, containment, intersection and distance of shapes.

use std::cell::Cell;
use std::collections::BTreeMap;

use rstar::AABB;

use super::shape::{Dimension, EDGE_WORK, Location, Part, PartEdge, Shape, is_seam};
use super::sphere::{self, Edge, Vector};
use crate::budget::Budget;
use crate::error::Result;

/// The points at which a shape's edges meet another's, by part and edge number.
#[derive(Default)]
struct Cuts(BTreeMap<(usize, usize), (Edge, Vec<Vector>)>);

impl Cuts {
    fn add(&mut self, on: &PartEdge, points: &[Vector]) {
        let entry = self.0.entry((on.part, on.number));
        entry.or_insert((on.edge, Vec::new())).1.extend(points);
    }

    /// A point of each piece into which the cuts divide the shape, with its part and edge.
    /// A piece is wholly inside, outside or on the other shape, so its one point speaks for it.
    fn samples(mut self, shape: &Shape) -> Vec<(usize, Edge, Vector)> {
        for (number, part) in shape.parts.iter().enumerate() {
            if let Some(first) = sphere::edges(&part.vertices).next() {
                self.0.entry((number, 0)).or_insert((first, Vec::new()));
            }
        }
        let mut samples = Vec::new();
        for ((part, _), (edge, mut points)) in self.0 {
            points.extend([edge.from, edge.to]);
            let along = |point: &Vector| (*point - edge.from).length();
            points.sort_by(|a, b| along(a).total_cmp(&along(b)));
            points.dedup_by(|a, b| a.is_at(*b));
            if let [point] = points[..] {
                samples.push((part, edge, point));
            }
            samples.extend(sphere::edges(&points).map(|piece| (part, edge, piece.at(0.5))));
        }
        samples
    }
}

/// Whether `test` holds for any edge of `a` and edge of `b` that meet, given their intersection.
fn any_contact(
    [a, b]: [&Shape; 2],
    budget: &mut Budget<'_>,
    mut test: impl FnMut([&PartEdge; 2], &[Vector]) -> bool,
) -> Result<bool> {
    let swap = a.edge_count() > b.edge_count();
    let (smaller, larger) = if swap { (b, a) } else { (a, b) };
    for one in smaller.edges() {
        for other in larger.near(&one.edge, budget)? {
            let points = one.edge.intersection(&other.edge);
            if !points.is_empty() {
                budget.spend(EDGE_WORK / 2)?;
                if test(if swap { [other, one] } else { [one, other] }, &points) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Why the shape is not valid, if it is not.
pub(super) fn defect(shape: &Shape, budget: &mut Budget<'_>) -> Result<Option<&'static str>> {
    if shape.dimension != Dimension::Areas {
        return Ok(None);
    }
    let polygon_of = |part: usize| shape.parts.get(part).map(|part| part.polygon);
    let mut cuts = Cuts::default();
    let intersects_itself = any_contact([shape, shape], budget, |[a, b], points| {
        let overlap = sphere::edges(points).any(|stretch| !stretch.from.is_at(stretch.to));
        if a.part == b.part {
            let apart = a.number.abs_diff(b.number);
            let closes = |ring: &Part| apart + 2 == ring.vertices.len();
            let are_neighbours = apart == 1 || shape.parts.get(a.part).is_some_and(closes);
            return apart != 0 && (overlap || !are_neighbours);
        }
        cuts.add(a, points);
        let are_halves = is_seam(&a.edge) && a.edge.normal.dot(b.edge.normal) < 0.0;
        overlap && !(are_halves && polygon_of(a.part) != polygon_of(b.part))
    })?;
    if intersects_itself {
        return Ok(Some("A ring must not cross itself or run along a ring."));
    }
    if shape.parts.len() < 2 {
        return Ok(None);
    }

    // Just left of every ring lies its own polygon and no other. Depths count from the origin.
    let excludes_origin: Vec<_> = (shape.parts.iter())
        .map(|part| isize::from(!sphere::is_left_of(&part.vertices, shape.origin)))
        .collect();
    let mut polygon_depths = BTreeMap::new();
    for (part, excludes) in shape.parts.iter().zip(&excludes_origin) {
        *polygon_depths.entry(Some(part.polygon)).or_insert(1) -= excludes;
    }
    for (ring, edge, point) in cuts.samples(shape) {
        let polygon = polygon_of(ring);
        let entered = isize::from(excludes_origin.get(ring) == Some(&1));
        let (mut own, mut all) = (entered, entered);
        for (part, step) in shape
            .crossings(point, budget)?
            .filter(|(part, _)| *part != ring)
        {
            all += step;
            if polygon_of(part) == polygon {
                own += step;
            }
        }
        if polygon_depths.get(&polygon) != Some(&(1 - own)) {
            return Ok(Some(
                "A hole must lie inside its polygon, and outside other holes.",
            ));
        }
        if shape.origin_depth + all != 1 && !is_seam(&edge) {
            return Ok(Some("The polygons of a MultiPolygon must not overlap."));
        }
    }
    Ok(None)
}

pub(crate) fn intersects(a: &Shape, b: &Shape, budget: &mut Budget<'_>) -> Result<bool> {
    let is_globe = |shape: &Shape| shape.parts.is_empty();
    if is_globe(a) || is_globe(b) || any_contact([a, b], budget, |_, _| true)? {
        return Ok(true);
    }
    // No edges meet, so each part is wholly inside or outside the other shape.
    for (inner, outer) in [(a, b), (b, a)] {
        if outer.dimension == Dimension::Areas {
            for vertex in inner.parts.iter().filter_map(|part| part.vertices.first()) {
                if !matches!(outer.locate(*vertex, budget)?, Location::Exterior) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Whether no point of `inner` is outside `outer`, and their interiors meet, as the OGC defines it.
pub(crate) fn is_within(inner: &Shape, outer: &Shape, budget: &mut Budget<'_>) -> Result<bool> {
    if inner.dimension > outer.dimension {
        return Ok(false);
    }
    let (mut inner_cuts, mut outer_cuts) = (Cuts::default(), Cuts::default());
    if inner.dimension != Dimension::Points {
        any_contact([inner, outer], budget, |[a, b], points| {
            inner_cuts.add(a, points);
            outer_cuts.add(b, points);
            false
        })?;
    }
    let is_area = inner.dimension == Dimension::Areas;
    let mut interiors_meet = is_area;
    for (_, edge, point) in inner_cuts.samples(inner) {
        match outer.locate(point, budget)? {
            Location::Interior => interiors_meet = true,
            // Along a shared boundary, both interiors must be on the same side.
            Location::Boundary(normal) if !is_area || normal.dot(edge.normal) > 0.0 => {}
            Location::Boundary(_) | Location::Exterior => return Ok(false),
        }
    }
    if is_area {
        // The inner area may still cover a hole of the outer one.
        for (_, _, point) in outer_cuts.samples(outer) {
            if matches!(inner.locate(point, budget)?, Location::Interior)
                && matches!(outer.locate(point, budget)?, Location::Boundary(_))
            {
                return Ok(false);
            }
        }
    }
    Ok(interiors_meet)
}

pub(crate) fn distance_metres(a: &Shape, b: &Shape, budget: &mut Budget<'_>) -> Result<f64> {
    if intersects(a, b, budget)? {
        return Ok(0.0);
    }
    // The search below would measure the one geodesic from each end of two empty edges.
    if let (Some(a), Some(b)) = (a.only_point(), b.only_point()) {
        return budget.spend(EDGE_WORK).map(|()| a.metres_to(b));
    }
    // Shapes that do not meet come closest at a vertex of one of them. Candidates are compared on
    // the ellipsoid: choosing on the sphere would make the distance jump where the choice changes.
    let (mut least, chord_max) = (f64::INFINITY, Cell::new(f64::INFINITY));
    for (vertices, edges) in [(a, b), (b, a)] {
        for &vertex in vertices.parts.iter().flat_map(|part| &part.vertices) {
            let is_nearer = |point: Vector| (point - vertex).ellipsoid_chord() < chord_max.get();
            let wanted = |envelope: &AABB<_>| is_nearer(Vector(envelope.min_point(&vertex.0)));
            edges.search(budget, wanted, |near, budget| {
                for point in near.edge.nearest(vertex).filter(|point| is_nearer(*point)) {
                    budget.spend(EDGE_WORK)?;
                    least = least.min(vertex.metres_to(point));
                    chord_max.set(sphere::chord_max(least));
                }
                Ok(())
            })?;
        }
    }
    Ok(least)
}

pub(crate) fn area_square_metres(shape: &Shape, budget: &mut Budget<'_>) -> Result<f64> {
    if shape.dimension != Dimension::Areas {
        return Ok(0.0);
    }
    // A hole takes away what is on its right. Each ring is measured by its smaller side and whole
    // globes are counted apart, so that a small polygon is no difference of two huge areas.
    let (mut globes, mut rest) = (shape.polygon_count as f64, 0.0);
    for part in &shape.parts {
        budget.spend(sphere::densified(&part.vertices).count() * EDGE_WORK)?;
        let (left_globes, left_rest) = sphere::left_area(&part.vertices);
        globes += left_globes - 1.0;
        rest += left_rest;
    }
    Ok((globes * sphere::globe_square_metres() + rest).max(0.0))
}
