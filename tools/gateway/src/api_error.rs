//! A request's failure, with the service's status codes and error body.

use std::fmt::Display;
use std::time::Duration;

use hyper::StatusCode;
use lumbung::{Charge, ErrorKind};
use lumbung_cluster::Refusal;
use lumbung_server::RequestError;
use serde_json::json;

use crate::quirks::{phrase, phrase_for};
use crate::reply::{Reply, status_code};

pub(crate) type Result<T> = std::result::Result<T, ApiError>;

/// How long a client should stay away from a gateway that is full.
const BUSY_RETRY_AFTER: Duration = Duration::from_millis(100);

/// The sub-statuses that the gateway itself gives. The store's errors bring their own.
pub(crate) mod sub_status {
    pub(crate) const WRITE_FORBIDDEN: u16 = 3;
    pub(crate) const STALE_NAME_CACHE: u16 = 1000;
    pub(crate) const RANGE_GONE: u16 = 1002;
    pub(crate) const SESSION_NOT_REACHED: u16 = 1002;
    pub(crate) const OWNER_NOT_FOUND: u16 = 1003;
    pub(crate) const NEEDS_PLAN: u16 = 1004;
    pub(crate) const CONTAINER_RECREATED: u16 = 1024;
    pub(crate) const THROTTLED: u16 = 3200;
    pub(crate) const ANSWER_TOO_LARGE: u16 = 3402;
    /// The SDKs' `MalformedContinuationToken`. They pass it on, where they would retry a 410.
    pub(crate) const UNUSABLE_TOKEN: u16 = 20007;
    /// Between nodes only: a permission names an item, which the catalog's shard does not have.
    pub(crate) const NEEDS_CANDIDATES: u16 = 65_000;
}

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) sub_status: u16,
    pub(crate) message: String,
    /// Whether a script wrote part of the message, which may then hold anything.
    pub(crate) is_from_script: bool,
    pub(crate) charge: Charge,
    pub(crate) retry_after: Option<Duration>,
    /// The body's `additionalErrorInfo`.
    pub(crate) plan: Option<String>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            status,
            sub_status: 0,
            message: message.to_string(),
            is_from_script: false,
            charge: Charge::ZERO,
            retry_after: None,
            plan: None,
        }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Clients retry a 5xx, so what is not supported is a 400. `what` is a plural.
    pub(crate) fn unsupported(what: impl Display) -> Self {
        Self::invalid(format!("{what} are not supported by Lumbung"))
    }

    /// Of one operation among others, which a writer that was deposed may or may not have stored.
    pub(crate) fn of_operation(error: lumbung::Error) -> Self {
        match error.kind() {
            ErrorKind::Fenced => RequestError::from(Refusal::Unknown(error.to_string())).into(),
            _ => error.into(),
        }
    }

    pub(crate) fn malformed_token() -> Self {
        let message = format!(
            "{} It is malformed, or comes from another read; pass it exactly as it was given, with the same query",
            phrase::INVALID_TOKEN
        );
        Self::invalid(message).sub_status(sub_status::UNUSABLE_TOKEN)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// `what` is something that the request's credential does not allow.
    pub(crate) fn forbidden(what: impl Display) -> Self {
        Self::new(
            StatusCode::FORBIDDEN,
            format!("{} They do not cover {what}", phrase::FORBIDDEN),
        )
    }

    pub(crate) fn unauthorized(message: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("the gateway failed: {cause}"),
        )
    }

    pub(crate) fn sub_status(self, sub_status: u16) -> Self {
        Self { sub_status, ..self }
    }

    pub(crate) fn charge(self, charge: Charge) -> Self {
        Self { charge, ..self }
    }

    /// Turns a missing resource into a missing owner of the one that was asked for.
    pub(crate) fn of_owner(self) -> Self {
        match self.status {
            StatusCode::NOT_FOUND => self.sub_status(sub_status::OWNER_NOT_FOUND),
            _ => self,
        }
    }

    /// Whether it reveals the state of an item, and so carries a session token as a success does.
    pub(crate) fn reveals_item_state(&self) -> bool {
        matches!(
            (self.status.as_u16(), self.sub_status),
            (404 | 409 | 412, 0)
        )
    }

    /// Whether SDKs send the operation again by themselves.
    pub(crate) fn is_retried(&self) -> bool {
        matches!(
            (self.status.as_u16(), self.sub_status),
            (408 | 429 | 449 | 503, _) | (413, sub_status::ANSWER_TOO_LARGE)
        )
    }

    pub(crate) fn into_reply(self) -> Reply {
        let mut body = json!({"code": code_name(self.status), "message": self.message});
        if let (Some(plan), Some(members)) = (self.plan.as_deref(), body.as_object_mut()) {
            members.insert("additionalErrorInfo".into(), plan.into());
        }
        let mut reply = Reply::json(self.status, &body).charge(self.charge);
        let cause = match self.is_from_script {
            true => "a script failed; only the client is told why".into(),
            false => self.message,
        };
        (reply.sub_status, reply.cause) = (self.sub_status, Some(cause));
        reply.header_if(
            "x-ms-retry-after-ms",
            self.retry_after.map(|wait| wait.as_millis()),
        )
    }
}

impl From<lumbung::Error> for ApiError {
    fn from(error: lumbung::Error) -> Self {
        let message = match phrase_for(&error) {
            Some(phrase) => format!("{phrase} Cause: {error}"),
            None => error.to_string(),
        };
        Self {
            sub_status: match error.kind() {
                ErrorKind::TokenExpired => sub_status::UNUSABLE_TOKEN,
                _ => error.sub_status(),
            },
            // A user-defined function fails its query, whose error then names it.
            is_from_script: error.kind() == ErrorKind::Script || message.contains("udf."),
            charge: error.charge(),
            retry_after: error.retry_after(),
            ..Self::new(status_code(error.status()), message)
        }
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Busy(_) | RequestError::KeyBusy(_) => Self {
                retry_after: Some(BUSY_RETRY_AFTER),
                ..Self::new(StatusCode::TOO_MANY_REQUESTS, error).sub_status(sub_status::THROTTLED)
            },
            RequestError::BodyTooLarge => {
                let message = format!(
                    "{} An item or a batch may have {} bytes; send less at once",
                    phrase::TOO_LARGE,
                    lumbung::ITEM_BYTES_MAX
                );
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
            }
            RequestError::BodyTimeout(_) => Self::new(StatusCode::REQUEST_TIMEOUT, error),
            RequestError::BodyIncomplete(_) => Self::invalid(error),
            // SDKs send a write again after a 503, and never after a 408.
            RequestError::Cluster(Refusal::Unavailable(_)) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
            }
            RequestError::Cluster(Refusal::Unknown(_)) => {
                Self::new(StatusCode::REQUEST_TIMEOUT, error)
            }
            RequestError::Cluster(Refusal::AheadOfWriter) => {
                Self::not_found(error).sub_status(sub_status::SESSION_NOT_REACHED)
            }
            RequestError::ReadOnlyRegion(_) => {
                Self::new(StatusCode::FORBIDDEN, error).sub_status(sub_status::WRITE_FORBIDDEN)
            }
            RequestError::Panicked(_) => Self::internal(error),
        }
    }
}

/// The name that .NET gives the status.
fn code_name(status: StatusCode) -> String {
    match (status.as_u16(), status.canonical_reason()) {
        (413, _) => "RequestEntityTooLarge".into(),
        (449, _) => "RetryWith".into(),
        (_, Some(reason)) => reason.replace(' ', ""),
        (code, None) => code.to_string(),
    }
}
