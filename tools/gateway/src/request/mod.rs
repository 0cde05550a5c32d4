//! Turns an HTTP request into one resource and one action.

mod binary_json;
pub(crate) mod body;
pub(crate) mod headers;
pub(crate) mod resource;

use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};

use self::headers::Headers;
use self::resource::{Kind, Resource};
use crate::api_error::{ApiError, Result};

/// All of a request but its body, which is read only once the request is authorised.
pub(crate) struct Request {
    pub(crate) resource: Resource,
    pub(crate) action: Action,
    pub(crate) method: Method,
    pub(crate) headers: Headers,
    /// The host and port that an HTTP/2 client called. HTTP/1.1 has them in a header.
    pub(crate) authority: Option<Authority>,
}

/// What is to be done. The first five address one resource, and the others a feed of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Read,
    Replace,
    Patch,
    Delete,
    Execute,
    List,
    Changes,
    Plan,
    Query,
    Batch,
    Upsert,
    Create,
}

impl Request {
    pub(crate) fn parse(parts: Parts) -> Result<Self> {
        let (resource, headers) = (Resource::parse(&parts.uri)?, Headers::new(parts.headers));
        Ok(Self {
            action: Action::of(&parts.method, &resource, &headers)?,
            resource,
            method: parts.method,
            headers,
            authority: parts.uri.into_parts().authority,
        })
    }

    /// The error of an action that the resource does not have.
    pub(crate) fn not_allowed(&self) -> ApiError {
        let message = format!(
            "there is no {} of {}",
            self.action.name(),
            self.resource.kind.plural()
        );
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)
    }
}

impl Action {
    fn of(method: &Method, resource: &Resource, headers: &Headers) -> Result<Self> {
        Ok(match (method, resource.is_feed) {
            (&Method::POST, _) if resource.kind == Kind::LogicalPartition => Self::Delete,
            (&Method::GET | &Method::HEAD, false) => Self::Read,
            (&Method::PUT, false) => Self::Replace,
            (&Method::PATCH, false) => Self::Patch,
            (&Method::DELETE, false) => Self::Delete,
            (&Method::POST, false) => Self::Execute,
            (&Method::GET, true) if headers.has("a-im") => Self::Changes,
            (&Method::GET, true) => Self::List,
            (&Method::POST, true) if headers.flag("x-ms-cosmos-is-query-plan-request") => {
                Self::Plan
            }
            (&Method::POST, true) if headers.is_query() => Self::Query,
            (&Method::POST, true) if headers.flag("x-ms-cosmos-is-batch-request") => Self::Batch,
            (&Method::POST, true) if headers.flag("x-ms-documentdb-is-upsert") => Self::Upsert,
            (&Method::POST, true) => Self::Create,
            _ => {
                let message = format!("{method} has no meaning on this path");
                return Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message));
            }
        })
    }

    pub(crate) fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Read | Self::List | Self::Changes | Self::Plan | Self::Query
        )
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Replace => "replace",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::Execute => "execute",
            Self::List => "list",
            Self::Changes => "changes",
            Self::Plan => "plan",
            Self::Query => "query",
            Self::Batch => "batch",
            Self::Upsert => "upsert",
            Self::Create => "create",
        }
    }
}
