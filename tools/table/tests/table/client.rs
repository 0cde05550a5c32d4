//! One request on a connection of its own.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung_table::AccountKey;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub(crate) const KEY: &str = "YSBrZXkgdGhhdCBndWFyZHMgbm90aGluZw==";
pub(crate) const READ_ONLY_KEY: &str = "YSBrZXkgdGhhdCBjYW4gb25seSByZWFk";

#[derive(Clone)]
pub(crate) struct Request {
    address: SocketAddr,
    method: String,
    target: String,
    headers: BTreeMap<&'static str, String>,
    body: Vec<u8>,
    /// The account's name and key, unless it is to go unsigned.
    pub(crate) signer: Option<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    headers: BTreeMap<String, String>,
    pub(crate) body: String,
}

pub(crate) fn sign(key: &str, text: &str) -> String {
    STANDARD.encode(key.parse::<AccountKey>().unwrap().sign(text))
}

impl Request {
    /// `line` is a method and a target.
    pub(crate) fn new(address: SocketAddr, line: &str) -> Self {
        let (method, target) = line.split_once(' ').unwrap();
        let now = httpdate::fmt_http_date(SystemTime::now());
        Self {
            address,
            method: method.into(),
            target: target.into(),
            headers: BTreeMap::from([("x-ms-date", now), ("host", address.to_string())]),
            body: Vec::new(),
            signer: Some(("lumbung", KEY)),
        }
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    pub(crate) fn option(mut self, name: &str, value: impl ToString) -> Self {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        let value = utf8_percent_encode(&value.to_string(), NON_ALPHANUMERIC).to_string();
        self.target = format!("{}{separator}{name}={value}", self.target);
        self
    }

    pub(crate) fn body(self, body: impl ToString) -> Self {
        let body = body.to_string().into();
        Self { body, ..self }
    }

    pub(crate) fn signed_by(self, name: &'static str, key: &'static str) -> Self {
        let signer = Some((name, key));
        Self { signer, ..self }
    }

    pub(crate) fn send(mut self) -> Answer {
        if let Some((name, key)) = self.signer {
            let path = self.target.split('?').next().unwrap();
            let content_type = self.headers.get("content-type").map_or("", |text| text);
            let (method, date) = (&self.method, &self.headers["x-ms-date"]);
            let signature = sign(
                key,
                &format!("{method}\n\n{content_type}\n{date}\n/{name}{path}"),
            );
            self = self.header("authorization", format!("SharedKey {name}:{signature}"));
        }
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        head.extend((self.headers.iter()).map(|(name, value)| format!("{name}: {value}\r\n")));
        head += &format!(
            "connection: close\r\ncontent-length: {}\r\n\r\n",
            self.body.len()
        );
        let (mut stream, mut text) = (TcpStream::connect(self.address).unwrap(), String::new());
        stream
            .write_all(&[head.as_bytes(), &self.body].concat())
            .unwrap();
        stream.read_to_string(&mut text).unwrap();
        Answer::parse(&text)
    }

    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Answer {
        let answer = self.send();
        assert_eq!(answer.status, status, "{answer:?}");
        answer
    }

    #[track_caller]
    pub(crate) fn fails(self, status: u16, code: &str) -> String {
        self.send().failed(status, code)
    }
}

impl Answer {
    pub(crate) fn parse(text: &str) -> Self {
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: (headers.map(|(name, value)| (name.to_lowercase(), value.into()))).collect(),
            body: body.into(),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) fn etag(&self) -> &str {
        self.header("etag").unwrap()
    }

    pub(crate) fn charge(&self) -> f64 {
        self.header("x-ms-request-charge").unwrap().parse().unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        self.json()["value"].as_array().unwrap().clone()
    }

    /// Gives the error's message.
    #[track_caller]
    pub(crate) fn failed(&self, status: u16, code: &str) -> String {
        assert_eq!(self.status, status, "{self:?}");
        let error = &self.json()["odata.error"];
        assert_eq!(error["code"], code, "{self:?}");
        assert_eq!(self.header("x-ms-error-code"), Some(code));
        error["message"]["value"].as_str().unwrap().into()
    }
}
