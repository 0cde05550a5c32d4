//! Records that are gathered for one slot.

use lumbung_wal::SegmentId;

use crate::bucket::{LogEntry, SLOT_BYTES_FULL, SlotBuilder};
use crate::entry::Stamp;
use crate::ids::Lsn;

pub(crate) struct Batch {
    pub(crate) slot: SlotBuilder,
    pub(super) first_micros: u64,
    pub(crate) last: Stamp,
    /// The WAL segment of the last.
    pub(crate) segment: SegmentId,
}

impl Batch {
    pub(super) fn new(buffer: Vec<u8>, first: Stamp) -> Self {
        Self {
            slot: SlotBuilder::new(buffer),
            first_micros: first.time_micros,
            last: first,
            segment: 0,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.slot.entry_bytes() >= SLOT_BYTES_FULL
    }

    /// Its records up to `lsn`, if there are any.
    pub(crate) fn cut_after(self, lsn: Lsn) -> Option<Self> {
        let (mut slot, mut last) = (SlotBuilder::new(Vec::new()), None);
        for entry in self.slot.entries() {
            if let LogEntry::Record(record) = entry
                && record.stamp.lsn <= lsn
            {
                slot.add_record(&record);
                last = Some(record.stamp);
            }
        }
        last.map(|last| Self { slot, last, ..self })
    }
}
