//! The steps that every request goes through.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Response, Uri};
use lumbung::Store;
use lumbung_server::{Body, Failure, RequestRecord, Server, http};
use uuid::Uuid;

use crate::auth::{self, Account, Grant};
use crate::cluster;
use crate::error::{Code, Result, TableError};
use crate::operations::{self, Call};
use crate::reply::Reply;
use crate::request::Request;

/// Of an entity, or of a whole batch.
const BODY_BYTES_MAX: usize = lumbung::ITEM_BYTES_MAX;
const API_VERSION: &str = "2019-02-02";
const CLIENT_REQUEST_ID: &str = "x-ms-client-request-id";

pub(crate) async fn respond(
    server: Arc<Server>,
    account: Arc<Account>,
    request: hyper::Request<http::Inbound>,
) -> Response<Bytes> {
    let (head, incoming) = request.into_parts();
    let kept_head = server.node().map(|_| head.clone());
    let (exchange, request) = Exchange::begin(&server, &account, head);
    let (request, grant, body) = match admit(&server, &account, request, incoming).await {
        Ok(admitted) => admitted,
        Err(error) => return exchange.finish(Err(error)),
    };
    let Some((node, head)) = server.node().zip(kept_head) else {
        return exchange.finish(run(exchange.call(server.store(), request, grant, body)).await);
    };
    let message = hyper::Request::from_parts(head.clone(), Bytes::from_owner(body));
    let on_store = async |store, shard| {
        let request = Request::new(head.method.clone(), head.uri.clone(), head.headers.clone())?;
        cluster::check_shard(&store, shard, &request, message.body())?;
        let grant = auth::authorize(&account, &request)?;
        run(exchange.call(store, request, grant, message.body().into())).await
    };
    let work = async |store, shard| exchange.finish(on_store(store, shard).await);
    // Boxed, so that a single store's requests do not carry this large future.
    let answered = Box::pin(cluster::answer((&server, node), (&request, &message), work)).await;
    answered.unwrap_or_else(|error| exchange.finish(Err(error)))
}

/// What is kept of a request until its answer.
struct Exchange<'a> {
    server: &'a Arc<Server>,
    has_tls: bool,
    began: Instant,
    uri: Uri,
    client_request_id: Option<HeaderValue>,
    names: (&'static str, &'static str),
}

impl<'a> Exchange<'a> {
    fn begin(server: &'a Arc<Server>, account: &Account, head: Parts) -> (Self, Result<Request>) {
        let (uri, client_request_id) = (
            head.uri.clone(),
            head.headers.get(CLIENT_REQUEST_ID).cloned(),
        );
        let request = Request::new(head.method, head.uri, head.headers);
        let exchange = Self {
            server,
            has_tls: account.has_tls(),
            began: Instant::now(),
            uri,
            client_request_id,
            names: (request.as_ref()).map_or(("unknown", "unknown"), |asked| asked.action.names()),
        };
        (exchange, request)
    }

    fn call(&self, store: Store, request: Request, grant: Grant, body: Body) -> Call {
        Call {
            server: self.server.clone(),
            store,
            base_url: base_url(&request, self.has_tls),
            request,
            grant,
            body,
        }
    }

    /// Records the outcome, and makes it a response.
    fn finish(&self, outcome: Result<Reply>) -> Response<Bytes> {
        let (reply, (resource, action)) = (outcome.unwrap_or_else(Reply::of_error), self.names);
        self.server.record(&RequestRecord {
            resource,
            action,
            // Without the query string, which may hold a signature.
            path: &self.uri.path(),
            status: reply.status.as_u16(),
            charge: reply.charge,
            took: self.began.elapsed(),
            failure: (reply.error.as_ref()).and_then(|error| failure(error, action)),
        });
        let mut response = into_response(reply, self.server);
        if let Some(id) = self.client_request_id.clone() {
            response.headers_mut().insert(CLIENT_REQUEST_ID, id);
        }
        response
    }
}

/// Authorises the request, and only then keeps its body in memory.
async fn admit(
    server: &Server,
    account: &Account,
    request: Result<Request>,
    incoming: http::Inbound,
) -> Result<(Request, Grant, Body)> {
    let authorized = request.and_then(|request| Ok((auth::authorize(account, &request)?, request)));
    let body = http::read_body(server, incoming, BODY_BYTES_MAX, authorized.is_ok()).await;
    let (grant, request) = authorized?;
    Ok((request, grant, body?))
}

/// A write that has happened must be answered, so it is admitted by the size of its body, which
/// its answer may repeat. A read is judged afterwards, by the real size.
async fn run(call: Call) -> Result<Reply> {
    let (server, only_reads) = (call.server.clone(), call.request.action.only_reads());
    let responses = &server.admission.responses;
    if !only_reads {
        responses.check(call.body.bytes().len())?;
        return operations::answer(call).await;
    }
    let reply = operations::answer(call).await?;
    match responses.check(reply.body.len()) {
        Ok(()) => Ok(reply),
        Err(busy) => Err(TableError::from(busy).charge(reply.charge)),
    }
}

fn base_url(request: &Request, has_tls: bool) -> String {
    let scheme = if has_tls { "https://" } else { "http://" };
    let mut url = [scheme, request.authority(), "/"].concat();
    url.extend(request.account_in_path.iter().flat_map(|name| [name, "/"]));
    url
}

/// A read that finds nothing is a routine answer.
fn failure<'a>(error: &'a TableError, action: &str) -> Option<Failure<'a>> {
    match error.code {
        Code::ResourceNotFound if action == "read" => None,
        _ if error.is_fault() => Some(Failure::Fault(&error.message)),
        _ => Some(Failure::Refusal(&error.message)),
    }
}

fn into_response(reply: Reply, server: &Server) -> Response<Bytes> {
    let charge = format!("{:.2}", reply.charge.units());
    let reply = reply
        .header("x-ms-request-charge", charge)
        .header("x-ms-request-id", Uuid::new_v4())
        .header("x-ms-version", API_VERSION);
    let mut response = Response::new(server.admission.responses.count(reply.body));
    *response.status_mut() = reply.status;
    // Each is made here of visible ASCII, or comes from a header.
    let headers = (reply.headers.into_iter()).filter_map(|(name, value)| {
        HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok())
    });
    response.headers_mut().extend(headers);
    response
}
