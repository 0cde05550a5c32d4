//! The store's errors as HTTP answers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

pub(crate) struct Failure(lumbung::Error);

impl From<lumbung::Error> for Failure {
    fn from(error: lumbung::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status =
            StatusCode::from_u16(error.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status.is_server_error() {
            // Such a message names files, which are the operator's business.
            eprintln!("{error}");
            return status.into_response();
        }
        let message = match error.unique_conflict() {
            Some(_) => "another member has this email".into(),
            None => error.to_string(),
        };
        let mut response = (status, message).into_response();
        if let Some(wait) = error.retry_after() {
            let seconds = HeaderValue::from(wait.as_secs() + 1);
            response.headers_mut().insert(header::RETRY_AFTER, seconds);
        }
        response
    }
}
