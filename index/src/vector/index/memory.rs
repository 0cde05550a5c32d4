//! The index of a memtable, or of a table that is being written.

use std::ops::Range;

use lumbung_json::Node;

use super::codes::{Centroid, Coder};
use super::format::{CODED_VECTORS_MIN, Header, NO_SLOT, Region, Shape};
use super::regions::{OUT_OF_BOUNDS, Regions};
use super::space::Space;
use super::writer::{write_heap_bytes, write_section};
use crate::section::Error;
use crate::vector::VectorField;

/// Vectors are kept in pieces of about this size, so that none is moved as more arrive.
const PIECE_BYTES: usize = 64 << 10;

/// An index that takes items one by one. Each can be found as soon as it is added.
pub struct MemoryIndex {
    field: VectorField,
    header: Header,
    slots: Vec<u8>,
    rows: Vec<u8>,
    pieces: Vec<Vec<u8>>,
    codes: Option<Codes>,
    /// Spares each item an allocation.
    vector: Vec<f32>,
}

/// One cluster of all slots, around the mean of the first vectors.
struct Codes {
    space: Space,
    coder: Coder,
    centroid: Centroid,
    frame: Vec<u8>,
    cluster: Vec<u8>,
}

impl MemoryIndex {
    /// An index without rows.
    pub fn new(field: VectorField) -> Self {
        Self {
            header: Header {
                shape: Shape::of(&field),
                rows: 0,
                vectors: 0,
                clusters: 0,
            },
            field,
            slots: Vec::new(),
            rows: Vec::new(),
            pieces: Vec::new(),
            codes: None,
            vector: Vec::new(),
        }
    }

    /// Adds an item's vector. Rows ascend. An item without a fitting vector is skipped, since it may
    /// be older than the policy.
    pub fn add(&mut self, row: u32, item: Node<'_>) -> Result<(), Error> {
        if row < self.header.rows {
            let previous = self.header.rows - 1;
            return Err(Error::RowOutOfOrder { row, previous });
        }
        if self.field.read(item, &mut self.vector) != Ok(true) {
            return Ok(());
        }
        let (shape, slot) = (self.header.shape, self.header.vectors);
        let gap = self.header.rows..row;
        self.header.rows = row.checked_add(1).ok_or(Error::TooLarge)?;
        self.header.vectors += 1;
        let slots = gap.map(|_| NO_SLOT).chain([slot]);
        self.slots.extend(slots.flat_map(u32::to_le_bytes));
        self.rows.extend(row.to_le_bytes());

        let piece_bytes = self.piece_bytes();
        let piece = match self.pieces.last_mut() {
            Some(piece) if piece.len() < piece_bytes => piece,
            // The first one grows, so that a small memtable stays small.
            None => self.pieces.push_mut(Vec::new()),
            Some(_) => self.pieces.push_mut(Vec::with_capacity(piece_bytes)),
        };
        shape.encode(&self.vector, piece);
        if let Some(codes) = &mut self.codes {
            let vector = piece.split_at(piece.len() - shape.vector_bytes()).1;
            if codes.push(vector).is_none() {
                self.codes = None;
            }
        } else if shape.is_quantized && self.header.vectors as usize == CODED_VECTORS_MIN {
            self.codes = Codes::new(shape, &Vec::from_iter(self.vectors()));
        }
        self.header.clusters = self.codes.is_some().into();
        Ok(())
    }

    /// The memory in use, and what [`write`](Self::write) will need.
    pub fn heap_bytes(&self) -> usize {
        let last_piece = self.pieces.last().map_or(0, Vec::capacity);
        let vectors = self.pieces.len().saturating_sub(1) * self.piece_bytes() + last_piece;
        let codes = (self.codes.as_ref()).map_or(0, |codes| codes.coder.blocks.capacity());
        let numbers = self.slots.capacity() + self.rows.capacity();
        vectors + codes + numbers + write_heap_bytes(&self.header) as usize
    }

    /// The section for a table in which each row has the number that `renumber` gives, if any. The
    /// same field, vectors and numbers always give the same bytes.
    pub fn write(&self, renumber: impl Fn(u32) -> Option<u32>) -> Result<Vec<u8>, Error> {
        let rows = self.rows.as_chunks().0.iter();
        let entries = (rows.zip(self.vectors()))
            .filter_map(|(row, vector)| Some((renumber(u32::from_le_bytes(*row))?, vector)));
        write_section(self.header.shape, entries.collect())
    }

    fn piece_bytes(&self) -> usize {
        PIECE_BYTES.next_multiple_of(self.header.shape.vector_bytes())
    }

    fn vectors(&self) -> impl Iterator<Item = &[u8]> {
        let vector_bytes = self.header.shape.vector_bytes();
        (self.pieces.iter()).flat_map(move |piece| piece.chunks_exact(vector_bytes))
    }
}

impl Codes {
    /// `None` if a vector is too large to be coded.
    fn new(shape: Shape, vectors: &[&[u8]]) -> Option<Self> {
        let mut space = Space::new(shape);
        let mut codes = Self {
            coder: Coder::new(shape, space.frame(vectors.iter().copied())?),
            space,
            centroid: Centroid::near(&vec![0.0; shape.code_bits()]),
            frame: Vec::new(),
            cluster: Vec::new(),
        };
        codes.coder.frame.write(&mut codes.frame);
        vectors.iter().try_for_each(|vector| codes.push(vector))?;
        Some(codes)
    }

    fn push(&mut self, vector: &[u8]) -> Option<()> {
        let point = self.space.centred(vector, &self.coder.frame)?;
        self.coder.push(point, &self.centroid);
        self.cluster.clear();
        // The variance only ranks a cluster among others.
        (self.centroid).write(self.coder.slots, 0.0, &self.coder, &mut self.cluster);
        Some(())
    }
}

impl Regions for MemoryIndex {
    type Error = Error;

    fn header(&self) -> &Header {
        &self.header
    }

    fn read(&self, region: Region, range: Range<u64>) -> Result<&[u8], Error> {
        let (mut start, length) = (range.start as usize, (range.end - range.start) as usize);
        let codes = self.codes.as_ref();
        let bytes = match region {
            Region::Slots => Some(&self.slots),
            Region::Rows => Some(&self.rows),
            Region::Frame => codes.map(|codes| &codes.frame),
            Region::Clusters => codes.map(|codes| &codes.cluster),
            Region::Blocks => codes.map(|codes| &codes.coder.blocks),
            Region::Vectors => {
                let piece = self.pieces.get(start / self.piece_bytes());
                start %= self.piece_bytes();
                piece
            }
        };
        (bytes.and_then(|bytes| bytes.get(start..start + length))).ok_or(OUT_OF_BOUNDS)
    }
}
