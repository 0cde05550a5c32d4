//! What a search reads of an index. Memory and sections lay their regions out alike.

use std::ops::Range;

use super::format::{BLOCK_SLOTS, Header, NO_SLOT, Region};
use super::space::Frame;
use crate::section::Error;

pub(super) const OUT_OF_BOUNDS: Error = Error::Corrupt("a vector's slot is out of bounds");

pub(super) trait Regions {
    type Error: From<Error>;

    fn header(&self) -> &Header;

    /// Some bytes of a region. A range that leaves it is an error.
    fn read(&self, region: Region, range: Range<u64>) -> Result<&[u8], Self::Error>;

    /// Some of the records that a region consists of.
    #[inline]
    fn records(
        &self,
        region: Region,
        numbers: Range<u32>,
        record_bytes: usize,
    ) -> Result<&[u8], Self::Error> {
        let offset = |number| u64::from(number) * record_bytes as u64;
        self.read(region, offset(numbers.start)..offset(numbers.end))
    }

    fn slots(&self) -> Result<Numbers<'_>, Self::Error> {
        let bytes = self.records(Region::Slots, 0..self.header().rows, 4)?;
        Ok(Numbers(bytes.as_chunks().0))
    }

    fn rows(&self) -> Result<Numbers<'_>, Self::Error> {
        let bytes = self.records(Region::Rows, 0..self.header().vectors, 4)?;
        Ok(Numbers(bytes.as_chunks().0))
    }

    /// Only an index with codes has one.
    fn frame(&self) -> Result<Frame, Self::Error> {
        let floats = 1 + self.header().shape.code_bits() as u32;
        let bytes = self.records(Region::Frame, 0..floats, 4)?;
        let (length, centre) = bytes.as_chunks().0.split_first().ok_or(OUT_OF_BOUNDS)?;
        Ok(Frame {
            length: f32::from_le_bytes(*length),
            centre: centre.iter().copied().map(f32::from_le_bytes).collect(),
        })
    }

    fn clusters(&self) -> Result<&[u8], Self::Error> {
        let header = self.header();
        self.records(
            Region::Clusters,
            0..header.clusters,
            header.shape.cluster_bytes(),
        )
    }

    /// The blocks that have the codes of these slots.
    fn blocks(&self, slots: &Range<u32>) -> Result<&[u8], Self::Error> {
        let blocks = slots.start / BLOCK_SLOTS as u32..slots.end.div_ceil(BLOCK_SLOTS as u32);
        self.records(Region::Blocks, blocks, self.header().shape.block_bytes())
    }

    fn vector(&self, slot: u32) -> Result<&[u8], Self::Error> {
        let slots = slot..slot.checked_add(1).ok_or(OUT_OF_BOUNDS)?;
        self.records(Region::Vectors, slots, self.header().shape.vector_bytes())
    }
}

/// The slot of each row, or the row of each slot.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a>(&'a [[u8; 4]]);

impl Numbers<'_> {
    pub(super) fn prefetch(self, index: u32) {
        prefetch_index::prefetch_index(self.0, index as usize);
    }

    #[inline]
    pub(super) fn get(self, index: u32) -> Option<u32> {
        let number = u32::from_le_bytes(*self.0.get(index as usize)?);
        (number != NO_SLOT).then_some(number)
    }
}

impl Frame {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.length.to_le_bytes());
        out.extend(self.centre.iter().copied().flat_map(f32::to_le_bytes));
    }
}
