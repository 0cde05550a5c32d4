//! One run of a request on one store: it is authorised, answered and recorded.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hyper::{Response, StatusCode};
use lumbung::Store;
use lumbung_cluster::ShardId;
use lumbung_server::{Body, Failure, RequestRecord};

use crate::account::Account;
use crate::api_error::{ApiError, Result, sub_status};
use crate::auth::permission::Confinement;
use crate::reply::Reply;
use crate::request::resource::{Kind, Resource};
use crate::request::{Action, Request, body};
use crate::resources::call::Call;
use crate::{auth, resources};

pub(crate) struct Attempt {
    pub(crate) subject: Subject,
    pub(crate) request: Result<Request>,
    confinement: Option<Confinement>,
}

/// What the metrics and the log need of a request.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) account: Arc<Account>,
    began: Instant,
    /// `None` if the request made no sense.
    asked: Option<(Resource, Action)>,
    is_poll: bool,
}

impl Attempt {
    pub(crate) fn new(account: Arc<Account>, request: Result<Request>) -> Self {
        let asked = request.as_ref().ok();
        Self {
            subject: Subject {
                account,
                began: Instant::now(),
                asked: asked.map(|asked| (asked.resource.clone(), asked.action)),
                is_poll: asked.is_some_and(Request::is_poll),
            },
            request,
            confinement: None,
        }
    }

    /// Resource tokens are judged by the permissions in `store`.
    pub(crate) fn authorize(mut self, store: &Store) -> Self {
        self.request = self.request.and_then(|mut request| {
            self.confinement = auth::authorize(&self.subject.account, store, &mut request)?;
            Ok(request)
        });
        self
    }

    pub(crate) async fn into_call(self, store: Store, shard: ShardId, body: Body) -> Result<Call> {
        let (account, request) = (self.subject.account, self.request?);
        let body = match request.resource.kind {
            // A part of a file may begin with any byte.
            Kind::Upload => body,
            _ => body::as_text(&account.server, body).await?,
        };
        Ok(Call {
            account,
            store,
            shard,
            request,
            confinement: self.confinement,
            body,
        })
    }

    pub(crate) async fn run(self, store: Store, shard: ShardId, body: Body) -> Response<Bytes> {
        let subject = self.subject.clone();
        let answered = async {
            let call = self.into_call(store, shard, body).await?;
            let (action, responses) = (
                call.request.action,
                &subject.account.server.admission.responses,
            );
            // A write that has happened must be answered, so it is admitted by the size that its
            // answer may reach. A read is judged afterwards, by the real size.
            responses.check(match action {
                Action::Create | Action::Upsert | Action::Replace => call.body.bytes().len(),
                Action::Patch | Action::Batch | Action::Execute => usize::MAX,
                _ => 0,
            })?;
            let reply = resources::answer(call).await?;
            if action.only_reads() {
                (responses.check(reply.body_bytes()))
                    .map_err(|busy| ApiError::from(busy).charge(reply.charge))?;
            }
            Ok(reply)
        };
        subject.finish(answered.await)
    }
}

impl Subject {
    /// Records the outcome, and makes it a response.
    pub(crate) fn finish(&self, outcome: Result<Reply>) -> Response<Bytes> {
        let (server, reply) = (
            &self.account.server,
            outcome.unwrap_or_else(ApiError::into_reply),
        );
        let (resource, action) = self
            .asked
            .as_ref()
            .map(|(resource, action)| (resource, *action))
            .unzip();
        let kind = resource.map(|resource| resource.kind);
        let record = RequestRecord {
            resource: kind.map_or("unknown", Kind::plural),
            action: action.map_or("unknown", Action::name),
            path: resource.map_or(&"", |resource| resource),
            status: reply.status.as_u16(),
            charge: reply.charge,
            took: self.began.elapsed(),
            failure: failure(&reply, kind),
        };
        match self.is_poll && record.failure.is_none() {
            true => server.record_poll(&record),
            false => server.record(&record),
        }
        reply.into_response(&server.admission.responses)
    }
}

/// A missing item or cluster, and the plan that SDKs provoke with a first try, are routine answers.
fn failure(reply: &Reply, kind: Option<Kind>) -> Option<Failure<'_>> {
    let cause = reply.cause.as_deref()?;
    match (reply.status, reply.sub_status) {
        (StatusCode::NOT_FOUND, 0) if matches!(kind, Some(Kind::Item | Kind::Cluster)) => None,
        (StatusCode::BAD_REQUEST, sub_status::NEEDS_PLAN | sub_status::NEEDS_CANDIDATES) => None,
        (status, _) if status.is_server_error() => Some(Failure::Fault(cause)),
        _ => Some(Failure::Refusal(cause)),
    }
}
