//! A slot's bytes: a header, WAL records and manifest edits, and a checksum.

use bytes::{Buf, Bytes};
use lumbung_sstable::varint;
use serde::{Deserialize, Serialize};

use super::seal::{CHECKSUM_BYTES, FRONT_BYTES, Unreadable, front, seal, unseal};
use crate::ids::{COUNTER_MAX, FileId, Lsn};
use crate::manifest::{self, Edit};
use crate::wal::Record;

const MAGIC: [u8; 8] = *b"LUMB.SLT";
const HEADER_BYTES: usize = FRONT_BYTES + 9 * 8;
/// Only a fence has no entries, so a listing tells it by its length.
pub(super) const FENCE_BYTES: u64 = (HEADER_BYTES + CHECKSUM_BYTES) as u64;
/// A takeover has one empty entry, and any other entry is longer.
pub(super) const TAKEOVER_BYTES: u64 = FENCE_BYTES + 2;
/// A slot that has grown to this takes no more records.
pub(crate) const SLOT_BYTES_FULL: usize = 4 << 20;
const RECORD: u8 = 1;
const EDIT: u8 = 2;
const TAKEOVER: u8 = 3;

/// A slot's place in the log. The first is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SlotId(pub(crate) u64);

/// Counts the fences. The slots of one epoch hold consecutive transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Epoch(pub(crate) u64);

/// Counts the takeovers of a cluster's log. It is 0 in a continuous backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term(pub(crate) u64);

impl Term {
    const FILE_BITS: u32 = 32;

    /// Its writer numbers tables from here, so that a deposed one never takes the same name.
    pub(crate) fn first_file(self) -> FileId {
        FileId(self.0 << Self::FILE_BITS)
    }

    /// The first term after this one whose tables lie above `last_file`.
    pub(crate) fn next(self, last_file: FileId) -> Self {
        Self(self.0.max(last_file.0 >> Self::FILE_BITS) + 1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SlotHeader {
    pub(crate) store_id: u64,
    pub(crate) id: SlotId,
    pub(crate) epoch: Epoch,
    /// Random, so that no two writers make the same bytes.
    pub(crate) writer_id: u64,
    pub(crate) previous_checksum: u64,
    /// The epoch's last transaction so far, or 0.
    pub(crate) last_lsn: Lsn,
    /// The epoch so far has every transaction up to this time.
    pub(crate) through_micros: u64,
    pub(crate) term: Term,
    /// In a cluster, no record so far has a higher serial number.
    pub(crate) reserved_serial: u64,
}

impl SlotHeader {
    /// The header of the slot after this one, whose `checksum` is given.
    pub(crate) fn followed(self, checksum: u64) -> Self {
        Self {
            id: SlotId(self.id.0 + 1),
            previous_checksum: checksum,
            ..self
        }
    }
}

pub(crate) enum LogEntry<'a> {
    Record(Record<'a>),
    Edit(Edit),
}

/// A whole slot.
pub(crate) struct Slot {
    pub(crate) header: SlotHeader,
    pub(crate) checksum: u64,
    pub(crate) bytes: Bytes,
}

impl Slot {
    pub(super) fn decode(bytes: Bytes) -> Result<Self, Unreadable> {
        let (mut rest, checksum) = unseal(MAGIC, &bytes)?;
        let mut next = || (rest.try_get_u64_le()).or(Err(Unreadable::Corrupt("it is cut short")));
        let header = SlotHeader {
            store_id: next()?,
            id: SlotId(next()?),
            epoch: Epoch(next()?),
            writer_id: next()?,
            previous_checksum: next()?,
            last_lsn: Lsn(next()?),
            through_micros: next()?,
            term: Term(next()?),
            reserved_serial: next()?,
        };
        let counters = [header.epoch.0, header.through_micros, header.last_lsn.0];
        if (counters.into_iter()).fold(header.reserved_serial, u64::max) > COUNTER_MAX
            || header.term.0 >= COUNTER_MAX >> Term::FILE_BITS
        {
            return Err(Unreadable::Corrupt("a counter is impossibly high"));
        }
        Ok(Self {
            header,
            checksum,
            bytes,
        })
    }

    /// Each is `None` if it cannot be decoded.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Option<LogEntry<'_>>> {
        let sealed = self.bytes.split_at(self.bytes.len() - CHECKSUM_BYTES).0;
        entries(sealed)
    }
}

fn entries(unsealed: &[u8]) -> impl Iterator<Item = Option<LogEntry<'_>>> {
    let mut rest = match unsealed.split_at(HEADER_BYTES).1 {
        [TAKEOVER, 0] => &[],
        entries => entries,
    };
    std::iter::from_fn(move || {
        let kind = *rest.split_off_first()?;
        Some(varint::take_bytes(&mut rest).and_then(|bytes| match kind {
            RECORD => Record::decode(bytes).map(LogEntry::Record),
            EDIT => manifest::decode(bytes).map(LogEntry::Edit),
            _ => None,
        }))
    })
}

/// A slot's entries, behind room for its header.
pub(crate) struct SlotBuilder(Vec<u8>);

impl SlotBuilder {
    /// An empty slot in the memory of `buffer`.
    pub(crate) fn new(mut buffer: Vec<u8>) -> Self {
        buffer.resize(HEADER_BYTES, 0);
        Self(buffer)
    }

    /// The fence of a new writer who goes on with the epoch.
    pub(crate) fn takeover() -> Self {
        let mut slot = Self::new(Vec::new());
        slot.0.extend([TAKEOVER, 0]);
        slot
    }

    pub(crate) fn entry_bytes(&self) -> usize {
        self.0.len() - HEADER_BYTES
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = LogEntry<'_>> {
        entries(&self.0).flatten()
    }

    pub(crate) fn add_record(&mut self, record: &Record<'_>) {
        self.0.push(RECORD);
        varint::put_bytes(&mut self.0, &record.bytes);
    }

    pub(crate) fn add_edit(&mut self, encoded: &[u8]) {
        self.0.push(EDIT);
        varint::put_bytes(&mut self.0, encoded);
    }

    pub(crate) fn finish(mut self, header: SlotHeader) -> Slot {
        let fields = [
            header.store_id,
            header.id.0,
            header.epoch.0,
            header.writer_id,
            header.previous_checksum,
            header.last_lsn.0,
            header.through_micros,
            header.term.0,
            header.reserved_serial,
        ];
        let encoded = [front(MAGIC), fields.map(u64::to_le_bytes).concat()].concat();
        (self.0.split_at_mut(HEADER_BYTES).0).copy_from_slice(&encoded);
        Slot {
            header,
            checksum: seal(&mut self.0),
            bytes: self.0.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fence() -> Slot {
        SlotBuilder::new(Vec::new()).finish(SlotHeader {
            store_id: 0x1122_3344_5566_7788,
            id: SlotId(1),
            epoch: Epoch(1),
            writer_id: 0xAB,
            ..SlotHeader::default()
        })
    }

    #[test]
    fn a_fence_is_what_the_manual_shows() {
        let (fence, page) = (fence(), include_str!("../../../../docs/formats/bucket.md"));
        let hex = String::from_iter(fence.bytes.iter().map(|byte| format!("{byte:02x}")));
        let shown = String::from_iter(page.split_whitespace());
        assert!(shown.contains(&hex), "{hex}");
        assert_eq!(fence.bytes.len() as u64, FENCE_BYTES);
        assert_eq!(Slot::decode(fence.bytes).unwrap().header, fence.header);
    }

    #[test]
    fn any_changed_or_missing_byte_is_refused() {
        let whole = fence().bytes;
        for place in 0..whole.len() {
            let mut changed = whole.to_vec();
            changed[place] ^= 2;
            let refusal = Slot::decode(changed.into()).err().unwrap();
            let is_unknown = matches!(refusal, Unreadable::UnknownVersion(_));
            assert_eq!(is_unknown, (8..12).contains(&place));
            assert!(Slot::decode(whole.slice(..place)).is_err());
        }
    }
}
