//! Spares a search that gives only ids the unpacking of its items, which embeddings make long.

use std::num::NonZeroU64;

use bytes::Bytes;
use lumbung_index::{id_of, is_rounded};
use lumbung_lsm::{Definition, Entry, Flags, Lsn, Stamp};

use crate::charge::Charge;
use crate::error::Result;
use crate::item::{ChangeKind, Header, Item, RowTtl};
use crate::query::plan::Plan;
use crate::query::scan::source::Source;
use crate::units::cost;

/// An item with nothing but the key, the serial and the id of the one in a live row, and what
/// reading that one costs. `None` if only the row's value tells that, or whether it is visible.
pub(super) fn stand_in(
    source: &Source,
    row: u32,
    plan: &Plan<'_>,
) -> Result<Option<(Item, Charge)>> {
    let (view, mut reader) = (&plan.view, source.stored.reader());
    if view.snapshot.definition().can_expire() {
        return Ok(None);
    }
    let mut summary = None;
    source.summarize([row].into_iter(), |_, found| summary = Some(found))?;
    let head = reader.head(row)?;
    let id = id_of(head.key).filter(|_| is_rounded(head.key) == Ok(false));
    let Some((id, summary)) = id.zip(summary) else {
        return Ok(None);
    };
    let header = Header {
        ttl: RowTtl {
            lifetime: summary.lifetime,
            ts_seconds: None,
        },
        kind: ChangeKind::Create,
        serial: summary.serial,
        previous: None,
        etag_serial: None,
    };
    // The real header's length lies between that of this one and of the longest.
    let longest = Header {
        ttl: RowTtl {
            ts_seconds: NonZeroU64::new(summary.ts_seconds.max(1)),
            ..header.ttl
        },
        previous: Some(Lsn(head.lsn)),
        etag_serial: Some(NonZeroU64::MAX),
        ..header
    };
    let [charge, least] = [header, longest].map(|header| {
        cost::item_in_page(head.value_bytes.saturating_sub(header.encode(&[]).len()))
    });
    if charge != least {
        return Ok(None);
    }
    let mut value = header.encode(br#"{"id":"#);
    lumbung_json::Value::from(id).write_json(&mut value);
    value.push(b'}');
    let entry = Entry {
        key: Bytes::copy_from_slice(head.key),
        stamp: Stamp {
            lsn: Lsn(head.lsn),
            time_micros: head.time_micros,
        },
        flags: Flags::default(),
        value: value.into(),
    };
    Ok(view.visible_item(entry)?.map(|item| (item, charge)))
}
