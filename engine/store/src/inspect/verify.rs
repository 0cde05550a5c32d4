//! Checks that a store's files are whole, and that what they hold agrees.

use lumbung_index::{LogicalKey, RowKey, RowKind, consumer_of, id_of, unique_number_of};
use lumbung_lsm::inspect::Files;
use lumbung_lsm::{Entry, KeyRange, KeyspaceId};
use serde::Serialize;

use super::{Corruption, Corruptions, Directory, full_name};
use crate::catalog::{CompiledDefinition, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::feed::Checkpoint;
use crate::item::{ChangeKind, Header, RowTtl, UniqueEntry};
use crate::store::Store;
use crate::v1::{rounded, row_key_of};

/// Finding a row's place reads the WAL, so the check of a container ends at this many corruptions.
const DISAGREEMENTS_MAX: usize = 100;

/// What was checked, and what was found.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use = "a corruption is reported here, not as an error"]
pub struct Verification {
    /// The number of tables.
    pub tables: u64,
    /// Their length.
    pub table_bytes: u64,
    /// Their rows, of all versions and kinds.
    pub table_rows: u64,
    /// The number of transactions in the WAL.
    pub logged_transactions: u64,
    /// The number of whole ones behind a torn place, which an opening drops. They are not known to
    /// have been synced, so this is no corruption.
    pub stranded_transactions: u64,
    /// Where the WAL ends, or once ended, in a broken frame that was taken for a torn write. A crash
    /// leaves those, so the store is still sound; but corruption of the last acknowledged write
    /// would look the same.
    pub torn: Vec<Corruption>,
    /// The living items. They are checked and counted only if the files are not corrupt.
    pub items: u64,
    /// The unique values that they hold.
    pub unique_entries: u64,
    /// Each with its file and offset.
    #[serde(rename = "faults")]
    pub corruptions: Corruptions,
}

impl Verification {
    /// Whether no corruption was found.
    pub fn is_sound(&self) -> bool {
        self.corruptions.is_empty()
    }

    /// Turns the first corruption into an error that begins with `consequence`.
    pub(crate) fn require_sound(self, consequence: &str) -> Result<Self> {
        match self.corruptions.listed.first() {
            Some(corruption) => Err(Error::new(
                ErrorKind::Corrupt,
                format!("{consequence}: {corruption}"),
            )),
            None => Ok(self),
        }
    }
}

impl Store {
    /// Reads every file, and checks its checksums, its order, its filters and its indexes, its
    /// agreement with the manifest, and the agreement of items and unique keys. Writes go on.
    pub fn verify(&self) -> Result<Verification> {
        Directory::with_options(self.path(), self.catalog().services.options.clone())
            .verify_with(|| Ok(self.clone()))
    }
}

impl Directory {
    /// Like [`Store::verify`], also for a store that does not open.
    pub fn verify(&self) -> Result<Verification> {
        self.verify_with(|| self.open())
    }

    fn verify_with(&self, open: impl FnOnce() -> Result<Store>) -> Result<Verification> {
        let files =
            lumbung_lsm::inspect::verify(self.options.engine.disk.clone(), &self.path, check_row)?;
        let mut verification = Verification {
            tables: files.tables,
            table_bytes: files.table_bytes,
            table_rows: files.table_rows,
            logged_transactions: files.logged_transactions,
            stranded_transactions: files.stranded_transactions,
            torn: files.torn,
            items: 0,
            unique_entries: 0,
            corruptions: files.corruptions,
        };
        if verification.is_sound() {
            match open().and_then(|store| self.verify_items(&store, &mut verification)) {
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    verification.corruptions.push(Corruption::new(
                        &self.files()?.manifest_path(),
                        0,
                        error,
                    ));
                }
                result => result?,
            }
        }
        Ok(verification)
    }

    fn verify_items(&self, store: &Store, verification: &mut Verification) -> Result<()> {
        for keyspace in store.engine().keyspaces() {
            let snapshot = match store.engine().snapshot(&keyspace) {
                Err(lumbung_lsm::Error::Dropped) => continue,
                snapshot => snapshot?,
            };
            let mut disagreements = 0;
            for entry in snapshot.scan(KeyRange::default()).with_auxiliary() {
                let entry = entry?;
                if snapshot.is_expired(&entry) || snapshot.definition().is_provisional(&entry.key) {
                    continue;
                }
                let disagreement = if consumer_of(&entry.key).is_some() {
                    None
                } else if entry.flags.auxiliary {
                    verification.unique_entries += 1;
                    check_owner(&snapshot, &entry)?
                } else {
                    verification.items += 1;
                    check_claims(&snapshot, &entry)?
                };
                let Some(reason) = disagreement else { continue };
                let partition_key = LogicalKey::of_row(&entry.key)?.partition_key();
                let reason = format!(
                    "in {}, partition {partition_key}, {reason}",
                    full_name(snapshot.definition())
                );
                verification
                    .corruptions
                    .push(place(&self.files()?, keyspace.id(), &entry, reason));
                disagreements += 1;
                if disagreements == DISAGREEMENTS_MAX {
                    break;
                }
            }
        }
        Ok(())
    }
}

fn place(files: &Files, keyspace: KeyspaceId, entry: &Entry, reason: String) -> Corruption {
    let versions = files.versions(keyspace, &entry.key, &mut Corruptions::default());
    match versions
        .iter()
        .find(|found| found.entry.stamp == entry.stamp)
    {
        Some(found) => Corruption::new(&found.file, found.offset, reason),
        // A writer has replaced the row since, and compacted it away.
        None => Corruption::new(&files.manifest_path(), 0, reason),
    }
}

/// The key and value of a unique entry.
type Claim = (Vec<u8>, Vec<u8>);

/// The unique entries that an item needs, or what is wrong with its row.
pub(super) fn claims_of(
    compiled: &CompiledDefinition,
    item: &Entry,
) -> std::result::Result<Vec<Claim>, String> {
    let (header, body) = Header::decode(&item.value).ok_or("an item's header is corrupt")?;
    let stated = lumbung_index::LogicalKey::of_row(&item.key).map_err(|error| error.to_string())?;
    let parsed = compiled
        .schema
        .parse_under(body, &stated.partition_key())
        .map_err(|error| format!("an item is not valid: {error}"))?;
    let logical = compiled
        .schema
        .logical(&parsed.partition_key)
        .map_err(|error| error.to_string())?;
    let is_at = |logical: &LogicalKey| logical.item_key(&parsed.id) == item.key;
    let wrong = if !is_at(&logical) && !logical.rounded().as_ref().is_some_and(is_at) {
        "lies under another item's key"
    } else if *parsed.body != *body {
        "is not in its stored form"
    } else if crate::ttl::lifetime(parsed.ttl, false).ok() != Some(header.ttl.lifetime) {
        "has another ttl than its header"
    } else if matches!(header.kind, ChangeKind::Delete | ChangeKind::Expire) {
        "has the header of a delete"
    } else if header.previous >= Some(item.stamp.lsn) {
        "replaces a later version"
    } else {
        let value = UniqueEntry {
            ttl: header.ttl,
            holder_id: &parsed.id,
        }
        .encode();
        return Ok(parsed
            .unique_values
            .iter()
            .map(|unique| (logical.unique_key(unique), value.clone()))
            .collect());
    };
    Err(format!("item {:?} {wrong}", parsed.id))
}

/// Checks one row of any age by itself.
pub(crate) fn check_row(
    compiled: &CompiledDefinition,
    row: &Entry,
) -> std::result::Result<(), String> {
    let key = RowKey::decode(&row.key).map_err(|error| error.to_string())?;
    let is_deletion = |(header, body): (Header, &[u8])| {
        matches!(header.kind, ChangeKind::Delete | ChangeKind::Expire) && body.is_empty()
    };
    let is_valid = match (key.kind, row.flags.auxiliary, row.flags.tombstone) {
        (RowKind::Item { .. }, false, false) => return claims_of(compiled, row).map(drop),
        (RowKind::Item { .. }, false, true) => {
            row.value.is_empty() || Header::decode(&row.value).is_some_and(is_deletion)
        }
        (RowKind::Unique { .. }, true, tombstone) => {
            tombstone || UniqueEntry::decode(&row.value).is_some()
        }
        (RowKind::Checkpoint { .. }, true, tombstone) => {
            tombstone || Checkpoint::of_row(row).is_ok()
        }
        _ => false,
    };
    if is_valid {
        Ok(())
    } else {
        Err(format!("a row of transaction {} is corrupt", row.stamp.lsn))
    }
}

/// Whether `entry` names `item` and expires with it. It was written with the item, or later, when
/// its key was added.
fn is_entry_of(entry: &Entry, item: &Entry) -> bool {
    let mut ttl = RowTtl::of(&item.value);
    if entry.stamp != item.stamp {
        ttl = ttl.pinned(item.stamp.time_micros);
    }
    let expected = id_of(&item.key).map(|holder_id| UniqueEntry { ttl, holder_id });
    !entry.flags.tombstone
        && entry.stamp.lsn >= item.stamp.lsn
        && UniqueEntry::decode(&entry.value) == expected
}

fn check_claims(snapshot: &Snapshot, item: &Entry) -> Result<Option<String>> {
    if snapshot.definition().schema.unique_keys().is_empty() {
        return Ok(None);
    }
    let claims = match claims_of(snapshot.definition(), item) {
        Ok(claims) => claims,
        Err(reason) => return Ok(Some(reason)),
    };
    for (key, _) in &claims {
        let is_own = |entry: Entry| is_entry_of(&entry, item);
        if !snapshot.get(key)?.is_some_and(is_own)
            && !snapshot.get(&rounded(key)?)?.is_some_and(is_own)
        {
            let id = id_of(&item.key).map_or_else(|| hex::encode(&item.key), Into::into);
            let number =
                unique_number_of(key).ok_or_else(|| Error::internal("a claim has no key"))?;
            return Ok(Some(format!(
                "item {id:?} does not hold the entry for its value of unique key {number}"
            )));
        }
    }
    Ok(None)
}

fn check_owner(snapshot: &Snapshot, entry: &Entry) -> Result<Option<String>> {
    let holder_id = UniqueEntry::decode(&entry.value).map_or("", |unique| unique.holder_id);
    let owner = snapshot.get(&row_key_of(
        snapshot,
        &LogicalKey::of_row(&entry.key)?,
        holder_id,
    )?)?;
    let claims = owner
        .filter(|owner| !owner.flags.tombstone && is_entry_of(entry, owner))
        .and_then(|owner| claims_of(snapshot.definition(), &owner).ok());
    let is_claimed = claims.is_some_and(|claims| {
        claims
            .iter()
            .any(|(key, _)| *key == entry.key || rounded(key).is_ok_and(|key| key == entry.key))
    });
    Ok((!is_claimed).then(|| {
        format!("a unique value is reserved for item {holder_id:?}, which does not have it")
    }))
}
