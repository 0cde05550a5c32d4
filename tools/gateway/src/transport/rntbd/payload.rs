//! Reads a request's payload, within the limits that an HTTP body has.

use std::io;

use lumbung_server::{Body, DISCARDED_BYTES_MAX, RequestError, Server};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::time::timeout;

use crate::request::body::BODY_BYTES_MAX;

pub(super) struct Payload {
    pub(super) body: Result<Body, RequestError>,
    /// Whether the reader now stands at the next request.
    pub(super) is_consumed: bool,
}

impl Payload {
    pub(super) fn consumed(body: Result<Body, RequestError>) -> Self {
        Self {
            body,
            is_consumed: true,
        }
    }

    fn abandoned(error: RequestError) -> Self {
        Self {
            body: Err(error),
            is_consumed: false,
        }
    }
}

/// One that `is_wanted` is kept, and any other is dropped as it arrives.
pub(super) async fn read(
    server: &Server,
    reader: impl AsyncBufRead + Unpin,
    is_wanted: bool,
) -> Payload {
    let time_max = server.limits.transfer_timeout;
    match timeout(time_max, read_whole(server, reader, is_wanted)).await {
        Ok(Ok(payload)) => payload,
        Ok(Err(cause)) => Payload::abandoned(RequestError::BodyIncomplete(cause)),
        Err(_) => Payload::abandoned(RequestError::BodyTimeout(time_max)),
    }
}

async fn read_whole(
    server: &Server,
    mut reader: impl AsyncBufRead + Unpin,
    is_wanted: bool,
) -> io::Result<Payload> {
    let length = u64::from(reader.read_u32_le().await?);
    if length > DISCARDED_BYTES_MAX {
        return Ok(Payload::abandoned(RequestError::BodyTooLarge));
    }
    let mut body = match length <= BODY_BYTES_MAX as u64 {
        true => Ok(Body::default()),
        false => Err(RequestError::BodyTooLarge),
    };
    let mut rest = reader.take(length);
    while rest.limit() > 0 {
        let chunk = rest.fill_buf().await?;
        if chunk.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if is_wanted {
            body = body.and_then(|mut kept| kept.extend(chunk, &server.admission).map(|()| kept));
        }
        let chunk_bytes = chunk.len();
        rest.consume(chunk_bytes);
    }
    Ok(Payload::consumed(body))
}
