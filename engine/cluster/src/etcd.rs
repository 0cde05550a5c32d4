//! The few calls that a node makes to etcd's JSON API.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Identity};
use serde_json::{Value, json};
use url::Url;

use crate::key::install_crypto;

/// Short, so that another member is tried before the lease runs out.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// etcd writes its 64-bit numbers as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lease(String);

pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) value: Vec<u8>,
    pub(crate) lease: Lease,
}

pub(crate) struct Etcd {
    client: Client,
    endpoints: Vec<Url>,
    /// Counts the failures. The endpoints take turns by it.
    failures: AtomicUsize,
    /// A name and a password.
    user: Option<(String, String)>,
    token: Mutex<Option<String>>,
}

impl Etcd {
    /// Credentials come from the variables that `etcdctl` reads.
    pub(crate) fn new(endpoints: &[String]) -> Result<Self> {
        let invalid = |why: String| Error::new(ErrorKind::InvalidInput, why);
        let parse = |text: &String| {
            let url = Url::parse(text).ok();
            url.filter(|url| {
                ["http", "https"].contains(&url.scheme())
                    && url.username().is_empty()
                    && url.password().is_none()
            })
        };
        let endpoints: Option<Vec<_>> = endpoints.iter().map(parse).collect();
        let advice =
            "give etcd's endpoints as http://HOST:2379 or https://HOST:2379, without credentials";
        let user = variable("ETCDCTL_USER").map(|user| match user.split_once(':') {
            Some((name, password)) => (name.into(), password.into()),
            None => (user, variable("ETCDCTL_PASSWORD").unwrap_or_default()),
        });
        Ok(Self {
            endpoints: (endpoints.filter(|all| !all.is_empty())).ok_or(invalid(advice.into()))?,
            client: client().map_err(|why| {
                invalid(format!(
                    "cannot use ETCDCTL_CACERT, ETCDCTL_CERT or ETCDCTL_KEY: {why}"
                ))
            })?,
            failures: 0.into(),
            user,
            token: Mutex::default(),
        })
    }

    pub(crate) fn endpoint_count(&self) -> usize {
        self.endpoints.len()
    }

    /// After a failure, the next call goes to the next endpoint.
    async fn call(&self, path: &str, body: Value) -> Result<Value> {
        let failures = self.failures.load(Relaxed);
        let endpoint = self
            .endpoints
            .iter()
            .cycle()
            .nth(failures % self.endpoints.len());
        let endpoint = endpoint.unwrap_or_else(|| unreachable!("there is an endpoint"));
        let answer = async {
            let token = self.token(endpoint).await?;
            self.post(endpoint, path, body, token).await
        };
        answer.await.map_err(|why| {
            _ = (self.failures).compare_exchange(failures, failures + 1, Relaxed, Relaxed);
            *self.token.lock() = None;
            let advice = "check that it runs, and the ETCDCTL_ variables if it needs credentials";
            Error::new(
                ErrorKind::Io,
                format!("etcd at {endpoint} fails: {why}; {advice}"),
            )
        })
    }

    async fn token(&self, endpoint: &Url) -> std::result::Result<Option<String>, String> {
        let known = self.token.lock().clone();
        let (None, Some((name, password))) = (&known, &self.user) else {
            return Ok(known);
        };
        let user = json!({"name": name, "password": password});
        let answer = self.post(endpoint, "auth/authenticate", user, None).await?;
        let token = text(&answer, "/token").map(String::from);
        self.token.lock().clone_from(&token);
        Ok(token)
    }

    async fn post(
        &self,
        endpoint: &Url,
        path: &str,
        body: Value,
        token: Option<String>,
    ) -> std::result::Result<Value, String> {
        let url = endpoint
            .join(&format!("v3/{path}"))
            .map_err(|why| why.to_string())?;
        let request = self.client.post(url).body(body.to_string());
        let request = (token.iter()).fold(request, |request, token| {
            request.header("authorization", token)
        });
        let response = request.send().await.map_err(|cause| root_cause(&cause))?;
        let status = response.status();
        let bytes = response.bytes().await.map_err(|cause| root_cause(&cause))?;
        let answer: Value = (serde_json::from_slice(&bytes).ok())
            .ok_or_else(|| format!("it answers {status}, and not as etcd 3.4 or later does"))?;
        match status.is_success() && answer.get("error").is_none() {
            true => Ok(answer),
            false => {
                Err(text(&answer, "/message").map_or_else(|| answer.to_string(), String::from))
            }
        }
    }

    pub(crate) async fn grant(&self, time: Duration) -> Result<Lease> {
        let answer = self
            .call("lease/grant", json!({"TTL": time.as_secs()}))
            .await?;
        Ok(Lease(text(&answer, "/ID").ok_or_else(malformed)?.into()))
    }

    /// Returns false if it has run out.
    pub(crate) async fn renew(&self, lease: &Lease) -> Result<bool> {
        let answer = self.call("lease/keepalive", json!({"ID": lease.0})).await?;
        Ok(text(&answer, "/result/TTL").is_some_and(|seconds| seconds != "0"))
    }

    pub(crate) async fn revoke(&self, lease: &Lease) -> Result<()> {
        (self.call("lease/revoke", json!({"ID": lease.0})).await).map(drop)
    }

    pub(crate) async fn put(&self, key: &str, value: &[u8], lease: &Lease) -> Result<()> {
        self.call("kv/put", put(key, value, lease)).await.map(drop)
    }

    /// Does nothing unless the key is free.
    pub(crate) async fn create(&self, key: &str, value: &[u8], lease: &Lease) -> Result<()> {
        let is_free =
            json!({"key": STANDARD.encode(key), "target": "CREATE", "create_revision": "0"});
        let creation = json!({"request_put": put(key, value, lease)});
        let answer = self.call(
            "kv/txn",
            json!({"compare": [is_free], "success": [creation]}),
        );
        answer.await.map(drop)
    }

    pub(crate) async fn delete_if(&self, key: &str, value: &[u8]) -> Result<()> {
        let key = STANDARD.encode(key);
        let has_value = json!({"key": key, "target": "VALUE", "value": STANDARD.encode(value)});
        let deletion = json!({"request_delete_range": {"key": key}});
        let answer = self.call(
            "kv/txn",
            json!({"compare": [has_value], "success": [deletion]}),
        );
        answer.await.map(drop)
    }

    /// The entries under `folder`, with their keys less that, and etcd's revision.
    pub(crate) async fn list(&self, folder: &str) -> Result<(Vec<Entry>, i64)> {
        // '0' is the character after '/'.
        let [start, end] = ['/', '0'].map(|last| STANDARD.encode(format!("{folder}{last}")));
        let answer = self
            .call("kv/range", json!({"key": start, "range_end": end}))
            .await?;
        let bytes = |entry, field| STANDARD.decode(text(entry, field)?).ok();
        let entry = |entry| {
            let key = String::from_utf8(bytes(entry, "/key")?).ok()?;
            Some(Entry {
                key: key.get(folder.len() + 1..)?.into(),
                value: bytes(entry, "/value")?,
                lease: Lease(text(entry, "/lease")?.into()),
            })
        };
        let entries = answer
            .get("kvs")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let revision = text(&answer, "/header/revision").and_then(|number| number.parse().ok());
        Ok((
            entries.filter_map(entry).collect(),
            revision.ok_or_else(malformed)?,
        ))
    }
}

fn put(key: &str, value: &[u8], lease: &Lease) -> Value {
    json!({"key": STANDARD.encode(key), "value": STANDARD.encode(value), "lease": lease.0})
}

fn text<'a>(json: &'a Value, pointer: &str) -> Option<&'a str> {
    json.pointer(pointer)?.as_str()
}

fn malformed() -> Error {
    Error::new(
        ErrorKind::Io,
        "etcd's answer lacks a field; use etcd 3.4 or later",
    )
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[expect(clippy::disallowed_methods, reason = "these files are no store's")]
fn client() -> std::result::Result<Client, Box<dyn std::error::Error>> {
    install_crypto();
    let file = |name| variable(name).map(std::fs::read).transpose();
    let mut builder = Client::builder().no_proxy().timeout(ANSWER_TIMEOUT);
    if let Some(authorities) = file("ETCDCTL_CACERT")? {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&authorities)?);
    }
    if let Some((certificate, key)) = file("ETCDCTL_CERT")?.zip(file("ETCDCTL_KEY")?) {
        builder = builder.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
    }
    Ok(builder.build()?)
}

/// Only the last cause tells a refused connection from a bad certificate.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
