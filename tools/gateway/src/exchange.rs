//! The steps that every request goes through, whatever its framing.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hyper::{Response, StatusCode};
use lumbung_server::{Body, Failure, RequestError, RequestRecord};

use crate::account::Account;
use crate::api_error::{ApiError, Result, sub_status};
use crate::auth::permission::Confinement;
use crate::reply::Reply;
use crate::request::resource::{Kind, Resource};
use crate::request::{Action, Request, body};
use crate::resources::call::Call;
use crate::{auth, resources};

/// A request whose headers have been judged, and whose body is yet to be read.
pub(crate) struct Exchange {
    account: Arc<Account>,
    began: Instant,
    /// `None` if the request made no sense.
    subject: Option<(Resource, Action)>,
    authorized: Result<(Request, Option<Confinement>)>,
}

impl Exchange {
    pub(crate) fn begin(account: Arc<Account>, request: Result<Request>) -> Self {
        let began = Instant::now();
        let subject = (request.as_ref().ok()).map(|asked| (asked.resource.clone(), asked.action));
        let authorized = request.and_then(|mut request| {
            auth::authorize(&account, &mut request).map(|confinement| (request, confinement))
        });
        Self {
            account,
            began,
            subject,
            authorized,
        }
    }

    /// Only such a request's body may be kept in memory.
    pub(crate) fn is_authorized(&self) -> bool {
        self.authorized.is_ok()
    }

    pub(crate) async fn answer(
        self,
        body: std::result::Result<Body, RequestError>,
    ) -> Response<Bytes> {
        let server = &self.account.server;
        let is_poll = (self.authorized.as_ref()).is_ok_and(|(request, _)| request.is_poll());
        let result = match (self.authorized, body) {
            (Ok((request, confinement)), Ok(body)) => {
                run(self.account.clone(), request, confinement, body).await
            }
            (Err(error), _) => Err(error),
            (_, Err(error)) => Err(error.into()),
        };
        let reply = result.unwrap_or_else(ApiError::into_reply);
        let (resource, action) = self.subject.unzip();
        let kind = resource.as_ref().map(|resource| resource.kind);
        let record = RequestRecord {
            resource: kind.map_or("unknown", Kind::plural),
            action: action.map_or("unknown", Action::name),
            path: resource.as_ref().map_or(&"", |resource| resource),
            status: reply.status.as_u16(),
            charge: reply.charge,
            took: self.began.elapsed(),
            failure: failure(&reply, kind),
        };
        match is_poll && record.failure.is_none() {
            true => server.record_poll(&record),
            false => server.record(&record),
        }
        reply.into_response(&server.admission.responses)
    }
}

async fn run(
    account: Arc<Account>,
    request: Request,
    confinement: Option<Confinement>,
    body: Body,
) -> Result<Reply> {
    let server = account.server.clone();
    let (action, body) = match request.resource.kind {
        // A part of a file may begin with any byte.
        Kind::Upload => (request.action, body),
        _ => (request.action, body::as_text(&server, body).await?),
    };
    // A write that has happened must be answered, so it is admitted by the size that its answer
    // may reach. A read is judged afterwards, by the real size.
    let responses = &server.admission.responses;
    responses.check(match action {
        Action::Create | Action::Upsert | Action::Replace => body.bytes().len(),
        Action::Patch | Action::Batch | Action::Execute => usize::MAX,
        _ => 0,
    })?;
    let call = Call {
        account,
        request,
        confinement,
        body,
    };
    let reply = resources::answer(call).await?;
    if action.only_reads() {
        (responses.check(reply.body_bytes()))
            .map_err(|busy| ApiError::from(busy).charge(reply.charge))?;
    }
    Ok(reply)
}

/// A missing item or cluster, and the plan that SDKs provoke with a first try, are routine answers.
fn failure(reply: &Reply, kind: Option<Kind>) -> Option<Failure<'_>> {
    let cause = reply.cause.as_deref()?;
    match (reply.status, reply.sub_status) {
        (StatusCode::NOT_FOUND, 0) if matches!(kind, Some(Kind::Item | Kind::Cluster)) => None,
        (StatusCode::BAD_REQUEST, sub_status::NEEDS_PLAN) => None,
        (status, _) if status.is_server_error() => Some(Failure::Fault(cause)),
        _ => Some(Failure::Refusal(cause)),
    }
}
