//! Queries, page by page.
//!
//! A client either names a key or a range and merges the answers itself, following a [`plan`], or
//! names neither and takes the answer as whole.

mod metrics;
mod plan;
mod statement;

use std::time::Instant;

use lumbung::{Cancel, Container, PartitionKey, QueryBuilder, Row, Scope};
use serde_json::Value;

use self::plan::Plan;
use self::statement::Statement;
use super::Call;
use super::scope::Target;
use crate::limits::TOKEN_BYTES_MAX;
use crate::refusal::{Refusal, Result, sub_status};
use crate::reply::Reply;

/// Stops a query whose client has gone, since that drops the request's future.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub(super) async fn page(call: Call) -> Result<Reply> {
    let client = CancelOnDrop(Cancel::new());
    let cancel = client.0.clone();
    call.as_query(move |call| read_page(call, &cancel)).await
}

fn read_page(call: &Call, cancel: &Cancel) -> Result<Reply> {
    let began = Instant::now();
    let (container, statement) = (call.container()?, Statement::of(call)?);
    let (target, headers) = (Target::of(call, &container)?, call.headers());
    let query = statement.on(call, &container)?.cancel(cancel);
    let token = headers.continuation()?;
    // A query that began whole goes on whole, even if the container has been split since.
    if target.scope == Scope::All && token.is_none() {
        check_can_answer_whole(call, &container, &statement, &query)?;
    }
    let is_keyed = matches!(target.scope, Scope::Key(_));
    let page = query
        .scope(target.scope)
        .page(token, headers.page_entries_max()?)?;
    if page.token.as_ref().map_or(0, String::len) > TOKEN_BYTES_MAX {
        return Err(Refusal::invalid(format!(
            "the ORDER BY values make a continuation token of more than {TOKEN_BYTES_MAX} bytes; sort by something shorter"
        )));
    }
    let rid = container.system_properties().rid;
    let reply = Reply::page(&rid, "Documents", &page.results, Row::write_json)
        .charge(page.charge)
        .header_if("x-ms-continuation", page.token.as_ref())
        .session(call, &container, target.range_id);
    let report = metrics::Report {
        metrics: &page.metrics,
        is_keyed,
        took: began.elapsed(),
    };
    Ok(report.add_to(reply, headers))
}

/// Refuses what the service refuses of a query that names neither a key nor a range.
fn check_can_answer_whole(
    call: &Call,
    container: &Container,
    statement: &Statement<'_>,
    query: &QueryBuilder<'_>,
) -> Result<()> {
    let leave = call.headers().check_may_cross_partitions();
    let needs_plan = statement.query.needs_merging() && container.physical_partitions()?.len() > 1;
    if leave.is_ok() && !needs_plan || plan::only_hash(call, container, query)?.is_some() {
        return Ok(());
    }
    leave?;
    let message = "The provided cross partition query can not be directly served by the gateway. \
                   Fetch its plan and query each range, as the SDKs do on this answer";
    Err(Refusal {
        plan: Some(Plan::across(statement.plan()?).to_json().to_string()),
        ..Refusal::invalid(message).sub_status(sub_status::NEEDS_PLAN)
    })
}

pub(super) fn plan(call: &Call) -> Result<Reply> {
    let (container, statement) = (call.container()?, Statement::of(call)?);
    let plan = Plan::of(call, &container, &statement)?;
    Ok(Reply::json(axum::http::StatusCode::OK, &plan.to_json()))
}

/// Answers the request's query over databases, containers or the like.
pub(super) fn over(call: &Call, resources: &[Value]) -> Result<Vec<Value>> {
    Statement::of(call)?.run_over(resources, call.account.limits.query_timeout)
}

/// The id of the item that a path names by its `_rid`.
pub(super) fn id_of(container: &Container, key: PartitionKey, rid: &str) -> Result<String> {
    let ids = container
        .query("SELECT TOP 1 VALUE c.id FROM c WHERE c._rid = @rid")
        .parameter("@rid", rid)
        .scope(Scope::Key(key));
    (ids.run()?.parse_all()?.pop()).ok_or_else(|| {
        Refusal::not_found(format!(
            "there is no item with the _rid {rid:?} under this partition key"
        ))
    })
}
