//! The properties that the store makes: `_rid`, `_self`, `_etag` and `_ts`, in Cosmos DB's forms.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung_lsm::Stamp;
use serde::{Deserialize, Serialize};

/// The properties that the store gives a database or a container.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SystemProperties {
    /// `_rid`: an identity that is never used again.
    pub rid: String,
    /// `_self`: the path by `_rid`s.
    pub self_link: String,
    /// `_etag`: new with every change.
    pub etag: String,
    /// `_ts`: the time of the last change, since the Unix epoch.
    pub ts_seconds: u64,
}

impl SystemProperties {
    pub(crate) fn new(rid: String, self_link: String, written: Written) -> Self {
        let stamp = Stamp {
            lsn: lumbung_lsm::Lsn(written.lsn),
            time_micros: written.time_micros,
        };
        Self {
            rid,
            self_link,
            etag: Etag::of(stamp).as_str().into(),
            ts_seconds: written.time_micros / 1_000_000,
        }
    }

    pub(crate) fn of_database(number: u32, written: Written) -> Self {
        let rid = rid_text::<8>(&number.to_le_bytes());
        Self::new(
            rid.as_str().into(),
            format!("dbs/{}/", rid.as_str()),
            written,
        )
    }

    pub(crate) fn of_container(rid: ContainerRid, written: Written) -> Self {
        let mut link = Vec::new();
        rid.write_link(&mut link);
        Self::new(
            rid_text::<12>(&rid.0).as_str().into(),
            String::from_utf8_lossy(&link).into(),
            written,
        )
    }

    /// Adds the four to a JSON object.
    pub fn add_to(self, mut json: serde_json::Value) -> serde_json::Value {
        if let Some(members) = json.as_object_mut() {
            members.insert("_rid".into(), self.rid.into());
            members.insert("_self".into(), self.self_link.into());
            members.insert("_etag".into(), self.etag.into());
            members.insert("_ts".into(), self.ts_seconds.into());
        }
        json
    }
}

/// The stamp of a catalog change, as it is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Written {
    pub(crate) lsn: u64,
    pub(crate) time_micros: u64,
}

impl From<Stamp> for Written {
    fn from(stamp: Stamp) -> Self {
        Self {
            lsn: stamp.lsn.0,
            time_micros: stamp.time_micros,
        }
    }
}

/// Text of a fixed length that needs no allocation.
#[derive(Clone, Copy)]
pub(crate) struct Ascii<const N: usize>([u8; N]);

impl<const N: usize> Ascii<N> {
    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }

    pub(crate) fn as_bytes(&self) -> &[u8; N] {
        &self.0
    }
}

/// Base64, with `-` for `/` so that it fits in a path. `N` is the length that `bytes` encode to.
fn rid_text<const N: usize>(bytes: &[u8]) -> Ascii<N> {
    let mut text = [b'='; N];
    _ = STANDARD.encode_slice(bytes, &mut text);
    Ascii(text.map(|byte| if byte == b'/' { b'-' } else { byte }))
}

/// The database's four bytes, and then the container's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContainerRid([u8; 8]);

pub(crate) type ItemRid = Ascii<24>;

impl ContainerRid {
    pub(crate) fn new(database: u32, container: u32) -> Self {
        // Clients know a container by the top bit of its first byte.
        let container = (container | 1 << 31).swap_bytes();
        Self((u64::from(database) | u64::from(container) << 32).to_le_bytes())
    }

    pub(crate) fn item(self, serial: u64) -> ItemRid {
        rid_text([self.0, serial.to_le_bytes()].as_flattened())
    }

    /// The number in the `_rid` of one of this container's items.
    pub(crate) fn serial_of(self, rid: &str) -> Option<u64> {
        let bytes = STANDARD.decode(rid.replace('-', "/")).ok()?;
        let serial = bytes.strip_prefix(&self.0)?.try_into().ok()?;
        Some(u64::from_le_bytes(serial))
    }

    pub(crate) fn write_link(self, out: &mut Vec<u8>) {
        let (database, container) = (rid_text::<8>(&self.0[..4]), rid_text::<12>(&self.0));
        for part in [&b"dbs/"[..], &database.0, b"/colls/", &container.0, b"/"] {
            out.extend_from_slice(part);
        }
    }
}

/// A stamp in the shape of a GUID, within double quotes.
pub(crate) type Etag = Ascii<38>;

impl Etag {
    pub(crate) fn of(stamp: Stamp) -> Self {
        let (seconds, micros) = (stamp.time_micros / 1_000_000, stamp.time_micros % 1_000_000);
        // As in the service, digits 21 to 28 are `_ts`.
        let number = u128::from(stamp.lsn.0.rotate_left(32)) << 64
            | u128::from(micros >> 4) << 48
            | u128::from(seconds as u32) << 16;
        let mut shift = u128::BITS;
        Self(b"\"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx\"".map(|byte| {
            if byte != b'x' {
                return byte;
            }
            shift -= 4;
            let digit = (number >> shift) as u8 & 15;
            if digit < 10 {
                b'0' + digit
            } else {
                b'a' + digit - 10
            }
        }))
    }

    /// Whether a condition names this etag, with its quotes or without, or is `*`.
    pub(crate) fn matches(&self, condition: &str) -> bool {
        condition == "*" || condition.trim_matches('"') == self.as_str().trim_matches('"')
    }
}
