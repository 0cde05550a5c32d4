//! Holds a query against the codes of one source, for upper bounds on their scores.
//!
//! Bounds are on a scale that all sources share: the cosine, the dot product with a query of length
//! 1, or minus half the squared distance. `docs/formats/vector-index.md` derives them.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use lumbung_search::vector::DistanceFunction;

use super::arithmetic::{Rounded, add_scaled, dot, nearest_integer, vectorized};
use super::codes::pack_bits;
use super::format::{Cluster, LINE_BYTES, Shape};
use super::space::Frame;

/// The bits that each of the query's elements is rounded to.
const PLANES: usize = 4;
const LEVEL_MAX: i32 = (1 << PLANES) - 1;
/// The step between levels, in standard deviations, that rounds a normal distribution best.
const STEP_DEVIATIONS: f32 = 0.335;
/// The variance of a code's error, for a gain of 1 and a query at distance 1: 1 - 2/π.
const CODE_VARIANCE: f32 = 1.0 - std::f32::consts::FRAC_2_PI;
/// Covers the rounding of the query, in a product with a centroid.
const PRODUCT_SLACK: f32 = 2e-4;
/// Covers the rounding of `f32`.
const FLOAT_SLACK: f32 = 4e-6;

pub(super) struct Bounder {
    shape: Shape,
    /// The query's point less the frame's centre.
    query: Rounded,
    square: f32,
    /// For each 32 elements, a word for each bit of their levels.
    planes: Vec<[u32; PLANES]>,
    half_step: f32,
    /// The squared distance between the query and its levels.
    rounding_variance: f32,
    /// What the query adds to every estimate.
    bias: f32,
    slack: f32,
    deviations: f32,
    /// Turns an estimate to the shared scale.
    scale: f32,
}

/// What the bounds of a cluster's codes share.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The estimate for the centroid itself.
    base: f32,
    /// The squared distance between the query and the centroid.
    gap: f32,
    /// The mean score of its vectors. Clusters are scanned from the highest down.
    pub(super) promise: f32,
}

impl Bounder {
    /// A bound will lie `deviations` of its error above the estimate.
    pub(super) fn new(shape: Shape, point: &[f32], frame: &Frame, deviations: f32) -> Self {
        let is_euclidean = shape.function == DistanceFunction::Euclidean;
        // Errors grow with the query's distance from a centroid, so give it the vectors' length.
        let stretch = if is_euclidean { 1.0 } else { frame.length };
        let mut query = Vec::from_iter(point.iter().map(|element| element * stretch));
        let centre_product = dot(&query, &frame.centre);
        vectorized!(add_scaled(&mut query, -1.0, &frame.centre));
        let square = dot(&query, &query);
        let rounded = Rounded::new(&query, Rounded::MULTIPLE_MAX);

        let step = (STEP_DEVIATIONS * (square / query.len() as f32).sqrt()).max(f32::MIN_POSITIVE);
        let mut planes = vec![[0; PLANES]; query.len() / 32];
        vectorized!(
            for (words, elements) in planes.iter_mut().zip(query.as_chunks_mut().0) {
                *words = take_levels(elements, step);
            }
        );
        let reach = square.sqrt() + frame.length;
        let (bias, slack) = match is_euclidean {
            true => (-square / 2.0, FLOAT_SLACK * reach * square.sqrt()),
            false => (centre_product, FLOAT_SLACK * reach * reach),
        };
        Self {
            shape,
            query: rounded,
            square,
            planes,
            half_step: step / 2.0,
            rounding_variance: dot(&query, &query),
            bias,
            slack,
            deviations,
            scale: stretch.recip(),
        }
    }

    #[inline(always)]
    pub(super) fn terms(&self, cluster: &Cluster, centroid: &[u8]) -> Terms {
        let product = self.query.dot(centroid) * cluster.step;
        let estimate = self.bias + cluster.bias + product;
        let gap = (self.square + cluster.square - 2.0 * product).max(0.0);
        let mean = match self.shape.function {
            DistanceFunction::Euclidean => estimate - cluster.variance / 2.0,
            _ => estimate,
        };
        Terms {
            base: estimate + self.slack + PRODUCT_SLACK * (self.square + cluster.square) / 2.0,
            gap,
            promise: mean * self.scale,
        }
    }

    /// Shows `visit` each block in which a bound is not below `floor`: its number, a bit for each
    /// such slot, and the bounds.
    #[inline(always)]
    pub(super) fn scan(
        &self,
        blocks: &[u8],
        terms: Terms,
        floor: f32,
        mut wanted: impl FnMut(usize) -> u16,
        mut visit: impl FnMut(usize, u16, &[f32; 16]),
    ) {
        let margin = self.deviations * (CODE_VARIANCE * terms.gap + self.rounding_variance).sqrt();
        let product_max = self.half_step * (LEVEL_MAX as usize * self.shape.code_bits()) as f32;
        dispatch!(Level::new(), simd => {
            for (number, block) in blocks.chunks_exact(self.shape.block_bytes()).enumerate() {
                let wanted = wanted(number);
                let ([codes @ .., biases, gains], 1..) = (block.as_chunks().0, wanted) else {
                    continue;
                };
                let differences: f32x16<_> = self.differences(simd, codes).to_float();
                let products = differences * (-2.0 * self.half_step) + (product_max + margin);
                let biases: f32x16<_> = load(simd, biases).bitcast();
                let gains: f32x16<_> = load(simd, gains).bitcast();
                let bounds = (products * gains + biases + terms.base) * self.scale;
                let reaching = wanted & !(bounds.simd_lt(floor).to_bitmask() as u16);
                if reaching != 0 {
                    visit(number, reaching, &bounds.to_array());
                }
            }
        });
    }

    /// The Hamming distances of each code from the planes, summed by the planes' weights.
    #[inline(always)]
    fn differences<S: Simd>(&self, simd: S, codes: &[[u8; LINE_BYTES]]) -> u32x16<S> {
        let mut counts = [u32x16::splat(simd, 0); PLANES];
        for (line, words) in codes.iter().zip(&self.planes) {
            let line = load(simd, line);
            for (count, &word) in counts.iter_mut().zip(words) {
                *count += (line ^ word).count_ones();
            }
        }
        let mut sum = u32x16::splat(simd, 0);
        for &count in counts.iter().rev() {
            sum = sum + sum + count;
        }
        sum
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, line: &[u8; LINE_BYTES]) -> u32x16<S> {
    let mut words = [0; 16];
    for (word, bytes) in words.iter_mut().zip(line.as_chunks().0) {
        *word = u32::from_le_bytes(*bytes);
    }
    u32x16::load_array(simd, words)
}

/// Rounds elements to levels that lie evenly around 0, and leaves in each what rounding lost.
#[inline(always)]
fn take_levels(elements: &mut [f32; 32], step: f32) -> [u32; PLANES] {
    const MIDDLE: f32 = LEVEL_MAX as f32 / 2.0;
    let mut levels = [0; 32];
    for (level, element) in levels.iter_mut().zip(elements) {
        *level = nearest_integer(*element / step + MIDDLE).clamp(0, LEVEL_MAX);
        *element -= (*level as f32 - MIDDLE) * step;
    }
    let mut words = [0; PLANES];
    for (plane, word) in words.iter_mut().enumerate() {
        *word = pack_bits(&levels, |level| level >> plane & 1 == 1);
    }
    words
}
