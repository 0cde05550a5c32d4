//! A stored item, with the system properties that its header and stamp give it.

use std::fmt;
use std::io::Write;
use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use lumbung_index::{KeySchema, LogicalKey, PartitionKey, is_rounded};
use lumbung_json::{Node, Value};
use lumbung_lsm::{Entry, Lsn, Row, Stamp};
use lumbung_sql::SystemProperty;

use super::row::Header;
use crate::error::{Error, Result};
use crate::system::{ContainerRid, Etag, ItemRid};

/// About what the system properties add to an item's JSON.
const SYSTEM_PROPERTIES_BYTES: usize = 208;

/// One version of an item. Cheap to clone, and valid whatever happens to the store.
///
/// Its values, its member order and the spelling of its numbers are as they were written.
#[derive(Clone)]
pub struct Item {
    container: ContainerRid,
    pub(crate) key: Bytes,
    /// The partition key, where the row key has it only rounded.
    pub(crate) exact_key: Option<Arc<PartitionKey>>,
    pub(crate) header: Header,
    body: Bytes,
    stamp: Stamp,
    /// For an item that a transaction has written: the real stamp, once it has committed.
    commit: Option<Arc<OnceLock<Stamp>>>,
}

impl Item {
    #[inline]
    pub(crate) fn new(container: ContainerRid, schema: &KeySchema, entry: Entry) -> Result<Self> {
        let Entry {
            key,
            stamp,
            mut value,
            ..
        } = entry;
        let (header, body) = Header::decode(&value)
            .ok_or_else(|| Error::corrupt(format!("an item of transaction {}", stamp.lsn)))?;
        let header_bytes = value.len() - body.len();
        bytes::Buf::advance(&mut value, header_bytes);
        let mut exact_key = None;
        if is_rounded(&key)? && !value.is_empty() {
            let parsed = schema.parse_under(&value, &LogicalKey::of_row(&key)?.partition_key());
            let corrupt = |cause| {
                Error::corrupt(format!("an item of transaction {}", stamp.lsn)).with_source(cause)
            };
            exact_key = Some(parsed.map_err(corrupt)?.partition_key.into());
        }
        Ok(Self {
            container,
            key,
            exact_key,
            header,
            body: value,
            stamp,
            commit: None,
        })
    }

    pub(crate) fn awaiting(self, commit: Arc<OnceLock<Stamp>>) -> Self {
        Self {
            commit: Some(commit),
            ..self
        }
    }

    /// Appends all of it, for a query's temporary file. An item that awaits its commit cannot be
    /// written so, and gives false.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) -> bool {
        let (stamp, exact_key) = (
            self.stamp(),
            self.exact_key.as_ref().map(|key| key.to_string()),
        );
        let (rid, header) = (self.container.to_bytes(), self.header.encode(&[]));
        let lengths = [self.key.len(), header.len(), self.body.len()];
        let head = (rid, stamp.lsn.0, stamp.time_micros, exact_key, lengths);
        if self.commit.is_some() || postcard::to_io(&head, &mut *out).is_err() {
            return false;
        }
        [&*self.key, &header, &self.body]
            .iter()
            .for_each(|part| out.extend_from_slice(part));
        true
    }

    /// Takes what [`encode`](Self::encode) wrote off the front of `input`.
    pub(crate) fn decode(input: &mut &[u8]) -> Option<Self> {
        let head: (_, _, _, Option<&str>, [usize; 3]);
        (head, *input) = postcard::take_from_bytes(input).ok()?;
        let (rid, lsn, time_micros, exact_key, lengths) = head;
        let [key, header, body] = lengths.map(|length| input.split_off(..length));
        Some(Self {
            container: ContainerRid::from_bytes(rid),
            key: Bytes::copy_from_slice(key?),
            exact_key: exact_key
                .map(PartitionKey::from_json)
                .transpose()
                .ok()?
                .map(Arc::new),
            header: Header::decode(header?)?.0,
            body: Bytes::copy_from_slice(body?),
            stamp: Stamp {
                lsn: Lsn(lsn),
                time_micros,
            },
            commit: None,
        })
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.commit
            .as_ref()
            .and_then(|commit| commit.get().copied())
            .unwrap_or(self.stamp)
    }

    pub(crate) fn borrowed(&self) -> ItemRef<'_> {
        ItemRef::new(self.container, &self.header, self.stamp(), &self.body)
    }

    /// About what it takes in a page of the change feed. The row key's length stands for the
    /// change's metadata.
    pub(crate) fn feed_bytes(&self) -> usize {
        self.key.len() + self.body.len() + SYSTEM_PROPERTIES_BYTES
    }

    /// The item's `id`.
    pub fn id(&self) -> &str {
        lumbung_index::id_of(&self.key).unwrap_or_else(|| unreachable!("`new` checked the key"))
    }

    /// The item's partition key.
    pub fn partition_key(&self) -> PartitionKey {
        if let Some(key) = &self.exact_key {
            return PartitionKey::clone(key);
        }
        match LogicalKey::of_row(&self.key) {
            Ok(logical) => logical.partition_key(),
            Err(_) => unreachable!("`new` checked the key"),
        }
    }

    /// `_etag`, with its double quotes. It is new with every write.
    pub fn etag(&self) -> String {
        self.borrowed().etag().as_str().into()
    }

    /// `_rid`. It stays the same through replaces, and no other item ever has it.
    pub fn rid(&self) -> String {
        self.borrowed().rid().as_str().into()
    }

    /// `_ts`: the time of the write, since the Unix epoch.
    pub fn ts_seconds(&self) -> u64 {
        self.borrowed().ts_seconds()
    }

    /// The same in microseconds: the time of the commit, kept within the second that `_ts` shows.
    /// It is final once the transaction has committed.
    pub fn ts_micros(&self) -> u64 {
        let first_micros = self.ts_seconds() * 1_000_000;
        (self.stamp().time_micros).clamp(first_micros, first_micros.saturating_add(999_999))
    }

    /// The sequence number of the transaction that wrote this version. It is `u64::MAX` until that
    /// transaction has committed.
    pub fn lsn(&self) -> u64 {
        self.stamp().lsn.0
    }

    /// The JSON without system properties. This copies nothing.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The JSON, on one line, with the system properties last. An item also displays as this.
    pub fn to_json(&self) -> Vec<u8> {
        const SYSTEM_PROPERTIES_BYTES_USUAL: usize = 256;
        let mut json = Vec::with_capacity(self.body.len() + SYSTEM_PROPERTIES_BYTES_USUAL);
        self.write_json(&mut json);
        json
    }

    /// Appends the same to `out`.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        self.borrowed().write(out, None);
    }
}

impl fmt::Display for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.to_json()))
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// An item in a row that is only borrowed.
#[derive(Clone, Copy)]
pub(crate) struct ItemRef<'a> {
    container: ContainerRid,
    serial: u64,
    etag_serial: Option<NonZeroU64>,
    /// The commit's LSN, and the time that `_ts` shows.
    stamp: Stamp,
    pub(crate) body: &'a [u8],
}

impl<'a> ItemRef<'a> {
    fn new(container: ContainerRid, header: &Header, commit: Stamp, body: &'a [u8]) -> Self {
        Self {
            container,
            serial: header.serial,
            etag_serial: header.etag_serial,
            stamp: Stamp {
                lsn: commit.lsn,
                time_micros: header.ttl.written_micros(commit.time_micros),
            },
            body,
        }
    }

    pub(crate) fn of(container: ContainerRid, row: Row<'a>) -> Option<Self> {
        let (header, body) = Header::decode(row.value)?;
        let commit = Stamp {
            lsn: Lsn(row.lsn),
            time_micros: row.time_micros,
        };
        Some(Self::new(container, &header, commit, body))
    }

    pub(crate) fn etag(&self) -> Etag {
        match self.etag_serial {
            Some(serial) => Etag::of_serial(serial.get(), self.ts_seconds()),
            None => Etag::of(self.stamp),
        }
    }

    pub(crate) fn rid(&self) -> ItemRid {
        self.container.item(self.serial)
    }

    pub(crate) fn ts_seconds(&self) -> u64 {
        self.stamp.time_micros / 1_000_000
    }

    fn write_link(&self, rid: &ItemRid, out: &mut Vec<u8>) {
        self.container.write_link(out);
        out.extend_from_slice(b"docs/");
        out.extend_from_slice(rid.as_bytes());
        out.push(b'/');
    }

    /// Appends the whole item, and `_lsn` if there is one to add.
    pub(crate) fn write(&self, out: &mut Vec<u8>, lsn: Option<Lsn>) {
        self.write_showing(Shown::ALL, out);
        if let Some(lsn) = lsn {
            out.pop();
            _ = write!(out, r#","_lsn":{lsn}}}"#);
        }
    }

    /// Appends the item with some of its system properties.
    #[inline]
    pub(super) fn write_showing(&self, shown: Shown, out: &mut Vec<u8>) {
        let Shown([has_rid, has_link, has_etag, has_attachments, has_ts]) = shown;
        out.reserve(self.body.len() + SYSTEM_PROPERTIES_BYTES);
        out.extend_from_slice(self.body.strip_suffix(b"}").unwrap_or(self.body));
        if has_rid || has_link {
            let rid = self.rid();
            if has_rid {
                out.extend_from_slice(br#","_rid":""#);
                out.extend_from_slice(rid.as_bytes());
                out.push(b'"');
            }
            if has_link {
                out.extend_from_slice(br#","_self":""#);
                self.write_link(&rid, out);
                out.push(b'"');
            }
        }
        if has_etag {
            let etag = self.etag();
            let [_, unquoted_etag @ .., _] = etag.as_bytes();
            out.extend_from_slice(br#","_etag":"\""#);
            out.extend_from_slice(unquoted_etag);
            out.extend_from_slice(br#"\"""#);
        }
        if has_attachments {
            out.extend_from_slice(br#","_attachments":"attachments/""#);
        }
        if has_ts {
            out.extend_from_slice(br#","_ts":"#);
            out.extend_from_slice(itoa::Buffer::new().format(self.ts_seconds()).as_bytes());
        }
        out.push(b'}');
    }
}

/// Which system properties to write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shown([bool; 5]);

impl Shown {
    const NAMES: [&str; 5] = ["_rid", "_self", "_etag", "_attachments", "_ts"];
    pub(super) const NONE: Self = Self([false; 5]);
    pub(super) const ALL: Self = Self([true; 5]);

    #[inline]
    pub(super) fn those(is_shown: impl Fn(&str) -> bool) -> Self {
        Self(Self::NAMES.map(is_shown))
    }

    /// Whether `member` is a system property that is not shown.
    pub(super) fn hides(self, member: &str) -> bool {
        (Self::NAMES.into_iter().zip(self.0)).any(|(name, is_shown)| !is_shown && name == member)
    }
}

impl lumbung_sql::Item for ItemRef<'_> {
    fn body(&self) -> Node<'_> {
        Node::new(self.body)
    }

    fn system_property(&self, property: SystemProperty) -> Option<Value> {
        Some(match property {
            SystemProperty::Rid => self.rid().as_str().into(),
            SystemProperty::SelfLink => {
                let mut link = Vec::new();
                self.write_link(&self.rid(), &mut link);
                Value::from(&*String::from_utf8_lossy(&link))
            }
            SystemProperty::Etag => self.etag().as_str().into(),
            SystemProperty::Attachments => "attachments/".into(),
            SystemProperty::Timestamp => self.ts_seconds().into(),
            SystemProperty::DocumentId => self.serial.into(),
        })
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        self.write(out, None);
    }
}
