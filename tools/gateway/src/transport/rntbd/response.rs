//! Turns an answer into an RNTBD response.

use std::str::FromStr;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode};
use percent_encoding::percent_decode;

use super::frame::{Head, HeadWriter};
use super::request::{REQUEST_ID, SESSION_TOKEN};
use crate::request::session;

const PROTOCOL_VERSION: u32 = 1;
/// The LSN, the quorum's and the account's, and the first two again for the region.
const LSN_TOKENS: [u16; 5] = [0x13, 0x1a, 0x29, 0x3a, 0x3b];
/// The write quorum, the replicas, and the further regions.
const REPLICA_COUNTS: [(u16, u32); 3] = [(0x1e, 1), (0x1f, 1), (0x30, 0)];

/// A response as it is written: the head, then the payload.
pub(crate) struct Frame {
    pub(crate) head: Vec<u8>,
    pub(super) payload: Bytes,
}

/// What a response needs of its request.
pub(crate) struct ReturnAddress {
    activity_id: [u8; 16],
    request_id: u32,
    /// The highest LSN in the request's session token.
    session_lsn: u64,
}

/// The answer to a connection's greeting.
pub(super) fn welcome(greeting: &Head<'_>) -> Frame {
    let mut head = HeadWriter::new(StatusCode::OK.as_u16(), greeting.activity_id);
    head.count(0x00, PROTOCOL_VERSION);
    head.short_text(0x02, "Lumbung");
    head.short_text(0x03, env!("CARGO_PKG_VERSION"));
    Frame {
        head: head.finish(&[]),
        payload: Bytes::new(),
    }
}

impl ReturnAddress {
    /// `None` if the request has no id, by which alone a client knows its response.
    pub(crate) fn of(request: &Head<'_>) -> Option<Self> {
        let parts = request
            .bytes(SESSION_TOKEN)
            .into_iter()
            .flat_map(session::parts);
        Some(Self {
            activity_id: request.activity_id,
            request_id: request.number(REQUEST_ID)?.try_into().ok()?,
            session_lsn: parts.map(|part| part.lsn).fold(0, u64::max),
        })
    }

    pub(crate) fn frame(self, response: Response<Bytes>) -> Frame {
        let (parts, payload) = response.into_parts();
        let mut head = HeadWriter::new(parts.status.as_u16(), self.activity_id);
        head.flag(0x00, !payload.is_empty());
        head.count(0x35, self.request_id);
        // In direct mode the client judges consistency, and drops any answer, even a refusal, that
        // lacks an LSN or is behind its session. The server has judged that already.
        let lsn = parts
            .headers
            .get("lsn")
            .map_or(0, number)
            .max(self.session_lsn);
        // An LSN of 0 makes no quorum.
        LSN_TOKENS.iter().for_each(|&id| head.lsn(id, lsn.max(1)));
        head.text(0x3e, format!("-1#{lsn}").as_bytes());
        for (id, count) in REPLICA_COUNTS {
            head.count(id, count);
        }
        for (name, value) in &parts.headers {
            let text = value.as_bytes();
            match name.as_str() {
                "x-ms-continuation" => head.text(0x03, text),
                "etag" => head.text(0x04, text),
                "x-ms-retry-after-ms" => head.count(0x0c, number(value)),
                "x-ms-item-count" => head.count(0x14, number(value)),
                "x-ms-request-charge" => head.double(0x15, number(value)),
                "x-ms-alt-content-path" => head.text(0x17, &Vec::from_iter(percent_decode(text))),
                "x-ms-content-path" => head.text(0x18, text),
                "x-ms-substatus" => head.count(0x1c, number(value)),
                "x-ms-documentdb-partitionkeyrangeid" => head.text(0x21, text),
                "x-ms-documentdb-script-log-results" => head.text(0x25, text),
                "x-ms-documentdb-query-metrics" => head.text(0x28, text),
                "x-ms-cosmos-index-utilization" => head.text(0x44, text),
                _ => {}
            }
        }
        Frame {
            head: head.finish(&payload),
            payload,
        }
    }
}

fn number<T: FromStr>(value: &HeaderValue) -> T {
    let number = value.to_str().ok().and_then(|text| text.parse().ok());
    number.unwrap_or_else(|| unreachable!("the gateway wrote {value:?} as a number"))
}
