//! What is left of a store: its keyspaces, and the tables and logged rows of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::sources::rank;
use super::{Loss, Lost};
use crate::inspect::{Fault, Files, LogEvent};
use crate::{Entry, FileId, KeyspaceId, Lsn, Rules, Stamp, TreeMeta};

pub(super) struct Remains<R> {
    pub(super) files: Files,
    pub(super) keyspaces: BTreeMap<KeyspaceId, Keyspace<R>>,
    pub(super) losses: Vec<Loss>,
    /// The last transaction in the log, with the latest time of any.
    pub(super) newest: Stamp,
    /// Transactions before this one may be lost from the log.
    pub(super) log_whole_from: Lsn,
}

pub(super) struct Keyspace<R> {
    pub(super) definition: Arc<[u8]>,
    pub(super) rules: Arc<R>,
    /// In key order. Without a whole manifest, one that holds every key and lists no table.
    pub(super) trees: Vec<Arc<TreeMeta>>,
    /// The tables that name this keyspace, if no manifest lists them.
    pub(super) strays: Vec<FileId>,
    pub(super) logged: Vec<Entry>,
}

impl<R: Rules> Remains<R> {
    pub(super) fn survey(files: Files) -> Self {
        let layout_loss = |fault: &Fault| Loss {
            fault: fault.clone(),
            lost: Lost::Layout,
        };
        let mut remains = Self {
            losses: Vec::from_iter(files.manifest.faults.listed.iter().map(layout_loss)),
            files,
            keyspaces: BTreeMap::new(),
            newest: Stamp::default(),
            log_whole_from: Lsn(0),
        };
        for keyspace in remains.files.manifest.keyspaces() {
            let trees = remains.files.is_manifest_whole().then_some(keyspace.trees);
            if let Err(reason) = remains.define(keyspace.id, keyspace.definition, trees)
                && remains.files.is_manifest_whole()
            {
                remains.unidentified(Fault::new(&remains.files.manifest_path(), 0, reason));
            }
        }
        if !remains.files.is_manifest_whole() {
            // The newest table has the newest definition.
            for id in Vec::from_iter(remains.files.table_ids().rev()) {
                remains
                    .adopt(id)
                    .unwrap_or_else(|fault| remains.unidentified(fault));
            }
        }
        remains.read_log();
        remains.files.release_log();
        remains
    }

    fn unidentified(&mut self, fault: Fault) {
        let lost = Lost::Unidentified;
        self.losses.push(Loss { fault, lost });
    }

    fn define(
        &mut self,
        id: KeyspaceId,
        definition: Arc<[u8]>,
        trees: Option<Vec<Arc<TreeMeta>>>,
    ) -> Result<(), String> {
        let malformed = |reason| format!("the definition of container {id} is malformed: {reason}");
        let keyspace = Keyspace {
            rules: Arc::new(R::decode(&definition).map_err(malformed)?),
            definition,
            trees: trees.unwrap_or_else(|| vec![Arc::default()]),
            strays: Vec::new(),
            logged: Vec::new(),
        };
        self.keyspaces.entry(id).or_insert(keyspace);
        Ok(())
    }

    /// Gives a table to the keyspace that it names, or else to the one that is known to list it.
    fn adopt(&mut self, id: FileId) -> Result<(), Fault> {
        let reader = self.files.table(id)?;
        let manifest = &self.files.manifest;
        let owner = match reader.identity() {
            Ok(identity) if manifest.dropped.contains(&identity.keyspace) => return Ok(()),
            Ok(identity) => {
                self.define(identity.keyspace, identity.definition.into(), None)
                    .map_err(|reason| Fault::new(reader.path(), identity.offset, reason))?;
                identity.keyspace
            }
            Err(fault) => {
                let lists = |tree: &Arc<TreeMeta>| tree.tables().any(|table| table.file == id);
                let mut known = manifest.layout.keyspaces.iter();
                let owner = known.find(|(owner, meta)| {
                    self.keyspaces.contains_key(owner) && meta.trees.values().any(lists)
                });
                *owner.ok_or(fault)?.0
            }
        };
        (self.keyspaces.entry(owner)).and_modify(|keyspace| keyspace.strays.push(id));
        Ok(())
    }

    fn read_log(&mut self) {
        let mut gap = None::<Fault>;
        let mut undefined = BTreeSet::new();
        let mut close_gap = |gap: Option<Fault>, after: Lsn, before: Option<Lsn>| {
            let fault = gap?;
            let after = (after > Lsn(0)).then_some(after);
            if after
                .zip(before)
                .is_none_or(|(after, before)| before.0 - after.0 > 1)
            {
                self.log_whole_from = before.unwrap_or(Lsn(u64::MAX));
            }
            let lost = Lost::Transactions { after, before };
            Some(Loss { fault, lost })
        };
        self.files.read_log(|event| match event {
            LogEvent::Fault(fault) | LogEvent::Tear(fault) => _ = gap.get_or_insert(fault),
            LogEvent::Transaction(logged) => {
                let (id, lsn) = (logged.keyspace, logged.stamp.lsn);
                self.losses
                    .extend(close_gap(gap.take(), self.newest.lsn, Some(lsn)));
                let time_micros = self.newest.time_micros.max(logged.stamp.time_micros);
                self.newest = Stamp { lsn, time_micros };
                if let Some(keyspace) = self.keyspaces.get_mut(&id) {
                    keyspace.logged.extend(logged.rows);
                } else if !self.files.is_manifest_whole()
                    && !self.files.manifest.dropped.contains(&id)
                    && !logged.rows.is_empty()
                    && undefined.insert(id)
                {
                    let reason = format!("no file defines container {id}, which has rows here");
                    self.losses.push(Loss {
                        fault: Fault::new(logged.file, logged.offset, reason),
                        lost: Lost::Unidentified,
                    });
                }
            }
            LogEvent::Segment { .. } | LogEvent::End { .. } => {}
        });
        self.losses.extend(close_gap(gap, self.newest.lsn, None));
        for keyspace in self.keyspaces.values_mut() {
            // Flushed rows can stand in for a damaged table, unless their deletion may be in a gap.
            let trees = &keyspace.trees;
            keyspace.logged.retain(|row| {
                row.stamp.lsn >= self.log_whole_from || row.stamp.lsn > flushed_lsn(trees, &row.key)
            });
            keyspace.logged.sort_by(|a, b| rank(a).cmp(&rank(b)));
        }
    }
}

/// All rows of `key` up to this transaction were put in tables.
pub(super) fn flushed_lsn(trees: &[Arc<TreeMeta>], key: &[u8]) -> Lsn {
    let place = trees.partition_point(|tree| !tree.range.ends_after(key));
    trees.get(place).map_or(Lsn(0), |tree| tree.flushed_lsn)
}
