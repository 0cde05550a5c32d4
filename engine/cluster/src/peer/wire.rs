//! The bytes of forwarded requests and their responses.
//!
//! A field is its length, in four little-endian bytes, and then its bytes. A message is a field that
//! holds fields: three for a request or two for a response, then the body, then each header's name and value.

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};

use crate::request::{RequestRef, ShardId};

const LENGTH_BYTES: usize = size_of::<u32>();
const HEADERS_USUAL: usize = 16;

/// A request, and the service and the shard that it is for.
pub(crate) struct Addressed {
    pub(crate) service: Bytes,
    pub(crate) shard: ShardId,
    pub(crate) request: Request<Bytes>,
}

pub(super) fn put_request(out: &mut Vec<u8>, service: &str, shard: ShardId, request: RequestRef) {
    put_with(out, |out| {
        put_with(out, |out| {
            out.extend(shard.0.to_le_bytes());
            out.extend(service.as_bytes());
        });
        put(out, request.method.as_str().as_bytes());
        put(out, request.uri.to_string().as_bytes());
        put_content(out, request.body, request.headers);
    });
}

/// `place` is that of its request in the batch.
pub(super) fn put_response(out: &mut Vec<u8>, place: u32, response: &Response<Bytes>) {
    put_with(out, |out| {
        put(out, &place.to_le_bytes());
        put(out, response.status().as_str().as_bytes());
        put_content(out, response.body(), response.headers());
    });
}

fn put_content(out: &mut Vec<u8>, body: &[u8], headers: &HeaderMap) {
    put(out, body);
    for (name, value) in headers {
        put(out, name.as_ref());
        put(out, value.as_bytes());
    }
}

fn put(out: &mut Vec<u8>, field: &[u8]) {
    put_with(out, |out| out.extend_from_slice(field));
}

fn put_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; LENGTH_BYTES]);
    write(out);
    let (length, field) = out.split_at_mut(start).1.split_at_mut(LENGTH_BYTES);
    // Too long a field is given a length that no reader will see the end of.
    length.copy_from_slice(&u32::try_from(field.len()).unwrap_or(u32::MAX).to_le_bytes());
}

/// Takes the first message of `arrived`, if all of it has.
pub(super) fn take_message(arrived: &mut BytesMut) -> Option<Bytes> {
    let length = u32::from_le_bytes(*arrived.first_chunk()?) as usize;
    (arrived.len() - LENGTH_BYTES >= length).then(|| {
        arrived.advance(LENGTH_BYTES);
        arrived.split_to(length).freeze()
    })
}

/// Reads the messages of one batch. Each method gives `None` for malformed bytes.
#[derive(Default)]
pub(super) struct Decoder {
    /// The header names of the last message. The next mostly has the same, which saves parsing them.
    names: Vec<HeaderName>,
}

impl Decoder {
    pub(super) fn requests(mut self, mut batch: Bytes) -> Option<Vec<Addressed>> {
        let next = || (!batch.is_empty()).then(|| self.request(take(&mut batch)?));
        std::iter::from_fn(next).collect()
    }

    fn request(&mut self, mut message: Bytes) -> Option<Addressed> {
        let mut service = take(&mut message)?;
        let shard = ShardId(service.try_get_u16_le().ok()?);
        let method = Method::from_bytes(&take(&mut message)?).ok()?;
        let uri = Uri::from_maybe_shared(take(&mut message)?).ok()?;
        let mut request = Request::new(take(&mut message)?);
        (*request.method_mut(), *request.uri_mut()) = (method, uri);
        *request.headers_mut() = self.headers(message)?;
        Some(Addressed {
            service,
            shard,
            request,
        })
    }

    pub(super) fn response(&mut self, mut message: Bytes) -> Option<(u32, Response<Bytes>)> {
        let place = take(&mut message)?.try_get_u32_le().ok()?;
        let status = StatusCode::from_bytes(&take(&mut message)?).ok()?;
        let mut response = Response::new(take(&mut message)?);
        (*response.status_mut(), *response.headers_mut()) = (status, self.headers(message)?);
        Some((place, response))
    }

    fn headers(&mut self, mut fields: Bytes) -> Option<HeaderMap> {
        let mut headers = HeaderMap::with_capacity(HEADERS_USUAL);
        while !fields.is_empty() {
            let (name, place) = (take(&mut fields)?, headers.len());
            if (self.names.get(place)).is_none_or(|last| last.as_str().as_bytes() != name) {
                self.names.truncate(place);
                self.names.push(HeaderName::from_bytes(&name).ok()?);
            }
            let value = HeaderValue::from_maybe_shared(take(&mut fields)?).ok()?;
            headers.try_append(self.names.get(place)?, value).ok()?;
        }
        Some(headers)
    }
}

fn take(fields: &mut Bytes) -> Option<Bytes> {
    let length = fields.try_get_u32_le().ok()? as usize;
    (length <= fields.len()).then(|| fields.split_to(length))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(uri: &str, headers: &[(&str, &str)]) -> Request<Bytes> {
        let with_header = |request: http::request::Builder, (name, value): &(&str, &str)| {
            request.header(*name, value.as_bytes())
        };
        let request = headers.iter().fold(Request::put(uri), with_header);
        request.body(uri.repeat(3).into()).unwrap()
    }

    #[test]
    fn requests_come_back_as_they_were_and_a_cut_batch_is_refused() {
        let sent = [
            request("/a?b=c", &[("x-one", "1"), ("x-two", ""), ("x-one", "é")]),
            request("https://host:1/%2F", &[("x-one", "3"), ("host", "h")]),
            request("/", &[]),
        ];
        let (mut batch, mut ends) = (Vec::new(), vec![0]);
        for request in &sent {
            put_request(&mut batch, "nosql", ShardId(300), request.into());
            ends.push(batch.len());
        }
        let batch = Bytes::from(batch);
        let received = Decoder::default().requests(batch.clone()).unwrap();
        assert_eq!(received.len(), sent.len());
        for (received, sent) in received.iter().zip(&sent) {
            assert_eq!((&*received.service, received.shard.0), (&b"nosql"[..], 300));
            assert_eq!(format!("{:?}", received.request), format!("{sent:?}"));
        }
        for cut in 0..batch.len() {
            let is_read = Decoder::default().requests(batch.slice(..cut)).is_some();
            assert_eq!(is_read, ends.contains(&cut), "cut at {cut}");
        }
    }

    #[test]
    fn a_batch_with_any_byte_changed_is_read_or_refused() {
        let sent = request("/a?b=c", &[("x-one", "1"), ("x-one", "2"), ("x-two", "")]);
        let mut batch = Vec::new();
        (0..2).for_each(|_| put_request(&mut batch, "nosql", ShardId(1), (&sent).into()));
        for (place, byte) in (0..batch.len()).flat_map(|at| (0..=u8::MAX).map(move |to| (at, to))) {
            let mut changed = batch.clone();
            let is_same = std::mem::replace(&mut changed[place], byte) == byte;
            let read = Decoder::default().requests(changed.into());
            assert!(read.map_or(!is_same, |requests| requests.len() <= 2));
        }
    }

    #[test]
    fn a_response_is_taken_once_its_last_byte_has_arrived() {
        let sent = Response::builder().status(409).header("etag", "\"1\"");
        let (sent, mut bytes) = (sent.body(Bytes::from("{}")).unwrap(), Vec::new());
        put_response(&mut bytes, 7, &sent);
        let mut arrived = BytesMut::new();
        for byte in bytes {
            assert_eq!(take_message(&mut arrived), None);
            arrived.extend([byte]);
        }
        let message = take_message(&mut arrived).unwrap();
        let (place, received) = Decoder::default().response(message).unwrap();
        assert_eq!((place, format!("{received:?}")), (7, format!("{sent:?}")));
        assert!(arrived.is_empty());
    }
}
