//! Makes codes. `docs/formats/vector-index.md` derives the estimate that they are for.

use lumbung_search::vector::DistanceFunction;

use super::arithmetic::{Rounded, add_scaled, dot, sum, vectorized};
use super::format::{BLOCK_SLOTS, Cluster, LINE_BYTES, Shape};
use super::space::Frame;

/// The middle of a cluster, measured from the frame's centre and rounded to bytes.
pub(super) struct Centroid {
    pub(super) bytes: Vec<u8>,
    pub(super) step: f32,
    pub(super) square: f32,
    /// The same as `bytes` times `step`.
    elements: Vec<f32>,
}

impl Centroid {
    pub(super) fn near(point: &[f32]) -> Self {
        let rounded = Rounded::new(point, i8::MAX.into());
        let elements = Vec::from_iter(rounded.elements());
        Self {
            bytes: (rounded.multiples().iter()).map(|&it| it as u8).collect(),
            step: rounded.step(),
            square: dot(&elements, &elements),
            elements,
        }
    }

    /// Appends the record of its cluster.
    pub(super) fn write(&self, end: u32, variance: f32, coder: &Coder, out: &mut Vec<u8>) {
        let cluster = Cluster {
            end,
            step: self.step,
            square: self.square,
            bias: match coder.shape.function {
                DistanceFunction::Euclidean => -self.square / 2.0,
                _ => dot(&coder.frame.centre, &self.elements),
            },
            variance,
        };
        cluster.write(&self.bytes, out);
    }
}

/// Codes points for one slot after another.
pub(super) struct Coder {
    shape: Shape,
    pub(super) frame: Frame,
    pub(super) slots: u32,
    pub(super) blocks: Vec<u8>,
}

impl Coder {
    pub(super) fn new(shape: Shape, frame: Frame) -> Self {
        Self {
            shape,
            frame,
            slots: 0,
            blocks: Vec::new(),
        }
    }

    /// Adds the code of a centred point, and returns its squared distance from the centroid.
    pub(super) fn push(&mut self, point: &mut [f32], centroid: &Centroid) -> f32 {
        let centroid = &centroid.elements;
        vectorized!(add_scaled(point, -1.0, centroid));
        let residual = &*point;
        let square = dot(residual, residual);
        let sizes = vectorized!(sum(residual, residual, |r, _| r.abs()));
        let gain = if sizes > 0.0 { square / sizes } else { 0.0 };
        let signed = vectorized!(sum(residual, centroid, |r, c| if r > 0.0 { c } else { -c }));
        let known = match self.shape.function {
            DistanceFunction::Euclidean => -square / 2.0,
            _ => dot(&self.frame.centre, residual) + dot(centroid, residual),
        };
        let signs = residual.as_chunks().0.iter();
        let words = signs.map(|elements| pack_bits(elements, |element| element > 0.0));
        self.push_words(words.chain([known - gain * signed, gain].map(f32::to_bits)));
        square
    }

    fn push_words(&mut self, words: impl Iterator<Item = u32>) {
        let (slot, block_bytes) = (self.slots as usize, self.shape.block_bytes());
        let start = slot / BLOCK_SLOTS * block_bytes;
        self.blocks.resize(start + block_bytes, 0);
        let lane = self.blocks.as_chunks_mut().0.iter_mut();
        let lane = lane.skip(start / 4 + slot % BLOCK_SLOTS);
        for (place, word) in lane.step_by(LINE_BYTES / 4).zip(words) {
            *place = word.to_le_bytes();
        }
        self.slots += 1;
    }
}

#[inline(always)]
pub(super) fn pack_bits<T: Copy>(elements: &[T; 32], is_set: impl Fn(T) -> bool) -> u32 {
    let bits = elements.iter().enumerate();
    bits.fold(0, |word, (bit, &element)| {
        word | u32::from(is_set(element)) << bit
    })
}
