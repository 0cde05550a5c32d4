//! What slots and checkpoints share: a magic number and a version in front, and a checksum behind.

use bytes::Buf;
use xxhash_rust::xxh3::xxh3_64;

const VERSION: u32 = 1;
pub(super) const FRONT_BYTES: usize = 12;
pub(super) const CHECKSUM_BYTES: usize = 8;

/// Why an object cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Corrupt(&'static str),
    UnknownVersion(u32),
}

pub(super) fn front(magic: [u8; 8]) -> Vec<u8> {
    [&magic[..], &VERSION.to_le_bytes()].concat()
}

/// Appends the checksum, and returns it.
pub(super) fn seal(object: &mut Vec<u8>) -> u64 {
    let checksum = xxh3_64(object);
    object.extend(checksum.to_le_bytes());
    checksum
}

/// What lies between the front and the checksum, and the checksum.
pub(super) fn unseal(magic: [u8; 8], object: &[u8]) -> Result<(&[u8], u64), Unreadable> {
    const CUT: Unreadable = Unreadable::Corrupt("it is cut short");
    let (covered, checksum) = object.split_last_chunk().ok_or(CUT)?;
    let mut rest = (covered.strip_prefix(&magic))
        .ok_or(Unreadable::Corrupt("it is another kind of object"))?;
    match rest.try_get_u32_le().map_err(|_| CUT)? {
        VERSION if xxh3_64(covered).to_le_bytes() == *checksum => {
            Ok((rest, u64::from_le_bytes(*checksum)))
        }
        VERSION => Err(Unreadable::Corrupt("its checksum does not match")),
        version => Err(Unreadable::UnknownVersion(version)),
    }
}
