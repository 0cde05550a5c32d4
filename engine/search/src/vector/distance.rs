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
            Self::DotProduct => sums(a, b, |a, b| [a * b])[0],
            Self::Euclidean => sums(a, b, |a, b| [(a - b) * (a - b)])[0].sqrt(),
            Self::Cosine => {
                let [product, a_square, b_square] = sums(a, b, |a, b| [a * b, a * a, b * b]);
                match (a_square * b_square).sqrt() {
                    0.0 => 0.0,
                    lengths => (product / lengths).clamp(-1.0, 1.0),
                }
            }
        }
    }
}

/// Several sums in one pass, in which none waits for another.
#[inline(always)]
#[expect(
    clippy::indexing_slicing,
    reason = "the ranges are the arrays' lengths"
)]
fn sums<const N: usize>(a: &[f32], b: &[f32], terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [[0.0; LANES]; N];
    for (a, b) in a.iter().zip(b) {
        for (which, lanes) in lanes.iter_mut().enumerate() {
            for ((sum, &a), &b) in lanes.iter_mut().zip(a).zip(b) {
                *sum += terms(a.into(), b.into())[which];
            }
        }
    }
    let mut sums = [0.0; N];
    for (which, (sum, lanes)) in sums.iter_mut().zip(lanes).enumerate() {
        let rest = a_rest.iter().zip(b_rest);
        let rest = rest.map(|(&a, &b)| terms(a.into(), b.into())[which]);
        *sum = lanes.into_iter().chain(rest).sum();
    }
    sums
}
