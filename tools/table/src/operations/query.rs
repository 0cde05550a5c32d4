//! Queries, page by page, in the order of the keys. Each page comes from one snapshot.

use std::sync::Arc;

use hyper::StatusCode;
use lumbung::client_plan::ResumeFilter;
use lumbung::{Cancel, ErrorKind, Item};
use lumbung_server::CancelOnDrop;

use super::call::Call;
use crate::error::{Code, Result, TableError};
use crate::filter::Filter;
use crate::layout::item;
use crate::layout::plan::{Plan, RowRange};
use crate::model::Key;
use crate::odata::Writer;
use crate::reply::Reply;
use crate::request::{Options, continuation_token};

/// A page ends once it has this much JSON.
const PAGE_BYTES_MAX: usize = 4 << 20;

pub(super) async fn page(call: &Arc<Call>, table: &str) -> Result<Reply> {
    let client = CancelOnDrop(Cancel::new());
    let (shared, table, cancel) = (call.clone(), table.to_owned(), client.0.clone());
    let read = move || read_page(&shared, &table, &cancel);
    call.server.admission.queries.run(read).await?
}

fn read_page(call: &Call, table: &str, cancel: &Cancel) -> Result<Reply> {
    let options = &call.request.options;
    let (filter, first) = (call.grant.confine(options.filter()?), first_key(options)?);
    let (top, selected) = (options.top()?, options.selected()?);
    let container = call.table(table)?;
    let writer = Writer {
        selected: selected.as_deref(),
        ..call.writer(&call.request, table)
    };

    if let Some(RowRange { partition, rows }) = RowRange::of(&filter, first.as_ref()) {
        let mut items = container.scan_ids(partition, rows)?;
        let reply = write_page(
            &writer,
            top,
            None,
            items.by_ref().map(|item| item.map(Some)),
        )?;
        return Ok(reply.charge(items.charge()));
    }
    let Plan { select, is_exact } = Plan::of(&filter);
    // One entity more than the page takes tells where the next begins.
    let limit = if is_exact { top as u64 + 1 } else { u64::MAX };
    let mut query = (container.query(select.limit(limit)))
        .cancel(cancel)
        .timeout(call.server.limits.query_timeout);
    if let Some(Key { partition, row }) = first {
        query = query.resume_filter(ResumeFilter {
            values: vec![Some(partition.into()), Some(row.into())],
            ..ResumeFilter::default()
        });
    }
    let mut rows = query.run()?;
    let items = rows.by_ref().map(|row| Ok(row?.item().cloned()));
    let reply = write_page(&writer, top, (!is_exact).then_some(&filter), items)?;
    Ok(reply.charge(rows.charge()))
}

/// `recheck` is the filter, if some of the items may fail it.
fn write_page(
    writer: &Writer<'_>,
    top: usize,
    recheck: Option<&Filter>,
    items: impl Iterator<Item = lumbung::Result<Option<Item>>>,
) -> Result<Reply> {
    let (mut list, mut last, mut next) = (writer.list(), None, None);
    for item in items {
        let item = match item {
            Ok(item) => item.ok_or_else(|| Code::InternalError.because("a plan gave no item"))?,
            // Or a page that takes more than a second's throughput, or than the timeout, would
            // never get through.
            Err(error)
                if matches!(error.kind(), ErrorKind::Throttled | ErrorKind::Interrupted)
                    && last.is_some() =>
            {
                next = last.map(Key::successor);
                break;
            }
            Err(error) => return Err(error.into()),
        };
        let entity = item::decode(&item)?;
        if recheck.is_none_or(|filter| filter.matches(&|name| entity.get(name))) {
            if list.elements == top || list.bytes() >= PAGE_BYTES_MAX {
                next = Some(entity.key);
                break;
            }
            list.push(|object| writer.entity(&entity, object));
        }
        last = Some(entity.key);
    }
    let (partition, row) = next
        .map(|key| {
            (
                continuation_token(&key.partition),
                continuation_token(&key.row),
            )
        })
        .unzip();
    Ok(Reply::json(StatusCode::OK, writer.metadata, list.finish())
        .header_if("x-ms-continuation-NextPartitionKey", partition)
        .header_if("x-ms-continuation-NextRowKey", row))
}

/// Where the page begins, unless it is the first.
fn first_key(options: &Options) -> Result<Option<Key>> {
    let partition = options.continuation("NextPartitionKey")?;
    match (partition, options.continuation("NextRowKey")?) {
        (None, Some(_)) => Err(TableError::invalid("NextRowKey needs NextPartitionKey")),
        (partition, row) => Ok(partition.map(|partition| Key {
            partition,
            row: row.unwrap_or_default(),
        })),
    }
}
