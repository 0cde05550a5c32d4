//! Lets every node take every request: what cannot run here goes to the shard's writer, once.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING, UPGRADE};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use lumbung::Store;
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::peer::{CLUSTER_HEADER, Failure, SERVICE_HEADER, SHARD_HEADER};
use crate::request::{Need, Refusal, ShardId};
use crate::shard::WAIT_MAX;

const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// A writer that hands over answers first, but word of its successor can come sooner.
const HANDOVER_GRACE: Duration = Duration::from_millis(500);

type Answer = Pin<Box<dyn Future<Output = Response<Bytes>> + Send>>;
pub(crate) type Service = Arc<dyn Fn(Request<Incoming>) -> Answer + Send + Sync>;

/// In the extensions of a request that another node has forwarded, and of the response to one that
/// this node has, with the shard that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forwarded(pub ShardId);

/// Forwarding.
impl Node {
    /// Gives `handle` the requests that other nodes forward to `service`. It is the function that
    /// handles a client's, and calls [`Node::answer`] in its turn.
    pub fn serve<F: Future<Output = Response<Bytes>> + Send + 'static>(
        &self,
        service: &'static str,
        handle: impl Fn(Request<Incoming>) -> F + Send + Sync + 'static,
    ) {
        let boxed = move |request| Box::pin(handle(request)) as Answer;
        (self.0.services.write()).insert(service.into(), Arc::new(boxed));
    }

    /// Answers `request` by running `work` on the shard's store, here or, through the same
    /// [service](Node::serve), on its writer. It waits out a failover. A read may run twice.
    ///
    /// `request` must have kept its extensions. An answer with a status of 500 or more counts as a
    /// failure of the store's, if that has stopped.
    pub async fn answer<F: Future<Output = Response<Bytes>>>(
        &self,
        (service, shard): (&'static str, ShardId),
        request: &Request<Bytes>,
        need: Need,
        work: impl Fn(Store) -> F,
    ) -> Result<Response<Bytes>, Refusal> {
        let is_fault = |response: &Response<Bytes>| response.status().is_server_error();
        let deadline = Instant::now() + WAIT_MAX;
        loop {
            let mut why = match self.run_here(shard, need, &work, is_fault).await {
                Err(Refusal::Unavailable(why)) => why,
                answered => return answered,
            };
            if request.extensions().get::<Forwarded>().is_some() {
                return Ok(misdirected(why));
            }
            match self.forward((service, shard), request).await {
                Some(Ok(mut response)) if response.status() != StatusCode::MISDIRECTED_REQUEST => {
                    response.extensions_mut().insert(Forwarded(shard));
                    return Ok(response);
                }
                Some(Ok(response)) => why = String::from_utf8_lossy(response.body()).into(),
                Some(Err(lost @ Failure::Unanswered(..))) if need == Need::Write => {
                    return Err(Refusal::unknown(lost));
                }
                Some(Err(failure)) => why = failure.to_string(),
                None if need == Need::Write => why = format!("shard {shard} has no writer"),
                None => {}
            }
            if Instant::now() >= deadline {
                return Err(Refusal::Unavailable(why));
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// `None` if there is no other node to send it to.
    async fn forward(
        &self,
        (service, shard): (&'static str, ShardId),
        request: &Request<Bytes>,
    ) -> Option<Result<Response<Bytes>, Failure>> {
        let owner = self.shard(shard).ok()?.other_owner()?;
        let mut views = self.0.host.membership.views();
        let is_replaced = async {
            _ = views
                .wait_for(|view| view.owner(shard) != Some(&owner))
                .await;
            sleep(HANDOVER_GRACE).await;
        };
        Some(tokio::select! {
            sent = self.0.host.peers.send(&owner, for_peer(service, shard, request)) => sent,
            () = is_replaced => Err(Failure::Unanswered(owner.clone(), "it is no longer the writer".into())),
        })
    }

    pub(crate) async fn answer_peer(self, mut request: Request<Incoming>) -> Response<Bytes> {
        if !self.0.host.peers.is_meant(&request) {
            return misdirected(format!("node {} belongs to another cluster", self.name()));
        }
        let header = |name| request.headers().get(name)?.to_str().ok();
        let Some(name) = header(SERVICE_HEADER) else {
            return self.answer_message(request).await;
        };
        let service = self.0.services.read().get(name).cloned();
        let Some((service, shard)) =
            service.zip(header(SHARD_HEADER).and_then(|id| id.parse().ok()))
        else {
            return misdirected(format!("node {} does not serve {name}", self.name()));
        };
        request.extensions_mut().insert(Forwarded(ShardId(shard)));
        service(request).await
    }
}

/// Tells the node that forwarded a request that it has not run.
fn misdirected(why: String) -> Response<Bytes> {
    let mut response = Response::new(why.into());
    *response.status_mut() = StatusCode::MISDIRECTED_REQUEST;
    response
}

/// The request in the form of HTTP/2, with the host that its client called.
fn for_peer(service: &'static str, shard: ShardId, request: &Request<Bytes>) -> Request<Bytes> {
    let mut headers = request.headers().clone();
    let host = (headers.remove(HOST)).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    for own in [
        CONNECTION,
        CONTENT_LENGTH,
        EXPECT,
        TE,
        TRANSFER_ENCODING,
        UPGRADE,
    ] {
        headers.remove(own);
    }
    headers.remove(CLUSTER_HEADER);
    headers.insert(SERVICE_HEADER, HeaderValue::from_static(service));
    headers.insert(SHARD_HEADER, shard.0.into());
    let mut uri = request.uri().clone().into_parts();
    uri.scheme = Some(Scheme::HTTPS);
    uri.authority = uri
        .authority
        .or(host)
        .or(Some(Authority::from_static("node")));
    uri.path_and_query
        .get_or_insert(http::uri::PathAndQuery::from_static("/"));
    let mut forwarded = Request::new(request.body().clone());
    *forwarded.method_mut() = request.method().clone();
    *forwarded.uri_mut() =
        Uri::from_parts(uri).unwrap_or_else(|_| unreachable!("the URI has all of its parts"));
    *forwarded.headers_mut() = headers;
    forwarded
}
