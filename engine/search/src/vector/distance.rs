//! The exact distance between two vectors.

use fearless_simd::{Level, dispatch};

use super::types::DistanceFunction;

/// How many partial sums are kept. It fixes the order of additions, whatever a register holds.
const LANES: usize = 16;

impl DistanceFunction {
    /// The value of `VectorDistance`, or `None` if the lengths differ. The cosine is 0 where either
    /// vector is all zeros.
    ///
    /// Sums are taken in doubles and in a fixed order, so finite elements always give a finite
    /// result, and the same one on every processor.
    ///
    /// ```
    /// # use lumbung_search::vector::DistanceFunction;
    /// assert_eq!(DistanceFunction::Euclidean.distance(&[0.0, 3.0], &[4.0, 0.0]), Some(5.0));
    /// ```
    pub fn distance(self, a: &[f32], b: &[f32]) -> Option<f64> {
        // The sum turns -0 into 0, so that equal distances have equal bits.
        (a.len() == b.len()).then(|| dispatch!(Level::new(), _ => self.measure(a, b)) + 0.0)
    }

    /// A distance as a number that is higher for nearer vectors. It also turns a score back.
    pub fn score(self, distance: f64) -> f64 {
        match self {
            Self::Cosine | Self::DotProduct => distance,
            Self::Euclidean => 0.0 - distance,
        }
    }

    #[inline(always)]
    fn measure(self, a: &[f32], b: &[f32]) -> f64 {
        match self {
            Self::DotProduct => dot(a, b),
            Self::Euclidean => sum(a, b, |a, b| (a - b) * (a - b)).sqrt(),
            Self::Cosine => match (dot(a, a) * dot(b, b)).sqrt() {
                0.0 => 0.0,
                lengths => (dot(a, b) / lengths).clamp(-1.0, 1.0),
            },
        }
    }
}

#[inline(always)]
fn sum(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
            *sum += term(a.into(), b.into());
        }
    }
    let rest = a_rest.iter().zip(b_rest);
    let rest = rest.map(|(&a, &b)| term(a.into(), b.into()));
    sums.into_iter().chain(rest).sum()
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f64 {
    sum(a, b, |a, b| a * b)
}
