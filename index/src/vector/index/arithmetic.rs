//! Sums and products over vectors. The order of operations is fixed, so every processor gives the
//! same bits and writes the same sections.

const LANES: usize = 16;

/// Runs `work`, and what is inlined into it, with the widest instructions that this processor has.
macro_rules! vectorized {
    ($work:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => $work)
    };
}
pub(super) use vectorized;

/// The sum of a term of each pair of elements. Lengths are multiples of 16.
#[inline(always)]
pub(super) fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in (a.as_chunks::<LANES>().0.iter()).zip(b.as_chunks::<LANES>().0) {
        for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
            *sum += term(a, b);
        }
    }
    sums.into_iter().sum()
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    vectorized!(sum(a, b, |a, b| a * b))
}

/// Adds `times` each element of `other`.
#[inline(always)]
pub(super) fn add_scaled(vector: &mut [f32], times: f32, other: &[f32]) {
    for (element, other) in vector.iter_mut().zip(other) {
        *element += times * other;
    }
}

/// The size of the largest element.
#[inline(always)]
pub(super) fn peak(vector: &[f32]) -> f32 {
    // Sizes sort as their bits do, and integers need no care for NaN.
    let sizes = vector.iter().map(|element| element.abs().to_bits());
    f32::from_bits(sizes.fold(0, u32::max))
}

/// The nearest integer to a number below 2^22 in size. Unlike a cast, it vectorizes.
#[inline(always)]
pub(super) fn nearest_integer(number: f32) -> i32 {
    const SHIFT: f32 = (3 << 22) as f32;
    ((number + SHIFT).to_bits()).wrapping_sub(SHIFT.to_bits()) as i32
}

/// A vector as whole multiples of a step, for quick products with centroids.
pub(super) struct Rounded {
    step: f32,
    multiples: Vec<i16>,
}

impl Rounded {
    /// The most that keeps a sum of 4,096 products with bytes within 32 bits.
    pub(super) const MULTIPLE_MAX: i16 = 4095;

    pub(super) fn new(vector: &[f32], multiple_max: i16) -> Self {
        let mut multiples = vec![0; vector.len()];
        let step = vectorized!({
            let step = (peak(vector) / f32::from(multiple_max)).max(f32::MIN_POSITIVE);
            for (multiple, element) in multiples.iter_mut().zip(vector) {
                *multiple = nearest_integer(element / step) as i16;
            }
            step
        });
        Self { step, multiples }
    }

    pub(super) fn step(&self) -> f32 {
        self.step
    }

    pub(super) fn multiples(&self) -> &[i16] {
        &self.multiples
    }

    #[inline(always)]
    pub(super) fn elements(&self) -> impl Iterator<Item = f32> {
        (self.multiples.iter()).map(|&multiple| f32::from(multiple) * self.step)
    }

    /// The product with a vector of signed bytes.
    #[inline(always)]
    pub(super) fn dot(&self, bytes: &[u8]) -> f32 {
        let pairs = self.multiples.iter().zip(bytes);
        let products = pairs.map(|(&a, &b)| i32::from(a) * i32::from(b.cast_signed()));
        products.fold(0, i32::wrapping_add) as f32 * self.step
    }
}
