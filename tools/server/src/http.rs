//! HTTP/1.1 and HTTP/2 on one connection, with the operator's paths `/ready` and `/metrics`.

use std::convert::Infallible;
use std::io;
use std::pin::pin;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use prometheus_client::encoding::prometheus_text;
use tokio::time::timeout;

use crate::activity::Activity;
use crate::admission::Body;
use crate::error::RequestError;
use crate::limits::{DISCARDED_BYTES_MAX, HEADER_BYTES_MAX, STREAMS_MAX};
use crate::listener::Connection;
use crate::server::Server;

/// The body of a request: a client's as it arrives, or a whole one that another node has forwarded.
pub type Inbound = Either<Incoming, Full<Bytes>>;

/// Gives `answer` each request but the operator's, until the client closes the connection, it has
/// been idle too long, or the listener stops.
pub async fn serve<F: Future<Output = Response<Bytes>> + Send + 'static>(
    mut connection: Connection,
    answer: impl Fn(Request<Inbound>) -> F,
) {
    let (server, activity) = (connection.server, Activity::default());
    let service = service_fn(|request: Request<Incoming>| {
        let (in_flight, is_head) = (activity.begin(), request.method() == Method::HEAD);
        let operators =
            answer_operator(&server, &request).ok_or_else(|| answer(request.map(Inbound::Left)));
        async move {
            let mut response = match operators {
                Ok(response) => response,
                Err(protocols) => protocols.await,
            };
            if is_head {
                response.body_mut().clear();
            }
            drop(in_flight);
            Ok::<_, Infallible>(response.map(Full::new))
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(HEADER_BYTES_MAX as usize);
    (builder.http2().max_header_list_size(HEADER_BYTES_MAX)).max_concurrent_streams(STREAMS_MAX);
    let mut serving = pin!(builder.serve_connection(TokioIo::new(connection.stream), service));
    tokio::select! {
        _ = &mut serving => return,
        () = activity.until_closing(&server.limits, &mut connection.is_stopping) => {}
    }
    serving.as_mut().graceful_shutdown();
    _ = timeout(server.limits.transfer_timeout, serving).await;
}

/// These paths need no key, so `/ready` does not give the cause of a failure, which may name a file.
fn answer_operator(server: &Server, request: &Request<Incoming>) -> Option<Response<Bytes>> {
    const TEXT: &str = "text/plain; charset=utf-8";
    let (status, content_type, text) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/ready") => match server.backend.unreadiness() {
            None => (StatusCode::OK, TEXT, "ready\n".into()),
            Some(why) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, why.into()),
        },
        (&Method::GET | &Method::HEAD, "/metrics") => {
            match (server.metrics).render(&server.backend, &server.admission) {
                Ok(page) => (StatusCode::OK, prometheus_text::CONTENT_TYPE, page),
                Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, TEXT, cause.to_string()),
            }
        }
        _ => return None,
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Some(response)
}

/// Reads a body of at most `bytes_max`, within the server's budget and its time for a transfer.
/// Unless it `is_wanted`, it is dropped as it arrives, and the result is empty.
pub async fn read_body(
    server: &Server,
    mut incoming: Inbound,
    bytes_max: usize,
    is_wanted: bool,
) -> Result<Body, RequestError> {
    let body = match is_wanted {
        true => match keep_body(server, &mut incoming, bytes_max).await {
            // After a timeout the rest would only be waited for a second time.
            ended @ (Ok(_) | Err(RequestError::BodyTimeout(_))) => return ended,
            refused => refused,
        },
        false => Ok(Body::default()),
    };
    discard_body(server, incoming).await;
    body
}

async fn keep_body(
    server: &Server,
    incoming: &mut Inbound,
    bytes_max: usize,
) -> Result<Body, RequestError> {
    let mut body = Body::default();
    if incoming.is_end_stream() {
        return Ok(body);
    }
    if incoming.size_hint().lower() > bytes_max as u64 {
        return Err(RequestError::BodyTooLarge);
    }
    let read = async {
        while let Some(frame) = incoming.frame().await {
            let frame =
                frame.map_err(|cause| RequestError::BodyIncomplete(io::Error::other(cause)));
            if let Some(chunk) = frame?.data_ref() {
                if body.bytes().len() + chunk.len() > bytes_max {
                    return Err(RequestError::BodyTooLarge);
                }
                body.extend(chunk, &server.admission)?;
            }
        }
        Ok(body)
    };
    let time_max = server.limits.transfer_timeout;
    (timeout(time_max, read).await).map_err(|_| RequestError::BodyTimeout(time_max))?
}

/// Reads and drops what is left of a refused request's body, up to 16 MiB. Closing the connection
/// instead would make most clients report a reset, and retry, where they should show the error.
async fn discard_body(server: &Server, mut incoming: Inbound) {
    let drain = async {
        let mut bytes = 0_u64;
        while bytes.saturating_add(incoming.size_hint().lower()) <= DISCARDED_BYTES_MAX
            && let Some(Ok(frame)) = incoming.frame().await
        {
            bytes += frame.data_ref().map_or(0, |chunk| chunk.len() as u64);
        }
    };
    _ = timeout(server.limits.transfer_timeout, drain).await;
}
