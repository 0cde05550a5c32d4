//! Small JSON values that belong to a database or a container, and live in the manifest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compiled::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::system::{SystemProperties, Written};

/// A record's name in the manifest is this, its owner's number, a slash and its own number.
const KEY_PREFIX: &str = "owned/";
/// The most that one owner's records may hold together. Every opening reads all records, and every
/// rewrite of the manifest copies them.
const OWNED_BYTES_MAX: usize = 16 << 20;

/// A small JSON value that a program keeps with a database, as the gateway does its users.
///
/// Records are held in memory, go into backups, and are dropped with their database.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # let store = lumbung::Store::open(dir.path())?;
/// let mill = store.create_database("mill")?;
/// let number = mill.put_record(None, serde_json::json!({"schema": 1}))?.number();
/// assert_eq!(mill.record(number).unwrap().value()["schema"], 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    number: u32,
    written: Written,
    value: Value,
    /// Its size in the manifest.
    #[serde(skip)]
    len_bytes: usize,
}

impl Record {
    /// Its number, which nothing else in the store has had.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Its content.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Its system properties as a resource within `owner`. `kind` is its word in links, such as
    /// `users`, and `rid_bytes` is what its `_rid` adds to the owner's.
    pub fn properties_within(
        &self,
        owner: &SystemProperties,
        kind: &str,
        rid_bytes: &[u8],
    ) -> Result<SystemProperties> {
        let child = owner.child(kind, rid_bytes)?;
        Ok(SystemProperties::new(
            child.rid,
            child.self_link,
            self.written,
        ))
    }

    fn decode(json: &[u8]) -> serde_json::Result<Self> {
        Ok(Self {
            len_bytes: json.len(),
            ..serde_json::from_slice(json)?
        })
    }
}

/// The records of one database or container. Change them only under the catalog's DDL lock.
pub(crate) struct Records {
    owner: u32,
    by_number: RwLock<BTreeMap<u32, Arc<Record>>>,
    /// Rises after each change has become visible.
    version: AtomicU64,
}

impl Records {
    pub(super) fn new(owner: u32) -> Self {
        Self {
            owner,
            by_number: RwLock::default(),
            version: AtomicU64::default(),
        }
    }

    /// The number of the database or container that a record of the manifest belongs to.
    pub(crate) fn owner_of(key: &str) -> Option<u32> {
        key.strip_prefix(KEY_PREFIX)?
            .split_once('/')?
            .0
            .parse()
            .ok()
    }

    /// Whether a record of the manifest belongs to someone, and cannot be read.
    pub(crate) fn is_corrupt(key: &str, json: &[u8]) -> bool {
        key.starts_with(KEY_PREFIX) && Record::decode(json).is_err()
    }

    fn key(&self, number: u32) -> String {
        format!("{KEY_PREFIX}{}/{number}", self.owner)
    }

    pub(super) fn keys(&self) -> Vec<String> {
        let records = self.by_number.read();
        records.keys().map(|number| self.key(*number)).collect()
    }

    /// Takes this owner's from among the manifest's records.
    pub(super) fn load(&self, stored: &BTreeMap<String, Arc<[u8]>>) -> Result<()> {
        let prefix = format!("{KEY_PREFIX}{}/", self.owner);
        let own = (stored.range(prefix.clone()..)).take_while(|(key, _)| key.starts_with(&prefix));
        let records = own.map(|(key, json)| {
            let record = Record::decode(json).map_err(|cause| {
                Error::corrupt(format!("the record {key:?}")).with_source(cause)
            })?;
            Ok((record.number, Arc::new(record)))
        });
        let new: BTreeMap<_, _> = records.collect::<Result<_>>()?;
        let stamp = |record: &Arc<Record>| (record.number, record.written);
        let is_same = (self.by_number.read().values().map(stamp)).eq(new.values().map(stamp));
        if !is_same {
            *self.by_number.write() = new;
            self.version.fetch_add(1, SeqCst);
        }
        Ok(())
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    pub(crate) fn get(&self, number: u32) -> Option<Arc<Record>> {
        self.by_number.read().get(&number).cloned()
    }

    pub(crate) fn count(&self) -> usize {
        self.by_number.read().len()
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Record>> {
        self.by_number.read().values().cloned().collect()
    }

    /// Replaces the record `number`, or adds one.
    pub(crate) fn put(
        &self,
        engine: &Engine,
        number: Option<u32>,
        value: Value,
    ) -> Result<Arc<Record>> {
        let held_bytes: usize = self
            .by_number
            .read()
            .values()
            .map(|record| record.len_bytes)
            .sum();
        let freed_bytes = number
            .and_then(|number| self.get(number))
            .map_or(0, |old| old.len_bytes);
        let record = engine.alter(|transaction| {
            let json = serde_json::json!(Record {
                number: number.unwrap_or_else(|| transaction.next_id()),
                written: transaction.stamp().into(),
                value,
                len_bytes: 0,
            }).to_string();
            // A value can be nested too deeply to be read back, and then the store would not open.
            let record = Record::decode(json.as_bytes())
                .map_err(|cause| Error::invalid(format!("the record cannot be stored: {cause}")))?;
            if held_bytes - freed_bytes + json.len() > OWNED_BYTES_MAX.max(held_bytes) {
                let message = format!(
                    "a container's scripts, or a database's users and other records, may have {} MiB together; delete some",
                    OWNED_BYTES_MAX >> 20
                );
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            transaction.set_record(self.key(record.number), json.as_bytes());
            Ok(Arc::new(record))
        })?;
        self.by_number.write().insert(record.number, record.clone());
        self.version.fetch_add(1, SeqCst);
        Ok(record)
    }

    pub(crate) fn remove(&self, engine: &Engine, numbers: &[u32]) -> Result<()> {
        engine.alter(|transaction| {
            (numbers.iter()).for_each(|number| transaction.drop_record(self.key(*number)));
            Ok::<_, Error>(())
        })?;
        let mut records = self.by_number.write();
        numbers.iter().for_each(|number| _ = records.remove(number));
        self.version.fetch_add(1, SeqCst);
        Ok(())
    }

    pub(super) fn clear(&self) {
        self.by_number.write().clear();
    }
}
