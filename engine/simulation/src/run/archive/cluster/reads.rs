//! What readers of any node must see, through every takeover.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use lumbung::Store;

use super::{Node, Run};
use crate::Flaw;
use crate::run::archive::history::{alive, read};

impl Run<'_> {
    fn has_flaw(&self, flaw: Flaw) -> bool {
        self.witness.bucket.state().flaw == Some(flaw)
    }

    pub(super) fn check_new_writer(&mut self, store: &Store) -> Result<()> {
        let (lsn, seen_lsn) = (store.lsn(), self.readers.seen_lsn);
        ensure!(
            lsn >= seen_lsn,
            "the writes from {lsn} to {seen_lsn} are lost"
        );
        let expected = alive(&self.witness.history.present(), self.witness.now_micros());
        let found = read(store)?;
        ensure!(
            found == expected,
            "the new writer has {found:?}, and not {expected:?}"
        );
        Ok(())
    }

    /// It must show the present, to the microsecond.
    pub(super) fn read_strongly(&mut self, Node { replica, .. }: &Node) -> Result<()> {
        if !self.has_flaw(Flaw::ReadsUnconfirmed) {
            replica.confirm()?;
        }
        let mark = replica.mark();
        let mut found = read(replica.store())?;
        if replica.has_unlogged_expiry_since(mark) && !self.has_flaw(Flaw::ExpiryUnlogged) {
            if self.node(0)?.replica.log_time().is_err() {
                // The writer's next operation finds out why.
                return Ok(());
            }
            replica.confirm()?;
            found = read(replica.store())?;
        }
        let expected = alive(&self.witness.history.present(), self.witness.now_micros());
        ensure!(
            found == expected,
            "a strong read gives {found:?}, and not {expected:?}"
        );
        self.readers.check_names_and_feed(replica.store())
    }

    /// It must show the state after some transaction, less items that have since expired.
    pub(super) fn read_weakly(&mut self, Node { replica, .. }: &Node) -> Result<()> {
        // As on a node. A writer that was deposed within a change of the catalog has only half of it.
        if replica.store().health().is_err() {
            return Ok(());
        }
        let (found, state) = (
            read(replica.store())?,
            self.witness.history.at_lsn(replica.store().lsn()),
        );
        let pairs = |visible: BTreeMap<String, BTreeMap<String, u64>>| {
            let named = visible
                .into_iter()
                .map(|(name, items)| items.into_iter().map(move |item| (name.clone(), item)));
            BTreeSet::from_iter(named.flatten())
        };
        let (least, most) = (alive(&state, self.witness.now_micros()), alive(&state, 0));
        let (least, found, most) = (pairs(least), pairs(found), pairs(most));
        let (lacking, extra) = (&least - &found, &found - &most);
        ensure!(
            lacking.is_empty() && extra.is_empty(),
            "a replica at {} shows no prefix of the log: it lacks {lacking:?}, and has {extra:?}",
            replica.store().lsn()
        );
        Ok(())
    }
}
