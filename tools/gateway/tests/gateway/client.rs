//! A blocking client that signs its requests. The command line's tests use it too.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;
use serde_json::Value;

pub(crate) const KEY: &str = "YSB0ZXN0IGtleSB0aGF0IGd1YXJkcyBub3RoaW5nIGF0IGFsbA==";
/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
#[must_use]
pub(crate) struct Request {
    address: SocketAddr,
    verb: String,
    path: String,
    /// With its `?`, and escaped.
    query: String,
    pub(crate) headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) text: String,
}

impl Request {
    /// `line` is a verb and a path that is not yet escaped. It is signed with [`KEY`].
    pub(crate) fn new(address: SocketAddr, line: &str) -> Self {
        let (verb, path) = line.split_once(" /").unwrap();
        let request = Self {
            address,
            verb: verb.into(),
            path: path.into(),
            query: String::new(),
            headers: BTreeMap::new(),
            body: Vec::new(),
        };
        request
            .header("host", address)
            .header("connection", "close")
            .sign(KEY, SystemTime::now())
    }

    pub(crate) fn sign(self, key: &str, time: SystemTime) -> Self {
        let mut segments: Vec<_> = self.path.split('/').collect();
        let kind = segments[(segments.len() - 1) / 2 * 2];
        segments.truncate(segments.len() / 2 * 2);
        if kind == "operations" {
            segments.truncate(4);
        }
        let is_by_rid = kind == "offers" || segments.get(1).is_some_and(|id| id.ends_with("=="));
        let link = match segments.last() {
            Some(rid) if is_by_rid => rid.to_lowercase(),
            _ => segments.join("/"),
        };
        let (kind, date) = (
            kind.replace("operations", "colls"),
            httpdate::fmt_http_date(time),
        );
        let text = format!(
            "{}\n{kind}\n{link}\n{}\n\n",
            self.verb.to_lowercase(),
            date.to_lowercase()
        );
        let key = hmac::Key::new(hmac::HMAC_SHA256, &STANDARD.decode(key).unwrap());
        let token = format!(
            "type=master&ver=1.0&sig={}",
            STANDARD.encode(hmac::sign(&key, text.as_bytes()))
        );
        self.header("authorization", escape(&token))
            .header("x-ms-date", date)
    }

    pub(crate) fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.into(), value.to_string());
        self
    }

    /// Asks instead for the addresses of these ranges of the path, under the same signature.
    pub(crate) fn resolving(self, range_ids: &str) -> Self {
        Self {
            query: format!(
                "?$resolveFor={}&$partitionKeyRangeIds={range_ids}",
                escape(&self.path)
            ),
            path: "addresses/".into(),
            ..self
        }
    }

    /// A partition key of one string.
    pub(crate) fn key(self, key: &str) -> Self {
        self.header("x-ms-documentdb-partitionkey", Value::from([key]))
    }

    pub(crate) fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let request = self.header("content-length", body.len());
        Self { body, ..request }
    }

    pub(crate) fn json(self, body: Value) -> Self {
        self.body(body.to_string())
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let path: Vec<_> = self.path.split('/').map(escape).collect();
        let mut head = format!(
            "{} /{}{} HTTP/1.1\r\n",
            self.verb,
            path.join("/"),
            self.query
        );
        head.extend(
            self.headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }

    pub(crate) fn try_send(&self) -> io::Result<Answer> {
        let mut stream = connect(self.address)?;
        stream.write_all(&self.to_bytes())?;
        Answer::read(stream)
    }

    /// Sends it, and checks the answer's status.
    #[track_caller]
    pub(crate) fn gets(&self, status: u16) -> Answer {
        let answer = self.try_send().unwrap();
        assert_eq!(answer.status, status, "{answer:?}");
        answer
    }
}

impl Answer {
    /// Reads until the server closes the connection.
    pub(crate) fn read(mut stream: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text
            .split_once("\r\n\r\n")
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Ok(Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: headers
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            text: body.into(),
        })
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "{text:?} is not in {}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn has(self, header: &str, value: &str) -> Self {
        assert_eq!(
            self.headers.get(header).map(String::as_str),
            Some(value),
            "{self:?}"
        );
        self
    }
}

pub(crate) fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

fn escape(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}
