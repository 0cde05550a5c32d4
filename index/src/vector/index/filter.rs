//! Which of a source's slots have rows that count.

use std::ops::Range;

use roaring::RoaringBitmap;

use super::format::BLOCK_SLOTS;
use super::regions::{Numbers, OUT_OF_BOUNDS, Regions};

const SAMPLES: u32 = 16;
/// Up to this many rows are always looked up one by one.
const FEW_ROWS: u64 = 256;

pub(super) struct Filter<'a> {
    counting: &'a RoaringBitmap,
    rows: Numbers<'a>,
    /// A bit for each slot that counts. Where most do, it is quicker to have none, and to ask
    /// about the few slots whose codes are near the query.
    masks: Option<Vec<u16>>,
    /// How many slots count. Without masks it is an estimate.
    pub(super) count: u64,
}

impl<'a> Filter<'a> {
    pub(super) fn new<R: Regions>(
        index: &'a R,
        counting: &'a RoaringBitmap,
    ) -> Result<Self, R::Error> {
        let vectors = index.header().vectors;
        let mut filter = Self {
            counting,
            rows: index.rows()?,
            masks: None,
            count: 0,
        };
        if counting.len() > FEW_ROWS {
            let samples = (0..SAMPLES).map(|number| number * (vectors / SAMPLES));
            let hits = samples.filter_map(|slot| filter.row(slot)).count() as u64;
            if 2 * hits > SAMPLES.into() {
                filter.count = (u64::from(vectors) * hits / u64::from(SAMPLES)).min(counting.len());
                return Ok(filter);
            }
        }
        let mut masks = vec![0; (vectors as usize).div_ceil(BLOCK_SLOTS)];
        let slots = index.slots()?;
        for slot in counting.iter().filter_map(|row| slots.get(row)) {
            let mask = masks.get_mut(slot as usize / BLOCK_SLOTS);
            *mask.ok_or(OUT_OF_BOUNDS)? |= 1 << (slot as usize % BLOCK_SLOTS);
            filter.count += 1;
        }
        filter.masks = Some(masks);
        Ok(filter)
    }

    /// Starts to fetch what [`row`](Self::row) will need.
    pub(super) fn prefetch(&self, slot: u32) {
        self.rows.prefetch(slot);
    }

    /// The row of a slot, if it counts.
    #[inline]
    pub(super) fn row(&self, slot: u32) -> Option<u32> {
        (self.rows.get(slot)).filter(|&row| self.counting.contains(row))
    }

    /// A bit for each of a block's slots that is among `slots` and may count.
    #[inline(always)]
    pub(super) fn mask(&self, block: usize, slots: &Range<u32>) -> u16 {
        let below = |slot: u32| {
            let lanes = (slot as usize).saturating_sub(block * BLOCK_SLOTS);
            ((1_u32 << lanes.min(BLOCK_SLOTS)) - 1) as u16
        };
        let counting = match &self.masks {
            Some(masks) => masks.get(block).copied().unwrap_or(0),
            None => u16::MAX,
        };
        counting & below(slots.end) & !below(slots.start)
    }

    /// About how many of these slots count. Without masks, the first stands for all.
    pub(super) fn count_among(&self, slots: &Range<u32>) -> u64 {
        if self.masks.is_none() {
            return self.row(slots.start).map_or(0, |_| slots.len() as u64);
        }
        let blocks = slots.start as usize / BLOCK_SLOTS..(slots.end as usize).div_ceil(BLOCK_SLOTS);
        (blocks.map(|block| u64::from(self.mask(block, slots).count_ones()))).sum()
    }
}
