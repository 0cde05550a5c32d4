//! Arrays of numbers that all take the same number of bits, so that any can be read directly.

use std::ops::Range;

use lumbung_sstable::packed::{self, Packer};

use crate::section::Error;

/// The fewest bits that hold `number`.
pub(super) fn bits_for(number: u32) -> u8 {
    packed::bits_for(number.into()) as u8
}

/// The size of `count` numbers of `bits` each.
pub(super) fn packed_bytes(count: u32, bits: u8) -> u64 {
    (u64::from(count) * u64::from(bits)).div_ceil(8)
}

/// Appends numbers that fit in `bits`, lowest bit first, and pads the last byte with zeros.
pub(super) fn pack(out: &mut Vec<u8>, numbers: impl Iterator<Item = u32>, bits: u8) {
    let mut packer = Packer::default();
    numbers.for_each(|number| packer.push(number.into(), bits.into()));
    packer.finish(out);
}

/// What [`pack`] wrote.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    /// May go on past the array, which makes reading its last numbers quicker.
    bytes: &'a [u8],
    count: u32,
    bits: u8,
}

impl<'a> Packed<'a> {
    /// Takes an array off the front of `bytes`.
    pub(super) fn take(bytes: &mut &'a [u8], count: u32, bits: u8) -> Result<Self, Error> {
        let array = Self { bytes, count, bits };
        let size = usize::try_from(packed_bytes(count, bits)).ok();
        match size.and_then(|size| bytes.split_off(..size)) {
            Some(_) if bits <= 32 => Ok(array),
            _ => Err(Error::Corrupt("an array of numbers is cut off or too wide")),
        }
    }

    pub(super) fn count(self) -> u32 {
        self.count
    }

    #[inline]
    pub(super) fn get(self, index: u32) -> Option<u32> {
        (index < self.count).then(|| self.read(index))
    }

    /// The numbers in `range`, as far as there are any.
    #[inline]
    pub(super) fn iter(self, range: Range<u32>) -> impl Iterator<Item = u32> {
        (range.start..range.end.min(self.count)).map(move |index| self.read(index))
    }

    /// How many numbers are below `bound`, given that they ascend.
    pub(super) fn count_below(self, bound: u32) -> u32 {
        if self.get(0).is_none_or(|first| first >= bound) {
            return 0;
        }
        if self.read(self.count - 1) < bound {
            return self.count;
        }
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if self.read(middle) < bound {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    #[inline]
    fn read(self, index: u32) -> u32 {
        let bit = u64::from(index) * u64::from(self.bits);
        packed::get(self.bytes, bit, self.bits.into()) as u32
    }
}
