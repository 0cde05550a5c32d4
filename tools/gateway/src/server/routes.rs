//! The operator's two paths, and the steps that every other request goes through.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body as Incoming;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use uuid::Uuid;

use crate::account::Account;
use crate::refusal::{Refusal, Result};
use crate::reply::Reply;
use crate::request::{Action, Body, Request, discard};
use crate::{auth, resources};

const ACTIVITY_ID: &str = "x-ms-activity-id";

pub(super) fn router(account: Arc<Account>) -> Router {
    Router::new()
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .fallback(protocol)
        .with_state(account)
}

/// The cause is in the log, and not here, since it may name a file.
async fn ready(State(account): State<Arc<Account>>) -> impl IntoResponse {
    match account.store.health() {
        Ok(()) => (StatusCode::OK, "ready\n"),
        Err(_) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the store takes no more writes; see the log\n",
        ),
    }
}

async fn metrics(State(account): State<Arc<Account>>) -> impl IntoResponse {
    let page = account
        .metrics
        .render(account.store.counters(), account.load());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], page)
}

async fn protocol(State(account): State<Arc<Account>>, http: axum::extract::Request) -> Response {
    let began = Instant::now();
    let (mut parts, mut incoming) = http.into_parts();
    let activity_id = (parts.headers.remove(ACTIVITY_ID))
        .or_else(|| HeaderValue::try_from(Uuid::new_v4().to_string()).ok());
    let (labels, result) = match Request::parse(parts) {
        Ok(request) => (
            (request.resource.kind.plural(), request.action.name()),
            answer(&account, request, &mut incoming).await,
        ),
        Err(refusal) => (("unknown", "unknown"), Err(refusal)),
    };
    if let Err(refusal) = &result {
        if refusal.status.is_server_error() {
            tracing::error!(
                resource = labels.0,
                action = labels.1,
                "{}",
                refusal.message
            );
        }
        if refusal.status != StatusCode::REQUEST_TIMEOUT {
            discard(incoming, &account).await;
        }
    }
    let reply = result.unwrap_or_else(Refusal::into_reply);
    account
        .metrics
        .record(labels, reply.status.as_u16(), reply.charge, began.elapsed());
    let mut response = reply.into_response(&account.unsent);
    response
        .headers_mut()
        .extend(activity_id.map(|id| (header::HeaderName::from_static(ACTIVITY_ID), id)));
    response
}

async fn answer(
    account: &Arc<Account>,
    mut request: Request,
    incoming: &mut Incoming,
) -> Result<Reply> {
    let confinement = auth::authorize(account, &mut request)?;
    let body = Body::read(incoming, account).await?;
    // A write's answer cannot be refused once it is made, so it is judged by what it may come to.
    let write_answer_bytes = match request.action {
        Action::Create | Action::Upsert | Action::Replace => body.json().len(),
        Action::Patch | Action::Batch | Action::Execute => usize::MAX,
        _ => 0,
    };
    let (only_reads, busy) = (request.action.only_reads(), || {
        Refusal::busy("large answers")
    });
    if !account.unsent.has_room_for(write_answer_bytes) {
        return Err(busy());
    }
    let reply = resources::answer(resources::Call {
        account: account.clone(),
        request,
        confinement,
        body,
    })
    .await?;
    if only_reads && !account.unsent.has_room_for(reply.body_bytes()) {
        return Err(Refusal {
            charge: reply.charge,
            ..busy()
        });
    }
    Ok(reply)
}
