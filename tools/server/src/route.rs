//! In a cluster, takes a request to a store on which it can run.

use bytes::Bytes;
use hyper::{Request, Response};
use lumbung::Store;
use lumbung_cluster::{Forwarded, Need, RequestRef, ShardId};

use crate::error::RequestError;
use crate::http::Inbound;
use crate::server::Server;

impl Server {
    /// In a cluster, gives `answer` the requests of `protocol` that other nodes forward.
    pub fn serve_forwarded<F: Future<Output = Response<Bytes>> + Send + 'static>(
        &self,
        protocol: &'static str,
        answer: impl Fn(Request<Inbound>) -> F + Send + Sync + 'static,
    ) {
        if let Some(node) = self.node() {
            node.serve(protocol, move |request| {
                answer(request.map(|body| Inbound::Right(body.into())))
            });
        }
    }

    /// [Answers](lumbung_cluster::Node::answer) a request on a store that gives what it needs, here
    /// or on another node.
    pub async fn route<F: Future<Output = Response<Bytes>>>(
        &self,
        (protocol, shard): (&'static str, ShardId),
        request: RequestRef<'_>,
        need: Need,
        work: impl Fn(Store) -> F,
    ) -> Result<Response<Bytes>, RequestError> {
        let Some(node) = self.node() else {
            return Ok(work(self.store()).await);
        };
        let is_from_client = !request.is_forwarded;
        if need == Need::Write && is_from_client && !node.settings().takes_writes(node.region()) {
            return Err(RequestError::ReadOnlyRegion(node.region().into()));
        }
        let response = node.answer((protocol, shard), request, need, work).await?;
        if response.extensions().get::<Forwarded>().is_none() {
            return Ok(response);
        } else if need != Need::Write {
            self.admission.responses.check(response.body().len())?;
        }
        Ok(response.map(|body| self.admission.responses.count(body.into())))
    }
}
