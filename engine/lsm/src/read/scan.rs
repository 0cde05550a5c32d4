//! A walk over the live rows of a key range.

use std::sync::Arc;

use super::merge::Merge;
use super::row_buffer::RowBuffer;
use super::source::{Source, TreeView};
use crate::disk::Lock;
use crate::entry::{Entry, Flags};
use crate::error::{Error, Result};
use crate::ids::Lsn;

/// Once this many more dead rows than live ones have gone by, the walk turns to the live-row bitmaps.
const SKIPS_MAX: u32 = 128;

/// Each key's newest row in a snapshot, in key order, without tombstones.
///
/// After an error it gives that error for ever, so that no row is silently passed over.
pub struct Scan {
    trees: std::vec::IntoIter<TreeView>,
    /// In a follower, keeps the writer from deleting the tables.
    _pin: Option<Arc<Lock>>,
    walk: Walk,
    with_auxiliary: bool,
    failure: Option<Error>,
}

/// The walk over one tree.
enum Walk {
    /// Quick to begin, but it meets every stored row.
    AllRows(AllRows),
    /// Ordered by their next rows' keys, the lowest last.
    LiveRows(Vec<(Entry, LiveCursor)>),
}

struct AllRows {
    view: TreeView,
    rows: Merge,
    buffer: RowBuffer,
    last_key: Option<Vec<u8>>,
    skips: u32,
}

struct LiveCursor {
    source: Source,
    rows: Box<dyn Iterator<Item = u32> + Send + Sync>,
}

impl Scan {
    pub(super) fn new(trees: Vec<TreeView>, pin: Option<Arc<Lock>>) -> Self {
        Self {
            trees: trees.into_iter(),
            _pin: pin,
            walk: Walk::LiveRows(Vec::new()),
            with_auxiliary: false,
            failure: None,
        }
    }

    /// Gives auxiliary rows too.
    pub fn with_auxiliary(self) -> Self {
        Self {
            with_auxiliary: true,
            ..self
        }
    }

    fn find_next(&mut self) -> Result<Option<Entry>> {
        loop {
            match &mut self.walk {
                // The bitmaps have no auxiliary rows, and are slow to make without deletion vectors.
                Walk::AllRows(all)
                    if all.skips >= SKIPS_MAX
                        && !self.with_auxiliary
                        && all.view.tree.is_marked =>
                {
                    self.walk = Walk::LiveRows(all.live_cursors()?);
                }
                Walk::AllRows(all) if all.rows.row().is_some() => {
                    if let Some(entry) = all.take_row(self.with_auxiliary)? {
                        return Ok(Some(entry));
                    }
                }
                Walk::LiveRows(cursors) if !cursors.is_empty() => {
                    let next = cursors.pop();
                    let advanced = |(entry, cursor): (_, LiveCursor)| {
                        cursor.advance_among(cursors).map(|()| entry)
                    };
                    return next.map(advanced).transpose();
                }
                _ => {
                    let Some(view) = self.trees.next() else {
                        return Ok(None);
                    };
                    let mut rows =
                        Merge::new(&view.tree.memtables, &view.tree.runs, view.range.clone())?;
                    if !self.with_auxiliary {
                        rows.skip_auxiliary();
                    }
                    self.walk = Walk::AllRows(AllRows {
                        rows,
                        buffer: RowBuffer::default(),
                        view,
                        last_key: None,
                        skips: 0,
                    });
                }
            }
        }
    }
}

impl AllRows {
    /// Moves past one row, and returns it if it is live.
    fn take_row(&mut self, with_auxiliary: bool) -> Result<Option<Entry>> {
        let mut found = None;
        if let Some(row) = self.rows.row()
            && (with_auxiliary || !Flags::of(row).auxiliary || Flags::of(row).tombstone)
        {
            let is_newest =
                Lsn(row.lsn) <= self.view.lsn && self.last_key.as_deref() != Some(row.key);
            if is_newest {
                row.key.clone_into(self.last_key.get_or_insert_default());
            }
            if is_newest && !Flags::of(row).tombstone {
                found = self.rows.entry(&mut self.buffer);
                self.skips = self.skips.saturating_sub(2);
            } else {
                self.skips = self.skips.saturating_add(1);
            }
        }
        self.rows.advance().map(|()| found)
    }

    /// Cursors over the rest of the range.
    fn live_cursors(&self) -> Result<Vec<(Entry, LiveCursor)>> {
        let (mut view, mut sources, mut cursors) = (self.view.clone(), Vec::new(), Vec::new());
        if let Some(last_key) = &self.last_key {
            view.range.start = [last_key.as_slice(), &[0]].concat();
        }
        Source::add_all(&mut sources, view, Lsn(0))?;
        for source in sources {
            let rows = source.in_key_order(Arc::unwrap_or_clone(source.live_rows()?))?;
            LiveCursor { source, rows }.advance_among(&mut cursors)?;
        }
        Ok(cursors)
    }
}

impl LiveCursor {
    /// Reads its next row, if there is one, and takes its place among `cursors`.
    fn advance_among(mut self, cursors: &mut Vec<(Entry, Self)>) -> Result<()> {
        if let Some(row) = self.rows.next() {
            let entry = self.source.entry(row)?;
            let place = cursors.partition_point(|(other, _)| other.key > entry.key);
            cursors.insert(place, (entry, self));
        }
        Ok(())
    }
}

impl Iterator for Scan {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(failure) = &self.failure {
            return Some(Err(failure.clone()));
        }
        self.find_next()
            .inspect_err(|error| self.failure = Some(error.clone()))
            .transpose()
    }
}
