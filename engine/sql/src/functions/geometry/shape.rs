//! A geometry with its edges in an R-tree, and the searches that relations are made of.

use std::cell::Cell;
use std::f64::consts::TAU;

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, Envelope, RTree, RTreeObject, SelectionFunction};

use super::geojson::{Geometry, Path};
use super::sphere::{self, Edge, TOLERANCE, Vector};
use crate::budget::Budget;
use crate::error::Result;

/// The work of indexing one edge, or of measuring one geodesic.
pub(super) const EDGE_WORK: usize = 32;
const ENVELOPES_PER_WORK: usize = 4;

type Box3 = AABB<[f64; 3]>;
type Leaf = GeomWithData<Rectangle<[f64; 3]>, PartEdge>;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Dimension {
    Points,
    Lines,
    Areas,
}

/// One point, line or ring. A ring runs with its polygon's interior on the left.
pub(super) struct Part {
    pub(super) vertices: Path,
    /// Which of the geometry's polygons a ring belongs to.
    pub(super) polygon: usize,
}

pub(super) struct PartEdge {
    pub(super) edge: Edge,
    pub(super) part: usize,
    /// The edge's place in its part.
    pub(super) number: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Location {
    Interior,
    /// With the normal of the edge that is there.
    Boundary(Vector),
    Exterior,
}

pub(crate) struct Shape {
    pub(super) dimension: Dimension,
    pub(super) parts: Vec<Part>,
    pub(super) polygon_count: usize,
    index: RTree<Leaf>,
    /// A point off the boundary, from which rays are cast to tell inside from outside.
    pub(super) origin: Vector,
    /// How many polygons cover the origin.
    pub(super) origin_depth: isize,
}

impl Shape {
    /// With `strict`, a shell encloses what is on its left; otherwise its smaller side.
    pub(super) fn new(geometry: Geometry, strict: bool, budget: &mut Budget<'_>) -> Result<Self> {
        let alone = |vertices| vec![vertices];
        let (dimension, groups): (_, Vec<_>) = match geometry {
            Geometry::Points(points) => {
                let paths = points.into_iter().map(|point| vec![point; 2]);
                (Dimension::Points, paths.map(alone).collect())
            }
            Geometry::Lines(lines) => (Dimension::Lines, lines.into_iter().map(alone).collect()),
            Geometry::Polygons(mut polygons) => {
                polygons.iter_mut().for_each(|rings| orient(rings, strict));
                (Dimension::Areas, polygons)
            }
        };
        let polygon_count = groups.len();
        let (mut parts, mut leaves) = (Vec::new(), Vec::new());
        for (polygon, paths) in groups.into_iter().enumerate() {
            for vertices in paths.into_iter().filter(|path| !path.is_empty()) {
                budget.spend(vertices.len() * EDGE_WORK)?;
                let part = parts.len();
                leaves.extend(sphere::edges(&vertices).enumerate().map(|(number, edge)| {
                    Leaf::new(edge.envelope().into(), PartEdge { edge, part, number })
                }));
                parts.push(Part { vertices, polygon });
            }
        }
        let mut shape = Self {
            dimension,
            parts,
            polygon_count,
            index: RTree::bulk_load(leaves),
            origin: Vector([0.48, 0.6, 0.64]),
            origin_depth: 0,
        };
        if dimension == Dimension::Areas {
            let mut random = fastrand::Rng::with_seed(0);
            while !shape.edges_at(shape.origin, budget)?.is_empty() {
                shape.origin = Vector::from_degrees(random.f64() * 180.0, random.f64() * 90.0);
            }
            let excludes = |part: &&Part| !sphere::is_left_of(&part.vertices, shape.origin);
            let excluding = shape.parts.iter().filter(excludes).count();
            shape.origin_depth = polygon_count as isize - excluding as isize;
        }
        Ok(shape)
    }

    /// The point that it consists of, if it is one.
    pub(super) fn only_point(&self) -> Option<Vector> {
        match (self.dimension, self.parts.as_slice()) {
            (Dimension::Points, [only]) => only.vertices.first().copied(),
            _ => None,
        }
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = &PartEdge> {
        self.index.iter().map(|leaf| &leaf.data)
    }

    pub(super) fn edge_count(&self) -> usize {
        self.index.size()
    }

    /// Visits the edges whose envelopes are `wanted`, and pays for each envelope looked at.
    pub(super) fn search<'s>(
        &'s self,
        budget: &mut Budget<'_>,
        wanted: impl Fn(&Box3) -> bool,
        mut visit: impl FnMut(&'s PartEdge, &mut Budget<'_>) -> Result<()>,
    ) -> Result<()> {
        let looked_at = Cell::new(0);
        let selection = Selection(|envelope: &Box3| {
            looked_at.update(|count| count + 1);
            wanted(envelope)
        });
        for leaf in self.index.locate_with_selection_function(selection) {
            budget.spend(2)?;
            visit(&leaf.data, budget)?;
        }
        budget.spend(1 + looked_at.get() / ENVELOPES_PER_WORK)
    }

    /// The edges that may meet `edge`.
    pub(super) fn near(&self, edge: &Edge, budget: &mut Budget<'_>) -> Result<Vec<&PartEdge>> {
        let (envelope, slope) = (edge.envelope(), Vector(edge.normal.0.map(f64::abs)));
        // A long edge's envelope is mostly empty, so its great circle must cut the other's too.
        let wanted = |other: &Box3| {
            let (lower, upper) = (Vector(other.lower()), Vector(other.upper()));
            envelope.intersects(other)
                && (upper + lower).dot(edge.normal).abs() <= (upper - lower).dot(slope) + TOLERANCE
        };
        let mut found = Vec::new();
        self.search(budget, wanted, |edge, _| {
            found.push(edge);
            Ok(())
        })?;
        Ok(found)
    }

    fn edges_at(&self, point: Vector, budget: &mut Budget<'_>) -> Result<Vec<&PartEdge>> {
        let mut found = self.near(&Edge::new(point, point), budget)?;
        found.retain(|near| near.edge.touches(point));
        Ok(found)
    }

    /// The rings that a ray from the origin crosses on its way to `point`: 1 inward, -1 outward.
    pub(super) fn crossings(
        &self,
        point: Vector,
        budget: &mut Budget<'_>,
    ) -> Result<impl Iterator<Item = (usize, isize)> + use<'_>> {
        let ray = Edge::new(self.origin, point);
        Ok(self
            .near(&ray, budget)?
            .into_iter()
            .filter_map(move |near| {
                let (at, inward) = near.edge.passes(&ray)?;
                ray.spans(at)
                    .then_some((near.part, if inward { 1 } else { -1 }))
            }))
    }

    pub(super) fn locate(&self, point: Vector, budget: &mut Budget<'_>) -> Result<Location> {
        let touching = self.edges_at(point, budget)?;
        let Some(first) = touching.first() else {
            let is_inside = self.dimension == Dimension::Areas && {
                let steps = self.crossings(point, budget)?.map(|(_, step)| step);
                self.origin_depth + steps.sum::<isize>() > 0
            };
            return Ok(if is_inside {
                Location::Interior
            } else {
                Location::Exterior
            });
        };
        let is_boundary = match self.dimension {
            Dimension::Points => false,
            // A line's boundary is its ends, except where they join up in pairs.
            Dimension::Lines => {
                let ends = touching.iter().flat_map(|on| [on.edge.from, on.edge.to]);
                ends.filter(|end| end.is_at(point)).count() % 2 == 1
            }
            // Where a polygon was cut at longitude 180, the edges of its halves cancel out.
            Dimension::Areas => {
                let normals = touching.iter().map(|on| on.edge.normal);
                !(touching.iter().all(|on| is_seam(&on.edge))
                    && normals
                        .fold(Vector([0.0; 3]), |sum, next| sum + next)
                        .length()
                        < 0.5)
            }
        };
        Ok(if is_boundary {
            Location::Boundary(first.edge.normal)
        } else {
            Location::Interior
        })
    }
}

/// Whether the edge runs along longitude 180, where GeoJSON cuts a polygon in two.
pub(super) fn is_seam(edge: &Edge) -> bool {
    edge.from.is_on_antimeridian() && edge.to.is_on_antimeridian()
}

/// Turns a polygon's rings so that its interior is on their left.
fn orient(rings: &mut [Path], strict: bool) {
    let is_left_larger = |ring: &Path| sphere::left_steradians(ring) > TAU + 1e-9;
    let mut on_shell = None;
    for (number, ring) in rings.iter_mut().enumerate() {
        let is_backward = match on_shell {
            _ if number == 0 => !strict && is_left_larger(ring),
            Some(point) => !sphere::is_left_of(ring, point),
            None => !is_left_larger(ring),
        };
        if is_backward {
            ring.reverse();
        }
        if number == 0 {
            // A hole may touch its shell, and often does at a vertex or a midpoint.
            on_shell = sphere::edges(ring).next().map(|edge| edge.at(0.381_966));
        }
    }
}

struct Selection<F>(F);

impl<F: Fn(&Box3) -> bool> SelectionFunction<Leaf> for Selection<F> {
    fn should_unpack_parent(&self, envelope: &Box3) -> bool {
        self.0(envelope)
    }

    fn should_unpack_leaf(&self, leaf: &Leaf) -> bool {
        self.0(&leaf.envelope())
    }
}
