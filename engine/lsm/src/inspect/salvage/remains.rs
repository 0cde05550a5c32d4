//! What is left of a store: its keyspaces, and the tables and logged rows of each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::findings::{Loss, Lost};
use crate::definition::Definition;
use crate::entry::{Entry, Stamp};
use crate::ids::{FileId, KeyspaceId, Lsn};
use crate::inspect::corruption::Corruption;
use crate::inspect::files::Files;
use crate::manifest::TreeMeta;
use crate::wal::WalEvent;

/// The order of a table: keys ascend, and a key's rows descend. An expired row's tombstone has that
/// row's own number, and comes first.
pub(super) fn rank(entry: &Entry) -> (&[u8], Reverse<(Lsn, bool)>) {
    (
        &entry.key,
        Reverse((entry.stamp.lsn, entry.flags.tombstone)),
    )
}

pub(super) struct Remains<D> {
    pub(super) files: Files,
    pub(super) keyspaces: BTreeMap<KeyspaceId, Keyspace<D>>,
    pub(super) losses: Vec<Loss>,
    /// The last record in the WAL. An earlier one has a later time if the clock was set back.
    pub(super) newest: Stamp,
    /// Transactions before this one may be lost from the WAL.
    pub(super) wal_whole_from: Lsn,
}

pub(super) struct Keyspace<D> {
    pub(super) definition: Arc<D>,
    pub(super) definition_bytes: Arc<[u8]>,
    /// In key order. Without a whole manifest, one that holds every key and lists no table.
    pub(super) trees: Vec<Arc<TreeMeta>>,
    /// The tables that name this keyspace, if no manifest lists them.
    pub(super) strays: Vec<FileId>,
    pub(super) logged: Vec<Entry>,
}

impl<D: Definition> Remains<D> {
    pub(super) fn survey(mut files: Files) -> Self {
        files.apply_logged_catalog();
        let layout_loss = |corruption: &Corruption| Loss {
            corruption: corruption.clone(),
            lost: Lost::Layout,
        };
        let mut remains = Self {
            losses: Vec::from_iter(files.manifest.corruptions.listed.iter().map(layout_loss)),
            files,
            keyspaces: BTreeMap::new(),
            newest: Stamp::default(),
            wal_whole_from: Lsn(0),
        };
        for (id, keyspace) in remains.files.manifest.keyspaces().clone() {
            let trees = keyspace.trees_in_key_order().into_iter().cloned().collect();
            let trees = remains.files.is_manifest_whole().then_some(trees);
            if let Err(reason) = remains.define(id, keyspace.definition, trees)
                && remains.files.is_manifest_whole()
            {
                remains.unidentified(Corruption::new(&remains.files.manifest_path(), 0, reason));
            }
        }
        if !remains.files.is_manifest_whole() {
            // The newest table has the newest definition.
            for id in Vec::from_iter(remains.files.table_ids().rev()) {
                remains
                    .adopt(id)
                    .unwrap_or_else(|corruption| remains.unidentified(corruption));
            }
        }
        remains.read_wal();
        remains.files.release_wal();
        remains
    }

    fn unidentified(&mut self, corruption: Corruption) {
        let lost = Lost::Unidentified;
        self.losses.push(Loss { corruption, lost });
    }

    fn define(
        &mut self,
        id: KeyspaceId,
        definition: Arc<[u8]>,
        trees: Option<Vec<Arc<TreeMeta>>>,
    ) -> Result<(), String> {
        let undecodable =
            |reason| format!("the definition of keyspace {id} is malformed: {reason}");
        let keyspace = Keyspace {
            definition: Arc::new(D::decode(&definition).map_err(undecodable)?),
            definition_bytes: definition,
            trees: trees.unwrap_or_else(|| vec![Arc::default()]),
            strays: Vec::new(),
            logged: Vec::new(),
        };
        self.keyspaces.entry(id).or_insert(keyspace);
        Ok(())
    }

    /// Gives a table to the keyspace that it names, or else to the one that is known to list it.
    fn adopt(&mut self, id: FileId) -> Result<(), Corruption> {
        let reader = self.files.table(id)?;
        let manifest = &self.files.manifest;
        let owner = match reader.identity() {
            Ok(identity) if manifest.dropped.contains(&identity.keyspace) => return Ok(()),
            Ok(identity) => {
                self.define(identity.keyspace, identity.definition.into(), None)
                    .map_err(|reason| Corruption::new(reader.path(), identity.offset, reason))?;
                identity.keyspace
            }
            Err(corruption) => {
                let lists = |tree: &Arc<TreeMeta>| tree.tables().any(|table| table.file == id);
                let mut known = manifest.state.keyspaces.iter();
                let owner = known.find(|(owner, meta)| {
                    self.keyspaces.contains_key(owner) && meta.trees.values().any(lists)
                });
                *owner.ok_or(corruption)?.0
            }
        };
        (self.keyspaces.entry(owner)).and_modify(|keyspace| keyspace.strays.push(id));
        Ok(())
    }

    fn read_wal(&mut self) {
        let mut gap = None::<Corruption>;
        let mut undefined = BTreeSet::new();
        let mut close_gap = |gap: Option<Corruption>, after: Lsn, before: Option<Lsn>| {
            let corruption = gap?;
            let after = (after > Lsn(0)).then_some(after);
            if after
                .zip(before)
                .is_none_or(|(after, before)| before.0 - after.0 > 1)
            {
                self.wal_whole_from = before.unwrap_or(Lsn(u64::MAX));
            }
            let lost = Lost::Transactions { after, before };
            Some(Loss { corruption, lost })
        };
        self.files.read_wal(|event| match event {
            WalEvent::Error(error) => {
                _ = gap.get_or_insert(Corruption::of(&self.files.dir.root(), error))
            }
            WalEvent::Torn { file, position } => {
                let reason = "the WAL is torn, where it had yet to be synced";
                gap.get_or_insert(Corruption::new(file, position.offset.into(), reason));
            }
            WalEvent::Record(logged) => {
                let stamp = logged.record.stamp;
                // A heartbeat repeats the LSN of the transaction before it, which may be the lost one.
                let lsn = Lsn(stamp.lsn.0 + u64::from(logged.record.is_heartbeat()));
                self.losses
                    .extend(close_gap(gap.take(), self.newest.lsn, Some(lsn)));
                self.newest = stamp;
                for part in logged.record.parts() {
                    let id = part.keyspace;
                    if let Some(keyspace) = self.keyspaces.get_mut(&id) {
                        keyspace.logged.extend(part.entries());
                    } else if !self.files.is_manifest_whole()
                        && !self.files.manifest.dropped.contains(&id)
                        && undefined.insert(id)
                    {
                        let reason = format!("no file defines keyspace {id}, which has rows here");
                        self.losses.push(Loss {
                            corruption: Corruption::new(logged.file, logged.bytes.start, reason),
                            lost: Lost::Unidentified,
                        });
                    }
                }
            }
            WalEvent::Segment { .. } | WalEvent::End { .. } => {}
        });
        self.losses.extend(close_gap(gap, self.newest.lsn, None));
        for keyspace in self.keyspaces.values_mut() {
            // Flushed rows can stand in for a corrupt table, unless their deletion may be in a gap.
            let trees = &keyspace.trees;
            keyspace.logged.retain(|row| {
                row.stamp.lsn >= self.wal_whole_from || row.stamp.lsn > flushed_lsn(trees, &row.key)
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
