//! Reads the log that a manifest lists, up to a torn tail, and refuses damage.

use lumbung_wal::{File, Position, SegmentId, SegmentReader};

use super::Record;
use crate::disk::{Dir, FileName};
use crate::manifest::{Layout, SegmentMeta};
use crate::{Error, Result};

/// Passes each record from `end_so_far` on to `apply`, and syncs what it read: a record that the caller
/// goes on to show must not vanish in a later power cut. Returns the segments that it read, with
/// the exact ends of their frames.
pub(crate) fn replay(
    dir: &Dir,
    layout: &Layout,
    end_so_far: &mut Position,
    mut apply: impl FnMut(Position, Record) -> Result<()>,
) -> Result<Vec<SegmentMeta>> {
    let (from, mut read) = (*end_so_far, Vec::new());
    let mut segments = layout
        .segments
        .iter()
        .filter(|segment| segment.id >= from.segment);
    while let Some(&SegmentMeta { id, end }) = segments.next() {
        let name = FileName::Segment(id);
        let start = from.max(Position::start_of(id));
        let mut position = start;
        let mut suspect = None;
        let is_whole = loop {
            let file = dir.read(name)?;
            let reader = open(dir, layout, id, &file)?;
            if read_frames(dir, reader, &mut position, end, &mut apply)? {
                break true;
            }
            let (segment, offset) = layout.counters.log_synced;
            let was_synced = end.is_some()
                || position < (Position { segment, offset })
                || reader.proves_synced(position)
                || later_proves_synced(dir, layout, segments.clone(), position)?;
            if !was_synced {
                break false;
            }
            // A live writer may have filled the gap while it was being read, so look once more.
            if suspect.replace(position) == Some(position) {
                let reason = "a frame that had been synced is not valid";
                return Err(Error::corrupt(
                    dir.path(name),
                    position.offset.into(),
                    reason,
                ));
            }
        };
        if position > start {
            dir.sync_file(name)?;
        }
        read.push(SegmentMeta {
            id,
            end: Some(position.offset),
        });
        *end_so_far = position;
        if !is_whole {
            break;
        }
    }
    Ok(read)
}

/// Writes again the frames of the `replayed` segments that the manifest does not know to be durable.
///
/// After a failed sync Linux goes on showing the bytes, but no later sync writes them.
pub(crate) fn rewrite_unsynced(dir: &Dir, layout: &Layout, replayed: &[SegmentMeta]) -> Result<()> {
    let (segment, offset) = layout.counters.log_synced;
    for meta in replayed.iter().filter(|meta| meta.id >= segment) {
        let start = Position::start_of(meta.id)
            .max(Position { segment, offset })
            .offset;
        let Some(end) = meta.end.filter(|end| *end > start) else {
            continue;
        };
        let name = FileName::Segment(meta.id);
        let (bytes, file) = (dir.read(name)?, dir.open(name)?);
        let frames = bytes.get(start as usize..end as usize).unwrap_or_default();
        file.write_at(start.into(), frames)?;
        file.sync()?;
    }
    Ok(())
}

/// Moves `position` over valid frames. Returns whether the segment's end was reached.
fn read_frames(
    dir: &Dir,
    reader: SegmentReader<'_>,
    position: &mut Position,
    end: Option<u32>,
    apply: &mut impl FnMut(Position, Record) -> Result<()>,
) -> Result<bool> {
    while Some(position.offset) != end {
        let Some(frame) = reader.frame_at(position.offset) else {
            return Ok(false);
        };
        position.offset = frame.end();
        if frame.record.is_empty() {
            break;
        }
        let Position { segment, offset } = frame.position;
        let malformed = || {
            Error::corrupt(
                dir.path(FileName::Segment(segment)),
                offset.into(),
                "a record is malformed",
            )
        };
        apply(
            frame.position,
            Record::decode(frame.record).ok_or_else(malformed)?,
        )?;
    }
    Ok(true)
}

fn later_proves_synced<'a>(
    dir: &Dir,
    layout: &Layout,
    later: impl Iterator<Item = &'a SegmentMeta>,
    gap: Position,
) -> Result<bool> {
    for segment in later {
        if open(
            dir,
            layout,
            segment.id,
            &dir.read(FileName::Segment(segment.id))?,
        )?
        .proves_synced(gap)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn open<'a>(
    dir: &Dir,
    layout: &Layout,
    id: SegmentId,
    file: &'a [u8],
) -> Result<SegmentReader<'a>> {
    let path = || dir.path(FileName::Segment(id));
    let reader = SegmentReader::open(file).map_err(|fault| Error::in_log(path(), fault))?;
    if (reader.header().id, reader.header().salt) != (id, layout.counters.store_id) {
        return Err(Error::corrupt(
            path(),
            0,
            "this is another segment, or another store's",
        ));
    }
    Ok(reader)
}
