//! Finds a block by key or by row number, straight from the table's bytes.
//!
//! The section is a count, a column of key prefixes, a column of fixed-width entries, and the
//! separator keys. Most steps of a search touch only the dense column of prefixes. A second
//! section, the row map, has the block of every sixteenth row.

use std::ops::Range;

use crate::prefetch::prefetch_range;
use crate::row::shared_bytes;

const ENTRY_BYTES: usize = 16;
pub(crate) const ROW_MAP_STEP: u32 = 16;
const FIRST_STEP_BLOCKS: usize = 8;
/// The separators of so many blocks are fetched together, before a search among them.
const NEAR_BLOCKS: usize = 48;

/// The first eight bytes of `key`, as a number that sorts as they do.
pub fn key_prefix(key: &[u8]) -> u64 {
    if let Some(head) = key.first_chunk() {
        return u64::from_be_bytes(*head);
    }
    let mut head = [0; 8];
    head.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
    u64::from_be_bytes(head)
}

/// Where a block lies, and which rows it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockHandle<'a> {
    /// The block's place in the file.
    pub bytes: Range<usize>,
    /// The numbers of its rows.
    pub rows: Range<u32>,
    /// At least the block's last key, and at most the next block's first.
    pub separator: &'a [u8],
}

#[derive(Default)]
pub(crate) struct BlockIndexBuilder {
    prefixes: Vec<u8>,
    entries: Vec<u8>,
    separators: Vec<u8>,
    row_map: Vec<u8>,
}

impl BlockIndexBuilder {
    /// Records a block by where it and its rows end.
    pub(crate) fn add(
        &mut self,
        last_key: &[u8],
        next_key: Option<&[u8]>,
        end_offset: u64,
        end_row: u32,
    ) {
        let separator = next_key
            .and_then(|next_key| shorter_between(last_key, next_key))
            .unwrap_or(last_key);
        let block = (self.entries.len() / ENTRY_BYTES) as u32;
        // Row 0 is in block 0, and is left out.
        while self.row_map.len() / 4 < ((end_row - 1) / ROW_MAP_STEP) as usize {
            self.row_map.extend(block.to_le_bytes());
        }
        self.separators.extend_from_slice(separator);
        self.prefixes.extend(key_prefix(separator).to_le_bytes());
        self.entries.extend(end_offset.to_le_bytes());
        self.entries.extend(end_row.to_le_bytes());
        self.entries
            .extend((self.separators.len() as u32).to_le_bytes());
    }

    /// The block index and the row map.
    pub(crate) fn finish(self) -> (Vec<u8>, Vec<u8>) {
        let count = (self.entries.len() / ENTRY_BYTES) as u64;
        let index = [
            &count.to_le_bytes()[..],
            &self.prefixes,
            &self.entries,
            &self.separators,
        ];
        (index.concat(), self.row_map)
    }
}

/// A proper prefix of `next_key` that lies above `last_key`.
fn shorter_between<'a>(last_key: &[u8], next_key: &'a [u8]) -> Option<&'a [u8]> {
    next_key
        .get(..=shared_bytes(last_key, next_key))
        .filter(|prefix| prefix.len() < next_key.len())
}

pub(crate) struct BlockIndex<'a> {
    prefixes: &'a [[u8; 8]],
    entries: &'a [[u8; ENTRY_BYTES]],
    separators: &'a [u8],
}

/// Where a block's bytes, rows and separator end; the next block's begin there.
#[derive(Default)]
struct Ends {
    offset: usize,
    row: u32,
    separator: usize,
}

impl Ends {
    fn decode(entry: &[u8; ENTRY_BYTES]) -> Self {
        let packed = u128::from_le_bytes(*entry);
        Self {
            offset: packed as u64 as usize,
            row: (packed >> 64) as u32,
            separator: (packed >> 96) as usize,
        }
    }
}

impl<'a> BlockIndex<'a> {
    pub(crate) fn decode(section: &'a [u8]) -> Option<Self> {
        let (count, rest) = section.split_first_chunk()?;
        let count = usize::try_from(u64::from_le_bytes(*count)).ok()?;
        let (prefixes, rest) = rest.split_at_checked(count.checked_mul(8)?)?;
        let (entries, separators) = rest.split_at_checked(count.checked_mul(ENTRY_BYTES)?)?;
        Some(Self {
            prefixes: prefixes.as_chunks().0,
            entries: entries.as_chunks().0,
            separators,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Starts to fetch the entries around `block`.
    pub(crate) fn prefetch(&self, block: usize) {
        prefetch_index::prefetch_index(self.entries, block.wrapping_sub(1));
        prefetch_index::prefetch_index(self.entries, block + 2);
    }

    pub(crate) fn handle(&self, block: usize) -> Option<BlockHandle<'a>> {
        let end = Ends::decode(self.entries.get(block)?);
        let start = self
            .entries
            .get(block.wrapping_sub(1))
            .map(Ends::decode)
            .unwrap_or_default();
        Some(BlockHandle {
            bytes: start.offset..end.offset,
            rows: start.row..end.row,
            separator: self.separators.get(start.separator..end.separator)?,
        })
    }

    /// The first block whose separator is at least `key`, or the number of blocks.
    pub(crate) fn block_of_key(&self, key: &[u8]) -> Option<usize> {
        let prefix = key_prefix(key);
        let prefix_of = |block: usize| self.prefixes.get(block).copied().map(u64::from_le_bytes);
        // Keys that begin with a hash are spread evenly.
        let (first, last) = (
            prefix_of(0).unwrap_or(0),
            prefix_of(self.len().wrapping_sub(1)).unwrap_or(0),
        );
        let share = prefix.saturating_sub(first) as f64 / last.saturating_sub(first) as f64;
        let start = self.search_from(self.place_at(share), |block| {
            Some(prefix_of(block)? < prefix)
        })?;
        if prefix_of(start) != Some(prefix) {
            return Some(start);
        }
        // The blocks of one logical partition share their prefix, so their separators must tell.
        let end = self.search_from(start, |block| Some(prefix_of(block)? <= prefix))?;
        let separator_at = |block: usize| {
            (self.entries.get(block.wrapping_sub(1)))
                .map_or(0, |entry| Ends::decode(entry).separator)
        };
        prefetch_range(
            self.entries.as_flattened(),
            start * ENTRY_BYTES..end.min(start + NEAR_BLOCKS) * ENTRY_BYTES,
        );
        if end - start <= NEAR_BLOCKS {
            prefetch_range(self.separators, separator_at(start)..separator_at(end));
        }
        self.search_from(start.midpoint(end), |block| match block {
            _ if (start..end).contains(&block) => Some(self.handle(block)?.separator < key),
            _ => Some(block < start),
        })
    }

    /// The block that holds `row`, or the number of blocks. `mapped` is what the row map has for
    /// the start of the row's sixteen.
    pub(crate) fn block_of_row(&self, row: u32, mapped: Option<usize>) -> Option<usize> {
        let end_row = |block: usize| Some(Ends::decode(self.entries.get(block)?).row);
        if let Some(first) = mapped {
            let mut blocks = (first..).take(ROW_MAP_STEP as usize);
            return (blocks.find(|block| end_row(*block).is_some_and(|end| row < end)))
                .filter(|block| end_row(block.wrapping_sub(1)).is_none_or(|start| start <= row));
        }
        let rows = end_row(self.len().wrapping_sub(1)).unwrap_or(0);
        self.search_from(self.place_at(f64::from(row) / f64::from(rows)), |block| {
            Some(end_row(block)? <= row)
        })
    }

    /// The block that lies `share` of the way through.
    fn place_at(&self, share: f64) -> usize {
        (share * self.len() as f64) as usize
    }

    /// The first block that is not before, guessed to lie near `guess`. A good guess
    /// touches few cache lines, and a bad one costs twice a binary search.
    fn search_from(
        &self,
        guess: usize,
        is_before: impl Fn(usize) -> Option<bool>,
    ) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        let mut probe = guess.min(high.saturating_sub(1));
        let mut step = FIRST_STEP_BLOCKS;
        while low < high {
            if is_before(probe)? {
                low = probe + 1;
                probe = probe.saturating_add(step).min(low.midpoint(high));
            } else {
                high = probe;
                probe = probe.saturating_sub(step).max(low.midpoint(high));
            }
            step = step.saturating_mul(2);
        }
        Some(low)
    }
}
