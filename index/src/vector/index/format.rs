//! What the writer and the reader of a section share.

use std::ops::Range;

use half::f16;
use lumbung_search::vector::{DistanceFunction, VectorDataType};

use super::arithmetic::vectorized;
use crate::section::Error;
use crate::vector::field::VectorField;
use crate::vector::policy::DIMENSIONS_MAX;

const VERSION: u8 = 1;
pub(super) const HEADER_BYTES: usize = 28;
/// The slot of a row that has no vector.
pub(super) const NO_SLOT: u32 = u32::MAX;
/// How many codes are interleaved, to be scanned at once.
pub(super) const BLOCK_SLOTS: usize = 16;
/// A block is made of lines, each with a word of four bytes for each of its slots.
pub(super) const LINE_BYTES: usize = 4 * BLOCK_SLOTS;
/// Fewer vectors than this get no codes, since comparing them all is as quick.
pub(super) const CODED_VECTORS_MIN: usize = 128;
/// The bytes of a cluster's record before its centroid.
pub(super) const CLUSTER_HEAD_BYTES: usize = 20;

/// These are stored as their positions here.
const DATA_TYPES: [VectorDataType; 4] = {
    use VectorDataType::{Float16, Float32, Int8, Uint8};
    [Float32, Float16, Int8, Uint8]
};
const FUNCTIONS: [DistanceFunction; 3] = {
    use DistanceFunction::{Cosine, DotProduct, Euclidean};
    [Cosine, DotProduct, Euclidean]
};

/// What an index needs to know of its field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) data_type: VectorDataType,
    pub(super) function: DistanceFunction,
    pub(super) is_quantized: bool,
    pub(super) dimensions: usize,
    pub(super) fingerprint: u64,
}

impl Shape {
    pub(super) fn of(field: &VectorField) -> Self {
        Self {
            data_type: field.data_type,
            function: field.distance_function,
            is_quantized: field.is_quantized(),
            dimensions: field.dimensions,
            fingerprint: field.fingerprint(),
        }
    }

    pub(super) fn vector_bytes(self) -> usize {
        match self.data_type {
            VectorDataType::Float32 => 4 * self.dimensions,
            VectorDataType::Float16 => 2 * self.dimensions,
            VectorDataType::Int8 | VectorDataType::Uint8 => self.dimensions,
        }
    }

    /// The dimensions of a point, each of which has a bit in a code.
    pub(super) fn code_bits(self) -> usize {
        self.dimensions.next_multiple_of(64)
    }

    /// The lines of the codes, one of biases and one of gains.
    pub(super) fn block_bytes(self) -> usize {
        (self.code_bits() / 32 + 2) * LINE_BYTES
    }

    pub(super) fn cluster_bytes(self) -> usize {
        CLUSTER_HEAD_BYTES + self.code_bits()
    }

    /// Appends a vector whose elements have been rounded to the data type.
    pub(super) fn encode(self, vector: &[f32], out: &mut Vec<u8>) {
        let elements = vector.iter().copied();
        match self.data_type {
            VectorDataType::Float32 => out.extend(elements.flat_map(f32::to_le_bytes)),
            VectorDataType::Float16 => {
                out.extend(elements.map(f16::from_f32).flat_map(f16::to_le_bytes));
            }
            VectorDataType::Int8 => out.extend(elements.map(|x| (x as i8).cast_unsigned())),
            VectorDataType::Uint8 => out.extend(elements.map(|x| x as u8)),
        }
    }

    /// Replaces `out` with a stored vector.
    pub(super) fn decode(self, bytes: &[u8], out: &mut Vec<f32>) {
        out.resize(self.dimensions, 0.0);
        vectorized!(match self.data_type {
            VectorDataType::Float32 => widen(bytes, out, f32::from_le_bytes),
            VectorDataType::Float16 => widen(bytes, out, |x| f16::from_le_bytes(x).to_f32()),
            VectorDataType::Int8 => widen(bytes, out, |x| i8::from_le_bytes(x).into()),
            VectorDataType::Uint8 => widen(bytes, out, |[x]| x.into()),
        });
    }
}

#[inline(always)]
fn widen<const N: usize>(bytes: &[u8], out: &mut [f32], read: impl Fn([u8; N]) -> f32) {
    for (element, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *element = read(*bytes);
    }
}

/// The parts of a section after its header, in order.
#[derive(Debug, Clone, Copy)]
pub(super) enum Region {
    /// The slot of each row.
    Slots,
    /// The row of each slot.
    Rows,
    Frame,
    Clusters,
    Blocks,
    Vectors,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Header {
    pub(super) shape: Shape,
    /// One more than the last row that has a vector.
    pub(super) rows: u32,
    pub(super) vectors: u32,
    /// 0 if there are no codes.
    pub(super) clusters: u32,
}

impl Header {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let shape = self.shape;
        let data_types = DATA_TYPES.iter().take_while(|&&it| it != shape.data_type);
        let functions = FUNCTIONS.iter().take_while(|&&it| it != shape.function);
        out.extend([VERSION, data_types.count() as u8, functions.count() as u8]);
        out.push(shape.is_quantized.into());
        let counts = [
            shape.dimensions as u32,
            self.rows,
            self.vectors,
            self.clusters,
        ];
        out.extend(counts.into_iter().flat_map(u32::to_le_bytes));
        out.extend(shape.fingerprint.to_le_bytes());
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.first() {
            Some(&version) if version != VERSION => Err(Error::UnknownVersion(version)),
            _ => Self::parse(bytes).ok_or(Error::Corrupt("a vector section's header is invalid")),
        }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (&[_, data_type, function, quantized @ (0 | 1)], rest) = bytes.split_first_chunk()?
        else {
            return None;
        };
        let (counts, fingerprint) = rest.split_last_chunk()?;
        let counts: [[u8; 4]; 4] = counts.as_chunks().0.try_into().ok()?;
        let [dimensions, rows, vectors, clusters] = counts.map(u32::from_le_bytes);
        let shape = Shape {
            data_type: *DATA_TYPES.get(usize::from(data_type))?,
            function: *FUNCTIONS.get(usize::from(function))?,
            is_quantized: quantized == 1,
            dimensions: dimensions as usize,
            fingerprint: u64::from_le_bytes(*fingerprint),
        };
        (1..=DIMENSIONS_MAX).contains(&dimensions).then_some(Self {
            shape,
            rows,
            vectors,
            clusters,
        })
    }

    /// Where a region lies. The last one ends the section.
    #[inline]
    pub(super) fn locate(&self, region: Region) -> Range<u64> {
        let (shape, vectors) = (self.shape, u64::from(self.vectors));
        let if_coded = |bytes: u64| if self.clusters > 0 { bytes } else { 0 };
        let lengths = [
            4 * u64::from(self.rows),
            4 * vectors,
            if_coded(4 * (1 + shape.code_bits() as u64)),
            u64::from(self.clusters) * shape.cluster_bytes() as u64,
            if_coded(vectors.div_ceil(BLOCK_SLOTS as u64) * shape.block_bytes() as u64),
            vectors * shape.vector_bytes() as u64,
        ];
        let start = |count| HEADER_BYTES as u64 + lengths.iter().take(count).sum::<u64>();
        start(region as usize)..start(region as usize + 1)
    }
}

/// A cluster's record, without its centroid.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cluster {
    /// Its slots end here, and begin where those of the one before end.
    pub(super) end: u32,
    /// What the centroid's bytes are multiples of.
    pub(super) step: f32,
    /// The centroid's squared length.
    pub(super) square: f32,
    /// What the centroid adds to an estimate, whatever the query.
    pub(super) bias: f32,
    /// The mean squared distance of its points from the centroid.
    pub(super) variance: f32,
}

impl Cluster {
    pub(super) fn write(&self, centroid: &[u8], out: &mut Vec<u8>) {
        out.extend(self.end.to_le_bytes());
        let numbers = [self.step, self.square, self.bias, self.variance];
        out.extend(numbers.into_iter().flat_map(f32::to_le_bytes));
        out.extend(centroid);
    }

    /// Also gives the centroid.
    #[inline(always)]
    pub(super) fn read(record: &[u8]) -> Option<(Self, &[u8])> {
        let (head, centroid) = record.split_at_checked(CLUSTER_HEAD_BYTES)?;
        let &[end, step, square, bias, variance] = head.as_chunks().0 else {
            return None;
        };
        let cluster = Self {
            end: u32::from_le_bytes(end),
            step: f32::from_le_bytes(step),
            square: f32::from_le_bytes(square),
            bias: f32::from_le_bytes(bias),
            variance: f32::from_le_bytes(variance),
        };
        Some((cluster, centroid))
    }
}
