//! The steps that every request goes through, whatever its framing.

use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use lumbung::Store;
use lumbung_cluster::ShardId;
use lumbung_server::{Body, RequestError};

use crate::account::Account;
use crate::api_error::Result;
use crate::attempt::Attempt;
use crate::cluster::{self, WholeRequest};
use crate::request::Request;

/// A request whose headers have been judged, and whose body is yet to be read.
pub(crate) struct Exchange {
    attempt: Attempt,
    store: Store,
    /// In a cluster, the request before a token has narrowed it, unless this node alone answers it.
    routed: Option<Request>,
}

impl Exchange {
    pub(crate) async fn begin(account: Arc<Account>, request: Result<Request>) -> Self {
        let (server, asked) = (account.server.clone(), request.as_ref().ok());
        let (Some(node), Some(asked)) = (server.node(), asked) else {
            return Self::on(server.store(), Attempt::new(account, request), None);
        };
        let asked = asked.clone();
        let routed = (!cluster::is_local(&asked)).then(|| asked.clone());
        let exchange = Self::on(
            server.store(),
            Attempt::new(account.clone(), request),
            routed,
        );
        // Its permission may be newer than this node's replica.
        if exchange.is_authorized() || !asked.has_resource_token() {
            return exchange;
        }
        let again = match node.refresh_catalog().await {
            Ok(()) => Ok(asked),
            Err(refusal) => Err(RequestError::from(refusal).into()),
        };
        Self::on(
            server.store(),
            Attempt::new(account, again),
            exchange.routed,
        )
    }

    fn on(store: Store, attempt: Attempt, mut routed: Option<Request>) -> Self {
        let attempt = attempt.authorize(&store);
        if let (Some(routed), Ok(authorized)) = (&mut routed, &attempt.request) {
            routed.signed_with = authorized.signed_with;
        }
        Self {
            attempt,
            store,
            routed,
        }
    }

    /// Only such a request's body may be kept in memory.
    pub(crate) fn is_authorized(&self) -> bool {
        self.attempt.request.is_ok()
    }

    pub(crate) async fn answer(
        self,
        body: std::result::Result<Body, RequestError>,
    ) -> Response<Bytes> {
        let (subject, is_authorized) = (&self.attempt.subject, self.is_authorized());
        match (body, self.routed.zip(subject.account.server.node())) {
            (Err(error), _) if is_authorized => subject.finish(Err(error.into())),
            (Ok(body), Some((request, node))) if is_authorized => {
                let whole = WholeRequest::new(request, Bytes::from_owner(body));
                // Boxed, so that a single store's requests do not carry this large future.
                let answered = Box::pin(cluster::answer(&subject.account, node, whole)).await;
                answered.unwrap_or_else(|error| subject.finish(Err(error)))
            }
            (body, _) => {
                (self
                    .attempt
                    .run(self.store, ShardId::CATALOG, body.unwrap_or_default()))
                .await
            }
        }
    }
}
