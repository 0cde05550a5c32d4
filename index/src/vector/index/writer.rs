//! Writes a section. Its bytes depend only on the field, the rows and their vectors.

use xxhash_rust::xxh3::xxh3_64;

use super::arithmetic::Rounded;
use super::codes::Coder;
use super::format::{BLOCK_SLOTS, CODED_VECTORS_MIN, Header, NO_SLOT, Region, Shape};
use super::kmeans::{self, SAMPLES_PER_CLUSTER};
use super::space::Space;
use crate::section::Error;

/// A row of the new table, and its vector as it is stored.
pub(super) type Entry<'a> = (u32, &'a [u8]);

/// The regions that approximate search needs.
#[derive(Default)]
struct Coded {
    frame: Vec<u8>,
    clusters: Vec<u8>,
    blocks: Vec<u8>,
}

pub(super) fn write_section(shape: Shape, mut entries: Vec<Entry<'_>>) -> Result<Vec<u8>, Error> {
    entries.sort_unstable_by_key(|&(row, _)| row);
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        return Err(Error::Corrupt("two vectors were given one row"));
    }
    let rows = (entries.last()).map_or(Some(0), |(row, _)| row.checked_add(1));
    let coded = code(shape, &mut entries).unwrap_or_default();
    let header = Header {
        shape,
        rows: rows.ok_or(Error::TooLarge)?,
        vectors: entries.len() as u32,
        clusters: (coded.clusters.len() / shape.cluster_bytes()) as u32,
    };

    let mut slots = vec![NO_SLOT; header.rows as usize];
    for (slot, &(row, _)) in (0..).zip(&entries) {
        *slots.get_mut(row as usize).ok_or(Error::TooLarge)? = slot;
    }
    let section_bytes = header.locate(Region::Vectors).end as usize;
    let mut out = Vec::with_capacity(section_bytes);
    header.write(&mut out);
    out.extend(slots.into_iter().flat_map(u32::to_le_bytes));
    out.extend(entries.iter().flat_map(|(row, _)| row.to_le_bytes()));
    for region in [coded.frame, coded.clusters, coded.blocks] {
        out.extend(region);
    }
    for (_, vector) in entries {
        out.extend(vector);
    }
    assert_eq!(out.len(), section_bytes, "the header describes the section");
    Ok(out)
}

/// Sorts the entries by cluster and codes them, unless they are to have no codes.
fn code(shape: Shape, entries: &mut Vec<Entry<'_>>) -> Option<Coded> {
    if !shape.is_quantized || entries.len() < CODED_VECTORS_MIN {
        return None;
    }
    let mut space = Space::new(shape);
    let frame = space.frame(entries.iter().map(|&(_, vector)| vector))?;
    let mut rounded = |vector| {
        Some(Rounded::new(
            space.centred(vector, &frame)?,
            Rounded::MULTIPLE_MAX,
        ))
    };

    let count = kmeans::cluster_count(entries.len());
    let mut shuffled = entries.clone();
    shuffled.sort_by_cached_key(|(row, _)| xxh3_64(&row.to_le_bytes()));
    let sample = shuffled.into_iter().take(count * SAMPLES_PER_CLUSTER);
    let sample: Option<Vec<_>> = sample.map(|(_, vector)| rounded(vector)).collect();
    let centroids = kmeans::train(&sample?, count);

    let mut members = vec![Vec::new(); centroids.len()];
    for &entry in &*entries {
        let cluster = kmeans::nearest(&centroids, &rounded(entry.1)?);
        members.get_mut(cluster as usize)?.push(entry);
    }
    let (mut coded, mut coder) = (Coded::default(), Coder::new(shape, frame));
    for (centroid, members) in centroids.iter().zip(&members) {
        let mut variance = 0.0;
        for (_, vector) in members {
            let point = space.centred(vector, &coder.frame)?;
            variance += coder.push(point, centroid) / members.len() as f32;
        }
        centroid.write(coder.slots, variance, &coder, &mut coded.clusters);
    }
    coder.frame.write(&mut coded.frame);
    coded.blocks = coder.blocks;
    *entries = members.concat();
    Some(coded)
}

/// About the most memory that writing takes, with the section itself.
pub(super) fn write_heap_bytes(header: &Header) -> u64 {
    let (shape, vectors) = (header.shape, header.vectors as usize);
    let lists = 8 * header.rows as usize + 4 * size_of::<Entry<'_>>() * vectors;
    let mut bulk = vectors * shape.vector_bytes();
    if shape.is_quantized {
        // The sample is gone before the section is begun.
        let samples = (kmeans::cluster_count(vectors) * SAMPLES_PER_CLUSTER).min(vectors);
        bulk = bulk.max(samples * 2 * shape.code_bits());
        bulk += 3 * vectors * shape.block_bytes() / BLOCK_SLOTS;
    }
    (lists + bulk) as u64
}
