//! Merges stored indexes into that of a compacted table, without reading any item.

use super::regions::Regions;
use super::stored::StoredIndex;
use super::writer::{write_heap_bytes, write_section};
use crate::section::{Error, MergeInput, SectionBytes};

/// The section that [`MemoryIndex::write`](super::MemoryIndex::write) would give for the kept rows
/// under their new numbers, byte for byte. There must be an input, and all of one field.
pub fn merge<B: SectionBytes>(
    inputs: &[MergeInput<'_, StoredIndex<B>>],
) -> Result<Vec<u8>, B::Error> {
    let mut shapes = inputs.iter().map(|input| input.index.header().shape);
    let shape = shapes.next().filter(|&first| shapes.all(|it| it == first));
    let shape = shape.ok_or(Error::MixedPolicies)?;
    let mut entries = Vec::new();
    for input in inputs {
        let slots = input.index.slots()?;
        for (row, &new_row) in (input.first_row..=u32::MAX).zip(input.new_rows) {
            if let Some((new_row, slot)) = new_row.zip(slots.get(row)) {
                entries.push((new_row, input.index.vector(slot)?));
            }
        }
    }
    Ok(write_section(shape, entries)?)
}

/// About how much memory a merge of all of `index` takes. Most of it is the output.
pub fn merge_heap_bytes<B: SectionBytes>(index: &StoredIndex<B>) -> u64 {
    write_heap_bytes(index.header())
}
