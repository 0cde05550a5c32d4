//! The framing of a batch: one MIME multipart body within another, whose parts are HTTP messages.

use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode, Uri};
use memchr::memmem;
use uuid::Uuid;

use crate::error::{Result, TableError};
use crate::reply::Reply;

const OPERATIONS_MAX: usize = 100;
/// Of one part, or of the request in it.
const HEADERS_MAX: usize = 32;
/// MIME's own limit.
const BOUNDARY_BYTES_MAX: usize = 70;

/// One operation of a batch.
pub(crate) struct Part<'a> {
    /// The client's name for it, which its answer repeats.
    pub(crate) content_id: Option<String>,
    pub(crate) method: Method,
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: &'a [u8],
}

/// The operations of the one changeset that a batch must be.
pub(crate) fn read_batch<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Vec<Part<'a>>> {
    let [changeset] = split(headers, body, 1)?[..] else {
        return Err(malformed("must have exactly one changeset"));
    };
    let (headers, changeset) = split_headers(changeset)?;
    if changeset.starts_with(b"GET ") {
        return Err(TableError::unsupported("queries in a batch"));
    }
    let parts = split(&headers, changeset, OPERATIONS_MAX)?;
    if !(1..=OPERATIONS_MAX).contains(&parts.len()) {
        return Err(malformed(&format!(
            "must have 1 to {OPERATIONS_MAX} operations"
        )));
    }
    parts.into_iter().map(read_part).collect()
}

/// The parts of a multipart body. It stops at one more than `parts_max`.
fn split<'a>(headers: &HeaderMap, body: &'a [u8], parts_max: usize) -> Result<Vec<&'a [u8]>> {
    let boundary = boundary(headers).ok_or_else(|| {
        malformed("needs the type multipart/mixed with a boundary, as does its changeset")
    })?;
    let delimiter = ["--", boundary].concat();
    let (mut parts, mut start) = (Vec::new(), None);
    for at in memmem::find_iter(body, &delimiter) {
        let (before, from_delimiter) = body.split_at(at);
        let behind = from_delimiter.split_at(delimiter.len()).1;
        let is_last = behind.starts_with(b"--");
        let line_end = [&b"\r\n"[..], b"\n"]
            .into_iter()
            .find(|end| behind.starts_with(end));
        if !(before.is_empty() || before.ends_with(b"\n")) || !is_last && line_end.is_none() {
            continue;
        }
        parts.extend(start.and_then(|start| before.get(start..)));
        if is_last || parts.len() > parts_max {
            return Ok(parts);
        }
        start = line_end.map(|end| at + delimiter.len() + end.len());
    }
    Err(malformed("ends before its last boundary"))
}

fn boundary(headers: &HeaderMap) -> Option<&str> {
    let mut fields = headers
        .get(CONTENT_TYPE)?
        .to_str()
        .ok()?
        .split(';')
        .map(str::trim);
    (fields.next()).filter(|kind| kind.eq_ignore_ascii_case("multipart/mixed"))?;
    let mut parameters = fields.filter_map(|field| field.split_once('='));
    let (_, boundary) = parameters.find(|(name, _)| name.eq_ignore_ascii_case("boundary"))?;
    Some(boundary.trim_matches('"')).filter(|text| (1..=BOUNDARY_BYTES_MAX).contains(&text.len()))
}

fn read_part(part: &[u8]) -> Result<Part<'_>> {
    let (part_headers, message) = split_headers(part)?;
    let request_line = || {
        let (line, rest) = message.split_at(memchr::memchr(b'\n', message)? + 1);
        let mut words = str::from_utf8(line).ok()?.split_ascii_whitespace();
        let (method, uri) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        (words.next()?.starts_with("HTTP/")).then_some((method, uri, rest))
    };
    let (method, uri, rest) =
        request_line().ok_or_else(|| malformed("has a part without a request line"))?;
    let (headers, body) = split_headers(rest)?;
    let content_id = [&part_headers, &headers]
        .into_iter()
        .find_map(|headers| headers.get("content-id")?.to_str().ok());
    Ok(Part {
        content_id: content_id.map(String::from),
        method,
        uri,
        headers,
        body,
    })
}

/// The headers up to an empty line, and what follows that.
fn split_headers(bytes: &[u8]) -> Result<(HeaderMap, &[u8])> {
    let mut slots = [httparse::EMPTY_HEADER; HEADERS_MAX];
    let mut read = || {
        let httparse::Status::Complete((length, found)) =
            httparse::parse_headers(bytes, &mut slots).ok()?
        else {
            return None;
        };
        let headers = found.iter().map(|header| {
            let name = HeaderName::from_bytes(header.name.as_bytes()).ok()?;
            Some((name, HeaderValue::from_bytes(header.value).ok()?))
        });
        Some((headers.collect::<Option<_>>()?, bytes.get(length..)?))
    };
    read().ok_or_else(|| {
        malformed(&format!(
            "has a part whose headers are malformed, or more than {HEADERS_MAX}"
        ))
    })
}

fn malformed(what: &str) -> TableError {
    TableError::invalid(format_args!("the batch {what}"))
}

/// The answer to a batch: that of each operation, or of the one that has failed.
pub(crate) fn batch_reply(replies: impl IntoIterator<Item = Reply>) -> Reply {
    // The JavaScript SDK finds the parts by these prefixes.
    let id = Uuid::new_v4();
    let (batch, changeset) = (
        format!("batchresponse_{id}"),
        format!("changesetresponse_{id}"),
    );
    let (mut body, mut error) = (Vec::new(), None);
    let mut write = |pieces: &[&[u8]]| {
        pieces
            .iter()
            .for_each(|piece| body.extend_from_slice(piece))
    };
    let opening =
        format!("--{batch}\r\nContent-Type: multipart/mixed; boundary={changeset}\r\n\r\n");
    let part = format!(
        "--{changeset}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\nHTTP/1.1 "
    );
    write(&[opening.as_bytes()]);
    for reply in replies {
        write(&[
            part.as_bytes(),
            reply.status.to_string().as_bytes(),
            b"\r\n",
        ]);
        for (name, value) in &reply.headers {
            write(&[name.as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
        }
        write(&[b"DataServiceVersion: 3.0;\r\n\r\n", &reply.body, b"\r\n"]);
        error = error.or(reply.error);
    }
    write(&[format!("--{changeset}--\r\n--{batch}--\r\n").as_bytes()]);
    let content_type = format!("multipart/mixed; boundary={batch}");
    Reply {
        error,
        ..Reply::with_body(StatusCode::ACCEPTED, &content_type, body)
    }
}
