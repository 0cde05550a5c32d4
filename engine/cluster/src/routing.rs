//! Lets every node take every request: what cannot run here goes to the shard's writer, once.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use lumbung::Store;
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::peer::{Addressed, Failure, MESSAGE_PATH, REQUESTS_PATH, Responses};
use crate::request::{Forwarded, Need, Refusal, RequestRef, ShardId};
use crate::shard::WAIT_MAX;

const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// A writer that hands over answers first, but word of its successor can come sooner.
const HANDOVER_GRACE: Duration = Duration::from_millis(500);

type Answer = Pin<Box<dyn Future<Output = Response<Bytes>> + Send>>;
pub(crate) type Service = Arc<dyn Fn(Request<Bytes>) -> Answer + Send + Sync>;

/// Forwarding.
impl Node {
    /// Gives `handle` the requests that other nodes forward to `service`. It is the function that
    /// handles a client's, and calls [`Node::answer`] in its turn.
    pub fn serve<F: Future<Output = Response<Bytes>> + Send + 'static>(
        &self,
        service: &'static str,
        handle: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static,
    ) {
        let boxed = move |request| Box::pin(handle(request)) as Answer;
        (self.0.services.write()).insert(service.as_bytes(), Arc::new(boxed));
    }

    /// Answers `request` by running `work` on the shard's store, here or, through the same
    /// [service](Node::serve), on its writer. It waits out a failover. A read may run twice.
    ///
    /// An answer with a status of 500 or more counts as a failure of the store's, if that has stopped.
    pub async fn answer<F: Future<Output = Response<Bytes>>>(
        &self,
        (service, shard): (&'static str, ShardId),
        request: RequestRef<'_>,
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
            if request.is_forwarded {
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

    /// The [client address](crate::NodeOptions::client_address) of the shard's writer, if that is in
    /// this node's region. A client that goes there saves the forwarding, until the writer changes.
    pub fn writer_address(&self, shard: ShardId) -> Option<String> {
        let view = self.0.host.membership.view();
        let writer = view.members.get(view.owner(shard)?)?;
        (writer.client_address.clone()).filter(|_| writer.region == self.region())
    }

    /// `None` if there is no other node to send it to.
    async fn forward(
        &self,
        (service, shard): (&'static str, ShardId),
        request: RequestRef<'_>,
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
            sent = self.0.forwarder.forward(&owner, (service, shard), request) => sent,
            () = is_replaced => Err(Failure::Unanswered(owner.clone(), "it is no longer the writer".into())),
        })
    }

    pub(crate) async fn answer_peer(
        self,
        request: Request<Incoming>,
    ) -> Response<Either<Full<Bytes>, Responses>> {
        let refuse = |why| misdirected(format!("node {} {why}", self.name()));
        let whole = match request.uri().path() {
            _ if !self.0.host.peers.is_meant(&request) => refuse("belongs to another cluster"),
            MESSAGE_PATH => self.answer_message(request).await,
            REQUESTS_PATH => {
                match Responses::to(request.into_body(), |one| self.answer_forwarded(one)).await {
                    Some(responses) => return Response::new(Either::Right(responses)),
                    None => refuse("got a forwarded request that is malformed, or over 64 MiB"),
                }
            }
            _ => refuse("runs a release with another protocol; upgrade all nodes"),
        };
        whole.map(|body| Either::Left(body.into()))
    }

    fn answer_forwarded(&self, mut one: Addressed) -> Answer {
        let Some(service) = self.0.services.read().get(&*one.service).cloned() else {
            let name = String::from_utf8_lossy(&one.service);
            let refusal = misdirected(format!("node {} does not serve {name}", self.name()));
            return Box::pin(std::future::ready(refusal));
        };
        one.request.extensions_mut().insert(Forwarded(one.shard));
        service(one.request)
    }
}

/// Tells the node that forwarded a request that it has not run.
fn misdirected(why: String) -> Response<Bytes> {
    let mut response = Response::new(why.into());
    *response.status_mut() = StatusCode::MISDIRECTED_REQUEST;
    response
}
