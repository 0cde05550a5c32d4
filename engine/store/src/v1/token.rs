//! The continuation tokens of format 1: a kind, the store's and the container's id, the position in
//! the clear, and a CRC-32.

use serde::Deserialize;

use crate::catalog::ContainerState;

const SCAN: u8 = 1;
const QUERY: u8 = 3;

pub(crate) struct Token {
    pub(crate) position: Position,
    pub(crate) skip: u64,
    pub(crate) take: Option<u64>,
}

/// Format 1's ranks were others than today's, so a token among groups is not taken.
#[derive(Deserialize)]
pub(crate) enum Position {
    Key(Vec<u8>, u64),
    /// Each value is JSON, or empty for undefined.
    Sort(Vec<Vec<u8>>, u64, u64),
}

impl Token {
    /// One of `container`, with places that count as today's do.
    pub(crate) fn decode(bytes: &[u8], container: &ContainerState) -> Option<Self> {
        let (covered, checksum) = bytes.split_last_chunk()?;
        let ((kind, owner), rest): ((u8, ([u8; 8], u32)), _) =
            postcard::take_from_bytes(covered).ok()?;
        let own = (
            container.engine().identity().store_id.to_le_bytes(),
            container.keyspace.id().0,
        );
        if owner != own || crc32fast::hash(covered).to_le_bytes() != *checksum {
            return None;
        }
        let (position, skip, take) = match kind {
            SCAN => (Position::Key(postcard::from_bytes(rest).ok()?, 0), 0, None),
            QUERY => match postcard::from_bytes(rest).ok()? {
                (Position::Key(key, place), skip, take) => {
                    (Position::Key(key, place.checked_add(1)?), skip, take)
                }
                sorted => sorted,
            },
            _ => return None,
        };
        Some(Self {
            position,
            skip,
            take,
        })
    }
}
