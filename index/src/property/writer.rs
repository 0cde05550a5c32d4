//! Sorts the log by path and term, and writes it as a section.

use super::Error;
use super::error::offset;
use super::format::{BLOCK_TERMS, HEADER_BYTES, RECORD_BYTES, VERSION, put_varint};
use super::log::{Item, Log, Posting, key};
use super::tree::{NONE, ROOT, Tree};
use crate::prefetch::prefetch;

/// Items and terms lie all over the log, so each is fetched this many places ahead of its use.
const PREFETCH_PLACES: usize = 8;

/// One column's place among all postings.
#[derive(Clone, Copy, Default)]
struct Bucket {
    start: u32,
    length: u32,
    /// Whether this path or one beneath it has postings.
    live: bool,
}

pub(super) fn write(
    tree: &Tree,
    log: &Log,
    fingerprint: u64,
    remap: &dyn Fn(u32) -> Option<u32>,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let mut buckets = vec![Bucket::default(); tree.len()];
    let mut items = Vec::new();
    for &item in &log.items {
        let Some(row) = remap(item.row) else {
            continue;
        };
        items.push(Item { row, ..item });
        for entry in log.entries_of(item) {
            if let Some(bucket) = buckets.get_mut(entry.column as usize) {
                bucket.length += 1;
            }
        }
    }
    items.sort_unstable_by_key(|item| item.row);
    let row_bits = items
        .last()
        .map_or(0, |item| u32::BITS - item.row.leading_zeros())
        .max(1);
    let paths = live_paths(tree, &mut buckets);
    let mut postings = distribute(log, &items, &mut buckets);

    let base = out.len();
    out.extend([VERSION, row_bits as u8]);
    out.extend(fingerprint.to_le_bytes());
    out.extend(offset(paths.len())?.to_le_bytes());
    out.resize(out.len() + (paths.len() + 1) * RECORD_BYTES, 0);
    let mut label_start = out.len() - base;
    paths
        .iter()
        .for_each(|&(node, _)| out.extend_from_slice(tree.label(node)));

    let mut encoder = Encoder {
        log,
        row_bits,
        terms: Vec::new(),
        packed: Vec::new(),
        ends: Vec::new(),
        blocks: Vec::new(),
    };
    // The last record names no path: it only ends the one before.
    for (index, &(node, parent)) in paths.iter().chain([&(NONE, NONE)]).enumerate() {
        let record =
            [parent, offset(label_start)?, offset(out.len() - base)?].map(u32::to_le_bytes);
        let at = base + HEADER_BYTES + index * RECORD_BYTES;
        if let Some(slot) = out.get_mut(at..at + RECORD_BYTES) {
            slot.copy_from_slice(record.as_flattened());
        }
        label_start += tree.label(node).len();
        let Bucket { start, length, .. } = buckets.get(node as usize).copied().unwrap_or_default();
        if let Some(column @ [_, ..]) = postings.get_mut(start as usize..(start + length) as usize)
        {
            encoder.column(column, out)?;
        }
    }
    Ok(())
}

/// The paths to write, as (node, parent's position in this list), sorted by parent and label.
fn live_paths(tree: &Tree, buckets: &mut [Bucket]) -> Vec<(u32, u32)> {
    let mut children = Vec::new();
    for node in (1..tree.len() as u32).rev() {
        if buckets
            .get(node as usize)
            .is_some_and(|bucket| bucket.live || bucket.length > 0)
        {
            children.push((tree.parent(node), key(tree.label(node)), node));
            if let Some(parent) = buckets.get_mut(tree.parent(node) as usize) {
                parent.live = true;
            }
        }
    }
    children.sort_unstable_by(|a, b| {
        (a.0, a.1)
            .cmp(&(b.0, b.1))
            .then_with(|| tree.label(a.2).cmp(tree.label(b.2)))
    });
    let mut paths = vec![(ROOT, NONE)];
    let mut position = 0;
    while let Some(&(node, _)) = paths.get(position) {
        if buckets.get(node as usize).is_some_and(|bucket| bucket.live) {
            let from = children.get(children.partition_point(|child| child.0 < node)..);
            let own = from
                .into_iter()
                .flatten()
                .take_while(|child| child.0 == node);
            paths.extend(own.map(|&(_, _, child)| (child, position as u32)));
        }
        position += 1;
    }
    paths
}

/// Deals the items' entries to their columns, in which they are then in the order of their rows.
fn distribute(log: &Log, items: &[Item], buckets: &mut [Bucket]) -> Vec<Posting> {
    let mut total = 0;
    for bucket in buckets.iter_mut() {
        bucket.start = total;
        total += std::mem::take(&mut bucket.length);
    }
    let mut postings = vec![Posting::default(); total as usize];
    for (place, &item) in items.iter().enumerate() {
        if let Some(&ahead) = items.get(place + PREFETCH_PLACES) {
            prefetch(log.bytes_of(ahead));
        }
        for entry in log.entries_of(item) {
            if let Some(bucket) = buckets.get_mut(entry.column as usize)
                && let Some(posting) = postings.get_mut((bucket.start + bucket.length) as usize)
            {
                *posting = log.posting(entry.term, item.row);
                bucket.length += 1;
            }
        }
    }
    postings
}

/// Writes columns. Its buffers hold the parts of the current one.
struct Encoder<'a> {
    log: &'a Log,
    row_bits: u32,
    /// Where each distinct term is in the log, and how many rows have it.
    terms: Vec<(u32, u32)>,
    packed: Vec<u8>,
    ends: Vec<u8>,
    blocks: Vec<u8>,
}

impl Encoder<'_> {
    fn column(&mut self, postings: &mut [Posting], out: &mut Vec<u8>) -> Result<(), Error> {
        let rows = postings.chunk_by(|a, b| a.row == b.row).count();
        self.log.sort(postings);
        let mut packer = Packer::default();
        self.terms.clear();
        for equal in postings.chunk_by(|a, b| a.term == b.term) {
            let mut count = 0;
            for posting in equal
                .chunk_by(|a, b| a.row == b.row)
                .filter_map(<[Posting]>::first)
            {
                packer.put(posting.row, self.row_bits, &mut self.packed);
                count += 1;
            }
            self.terms
                .extend(equal.first().map(|posting| (posting.term, count)));
        }
        packer.finish(&mut self.packed);

        let mut written = 0;
        let mut ahead = self.terms.iter().skip(2 * PREFETCH_PLACES);
        for block in self.terms.chunks(BLOCK_TERMS) {
            put_varint(&mut self.blocks, written);
            let mut previous = &[][..];
            for &(at, count) in block {
                if let Some(&(at, _)) = ahead.next() {
                    self.log.prefetch_term(at);
                }
                let term = self.log.term(at);
                put_term(&mut self.blocks, previous, term, count as usize);
                (written, previous) = (written + count as usize, term);
            }
            self.ends.extend(offset(self.blocks.len())?.to_le_bytes());
        }
        for count in [self.terms.len(), written, rows] {
            put_varint(out, count);
        }
        out.append(&mut self.packed);
        out.append(&mut self.ends);
        self.guide(out);
        out.append(&mut self.blocks);
        Ok(())
    }

    /// Appends what lets a search find its block without touching the others.
    fn guide(&self, out: &mut Vec<u8>) {
        let mut heads = self
            .terms
            .iter()
            .step_by(BLOCK_TERMS)
            .map(|&(at, _)| self.log.term(at));
        let (Some(first), Some(last)) = (heads.next(), heads.clone().next_back()) else {
            return;
        };
        let shared = u8::try_from(shared_bytes(first, last)).unwrap_or(u8::MAX);
        out.push(shared);
        for head in heads {
            out.extend(key(head.split_at(shared.into()).1).to_le_bytes());
        }
    }
}

fn shared_bytes(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn put_term(out: &mut Vec<u8>, previous: &[u8], term: &[u8], rows: usize) {
    let shared = shared_bytes(previous, term);
    let (_, rest) = term.split_at(shared);
    let ends = previous.iter().skip(shared).rev().zip(rest.iter().rev());
    let tail = Some(ends.take_while(|(a, b)| a == b).count()).filter(|&tail| tail > 1);
    let (rest, _) = rest.split_at(rest.len() - tail.unwrap_or(0));
    put_varint(out, shared << 1 | usize::from(tail.is_some()));
    put_varint(out, rest.len() << 1 | usize::from(rows > 1));
    out.extend_from_slice(rest);
    if let Some(tail) = tail {
        put_varint(out, tail);
    }
    if rows > 1 {
        put_varint(out, rows);
    }
}

/// Packs numbers, lowest bit first.
#[derive(Default)]
struct Packer {
    pending: u64,
    pending_bits: u32,
}

impl Packer {
    fn put(&mut self, value: u32, bits: u32, out: &mut Vec<u8>) {
        self.pending |= u64::from(value) << self.pending_bits;
        self.pending_bits += bits;
        if self.pending_bits >= 32 {
            out.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    fn finish(self, out: &mut Vec<u8>) {
        out.extend(
            self.pending
                .to_le_bytes()
                .into_iter()
                .take(self.pending_bits.div_ceil(8) as usize),
        );
    }
}
