//! Queries, page by page.
//!
//! A client either names a key or a range and merges the answers itself, following a [`plan`], or
//! names neither and takes the answer as whole.

mod metrics;
pub(super) mod plan;
mod route;
pub(super) mod statement;

use std::time::Instant;

use hyper::StatusCode;
use lumbung::{Cancel, Row, Scope};
use lumbung_server::{BoundedPool, CancelOnDrop};

use self::plan::Plan;
use self::route::{ROUTE_BYTES_MAX, Route};
use self::statement::Statement;
use super::call::Call;
use crate::api_error::Result;
use crate::reply::Reply;

/// The most that one range gives a client which merges a search, all in one answer.
const SEARCH_ANSWER_BYTES_MAX: usize = 64 << 20;

pub(super) async fn page(call: Call, pool: &BoundedPool) -> Result<Reply> {
    let client = CancelOnDrop(Cancel::new());
    let cancel = client.0.clone();
    pool.run(move || read_page(&call, &cancel)).await?
}

fn read_page(call: &Call, cancel: &Cancel) -> Result<Reply> {
    let began = Instant::now();
    let (container, statement) = (call.container()?, Statement::of(call)?);
    let (query, headers) = (
        statement.on(call, &container)?.cancel(cancel),
        call.headers(),
    );
    let route = Route::of(call, &container, &statement, &query)?;
    let query = query.scope(route.target.scope.clone());
    let page = if statement.query.is_search() && route.is_for_merging() {
        query.whole_page(SEARCH_ANSWER_BYTES_MAX)?
    } else {
        query
            .accept_rewritten_query()
            .token_bytes_max(headers.continuation_bytes_max()? - ROUTE_BYTES_MAX)
            .page(route.token, headers.page_entries_max()?)?
    };
    let rid = container.system_properties().rid;
    let reply = Reply::page(&rid, "Documents", &page.results, Row::write_json)
        .charge(page.charge)
        .header_if(
            "x-ms-continuation",
            route.continuation(page.token.as_deref()),
        );
    let reply = call.add_session(reply, &container, route.target.range_id);
    let report = metrics::Report {
        metrics: &page.metrics,
        is_keyed: matches!(route.target.scope, Scope::Key(_)),
        took: began.elapsed(),
    };
    Ok(report.add_to(reply, headers))
}

pub(super) fn plan(call: &Call) -> Result<Reply> {
    let (container, statement) = (call.container()?, Statement::of(call)?);
    let plan = Plan::of(call, &container, &statement)?;
    Ok(Reply::json(StatusCode::OK, &plan.to_json()))
}
