//! The calling end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{CLUSTER_HEADER, HANDSHAKE_TIMEOUT, MESSAGE_PATH, Message, PING_INTERVAL};
use crate::etcd::root_cause;
use crate::key::Identity;

type Sender = SendRequest<Full<Bytes>>;
/// Locked while it connects, so that callers share the attempt's connection.
type Link = Arc<tokio::sync::Mutex<Option<Sender>>>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The node has not got the request.
    #[error("cannot reach node {0}: {1}")]
    NotSent(String, String),
    #[error("node {0} has not answered: {1}")]
    Unanswered(String, String),
    /// The node's own words.
    #[error("{0}")]
    Refused(String),
}

pub(crate) struct Peers {
    pub(crate) identity: Identity,
    cluster: Option<HeaderValue>,
    links: Mutex<HashMap<String, Link>>,
}

impl Peers {
    pub(crate) fn new(identity: Identity, cluster_id: Option<u64>) -> Self {
        Self {
            identity,
            cluster: cluster_id.map(HeaderValue::from),
            links: Mutex::default(),
        }
    }

    /// Whether a caller means this cluster. An address may have passed to another one's node.
    pub(crate) fn is_meant<B>(&self, request: &Request<B>) -> bool {
        (request.headers().get(CLUSTER_HEADER)).is_none_or(|id| Some(id) == self.cluster.as_ref())
    }

    async fn sender(&self, node: &str) -> Result<Sender, Box<dyn std::error::Error + Send + Sync>> {
        let link = self.links.lock().entry(node.into()).or_default().clone();
        let mut link = link.lock().await;
        if let Some(sender) = link.as_ref().filter(|sender| !sender.is_closed()) {
            return Ok(sender.clone());
        }
        let stream = TcpStream::connect(node).await?;
        stream.set_nodelay(true)?;
        let tls = TlsConnector::from(self.identity.client.clone());
        let stream = (tls.connect(self.identity.name.clone(), stream).await).map_err(|cause| {
            format!("{cause}; check that this is the address that it advertises, and that the key is the same")
        })?;
        let (sender, connection) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        Ok(link.insert(sender).clone())
    }

    /// Gives the body of a success. It may wait for ever for a node that is slow.
    pub(super) async fn post(
        &self,
        node: &str,
        path: &str,
        body: Bytes,
    ) -> Result<Incoming, Failure> {
        let not_sent = |why: String| Failure::NotSent(node.into(), why);
        let sender = timeout(HANDSHAKE_TIMEOUT, self.sender(node)).await;
        let sender = sender.map_err(|_| not_sent("it does not answer".into()))?;
        let mut sender = sender.map_err(|cause| not_sent(cause.to_string()))?;
        let mut request = Request::post(format!("https://node{path}"));
        if let Some(id) = &self.cluster {
            request = request.header(CLUSTER_HEADER, id);
        }
        let request =
            (request.body(Full::new(body))).map_err(|cause| not_sent(cause.to_string()))?;
        let response = sender.try_send_request(request).await;
        let response = response.map_err(|mut failure| match failure.take_message() {
            Some(_) => not_sent(root_cause(failure.error())),
            None => Failure::Unanswered(node.into(), root_cause(failure.error())),
        })?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let why = read(node, response.into_body()).await?;
        Err(Failure::Refused(String::from_utf8_lossy(&why).into()))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        node: &str,
        message: Message,
        time_max: Duration,
    ) -> Result<T, Failure> {
        let message = serde_json::json!(message).to_string().into();
        let answer = async { read(node, self.post(node, MESSAGE_PATH, message).await?).await };
        let unanswered = |why: &str| Failure::Unanswered(node.into(), why.into());
        let answer = timeout(time_max, answer).await;
        let answer = answer.map_err(|_| unanswered("it takes too long"))??;
        serde_json::from_slice(&answer).map_err(|_| unanswered("its answer is malformed"))
    }
}

async fn read(node: &str, body: Incoming) -> Result<Bytes, Failure> {
    match body.collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(cause) => Err(Failure::Unanswered(node.into(), root_cause(&cause))),
    }
}
