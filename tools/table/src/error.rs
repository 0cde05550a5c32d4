//! A request's failure, with the service's error codes.

use std::fmt::Display;
use std::time::Duration;

use hyper::StatusCode;
use lumbung::{Charge, ErrorKind};
use lumbung_cluster::Refusal;
use lumbung_server::RequestError;

pub(crate) type Result<T> = std::result::Result<T, TableError>;

/// How long a client should stay away from a server that is full.
const BUSY_RETRY_AFTER: Duration = Duration::from_millis(100);
/// How much of a caller's text a message repeats.
const EXCERPT_BYTES_MAX: usize = 120;

/// The service's words, where SDKs or programs look for them in a message.
pub(crate) mod phrase {
    pub(crate) const INVALID_URL: &str = "Request url is invalid.";
    pub(crate) const INVALID_VALUE: &str = "One of the input values is invalid.";
    pub(crate) const EMPTY_KEY: &str = "PartitionKey/RowKey cannot be empty.";
}

/// Each is sent under its name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    CommandsInBatchActOnDifferentPartitions,
    DuplicatePropertiesSpecified,
    EntityTooLarge,
    InvalidDuplicateRow,
    InvalidHeaderValue,
    InvalidInput,
    MissingRequiredHeader,
    OutOfRangeInput,
    PropertiesNeedValue,
    PropertyNameInvalid,
    PropertyNameTooLong,
    TooManyProperties,
    UnsupportedHeader,
    XMethodIncorrectValue,
    XMethodNotUsingPost,
    NoAuthenticationInformation,
    AuthenticationFailed,
    AuthorizationFailure,
    AuthorizationPermissionMismatch,
    AuthorizationProtocolMismatch,
    AuthorizationResourceTypeMismatch,
    AuthorizationServiceMismatch,
    AuthorizationSourceIPMismatch,
    Forbidden,
    ResourceNotFound,
    MethodNotAllowed,
    OperationTimedOut,
    EntityAlreadyExists,
    TableAlreadyExists,
    UpdateConditionNotSatisfied,
    RequestBodyTooLarge,
    AtomFormatNotSupported,
    TooManyRequests,
    InternalError,
    NotImplemented,
    ServerBusy,
}

impl Code {
    pub(crate) fn status(self) -> StatusCode {
        match self {
            Self::CommandsInBatchActOnDifferentPartitions
            | Self::DuplicatePropertiesSpecified
            | Self::EntityTooLarge
            | Self::InvalidDuplicateRow
            | Self::InvalidHeaderValue
            | Self::InvalidInput
            | Self::MissingRequiredHeader
            | Self::OutOfRangeInput
            | Self::PropertiesNeedValue
            | Self::PropertyNameInvalid
            | Self::PropertyNameTooLong
            | Self::TooManyProperties
            | Self::UnsupportedHeader
            | Self::XMethodIncorrectValue
            | Self::XMethodNotUsingPost => StatusCode::BAD_REQUEST,
            Self::NoAuthenticationInformation => StatusCode::UNAUTHORIZED,
            Self::AuthenticationFailed
            | Self::AuthorizationFailure
            | Self::AuthorizationPermissionMismatch
            | Self::AuthorizationProtocolMismatch
            | Self::AuthorizationResourceTypeMismatch
            | Self::AuthorizationServiceMismatch
            | Self::AuthorizationSourceIPMismatch
            | Self::Forbidden => StatusCode::FORBIDDEN,
            Self::ResourceNotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::OperationTimedOut => StatusCode::REQUEST_TIMEOUT,
            Self::EntityAlreadyExists | Self::TableAlreadyExists => StatusCode::CONFLICT,
            Self::UpdateConditionNotSatisfied => StatusCode::PRECONDITION_FAILED,
            Self::RequestBodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::AtomFormatNotSupported => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::NotImplemented => StatusCode::NOT_IMPLEMENTED,
            Self::ServerBusy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// A caller's text goes into `message` in double quotes, which keeps it out of the log.
    pub(crate) fn because(self, message: impl Display) -> TableError {
        TableError {
            code: self,
            message: message.to_string(),
            charge: Charge::ZERO,
            retry_after: None,
            operation: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TableError {
    pub(crate) code: Code,
    pub(crate) message: String,
    pub(crate) charge: Charge,
    pub(crate) retry_after: Option<Duration>,
    /// The place of the operation that has failed, among those of its request.
    pub(crate) operation: Option<usize>,
}

impl TableError {
    pub(crate) fn invalid(message: impl Display) -> Self {
        Code::InvalidInput.because(message)
    }

    /// `what` is a plural.
    pub(crate) fn unsupported(what: impl Display) -> Self {
        Code::NotImplemented.because(format_args!("{what} are not supported by Lumbung"))
    }

    pub(crate) fn charge(self, charge: Charge) -> Self {
        Self { charge, ..self }
    }

    pub(crate) fn in_operation(self, place: usize) -> Self {
        Self {
            operation: Some(place),
            ..self
        }
    }

    /// Whether the server, and not the request, is to blame.
    pub(crate) fn is_fault(&self) -> bool {
        matches!(self.code, Code::InternalError | Code::ServerBusy)
    }
}

/// The beginning of a text that may be long.
pub(crate) fn excerpt(text: &str) -> &str {
    text.split_at(text.floor_char_boundary(EXCERPT_BYTES_MAX)).0
}

impl From<lumbung::Error> for TableError {
    fn from(error: lumbung::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::WrongPartitionKey => Code::InvalidInput,
            ErrorKind::ReadOnly | ErrorKind::PartitionFull => Code::Forbidden,
            ErrorKind::NotFound | ErrorKind::OwnerNotFound => Code::ResourceNotFound,
            ErrorKind::Interrupted => Code::OperationTimedOut,
            ErrorKind::Conflict => Code::EntityAlreadyExists,
            ErrorKind::PreconditionFailed => Code::UpdateConditionNotSatisfied,
            ErrorKind::TooLarge => Code::EntityTooLarge,
            ErrorKind::Throttled => Code::TooManyRequests,
            // Nothing was changed, and SDKs send the request again.
            ErrorKind::Retry | ErrorKind::Closed => Code::ServerBusy,
            _ => Code::InternalError,
        };
        Self {
            charge: error.charge(),
            retry_after: error.retry_after(),
            ..code.because(error)
        }
    }
}

impl From<RequestError> for TableError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Busy(_) | RequestError::KeyBusy(_) => Self {
                retry_after: Some(BUSY_RETRY_AFTER),
                ..Code::TooManyRequests.because(error)
            },
            RequestError::BodyTooLarge => Code::RequestBodyTooLarge.because(format_args!(
                "an entity or a batch may have {} bytes; send less at once",
                lumbung::ITEM_BYTES_MAX
            )),
            RequestError::BodyTimeout(_) => Code::OperationTimedOut.because(error),
            RequestError::BodyIncomplete(_) => Self::invalid(error),
            RequestError::Cluster(Refusal::Unknown(_)) => Code::OperationTimedOut.because(error),
            RequestError::Cluster(_) => Code::ServerBusy.because(error),
            RequestError::ReadOnlyRegion(_) => Code::Forbidden.because(error),
            RequestError::Panicked(_) => Code::InternalError.because(error),
        }
    }
}
