//! The items that a query has to look at, in key order.

use std::collections::VecDeque;

use lumbung_lsm::{KeyRange, Scan};

use super::plan::{Plan, Work};
use crate::catalog::Settings;
use crate::{Item, Result};

pub(super) struct Candidates {
    /// What is still to be opened.
    ranges: VecDeque<KeyRange>,
    /// The part of a range that one physical partition holds.
    part: Option<Scan<Settings>>,
    /// The next stored item, while a transaction's own come first.
    waiting: Option<Item>,
    staged: VecDeque<Item>,
}

impl Candidates {
    /// Those from the row key `start` on.
    pub(super) fn new(plan: &Plan, start: &[u8]) -> Self {
        let rest = KeyRange {
            start: start.to_vec(),
            end: None,
        };
        let ranges = plan.ranges.iter().filter(|range| range.ends_after(start));
        let ranges: VecDeque<_> = ranges.map(|range| range.intersection(&rest)).collect();
        let is_wanted = |item: &&Item| {
            plan.scope.admits(&item.key) && ranges.iter().any(|range| range.contains(&item.key))
        };
        let staged = plan.staged.values().flatten().filter(is_wanted);
        Self {
            staged: staged.cloned().collect(),
            ranges,
            part: None,
            waiting: None,
        }
    }

    pub(super) fn next(&mut self, work: &mut Work<'_, '_>) -> Result<Option<Item>> {
        let stored = match self.waiting.take() {
            Some(item) => Some(item),
            None => self.next_stored(work)?,
        };
        let is_first = |own: &mut Item| stored.as_ref().is_none_or(|stored| own.key < stored.key);
        let Some(own) = self.staged.pop_front_if(is_first) else {
            return Ok(stored);
        };
        self.waiting = stored;
        work.tally.note_read(&own);
        Ok(Some(own))
    }

    fn next_stored(&mut self, work: &mut Work<'_, '_>) -> Result<Option<Item>> {
        loop {
            while let Some(entry) = self.part.as_mut().and_then(Iterator::next) {
                if let Some(item) = work.open(entry?)? {
                    return Ok(Some(item));
                }
            }
            let Some(range) = self.next_part(work) else {
                return Ok(None);
            };
            self.part = Some(work.plan.snapshot.scan(range));
        }
    }

    /// Takes what the next physical partition holds of the next range.
    fn next_part(&mut self, work: &mut Work<'_, '_>) -> Option<KeyRange> {
        let mut range = self.ranges.pop_front()?;
        let tree = work.plan.snapshot.tree_of(&range.start)?.meta();
        work.tally.visit(tree.id);
        if let Some(cut) = tree.range.end.as_ref().filter(|cut| range.ends_after(cut)) {
            self.ranges.push_front(KeyRange {
                start: cut.clone(),
                end: range.end.replace(cut.clone()),
            });
        }
        Some(range)
    }
}
