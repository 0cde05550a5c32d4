//! Points, great-circle edges and rings on the unit sphere.
//!
//! The sphere is the WGS 84 ellipsoid stretched along its axis. Stretching keeps planes through the
//! centre, so a great circle here is the ellipsoid's great ellipse, and what crosses or contains
//! what is the same on both. Lengths and areas are measured back on the ellipsoid.

use std::f64::consts::TAU;
use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

use geographiclib_rs::{Geodesic, InverseGeodesic, PolygonArea, Winding};
use itertools::Itertools;
use rstar::AABB;

/// Points nearer than this, about 0.06 mm on the ground, are one point.
pub(super) const TOLERANCE: f64 = 1e-11;

static WGS_84: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);

/// The ellipsoid's polar radius, in equatorial radii.
fn polar_radius() -> f64 {
    1.0 - WGS_84.flattening()
}

pub(super) fn globe_square_metres() -> f64 {
    WGS_84.area()
}

/// The longest chord, in equatorial radii, that a geodesic of this length can have.
pub(super) fn chord_max(metres: f64) -> f64 {
    // The ellipsoid is flattest at the poles, where this is its radius of curvature.
    let radius = 1.0 / polar_radius();
    let angle = metres / WGS_84.equatorial_radius() / radius;
    2.0 * radius * (angle.min(TAU / 2.0) / 2.0).sin()
}

#[derive(Clone, Copy)]
pub(super) struct Vector(pub(super) [f64; 3]);

impl Add for Vector {
    type Output = Self;

    fn add(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] + x, self.0[1] + y, self.0[2] + z])
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|part| part * factor))
    }
}

impl Vector {
    pub(super) fn from_degrees(longitude: f64, latitude: f64) -> Self {
        let (y, x) = longitude.to_radians().sin_cos();
        let (height, width) = latitude.to_radians().sin_cos();
        Self([x * width, y * width, height * polar_radius()]).unit()
    }

    /// Latitude and longitude.
    fn degrees(self) -> (f64, f64) {
        let [x, y, z] = self.0;
        let latitude = z.atan2(x.hypot(y) * polar_radius());
        (latitude.to_degrees(), y.atan2(x).to_degrees())
    }

    pub(super) fn dot(self, Self([x, y, z]): Self) -> f64 {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    pub(super) fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The same direction at length one; zero stays zero.
    pub(super) fn unit(self) -> Self {
        self * (1.0 / self.length().max(f64::MIN_POSITIVE))
    }

    pub(super) fn is_at(self, other: Self) -> bool {
        (self - other).length() <= TOLERANCE
    }

    /// The length of this difference of two points, with the sphere flattened to the ellipsoid.
    pub(super) fn ellipsoid_chord(self) -> f64 {
        let [x, y, z] = self.0;
        Self([x, y, z * polar_radius()]).length()
    }

    pub(super) fn metres_to(self, other: Self) -> f64 {
        let (from, to) = (self.degrees(), other.degrees());
        WGS_84.inverse(from.0, from.1, to.0, to.1)
    }

    /// Whether it lies on longitude 180, poles included, where maps cut shapes open.
    pub(super) fn is_on_antimeridian(self) -> bool {
        self.0[0] <= TOLERANCE && self.0[1].abs() <= TOLERANCE
    }
}

/// The shorter arc of the great circle through two points. A lone point is an edge to itself.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: Vector,
    pub(super) to: Vector,
    /// Points to the left of the edge; zero for a lone point.
    pub(super) normal: Vector,
}

impl Edge {
    pub(super) fn new(from: Vector, to: Vector) -> Self {
        // Parallel to `from × to`, without its loss of precision on short edges.
        let normal = (from - to).cross(from + to).unit();
        Self { from, to, normal }
    }

    /// The point over this fraction of the edge's chord.
    pub(super) fn at(&self, fraction: f64) -> Vector {
        (self.from + (self.to - self.from) * fraction).unit()
    }

    pub(super) fn envelope(&self) -> AABB<[f64; 3]> {
        let bulge = 1.0 - (self.from + self.to).length() / 2.0;
        let margin = Vector([bulge + TOLERANCE; 3]);
        let chord = AABB::from_corners(self.from.0, self.to.0);
        let (lower, upper) = (Vector(chord.lower()), Vector(chord.upper()));
        AABB::from_corners((lower - margin).0, (upper + margin).0)
    }

    /// Whether the point lies abeam of the edge, strictly between its ends.
    pub(super) fn spans(&self, point: Vector) -> bool {
        self.from.cross(point - self.from).dot(self.normal) > 0.0
            && (point - self.to).cross(self.to).dot(self.normal) > 0.0
    }

    /// The points of the edge that may be nearest to `point`: its ends, and the one abeam.
    pub(super) fn nearest(&self, point: Vector) -> impl Iterator<Item = Vector> + use<> {
        let abeam = || (point - self.normal * point.dot(self.normal)).unit();
        [self.from, self.to]
            .into_iter()
            .chain(self.spans(point).then(abeam))
    }

    pub(super) fn touches(&self, point: Vector) -> bool {
        point.dot(self.normal).abs() <= 2.0 * TOLERANCE
            && self.nearest(point).any(|nearest| nearest.is_at(point))
    }

    /// Where this edge passes the great circle of `other`, and whether from left to right.
    /// An end on the circle counts as right of it, so that a vertex is never counted twice.
    pub(super) fn passes(&self, other: &Self) -> Option<(Vector, bool)> {
        let (from, to) = (self.from.dot(other.normal), self.to.dot(other.normal));
        ((from > 0.0) != (to > 0.0)).then(|| (self.at(from / (from - to)), from > 0.0))
    }

    /// The point that two edges share, or the ends of the stretch that they share.
    pub(super) fn intersection(&self, other: &Self) -> Vec<Vector> {
        let on_other = [self.from, self.to].into_iter();
        let on_self = [other.from, other.to].into_iter();
        let mut points: Vec<_> = (on_other.filter(|end| other.touches(*end)))
            .chain(on_self.filter(|end| self.touches(*end)))
            .collect();
        if points.is_empty() {
            let crossing = self.passes(other).map(|(point, _)| point);
            points.extend(crossing.filter(|point| other.spans(*point)));
        }
        points
    }
}

/// The edges between consecutive vertices.
pub(super) fn edges(vertices: &[Vector]) -> impl ExactSizeIterator<Item = Edge> + Clone {
    (vertices.iter().zip(vertices.iter().skip(1))).map(|(from, to)| Edge::new(*from, *to))
}

/// The solid angle to the left of a closed ring: a full turn less its turns (Gauss-Bonnet).
pub(super) fn left_steradians(ring: &[Vector]) -> f64 {
    let turn = |(before, after): (Edge, Edge)| {
        let sine = before.normal.cross(after.normal).dot(after.from);
        sine.atan2(before.normal.dot(after.normal))
    };
    TAU - edges(ring).circular_tuple_windows().map(turn).sum::<f64>()
}

/// Whether a point that is not on a closed ring lies to its left.
pub(super) fn is_left_of(ring: &[Vector], point: Vector) -> bool {
    // The signed triangles from the point's antipode to each edge add up to the left side's solid
    // angle, less the whole sphere if the point is on that side.
    let triangle = |edge: Edge| {
        let (from, to) = (edge.from - point, edge.to - point);
        2.0 * to.cross(from).dot(point).atan2(from.dot(to))
    };
    left_steradians(ring) - edges(ring).map(triangle).sum::<f64>() > TAU
}

/// The ring's vertices and more between them, so that geodesics through them follow its edges.
pub(super) fn densified(ring: &[Vector]) -> impl Iterator<Item = Vector> {
    const STEP_RADIANS: f64 = 0.02;
    edges(ring).flat_map(|edge| {
        let chord = (edge.from - edge.to).length();
        let radians = 2.0 * chord.atan2((edge.from + edge.to).length());
        let steps = (radians / STEP_RADIANS).ceil();
        let ahead = edge.normal.cross(edge.from);
        (0..steps as u32).map(move |step| {
            let (sine, cosine) = (radians * f64::from(step) / steps).sin_cos();
            edge.from * cosine + ahead * sine
        })
    })
}

/// The area to the left of a closed ring, as whole globes (0 or 1) and signed square metres.
pub(super) fn left_area(ring: &[Vector]) -> (f64, f64) {
    let mut polygon = PolygonArea::new(&WGS_84, Winding::CounterClockwise);
    for (latitude, longitude) in densified(ring).map(Vector::degrees) {
        polygon.add_point(latitude, longitude);
    }
    // The signed area is right up to a multiple of the globe's; the solid angle tells which.
    let (signed, globe) = (polygon.compute(true).1, globe_square_metres());
    let globes = (left_steradians(ring) / (2.0 * TAU) - signed / globe).round();
    (globes, signed)
}
