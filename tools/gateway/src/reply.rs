//! A response under construction.

use std::fmt::{Display, Write as _};
use std::io::Write;

use bytes::{Bytes, BytesMut};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use lumbung::Charge;
use lumbung_server::ResponseBudget;
use serde_json::Value;

/// Enough for an item's headers, so that the map does not grow.
const HEADERS_USUAL: usize = 12;
const HEADER_VALUES_BYTES_USUAL: usize = 256;

#[must_use]
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) sub_status: u16,
    /// Why the request failed, for the log.
    pub(crate) cause: Option<String>,
    pub(crate) charge: Charge,
    headers: HeaderMap,
    /// Room for more of the headers' values, which so share one allocation.
    spare: BytesMut,
    body: Option<Vec<u8>>,
}

impl Reply {
    pub(crate) fn empty(status: StatusCode) -> Self {
        Self {
            status,
            sub_status: 0,
            cause: None,
            charge: Charge::ZERO,
            headers: HeaderMap::with_capacity(HEADERS_USUAL),
            spare: BytesMut::with_capacity(HEADER_VALUES_BYTES_USUAL),
            body: None,
        }
    }

    /// `json` is JSON text.
    pub(crate) fn text(status: StatusCode, json: Vec<u8>) -> Self {
        Self {
            body: Some(json),
            ..Self::empty(status)
        }
    }

    pub(crate) fn binary(status: StatusCode, bytes: Vec<u8>) -> Self {
        Self::text(status, bytes).header("content-type", "application/octet-stream")
    }

    pub(crate) fn json(status: StatusCode, json: &Value) -> Self {
        Self::text(status, json.to_string().into())
    }

    /// A database, a container or the like, with its etag.
    pub(crate) fn resource(status: StatusCode, json: &Value) -> Self {
        Self::json(status, json).header_if("etag", json.get("_etag").and_then(Value::as_str))
    }

    /// One page of a feed or a query: `{_rid, <list>, _count}`. `write` appends one entry's JSON.
    pub(crate) fn page<T>(
        owner_rid: &str,
        list: &str,
        entries: &[T],
        write: impl Fn(&T, &mut Vec<u8>),
    ) -> Self {
        let mut json = format!(r#"{{"_rid":"{owner_rid}","{list}":["#).into_bytes();
        for (place, entry) in entries.iter().enumerate() {
            if place > 0 {
                json.push(b',');
            }
            write(entry, &mut json);
        }
        _ = write!(json, r#"],"_count":{}}}"#, entries.len());
        Self::text(StatusCode::OK, json).header("x-ms-item-count", entries.len())
    }

    pub(crate) fn body_bytes(&self) -> usize {
        self.body.as_ref().map_or(0, Vec::len)
    }

    pub(crate) fn charge(self, charge: Charge) -> Self {
        Self { charge, ..self }
    }

    /// Text that a user chose must be encoded first, since a header cannot hold every character.
    pub(crate) fn header(mut self, name: &'static str, value: impl Display) -> Self {
        _ = write!(self.spare, "{value}");
        let value = HeaderValue::from_maybe_shared(self.spare.split().freeze())
            .unwrap_or_else(|_| unreachable!("the header {name} holds a control character"));
        self.headers.insert(name, value);
        self
    }

    pub(crate) fn header_if(self, name: &'static str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub(crate) fn into_response(mut self, budget: &ResponseBudget) -> Response<Bytes> {
        let mut response = Response::new(Bytes::new());
        if let Some(body) = self.body.take() {
            *response.body_mut() = budget.count(body);
            (self.headers.entry(CONTENT_TYPE))
                .or_insert(HeaderValue::from_static("application/json"));
        }
        let (status, units) = (self.status, self.charge.units());
        let sub_status = Some(self.sub_status).filter(|&code| code != 0);
        let reply = self.header_if("x-ms-substatus", sub_status);
        *response.headers_mut() = reply.header("x-ms-request-charge", units).headers;
        *response.status_mut() = status;
        response
    }
}

/// For a status that the store gives.
pub(crate) fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or_else(|_| unreachable!("{status} is no HTTP status"))
}
