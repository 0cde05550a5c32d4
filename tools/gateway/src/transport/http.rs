//! Requests over HTTP, which the SDKs call gateway mode.

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Response};
use lumbung_server::{Connection, http};
use uuid::Uuid;

use crate::account::Account;
use crate::exchange::Exchange;
use crate::request::Request;
use crate::request::body::BODY_BYTES_MAX;

const ACTIVITY_ID: &str = "x-ms-activity-id";
/// Where set-up scripts for Microsoft's emulator fetch the certificate that they then trust.
const CERTIFICATE_PATH: &str = "/_explorer/emulator.pem";

pub(super) async fn serve(account: Arc<Account>, connection: Connection) {
    http::serve(connection, move |request| respond(account.clone(), request)).await;
}

pub(crate) async fn respond(
    account: Arc<Account>,
    request: hyper::Request<http::Inbound>,
) -> Response<Bytes> {
    let (mut parts, incoming) = request.into_parts();
    let is_get = matches!(parts.method, Method::GET | Method::HEAD);
    if let Some(pem) = &account.certificate_pem
        && is_get
        && parts.uri.path() == CERTIFICATE_PATH
    {
        let mut response = Response::new(pem.clone().into());
        let content_type = HeaderValue::from_static("application/x-pem-file");
        response.headers_mut().insert(CONTENT_TYPE, content_type);
        return response;
    }
    if is_get && let Some(file) = lumbung_explorer::respond(parts.uri.path()) {
        return file;
    }
    let activity_id = (parts.headers.remove(ACTIVITY_ID))
        .or_else(|| HeaderValue::try_from(Uuid::new_v4().to_string()).ok());
    let exchange = Exchange::begin(account.clone(), Request::of_http(parts)).await;
    let is_wanted = exchange.is_authorized();
    let body = http::read_body(&account.server, incoming, BODY_BYTES_MAX, is_wanted).await;
    let mut response = exchange.answer(body).await;
    if let Some(id) = activity_id {
        response.headers_mut().insert(ACTIVITY_ID, id);
    }
    response
}
