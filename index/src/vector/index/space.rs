//! The space in which vectors are coded. A *point* is a vector that has been padded with zeros,
//! scaled to length 1 under the cosine, and rotated so that no dimension stands out.

use std::f32::consts::FRAC_1_SQRT_2;

use lumbung_search::vector::DistanceFunction;
use xxhash_rust::xxh3::xxh3_64;

use super::arithmetic::{add_scaled, dot, peak, vectorized};
use super::format::Shape;

const ROUNDS: usize = 3;
/// Beyond this, sums of squares could overflow an `f32`.
pub(super) const ELEMENT_MAX: f32 = 1e12;

pub(super) struct Space {
    pub(super) shape: Shape,
    /// For each round of the rotation, 1 or -1 for each dimension.
    signs: Vec<f32>,
    point: Vec<f32>,
    spare: Vec<f32>,
}

/// What the points of a source are measured from.
pub(super) struct Frame {
    /// Their mean.
    pub(super) centre: Vec<f32>,
    /// The root of the mean of their squared lengths.
    pub(super) length: f32,
}

impl Space {
    pub(super) fn new(shape: Shape) -> Self {
        let words =
            (0..(ROUNDS * shape.code_bits() / 64) as u64).map(|n| xxh3_64(&n.to_le_bytes()));
        let mut signs = Vec::with_capacity(ROUNDS * shape.code_bits());
        for word in words {
            signs.extend((0..64).map(|bit| if word >> bit & 1 == 1 { -1.0 } else { 1.0 }));
        }
        Self {
            shape,
            signs,
            point: Vec::new(),
            spare: vec![0.0; shape.code_bits()],
        }
    }

    /// The frame of some stored vectors, or `None` if one is too large to be coded.
    pub(super) fn frame<'a>(
        &mut self,
        vectors: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Option<Frame> {
        let share = 1.0 / vectors.len() as f32;
        let (mut mean, mut square) = (vec![0.0; self.shape.code_bits()], 0.0);
        for vector in vectors {
            self.load(vector).then_some(())?;
            vectorized!(add_scaled(&mut mean, share, &self.point));
            square += share * dot(&self.point, &self.point);
        }
        self.point = mean;
        self.rotate();
        Some(Frame {
            centre: self.point.clone(),
            length: square.sqrt().max(1.0 / ELEMENT_MAX),
        })
    }

    /// A stored vector's point less the frame's centre, or `None` if it is too large to be coded.
    pub(super) fn centred(&mut self, vector: &[u8], frame: &Frame) -> Option<&mut [f32]> {
        self.load(vector).then_some(())?;
        self.rotate();
        vectorized!(add_scaled(&mut self.point, -1.0, &frame.centre));
        Some(&mut self.point)
    }

    /// A query's point, or `None` if it is too large or too small to be held against codes. Its
    /// length does not matter to the order of dot products, so that is made 1 as for the cosine.
    pub(super) fn query(mut self, query: &[f32]) -> Option<Vec<f32>> {
        self.point = query.to_vec();
        self.pad(self.shape.function != DistanceFunction::Euclidean);
        let is_in_range = (1.0 / ELEMENT_MAX..=ELEMENT_MAX).contains(&peak(&self.point));
        self.rotate();
        is_in_range.then_some(self.point)
    }

    fn load(&mut self, vector: &[u8]) -> bool {
        self.shape.decode(vector, &mut self.point);
        self.pad(self.shape.function == DistanceFunction::Cosine);
        vectorized!(peak(&self.point)) <= ELEMENT_MAX
    }

    fn pad(&mut self, normalizes: bool) {
        self.point.resize(self.shape.code_bits(), 0.0);
        let length = if normalizes { length(&self.point) } else { 0.0 };
        if length > 0.0 {
            let scale = length.recip();
            vectorized!(for element in &mut self.point {
                *element = (f64::from(*element) * scale) as f32;
            });
        }
    }

    /// Each round flips signs, and then takes sums and differences of neighbours until every
    /// element has reached every other. At a power of two that is a Hadamard transform.
    fn rotate(&mut self) {
        let bits = self.shape.code_bits();
        vectorized!(for signs in self.signs.chunks_exact(bits) {
            for (element, sign) in self.point.iter_mut().zip(signs) {
                *element *= sign;
            }
            for _ in 0..bits.next_power_of_two().ilog2() {
                butterflies(&self.point, &mut self.spare);
                std::mem::swap(&mut self.point, &mut self.spare);
            }
        });
    }
}

#[inline(always)]
fn butterflies(from: &[f32], to: &mut [f32]) {
    let (sums, differences) = to.split_at_mut(from.len() / 2);
    for (([a, b], sum), difference) in from.as_chunks().0.iter().zip(sums).zip(differences) {
        *sum = (a + b) * FRAC_1_SQRT_2;
        *difference = (a - b) * FRAC_1_SQRT_2;
    }
}

#[expect(clippy::expect_used, reason = "a vector is as long as itself")]
pub(super) fn length(vector: &[f32]) -> f64 {
    let square = DistanceFunction::DotProduct.distance(vector, vector);
    square.expect("equal lengths").sqrt()
}
