//! LZ4's block format, for short values that lean on a dictionary.
//!
//! A value's history is the dictionary followed by its row's key, since items repeat their keys.
//! `lz4_flex` reads and writes the same format, but it hashes the dictionary again for every value
//! and calls `memcpy` for every match in it, which costs more than all the rest.
#![expect(
    clippy::indexing_slicing,
    reason = "the encoder indexes arrays by 16-bit positions and by hashes of their size"
)]

use std::hint::select_unpredictable;
use std::ops::Range;

/// With a row behind it, the dictionary lies within the reach of LZ4's 16-bit distances.
pub(crate) const DICTIONARY_BYTES_MAX: usize = 32 << 10;
/// A longer key and value have enough history of their own.
pub(crate) const ROW_BYTES_MAX: usize = WINDOW_BYTES - DICTIONARY_BYTES_MAX - 1;
const WINDOW_BYTES: usize = 1 << 16;
pub(crate) const MATCH_BYTES_MIN: usize = 4;
/// The format wants a block to end in this many literals, and no match to start in its last twelve.
const LAST_LITERALS: usize = 5;
const LAST_MATCH_MARGIN: usize = 12;
const DICTIONARY_HASH_BITS: u32 = 15;
const ROW_HASH_BITS: u32 = 11;
/// How many positions the search tries at a time, and how many of those it tries in the row itself.
const PROBES: usize = 6;
const ROW_PROBES: usize = 2;
/// After each 2^this positions without a match, the search takes longer steps.
const SKIP_BITS: u32 = 4;
/// This much is copied at a time, which needs as much room past a value's end.
const CHUNK_BYTES: usize = 32;
/// LZ4 cannot do better than this, so a larger claim is corrupt and allocates nothing.
const RATIO_MAX: usize = 256;

/// Compresses values against one dictionary, which is hashed once.
pub(crate) struct Encoder {
    /// The dictionary, and then the current key and value.
    window: Box<[u8; WINDOW_BYTES + CHUNK_BYTES]>,
    /// A row is at most half a window, so its compressed form fits.
    packed: Box<[u8; WINDOW_BYTES + CHUNK_BYTES]>,
    dictionary_bytes: usize,
    /// Positions in the dictionary, by hash.
    in_dictionary: Box<[u16; 1 << DICTIONARY_HASH_BITS]>,
    /// Positions in the row. Those left by earlier rows do no harm, since bytes are compared.
    own: Box<[u16; 1 << ROW_HASH_BITS]>,
}

/// Of a word's first six bytes. Shorter matches save no space, and each costs the decoder a step.
fn dictionary_hash(word: u64) -> usize {
    ((word << 16).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - DICTIONARY_HASH_BITS)) as usize
}

/// Of its first four.
fn row_hash(word: u64) -> usize {
    ((word as u32).wrapping_mul(0x9E37_79B1) >> (32 - ROW_HASH_BITS)) as usize
}

impl Encoder {
    pub(crate) fn new(dictionary: &[u8]) -> Self {
        assert!(dictionary.len() <= DICTIONARY_BYTES_MAX);
        let mut encoder = Self {
            window: Box::new([0; _]),
            packed: Box::new([0; _]),
            dictionary_bytes: dictionary.len(),
            in_dictionary: Box::new([0; _]),
            own: Box::new([0; _]),
        };
        encoder.window[..dictionary.len()].copy_from_slice(dictionary);
        for at in 0..dictionary.len().saturating_sub(MATCH_BYTES_MIN) {
            encoder.in_dictionary[dictionary_hash(encoder.word(at))] = at as u16;
        }
        encoder
    }

    /// Replaces `out` with the compressed form of `value`, which may be the longer one.
    pub(crate) fn compress(&mut self, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        if key.len() + value.len() > ROW_BYTES_MAX {
            *out = lz4_flex::block::compress(value);
            return;
        }
        let start = self.dictionary_bytes + key.len();
        let end = start + value.len();
        self.window[self.dictionary_bytes..start].copy_from_slice(key);
        self.window[start..end].copy_from_slice(value);
        // A match is extended backwards, so every other position is enough.
        for at in (self.dictionary_bytes..start).step_by(2) {
            self.own[row_hash(self.word(at))] = at as u16;
        }
        let (mut written, mut at, mut packed_bytes) = (start, start.max(1), 0);
        while at + PROBES + LAST_MATCH_MARGIN <= end {
            let Some((found_at, from)) = self.find_match(at) else {
                at += PROBES + ((at - written) >> SKIP_BITS);
                continue;
            };
            let match_end = self.match_end(from, found_at, end - LAST_LITERALS);
            let match_start = found_at - self.shared_before(from, found_at).min(found_at - written);
            let extra_bytes = match_end - match_start - MATCH_BYTES_MIN;
            packed_bytes = self.put_literals(written..match_start, extra_bytes, packed_bytes);
            self.packed[usize::from(packed_bytes as u16)..][..2]
                .copy_from_slice(&((found_at - from) as u16).to_le_bytes());
            packed_bytes = self.put_length(extra_bytes, packed_bytes + 2);
            (written, at) = (match_end, match_end);
        }
        packed_bytes = self.put_literals(written..end, 0, packed_bytes);
        self.packed[..packed_bytes].clone_into(out);
    }

    #[inline]
    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        let bytes = self.window[usize::from(at as u16)..].first_chunk();
        *bytes.unwrap_or(&[0; N])
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        u64::from_le_bytes(self.bytes(at))
    }

    /// One of the positions from `start` on, and an earlier one that shares four bytes with it.
    ///
    /// The dictionary is asked about all of them without a branch, since no processor can predict
    /// which one matches. The row's own bytes are tried only where the dictionary has no match:
    /// weighing both takes a quarter longer, and saves next to nothing.
    #[inline]
    fn find_match(&mut self, start: usize) -> Option<(usize, usize)> {
        let mut found = (usize::MAX, 0);
        for at in (0..PROBES).rev().map(|step| start + step) {
            let word = self.word(at);
            let from = usize::from(self.in_dictionary[dictionary_hash(word)]);
            found = select_unpredictable(self.word(from) as u32 == word as u32, (at, from), found);
        }
        if found.0 != usize::MAX {
            return Some(found);
        }
        (start..start + ROW_PROBES).find_map(|at| {
            let word = self.word(at);
            let from = usize::from(std::mem::replace(&mut self.own[row_hash(word)], at as u16));
            (from < at && self.word(from) as u32 == word as u32).then_some((at, from))
        })
    }

    /// How many of the eight bytes before two positions are equal, counting backwards.
    #[inline]
    fn shared_before(&self, from: usize, at: usize) -> usize {
        match from.checked_sub(8) {
            Some(before) => ((self.word(before) ^ self.word(at - 8)).leading_zeros() / 8) as usize,
            None => 0,
        }
    }

    #[inline]
    fn match_end(&self, mut from: usize, mut at: usize, limit: usize) -> usize {
        loop {
            // As one `u128` it would go through a vector register, and the next search would wait.
            let [low, high] = [0, 8].map(|step| {
                ((self.word(from + step) ^ self.word(at + step)).trailing_zeros() / 8) as usize
            });
            let shared_bytes = select_unpredictable(low < 8, low, 8 + high);
            (from, at) = (from + shared_bytes, at + shared_bytes);
            if shared_bytes < 16 || at >= limit {
                return at.min(limit);
            }
        }
    }

    /// Writes a token and the window's `literals` at `at`, and returns their end.
    #[inline(always)]
    fn put_literals(&mut self, literals: Range<usize>, extra_bytes: usize, at: usize) -> usize {
        let count = literals.len();
        self.packed[usize::from(at as u16)] = (count.min(15) << 4 | extra_bytes.min(15)) as u8;
        let at = usize::from(self.put_length(count, at + 1) as u16);
        if count <= CHUNK_BYTES {
            let chunk = self.bytes::<CHUNK_BYTES>(literals.start);
            self.packed[at..][..CHUNK_BYTES].copy_from_slice(&chunk);
        } else {
            self.packed[at..][..count].copy_from_slice(&self.window[literals]);
        }
        at + count
    }

    /// Writes what a token's four bits cannot hold of `length` at `at`, and returns its end.
    #[inline(always)]
    fn put_length(&mut self, mut length: usize, mut at: usize) -> usize {
        while length >= 15 + 255 {
            self.packed[usize::from(at as u16)] = u8::MAX;
            (length, at) = (length - 255, at + 1);
        }
        // Written even if it is not needed, which saves a branch.
        self.packed[usize::from(at as u16)] = length.wrapping_sub(15) as u8;
        at + usize::from(length >= 15)
    }
}

/// Takes the rest of a length whose first four bits are `nibble`.
#[inline]
pub(crate) fn take_length(input: &mut &[u8], nibble: u8) -> Option<usize> {
    let (mut length, mut goes_on) = (usize::from(nibble), nibble == 15);
    while goes_on {
        let byte = *input.split_off_first()?;
        length += usize::from(byte);
        goes_on = byte == u8::MAX;
    }
    Some(length)
}

/// Appends a value of `value_bytes` to `row`, which holds its key. Fails if `input` is no such value.
pub(crate) fn decompress(
    mut input: &[u8],
    dictionary: &[u8],
    value_bytes: usize,
    row: &mut Vec<u8>,
) -> Option<()> {
    if value_bytes > input.len().saturating_mul(RATIO_MAX) {
        return None;
    }
    let (mut at, end) = (row.len(), row.len() + value_bytes);
    row.resize(end + CHUNK_BYTES, 0);
    let out = row.as_mut_slice();
    loop {
        let token = *input.split_off_first()?;
        let literals = take_length(&mut input, token >> 4)?;
        copy::<16>(input, out.get_mut(at..)?, literals)?;
        (input, at) = (input.get(literals..)?, at + literals);
        let Some((distance, rest)) = input.split_first_chunk() else {
            break;
        };
        input = rest;
        let distance = usize::from(u16::from_le_bytes(*distance));
        let length = MATCH_BYTES_MIN + take_length(&mut input, token & 15)?;
        let (before, behind) = out.split_at_mut_checked(at)?;
        let source = match distance.checked_sub(at) {
            Some(back @ 1..) => dictionary.get(dictionary.len().checked_sub(back)?..)?,
            _ => before.get(at - distance..)?,
        };
        if copy::<CHUNK_BYTES>(source, behind, length).is_none() {
            copy_overlapping(dictionary, out, at, distance, length)?;
        }
        at += length;
    }
    row.truncate(end);
    (at == end && input.is_empty()).then_some(())
}

/// Copies `length` bytes, or a whole chunk if they are fewer: a copy of a fixed length is no call.
#[inline(always)]
fn copy<const CHUNK: usize>(from: &[u8], to: &mut [u8], length: usize) -> Option<()> {
    match (from.first_chunk::<CHUNK>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if length <= CHUNK => *to = *from,
        _ => to.get_mut(..length)?.copy_from_slice(from.get(..length)?),
    }
    Some(())
}

/// Copies a match that runs past the dictionary's end, or into its own bytes.
#[cold]
fn copy_overlapping(
    dictionary: &[u8],
    out: &mut [u8],
    mut at: usize,
    distance: usize,
    length: usize,
) -> Option<()> {
    let end = Some(at + length).filter(|end| *end <= out.len() && distance > 0)?;
    if let Some(back) = distance.checked_sub(at) {
        let tail = dictionary.get(dictionary.len().checked_sub(back)?..)?;
        out.get_mut(at..at + back)?.copy_from_slice(tail);
        at += back;
    }
    let from = at - distance;
    while at < end {
        let step = (at - from).min(end - at);
        out.copy_within(from..from + step, at);
        at += step;
    }
    Some(())
}
