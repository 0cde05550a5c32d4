//! A walk over log segments that goes on behind damage.

use std::path::{Path, PathBuf};

use lumbung_wal::{Frame, Position, SegmentHeader, SegmentReader};

use super::Fault;
use crate::log::Record;
use crate::manifest::SegmentMeta;
use crate::{Disk, Entry, Error, KeyspaceId, Stamp};

/// One step of a walk over the log.
#[derive(Debug)]
pub enum LogEvent<'a> {
    /// The walk enters a segment.
    Segment {
        /// Its file.
        file: &'a Path,
        /// The file's length, which includes room that is not yet used.
        file_bytes: u64,
    },
    /// A whole transaction.
    Transaction(Logged<'a>),
    /// Damage. The next event is the next thing that can be read.
    Fault(Fault),
    /// A gap that is not known to have been synced, with whole frames behind it. A power cut can
    /// leave this, so an opening ends the log here. The walk goes on.
    Tear(Fault),
    /// The segment's frames end here.
    End {
        /// Where in the file.
        offset: u64,
    },
}

/// A transaction in the log.
#[derive(Debug)]
pub struct Logged<'a> {
    /// Its segment's file.
    pub file: &'a Path,
    /// Where its frame begins.
    pub offset: u64,
    /// Its frame's length.
    pub bytes: u64,
    /// Its number and time.
    pub stamp: Stamp,
    /// The keyspace that it changed.
    pub keyspace: KeyspaceId,
    /// Its rows. One without any only records its stamp.
    pub rows: Vec<Entry>,
}

/// Segments, and what is known of them from elsewhere.
pub(super) struct Log<'a> {
    pub(super) disk: &'a dyn Disk,
    /// Oldest first.
    pub(super) segments: Vec<(PathBuf, SegmentMeta)>,
    pub(super) salt: Option<u64>,
    /// Everything before this is durable.
    pub(super) synced: Position,
}

impl Log<'_> {
    /// Passes everything to `visit`, until that fails.
    pub(super) fn walk<E>(
        &self,
        visit: &mut impl FnMut(LogEvent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut last = Stamp::default();
        for (path, segment) in &self.segments {
            match self.disk.read(path) {
                Ok(file) => {
                    if !self.walk_segment(path, *segment, file, &mut last, visit)? {
                        break;
                    }
                }
                Err(cause) => visit(LogEvent::Fault(Fault::unreadable(path, &cause)))?,
            }
        }
        Ok(())
    }

    /// Returns whether the log goes on in the next segment.
    fn walk_segment<E>(
        &self,
        path: &Path,
        segment: SegmentMeta,
        mut file: Vec<u8>,
        last: &mut Stamp,
        visit: &mut impl FnMut(LogEvent<'_>) -> Result<(), E>,
    ) -> Result<bool, E> {
        visit(LogEvent::Segment {
            file: path,
            file_bytes: file.len() as u64,
        })?;
        let mut header_fault = self.check_header(path, segment, &file).err();
        // What a cut took lies behind the frames, so that is where it is told.
        let cut = header_fault.take_if(|_| {
            SegmentHeader::decode(&file).is_ok_and(|header| file.len() < header.size_bytes as usize)
        });
        if let Some(fault) = header_fault {
            visit(LogEvent::Fault(fault))?;
        }
        let header = self.header(segment, &file);
        let is_inside = |offset| segment.end.is_none_or(|end| offset < end);
        let mut position = Position::start_of(segment.id);
        let mut suspect = None;
        let goes_on = loop {
            if !is_inside(position.offset) {
                break true;
            }
            let reader = SegmentReader::assuming(header, &file);
            if let Some(frame) = reader.frame_at(position.offset) {
                position.offset = frame.end();
                if frame.record.is_empty() {
                    break true;
                }
                visit(decode(path, frame, last))?;
                continue;
            }
            let next = reader.search_from(position.offset).next();
            let next = next
                .map(|frame| frame.position)
                .filter(|next| is_inside(next.offset));
            let was_synced = segment.end.is_some() || self.was_synced(reader, position);
            let has_frames = |reader: SegmentReader<'_>| reader.search_from(0).next().is_some();
            if cut.is_some() && next.is_none() {
                break true;
            } else if !was_synced && next.is_none() && !self.any_later(position, has_frames) {
                break false;
            } else if suspect.replace(position) != Some(position) {
                // A live writer may have filled the gap while it was being read, so look once more.
                file = self.disk.read(path).unwrap_or(file);
            } else {
                let here = |reason| Fault::new(path, position.offset.into(), reason);
                visit(match was_synced {
                    true => LogEvent::Fault(here("a frame that had been synced is not valid")),
                    false => LogEvent::Tear(here("the log is torn, where it had yet to be synced")),
                })?;
                let Some(next) = next else { break true };
                position = next;
            }
        };
        if let Some(fault) = cut {
            visit(LogEvent::Fault(fault))?;
        }
        let offset = position.offset.into();
        visit(LogEvent::End { offset }).map(|()| goes_on)
    }

    fn check_header(&self, path: &Path, segment: SegmentMeta, file: &[u8]) -> Result<(), Fault> {
        let in_log = |fault| Fault::of(path, Error::in_log(path.to_owned(), fault));
        let found = SegmentReader::open(file).map_err(in_log)?.header();
        if found.id != segment.id || self.salt.is_some_and(|salt| salt != found.salt) {
            let reason = "this is another segment, or another store's";
            return Err(Fault::new(path, 0, reason));
        }
        Ok(())
    }

    /// The header that the segment should have.
    fn header(&self, segment: SegmentMeta, file: &[u8]) -> SegmentHeader {
        let stated = || SegmentHeader::decode(file).ok().map(|header| header.salt);
        SegmentHeader {
            id: segment.id,
            size_bytes: 0,
            salt: self.salt.or_else(stated).unwrap_or_default(),
        }
    }

    /// Whether anything shows that the bytes at `gap` were on disk, and so are no torn tail.
    fn was_synced(&self, reader: SegmentReader<'_>, gap: Position) -> bool {
        gap < self.synced
            || reader.proves_synced(gap)
            || self.any_later(gap, |later| later.proves_synced(gap))
    }

    /// Whether a segment behind that of `gap` passes `test`.
    fn any_later(&self, gap: Position, test: impl Fn(SegmentReader<'_>) -> bool) -> bool {
        let mut later = self.segments.iter().filter(|(_, s)| s.id > gap.segment);
        later.any(|(path, segment)| {
            let file = self.disk.read(path).unwrap_or_default();
            test(SegmentReader::assuming(self.header(*segment, &file), &file))
        })
    }
}

fn decode<'a>(file: &'a Path, frame: Frame<'_>, last: &mut Stamp) -> LogEvent<'a> {
    let offset = frame.position.offset.into();
    let fault = |reason| LogEvent::Fault(Fault::new(file, offset, reason));
    let Some(record) = Record::decode(frame.record) else {
        return fault("a record is malformed");
    };
    if record.stamp.lsn <= last.lsn {
        return fault("a record is out of order");
    }
    *last = record.stamp;
    LogEvent::Transaction(Logged {
        file,
        offset,
        bytes: u64::from(frame.end()) - offset,
        stamp: record.stamp,
        keyspace: record.keyspace,
        rows: record.rows().map(Entry::copy_of).collect(),
    })
}
