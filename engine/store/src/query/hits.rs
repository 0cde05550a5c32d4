//! The live rows that the index finds in one physical partition, in key order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use lumbung_index::property::RoaringBitmap;
use lumbung_lsm::{Entry, KeyRange};

use super::condition::Matches;
use super::plan::Work;
use super::source::{FEW_ROWS, Source};
use crate::Result;

pub(super) struct Hits {
    cursors: Vec<Cursor>,
    /// The next live row of each cursor. No two have the same key.
    heads: BinaryHeap<Hit>,
}

struct Cursor {
    source: Source,
    /// What is left of the matches, in key order.
    rows: Box<dyn Iterator<Item = u32> + Send + Sync>,
    uncertain: RoaringBitmap,
}

pub(super) struct Hit {
    pub(super) entry: Entry,
    pub(super) is_certain: bool,
    cursor: usize,
}

impl Hits {
    pub(super) fn new(range: &KeyRange, work: &mut Work<'_, '_>) -> Result<Self> {
        let (mut cursors, mut heads) = (Vec::new(), BinaryHeap::new());
        let plan = work.plan;
        for source in Source::all(&plan.snapshot, range)? {
            work.run.poll()?;
            // A list of keys gives a range for each. Searching a whole memtable for the whole list
            // in each would take its length squared.
            let matches = if plan.ranges.len() > 1 {
                work.matches_in_range(&source)?
            } else {
                work.matches(&source, source.rows())?
            };
            if matches.rows.is_empty() {
                continue;
            }
            let mut cursor = Cursor::new(source, matches)?;
            if let Some(hit) = cursor.next(cursors.len(), work)? {
                heads.push(hit);
                cursors.push(cursor);
            }
        }
        Ok(Self { cursors, heads })
    }

    pub(super) fn next(&mut self, work: &mut Work<'_, '_>) -> Result<Option<Hit>> {
        let Some(mut head) = self.heads.peek_mut() else {
            return Ok(None);
        };
        let following = match self.cursors.get_mut(head.cursor) {
            Some(cursor) => cursor.next(head.cursor, work)?,
            None => None,
        };
        Ok(Some(match following {
            Some(following) => std::mem::replace(&mut *head, following),
            None => PeekMut::pop(head),
        }))
    }
}

impl Cursor {
    fn new(source: Source, Matches { rows, uncertain }: Matches) -> Result<Self> {
        let stored = &source.stored;
        let rows: Box<dyn Iterator<Item = u32> + Send + Sync> = if stored.is_in_key_order() {
            Box::new(rows.into_iter())
        } else if rows.len() <= FEW_ROWS as u64 {
            let keyed = rows.iter().map(|row| Ok((stored.entry(row)?.key, row)));
            let mut keyed = keyed.collect::<Result<Vec<_>>>()?;
            keyed.sort_unstable();
            Box::new(keyed.into_iter().map(|(_, row)| row))
        } else {
            Box::new(stored.rows_by_key().filter(move |row| rows.contains(*row)))
        };
        Ok(Self {
            source,
            rows,
            uncertain,
        })
    }

    fn next(&mut self, cursor: usize, work: &mut Work<'_, '_>) -> Result<Option<Hit>> {
        for row in &mut self.rows {
            if let Some(entry) = self.source.stored.live_entry(row)? {
                return Ok(Some(Hit {
                    entry,
                    is_certain: !self.uncertain.contains(row),
                    cursor,
                }));
            }
            work.run.poll()?;
        }
        Ok(None)
    }
}

/// The lowest key is the greatest hit, which puts it on top of the heap.
impl Ord for Hit {
    fn cmp(&self, other: &Self) -> Ordering {
        other.entry.key.cmp(&self.entry.key)
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Hit {
    fn eq(&self, other: &Self) -> bool {
        self.entry.key == other.entry.key
    }
}

impl Eq for Hit {}
