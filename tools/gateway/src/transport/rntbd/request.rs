//! Turns an RNTBD head into the request that HTTP would have made.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Method};

use super::frame::{Head, Value};
use crate::api_error::{ApiError, Result};
use crate::request::resource::Resource;
use crate::request::{Request, headers};

const RID: u16 = 0x00;
const HAS_PAYLOAD: u16 = 0x02;
const PAGE_SIZE: u16 = 0x04;
pub(super) const SESSION_TOKEN: u16 = 0x05;
/// `If-None-Match` in a read, and otherwise `If-Match`.
const MATCH: u16 = 0x08;
const CONTINUATION_KIB_MAX: u16 = 0x43;
pub(super) const REQUEST_ID: u16 = 0x4d;
const PREFERS_NO_BODY: u16 = 0x82;
const CONSISTENCY: u16 = 0x10;
/// By their numbers in that token.
const LEVELS: [&str; 5] = [
    "Strong",
    "BoundedStaleness",
    "Session",
    "Eventual",
    "ConsistentPrefix",
];
const EXPIRY_SECONDS: u16 = 0x14;
const CAPABILITIES: u16 = 0xa2;

/// A kind's word in a path, and the token that holds its name.
type Level = (&'static str, u16);
const DATABASE: Level = ("dbs", 0x15);
const CONTAINER: Level = ("colls", 0x16);
const USER: Level = ("users", 0x19);
/// How many bytes of a `_rid` name each level.
const RID_BYTES: [usize; 3] = [4, 8, 16];

impl Head<'_> {
    /// Whether it is the greeting with which a connection begins.
    pub(super) fn is_greeting(&self) -> bool {
        (self.resource_type, self.operation) == (0, 0)
    }

    pub(super) fn has_payload(&self) -> bool {
        self.number(HAS_PAYLOAD).is_some_and(|flag| flag != 0)
    }

    pub(crate) fn to_request(&self) -> Result<Request> {
        let (method, is_feed, marker) = match self.operation {
            0x01 => (Method::POST, true, None),
            0x02 => (Method::PATCH, false, None),
            0x03 => (Method::GET, false, None),
            0x04 => (Method::GET, true, None),
            0x05 => (Method::DELETE, false, None),
            0x06 => (Method::PUT, false, None),
            0x08 => (Method::POST, false, None),
            0x09 => (
                Method::POST,
                true,
                Some(("content-type", "application/sql")),
            ),
            0x0f => (
                Method::POST,
                true,
                Some(("x-ms-documentdb-isquery", "true")),
            ),
            0x13 => (
                Method::POST,
                true,
                Some(("x-ms-documentdb-is-upsert", "true")),
            ),
            0x25 => (
                Method::POST,
                true,
                Some(("x-ms-cosmos-is-batch-request", "true")),
            ),
            other => return Err(unsupported("operation", other)),
        };
        let mut headers = self.headers(&method)?;
        if let Some((name, value)) = marker {
            headers.insert(name, HeaderValue::from_static(value));
        }
        Request::new(method, self.resource(is_feed)?, headers)
    }

    fn resource(&self, is_feed: bool) -> Result<Resource> {
        let levels: &[Level] = match self.resource_type {
            0x01 => &[DATABASE],
            0x02 => &[DATABASE, CONTAINER],
            0x03 => &[DATABASE, CONTAINER, ("docs", 0x17)],
            0x05 => &[DATABASE, USER],
            0x06 => &[DATABASE, USER, ("permissions", 0x1a)],
            0x07 => &[DATABASE, CONTAINER, ("sprocs", 0x1b)],
            0x08 => &[DATABASE, CONTAINER, ("conflicts", 0x20)],
            other => return Err(unsupported("resource type", other)),
        };
        let is_by_name = self.bytes(DATABASE.1).is_some();
        let segments = (levels.iter().zip(RID_BYTES)).flat_map(|(&(word, token), rid_bytes)| {
            let id = match is_by_name {
                true => {
                    (self.bytes(token)).and_then(|name| str::from_utf8(name).ok().map(Cow::from))
                }
                false => (self.bytes(RID).and_then(|rid| rid.get(..rid_bytes)))
                    .map(|rid| STANDARD.encode(rid).replace('/', "-").into()),
            };
            [(word, Some(word.into())), (word, id)]
        });
        let segments = segments.take(2 * levels.len() - usize::from(is_feed));
        Resource::of_segments(segments.map(|(word, segment)| {
            segment.ok_or_else(|| {
                ApiError::invalid(format!(
                    "the request has no name in UTF-8 or _rid after /{word}"
                ))
            })
        }))
    }

    /// Unknown tokens are ignored, as unknown headers are.
    fn headers(&self, method: &Method) -> Result<HeaderMap> {
        let mut headers = HeaderMap::with_capacity(self.tokens.len());
        for &(id, value) in &self.tokens {
            let name = match id {
                MATCH if method == Method::GET => HeaderName::from_static("if-none-match"),
                MATCH => HeaderName::from_static("if-match"),
                _ => match header_name(id) {
                    Some(name) => name,
                    None => continue,
                },
            };
            let value = match (id, value) {
                (_, Value::Bytes(text)) => HeaderValue::from_bytes(text).map_err(|_| {
                    ApiError::invalid(format!("the header {name} holds a control character"))
                })?,
                (CONSISTENCY, Value::Number(number)) => {
                    match usize::try_from(number).ok().and_then(|n| LEVELS.get(n)) {
                        Some(level) => HeaderValue::from_static(level),
                        None => continue,
                    }
                }
                (PAGE_SIZE, Value::Number(0xffff_ffff)) => HeaderValue::from(-1),
                (
                    PAGE_SIZE | CONTINUATION_KIB_MAX | EXPIRY_SECONDS | CAPABILITIES,
                    Value::Number(number),
                ) => number.into(),
                (_, Value::Number(0)) => HeaderValue::from_static("false"),
                (PREFERS_NO_BODY, _) => HeaderValue::from_static("return=minimal"),
                _ => HeaderValue::from_static("true"),
            };
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

fn header_name(token: u16) -> Option<HeaderName> {
    Some(HeaderName::from_static(match token {
        0x01 => "authorization",
        0x03 => "x-ms-date",
        PAGE_SIZE => "x-ms-max-item-count",
        SESSION_TOKEN => headers::SESSION_TOKEN,
        0x06 => "x-ms-continuation",
        0x09 => "x-ms-documentdb-pre-trigger-include",
        0x0a => "x-ms-documentdb-post-trigger-include",
        CONSISTENCY => headers::CONSISTENCY_LEVEL,
        EXPIRY_SECONDS => "x-ms-documentdb-expiry-seconds",
        0x2b => "x-ms-documentdb-partitionkey",
        0x2c => "x-ms-documentdb-partitionkeyrangeid",
        0x35 => "x-docdb-collection-rid",
        0x3e => "x-ms-documentdb-script-enable-logging",
        0x3f => "a-im",
        0x42 => "x-ms-documentdb-populatequerymetrics",
        CONTINUATION_KIB_MAX => "x-ms-documentdb-responsecontinuationtokenlimitinkb",
        0x47 => "if-modified-since",
        0x62 => "x-ms-start-epk",
        0x63 => "x-ms-end-epk",
        0x73 => "x-ms-cosmos-batch-atomic",
        0x74 => "x-ms-cosmos-batch-continue-on-error",
        PREFERS_NO_BODY => "prefer",
        0x9d => "x-ms-cosmos-intended-collection-rid",
        CAPABILITIES => "x-ms-cosmos-sdk-supportedcapabilities",
        0xa9 => "x-ms-cosmos-populateindexmetrics",
        0xb2 => "x-ms-cosmos-changefeed-wire-format-version",
        0xc2 => "x-ms-cosmos-populateindexmetrics-v2",
        _ => return None,
    }))
}

fn unsupported(what: &str, code: u16) -> ApiError {
    ApiError::unsupported(format_args!("direct requests with the {what} {code:#06x}"))
}
