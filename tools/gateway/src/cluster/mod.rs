//! In a cluster, finds the shard and the node on which a request can run.
//!
//! A request keeps its HTTP headers, so that any node can authorise it anew. One that spans shards
//! becomes a like request to each.

mod gather;
mod route;
mod walk;

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode};
use lumbung_cluster::{Consistency, Forwarded, Need, Node, RequestRef, ShardId};
use lumbung_server::RequestError;

use self::route::{Route, Routed};
use crate::account::Account;
use crate::api_error::{ApiError, Result, sub_status};
use crate::attempt::Attempt;
use crate::request::headers::{CONSISTENCY_LEVEL, READ_STRATEGY};
use crate::request::resource::Kind;
use crate::request::{Action, Request};
use crate::resources::permitted_item::CANDIDATES;

/// The name under which nodes forward to each other.
pub(crate) const PROTOCOL: &str = "nosql";

/// A request with its whole body. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct WholeRequest {
    request: Request,
    body: Bytes,
}

impl WholeRequest {
    pub(crate) fn new(request: Request, body: Bytes) -> Self {
        Self { request, body }
    }
}

/// Whether the answer comes from this node alone.
pub(crate) fn is_local(request: &Request) -> bool {
    matches!(
        request.resource.kind,
        Kind::Account | Kind::Activity | Kind::Cluster
    )
}

pub(crate) async fn answer(
    account: &Arc<Account>,
    node: &Node,
    mut whole: WholeRequest,
) -> Result<Response<Bytes>> {
    if let Some(Forwarded(shard)) = whole.request.forwarded {
        return on_shard(account, shard, &whole).await;
    }
    whole.request.headers.remove(CANDIDATES);
    let (is_sharded, catalog_lsn) = (node.settings().shards > 1, node.catalog().lsn());
    let first = on_shards(account, node, &whole).await;
    if !may_be_stale(&first) {
        return first;
    } else if is_sharded && let Err(refusal) = node.refresh_catalog().await {
        return match status_of(&first).0 {
            StatusCode::BAD_REQUEST => first,
            _ => Err(RequestError::from(refusal).into()),
        };
    }
    // Even on the writer, a new container is in the log a moment before its name is known.
    let may_differ = status_of(&first) == (StatusCode::NOT_FOUND, sub_status::OWNER_NOT_FOUND)
        || !matches!(need_of(&whole.request)?, Need::Write | Need::STRONG)
        || (is_sharded && (first.is_err() || node.catalog().lsn() > catalog_lsn));
    if !may_differ {
        return first;
    }
    whole.request.headers.remove(READ_STRATEGY);
    (whole.request.headers).insert(CONSISTENCY_LEVEL, HeaderValue::from_static("Strong"));
    on_shards(account, node, &whole).await
}

/// Whether a catalog that lacks a new container, range, script or permission could be the cause.
/// None of these answers has changed anything.
fn may_be_stale(answer: &Result<Response<Bytes>>) -> bool {
    match status_of(answer) {
        (StatusCode::BAD_REQUEST, sub_status::NEEDS_PLAN)
        | (StatusCode::FORBIDDEN, sub_status::WRITE_FORBIDDEN) => false,
        (StatusCode::NOT_FOUND, sub_status) => sub_status == sub_status::OWNER_NOT_FOUND,
        (status, _) => matches!(status.as_u16(), 400 | 401 | 403 | 410),
    }
}

fn status_of(answer: &Result<Response<Bytes>>) -> (StatusCode, u16) {
    match answer {
        Ok(response) => (response.status(), number(response, "x-ms-substatus")),
        Err(error) => (error.status, error.sub_status),
    }
}

async fn on_shards(
    account: &Arc<Account>,
    node: &Node,
    whole: &WholeRequest,
) -> Result<Response<Bytes>> {
    let shards = node.settings().shards;
    if shards == 1 {
        return on_shard(account, ShardId::CATALOG, whole).await;
    }
    let catalog = node.catalog();
    let mut routed = Routed::of(account, catalog.clone(), whole).await;
    if routed.is_err() && catalog.health().is_err() {
        node.refresh_catalog().await.map_err(RequestError::from)?;
        routed = Routed::of(account, node.catalog(), whole).await;
    }
    let Some(routed) = routed? else {
        let answer = on_shard(account, ShardId::CATALOG, whole).await;
        return match status_of(&answer) {
            (StatusCode::BAD_REQUEST, sub_status::NEEDS_CANDIDATES) => {
                gather::item_permission(account, shards, whole).await
            }
            _ => answer,
        };
    };
    match routed.route {
        Route::One(shard) => routed.ask(shard, |_| {}).await,
        Route::Walk => walk::page(&routed).await,
        Route::Feed => gather::changes(&routed).await,
        Route::Sizes => gather::sizes(&routed).await,
    }
}

async fn on_shard(
    account: &Arc<Account>,
    shard: ShardId,
    whole: &WholeRequest,
) -> Result<Response<Bytes>> {
    let WholeRequest { request, body } = whole;
    let work = async |store| {
        let attempt = Attempt::new(account.clone(), Ok(request.clone()));
        (attempt.authorize(&store).run(store, shard, body.into())).await
    };
    let parts = RequestRef {
        method: &request.method,
        uri: &request.to_uri(),
        headers: &request.headers.map,
        body,
        is_forwarded: request.forwarded.is_some(),
    };
    let answered = (account.server).route((PROTOCOL, shard), parts, need_of(request)?, work);
    answered.await.map_err(ApiError::from)
}

/// The catalog is always read strongly, as in the service.
fn need_of(request: &Request) -> Result<Need> {
    let level = match (request.resource.kind, request.action) {
        (_, action) if !action.only_reads() => return Ok(Need::Write),
        (Kind::Item, Action::Resolve) => Some(Consistency::Strong),
        (Kind::Item | Kind::Tree, _) => request.headers.consistency()?,
        _ => Some(Consistency::Strong),
    };
    let parts = request
        .headers
        .session()
        .filter(|_| level.is_none_or(|level| level == Consistency::Session));
    let session_lsn = parts.map(|part| part.lsn).fold(0, u64::max);
    Ok(Need::Read { level, session_lsn })
}

/// A header that the gateway has written, or else 0.
fn number<T: std::str::FromStr + Default>(response: &Response<Bytes>, name: &str) -> T {
    text(response, name)
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

fn text<'a>(response: &'a Response<Bytes>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// `value` is made of other headers' values, and of numbers.
fn header_value(value: impl ToString) -> HeaderValue {
    HeaderValue::try_from(value.to_string().into_bytes())
        .unwrap_or_else(|_| unreachable!("it has no control character"))
}

fn add_charge(response: &mut Response<Bytes>, earlier_units: f64) {
    const CHARGE: &str = "x-ms-request-charge";
    let units = ((number::<f64>(response, CHARGE) + earlier_units) * 100.0).round() / 100.0;
    response.headers_mut().insert(CHARGE, header_value(units));
}
