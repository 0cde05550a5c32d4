//! Copies what can be read of a corrupt store into a new one, and tells what was lost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use lumbung_index::{LogicalKey, PartitionKey, consumer_of, hash_of, id_of};
use lumbung_lsm::inspect::{Loss, Lost, Note, Salvage};
use lumbung_lsm::{Entry, KeyspaceId};
use serde::Serialize;

use super::verify::claims_of;
use super::{Corruption, Directory, full_name};
use crate::catalog::activity::Activity;
use crate::catalog::{CompiledDefinition, DatabaseRecord, Records, StoredDefinition};
use crate::error::Result;
use crate::feed::Checkpoint;
use crate::item::Header;

/// Something that a salvage could not carry over, or cannot vouch for.
#[derive(Clone, Debug, Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Finding {
    /// A part of a file could not be read.
    Loss {
        /// Where the corruption begins.
        #[serde(flatten)]
        corruption: Corruption,
        /// What was there, and what follows from losing it.
        consequence: String,
    },
    /// An item is kept, but a newer version of it, or its deletion, may be among the lost.
    Doubt(ItemName),
    /// An item is left out. It is still in the source, where [`Directory::dump_item`] shows it.
    ItemLeftOut {
        /// The item.
        #[serde(flatten)]
        item: ItemName,
        /// Why.
        reason: String,
    },
    /// A container is left out, since its database must have been dropped: a later one has that name.
    ContainerLeftOut {
        /// As `database/container`.
        container: String,
    },
}

/// One version of an item.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ItemName {
    /// As `database/container`.
    pub container: String,
    /// Absent only if the row's key is corrupt.
    pub partition_key: Option<PartitionKey>,
    /// The item's id. A consumer's checkpoint has `consumers/` and its name, which no item can have.
    pub id: String,
    /// The transaction that wrote it.
    pub lsn: u64,
}

/// The sum of a salvage.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Salvaged {
    /// The number of items in the new store, by `database/container`.
    pub items: BTreeMap<String, u64>,
    /// The number of places that could not be read.
    pub losses: u64,
    /// The number of items that are kept, and may be out of date.
    pub doubts: u64,
    /// The number of items and containers that were left out.
    pub left_out: u64,
}

impl Salvaged {
    /// Whether the new store is sure to hold exactly the items of the source.
    pub fn is_complete(&self) -> bool {
        self.losses + self.doubts + self.left_out == 0
    }

    fn count(&mut self, finding: &Finding) {
        *match finding {
            Finding::Loss { .. } => &mut self.losses,
            Finding::Doubt(_) => &mut self.doubts,
            Finding::ItemLeftOut { .. } | Finding::ContainerLeftOut { .. } => &mut self.left_out,
        } += 1;
    }
}

impl Directory {
    /// Makes a verified store in the new or empty directory `destination` from the newest readable
    /// version of each item, and passes each finding to `report`. The source is only read.
    ///
    /// Items keep their `_rid`, `_etag`, `_ts` and expiry. Of items that would break a unique key,
    /// the newest is kept. The history of the all-versions feed is not carried over.
    pub fn salvage(
        &self,
        destination: impl AsRef<Path>,
        mut report: impl FnMut(Finding),
    ) -> Result<Salvaged> {
        let destination = destination.as_ref();
        let mut salvage = Salvage::<CompiledDefinition>::begin(
            &self.path,
            destination,
            self.options.engine.clone(),
        )?;
        let (mut sum, mut items) = (Salvaged::default(), BTreeMap::new());
        let mut report = |finding| {
            sum.count(&finding);
            report(finding);
        };
        salvage
            .losses()
            .iter()
            .for_each(|loss| report(explain(loss.clone(), "a container")));

        let keyspaces = salvage.keyspaces();
        let databases = mend_databases(salvage.records(), &keyspaces);
        let manifest_loss = |reason, consequence| Finding::Loss {
            corruption: Corruption::new(&self.path.join("MANIFEST"), 0, reason),
            consequence,
        };
        for (id, name, stored) in rename_namesakes(&keyspaces) {
            salvage.redefine(id, stored.encode())?;
            report(manifest_loss(
                format!("two containers are named {name}"),
                format!(
                    "the one that had the name first was renamed or dropped, and is kept as {}/{}",
                    stored.database, stored.definition.name
                ),
            ));
        }
        let (mut last_serial, mut owners) = (0, BTreeSet::from_iter(databases.values().copied()));
        for (id, compiled) in salvage.keyspaces().iter().rev() {
            let container = full_name(compiled);
            if databases.get(&compiled.stored.database) != Some(&compiled.stored.database_number) {
                report(Finding::ContainerLeftOut { container });
                continue;
            }
            let supports = |item: &Entry| {
                if let Some((header, _)) = Header::decode(&item.value) {
                    let etag_serial = header.etag_serial.map_or(0, u64::from);
                    last_serial = last_serial.max(header.serial).max(etag_serial);
                }
                claims_of(compiled, item)
            };
            let is_checkpoint = |row: &Entry| Checkpoint::of_row(row).is_ok();
            let report = |note| report(finding(note, &container));
            let kept = salvage.copy(*id, supports, is_checkpoint, report)?;
            items.insert(container, kept);
            owners.insert(id.0);
        }
        (salvage.records())
            .retain(|key, _| Records::owner_of(key).is_none_or(|owner| owners.contains(&owner)));
        for (key, _) in
            (salvage.records()).extract_if(.., |key, json| Records::is_corrupt(key, json))
        {
            report(manifest_loss(
                format!("the record {key:?} is corrupt"),
                "a script, a user, a permission or another record is lost".into(),
            ));
        }
        salvage.reserve_serial(last_serial);
        salvage.finish()?;
        _ = Self::with_options(destination, self.options.clone())
            .verify()?
            .require_sound("the salvaged store is corrupt too")?;
        Ok(Salvaged { items, ..sum })
    }
}

/// A table has the name that its container had when it was written, so several containers may claim
/// one. The latest claim holds. Returns each other container, the name, and a definition with a free one.
fn rename_namesakes(
    keyspaces: &[(KeyspaceId, Arc<CompiledDefinition>)],
) -> Vec<(KeyspaceId, String, StoredDefinition)> {
    let mut claims = keyspaces.to_vec();
    claims.sort_by_key(|(_, compiled)| Reverse(compiled.stored.written.lsn));
    let mut taken = BTreeSet::new();
    let mut take = |stored: &StoredDefinition| {
        taken.insert((stored.database_number, stored.definition.name.clone()))
    };
    claims.retain(|(_, compiled)| !take(&compiled.stored));
    let rename = |(id, compiled): (_, Arc<CompiledDefinition>)| {
        let mut stored = compiled.stored.clone();
        // Short enough for a name with any number.
        let stem = String::from_iter(stored.definition.name.chars().take(240));
        for number in 2.. {
            stored.definition.name = format!("{stem}-{number}");
            if take(&stored) {
                break;
            }
        }
        (id, full_name(&compiled), stored)
    };
    claims.into_iter().map(rename).collect()
}

/// Leaves one record for each name of a database: the latest that a record or a container knows of.
/// Returns their names and numbers.
fn mend_databases(
    records: &mut BTreeMap<String, Arc<[u8]>>,
    keyspaces: &[(KeyspaceId, Arc<CompiledDefinition>)],
) -> BTreeMap<String, u32> {
    records.retain(|key, _| !Activity::is_record(key));
    let implied = keyspaces.iter().map(|(_, compiled)| {
        let stored = &compiled.stored;
        DatabaseRecord {
            name: stored.database.clone(),
            number: stored.database_number,
            written: stored.written,
            offer: None,
        }
    });
    let read = records.extract_if(.., |key, _| key.starts_with(DatabaseRecord::KEY_PREFIX));
    let mut known = Vec::from_iter(
        implied.chain(read.filter_map(|(_, value)| serde_json::from_slice(&value).ok())),
    );
    // The sort is stable, so a record that was read comes after those that are only implied.
    known.sort_by_key(|record| record.number);
    // Where two names claim one number, a container's word counts, or its items would be lost.
    let mut names = BTreeMap::new();
    known.retain(|record| {
        *names
            .entry(record.number)
            .or_insert_with(|| record.name.clone())
            == record.name
    });
    let latest = BTreeMap::from_iter(known.iter().map(|record| (&record.name, record)));
    records.extend(
        latest
            .values()
            .map(|record| (DatabaseRecord::key(record.number), record.encode().into())),
    );
    latest
        .values()
        .map(|record| (record.name.clone(), record.number))
        .collect()
}

fn finding(note: Note, container: &str) -> Finding {
    let name = |entry: Entry| ItemName {
        container: container.into(),
        partition_key: LogicalKey::of_row(&entry.key)
            .ok()
            .map(|logical| logical.partition_key()),
        id: match consumer_of(&entry.key) {
            Some(consumer) => format!("consumers/{consumer}"),
            None => id_of(&entry.key).map_or_else(|| hex::encode(&entry.key), Into::into),
        },
        lsn: entry.stamp.lsn.0,
    };
    match note {
        Note::Loss(loss) => explain(loss, container),
        Note::Doubt(entry) => Finding::Doubt(name(entry)),
        Note::Conflict(entry) => Finding::ItemLeftOut {
            item: name(entry),
            reason: "a newer item holds one of its unique values".into(),
        },
        Note::Invalid(entry, reason) => Finding::ItemLeftOut {
            item: name(entry),
            reason,
        },
    }
}

/// Names the row keys from `first` to `last`.
fn span(first: Option<&[u8]>, last: Option<&[u8]>) -> String {
    let logical = |key: Option<&[u8]>| LogicalKey::of_row(key?).ok();
    if let Some(only) = logical(first).filter(|first| Some(first) == logical(last).as_ref()) {
        return format!("the partition key {}", only.partition_key());
    }
    let hash = |key| hex::encode_upper(hash_of(key));
    let first = first.map_or("the lowest".into(), hash);
    let last = last.map_or("the highest".into(), hash);
    format!("hashes from {first} to {last}")
}

fn explain(Loss { corruption, lost }: Loss, container: &str) -> Finding {
    const UNCOVERS: &str = "an item that they replaced or deleted may be back";
    let consequence = match lost {
        Lost::Layout => "every table and WAL segment in the directory was used; a missing file goes unnoticed, deleted or expired items and \
            dropped containers or permissions may be back, and empty containers, scripts and later changes of definitions and throughput may be lost"
            .into(),
        Lost::Transactions { after, before } => {
            let after = after.map_or("the start of the WAL".into(), |lsn| format!("LSN {lsn}"));
            let before = before.map_or("the end of the WAL".into(), |lsn| format!("LSN {lsn}"));
            format!("any transactions between {after} and {before} are lost, unless they had reached a table; {UNCOVERS}")
        }
        Lost::Rows { first, last } => {
            let keys = span(first.as_deref(), last.as_deref());
            format!("rows of {container} with {keys} may be lost; {UNCOVERS}")
        }
        Lost::Unidentified => format!("these rows are lost, since nothing defines their container; {UNCOVERS}"),
    };
    Finding::Loss {
        corruption,
        consequence,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_number_is_left_to_one_database() {
        let record = |name: &str| {
            let record = DatabaseRecord {
                name: name.into(),
                number: 1,
                written: lumbung_lsm::Stamp::default().into(),
                offer: None,
            };
            Arc::from(record.encode())
        };
        let mut records = BTreeMap::from([
            (DatabaseRecord::key(1), record("mill")),
            (DatabaseRecord::key(2), record("farm")),
        ]);
        assert_eq!(
            mend_databases(&mut records, &[]),
            BTreeMap::from([("mill".into(), 1)])
        );
        assert_eq!(
            records,
            BTreeMap::from([(DatabaseRecord::key(1), record("mill"))])
        );
    }
}
