//! An answer, before it is framed as an HTTP response or as a part of a batch's.

use hyper::StatusCode;
use lumbung::Charge;
use serde_json::json;

use crate::error::{Result, TableError};
use crate::odata::Metadata;
use crate::request::Request;

const NO_CONTENT: &str = "return-no-content";
const CONTENT: &str = "return-content";

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    /// In the service's case, which the JavaScript SDK minds within a batch.
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Vec<u8>,
    pub(crate) charge: Charge,
    /// Why it failed, for the log. A failed batch has a status of success.
    pub(crate) error: Option<TableError>,
}

impl Reply {
    pub(crate) fn empty(status: StatusCode) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Vec::new(),
            charge: Charge::ZERO,
            error: None,
        }
    }

    pub(crate) fn with_body(status: StatusCode, content_type: &str, body: Vec<u8>) -> Self {
        let reply = Self::empty(status).header("Content-Type", content_type);
        Self { body, ..reply }
    }

    pub(crate) fn json(status: StatusCode, metadata: Metadata, body: Vec<u8>) -> Self {
        Self::with_body(status, metadata.content_type(), body)
    }

    /// The answer to a request that has made something, which it shows unless that is declined.
    pub(crate) fn created(
        request: &Request,
        body: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let preference = (request.headers.get("prefer")).and_then(|given| {
            [NO_CONTENT, CONTENT]
                .into_iter()
                .find(|known| given == known)
        });
        let reply = match preference {
            Some(NO_CONTENT) => Self::empty(StatusCode::NO_CONTENT),
            _ => Self::json(StatusCode::CREATED, request.metadata, body()?),
        };
        Ok(reply.header_if("Preference-Applied", preference))
    }

    pub(crate) fn of_error(error: TableError) -> Self {
        let code = format!("{:?}", error.code);
        let message = json!({"lang": "en-US", "value": error.message});
        let body = json!({"odata.error": {"code": code, "message": message}});
        let wait_millis = error.retry_after.map(|wait| wait.as_millis());
        let reply = Self::json(
            error.code.status(),
            Metadata::Minimal,
            body.to_string().into(),
        )
        .header("x-ms-error-code", code)
        .header_if(
            "Retry-After",
            wait_millis.map(|wait| wait.div_ceil(1000).to_string()),
        )
        .header_if(
            "x-ms-retry-after-ms",
            wait_millis.map(|wait| wait.to_string()),
        );
        Self {
            charge: error.charge,
            error: Some(error),
            ..reply
        }
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn header_if(self, name: &'static str, value: Option<impl Into<String>>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub(crate) fn charge(self, charge: Charge) -> Self {
        Self { charge, ..self }
    }
}
