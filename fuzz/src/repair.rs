//! Puts right the checksums of a mutated file, so that the mutation reaches the code behind them.
//!
//! These follow `docs/formats/`, and share no code with the readers.

use std::ops::Range;

fn number<const N: usize>(file: &[u8], at: usize) -> Option<usize> {
    let bytes = file.get(at..)?.first_chunk::<N>()?;
    let number = bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | usize::from(*byte));
    // No offset or length is this large, and smaller ones can be added without overflow.
    (number <= u32::MAX as usize).then_some(number)
}

fn put(file: &mut [u8], at: usize, bytes: &[u8]) -> Option<()> {
    file.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
    Some(())
}

/// Writes the checksum of `covered` at `at`.
fn seal(file: &mut [u8], covered: Range<usize>, at: usize, initial: u32) -> Option<()> {
    let mut hasher = crc32fast::Hasher::new_with_initial(initial);
    hasher.update(file.get(covered)?);
    put(file, at, &hasher.finalize().to_le_bytes())
}

/// Repairs a log segment's header, and each frame's place and checksum, up to the end or the unused room.
pub fn log(file: &mut [u8]) -> Option<()> {
    seal(file, 0..28, 28, 0)?;
    let (segment, salt) = (number::<4>(file, 12)? as u32, number::<4>(file, 16)? as u32);
    let mut at = 32;
    while number::<4>(file, at + 8).is_some_and(|segment| segment != 0) {
        let end = at + 24 + number::<4>(file, at + 4)?;
        put(file, at + 8, &segment.to_le_bytes())?;
        put(file, at + 12, &(at as u32).to_le_bytes())?;
        seal(file, at + 4..end, at, salt)?;
        at = end;
    }
    Some(())
}

/// Repairs each edit of a manifest, and commits as many as are whole.
pub fn manifest(file: &mut [u8]) -> Option<()> {
    let mut at = 24;
    while let Some(end) = number::<4>(file, at).map(|length| at + 4 + length)
        && seal(file, at..end, end, 0).is_some()
    {
        at = end + 4;
    }
    put(file, 12, &(at as u64).to_le_bytes())?;
    seal(file, 0..20, 20, 0)
}

/// Repairs a table's footer, the pages of its sections, and its blocks.
pub fn table(file: &mut [u8]) -> Option<()> {
    let count_at = file.len().checked_sub(20)?;
    let footer = count_at.checked_sub(24 * number::<4>(file, count_at)?)?;
    seal(file, footer..count_at + 4, count_at + 4, 0)?;
    for entry in (footer..count_at).step_by(24) {
        let start = number::<8>(file, entry + 8)?;
        let end = start + number::<8>(file, entry + 16)?;
        for (page, at) in (start..end).step_by(4096).enumerate() {
            seal(file, at..end.min(at + 4096), end + 4 * page, 0)?;
        }
    }
    let index = number::<8>(file, footer + 8)?;
    let blocks = number::<8>(file, index)?;
    let mut start = 0;
    for block in 0..blocks {
        let end = number::<8>(file, index + 8 + 8 * blocks + 16 * block)?;
        let checksum_at = end.checked_sub(4)?;
        seal(file, start..checksum_at, checksum_at, 0)?;
        start = end;
    }
    Some(())
}
