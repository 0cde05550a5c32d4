//! A request as one resource and one action.

pub(crate) mod binary_json;
pub(crate) mod body;
pub(crate) mod headers;
pub(crate) mod resource;
pub(crate) mod session;

use std::borrow::Cow;

use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method, StatusCode, Uri};
use lumbung_cluster::Forwarded;
use percent_encoding::percent_decode_str;

use self::headers::Headers;
use self::resource::{Kind, Resource};
use crate::api_error::{ApiError, Result};

/// All of a request but its body, which is read only once the request is authorised.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) resource: Resource,
    pub(crate) action: Action,
    pub(crate) method: Method,
    pub(crate) headers: Headers,
    /// Set once its signature has been checked.
    pub(crate) signed_with: Option<Key>,
    /// `/` in direct mode.
    uri: Uri,
    /// Set if another node has forwarded it.
    pub(crate) forwarded: Option<Forwarded>,
}

/// One of the account's keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    ReadWrite,
    ReadOnly,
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
    /// Asks where direct mode serves the feed.
    Resolve,
}

impl Request {
    pub(crate) fn new(method: Method, resource: Resource, headers: HeaderMap) -> Result<Self> {
        let headers = Headers::new(headers);
        Ok(Self {
            action: Action::of(&method, &resource, &headers)?,
            resource,
            method,
            headers,
            signed_with: None,
            uri: Uri::default(),
            forwarded: None,
        })
    }

    pub(crate) fn of_http(parts: Parts) -> Result<Self> {
        let forwarded = parts.extensions.get().copied();
        let request = Self::of_parts(parts.method, parts.uri, parts.headers)?;
        Ok(Self {
            forwarded,
            ..request
        })
    }

    /// Its URI in HTTP, whichever way it came, so that another node can read it.
    pub(crate) fn to_uri(&self) -> Uri {
        match self.uri.path() {
            "/" => self.resource.to_uri(),
            _ => self.uri.clone(),
        }
    }

    pub(crate) fn has_read_only_key(&self) -> bool {
        self.signed_with == Some(Key::ReadOnly)
    }

    pub(crate) fn has_resource_token(&self) -> bool {
        let header = self.headers.text("authorization").ok().flatten();
        header.is_some_and(|header| {
            percent_decode_str(header)
                .decode_utf8_lossy()
                .contains("type=resource")
        })
    }

    fn of_parts(method: Method, uri: Uri, headers: HeaderMap) -> Result<Self> {
        if uri.path().trim_matches('/') != "addresses" || method != Method::GET {
            let request = Self::new(method, Resource::parse(&uri)?, headers)?;
            return Ok(Self { uri, ..request });
        }
        // It is signed as a request to the feed whose addresses it asks for.
        let link = query_parameter(&uri, "$resolveFor")
            .ok_or_else(|| ApiError::invalid("a request for addresses needs $resolveFor"))?;
        let request = Self::new(method, Resource::of_link(&link)?, headers)?;
        let action = Action::Resolve;
        Ok(Self {
            action,
            uri,
            ..request
        })
    }

    /// The host and port that the client called. Clients move to the endpoints that they are
    /// told, so those must be made from this.
    pub(crate) fn authority(&self) -> Result<Authority> {
        let host = self
            .headers
            .text("host")?
            .and_then(|host| host.parse().ok());
        (self.uri.authority().cloned().or(host))
            .ok_or_else(|| ApiError::invalid("the request needs a valid Host header"))
    }

    /// Whether it only watches, as the data explorer does every second.
    pub(crate) fn is_poll(&self) -> bool {
        match self.resource.kind {
            Kind::Activity | Kind::Cluster | Kind::Tree => true,
            Kind::Upload => self.action == Action::Execute,
            _ => self.action == Action::Changes && self.headers.flag("x-lumbung-poll"),
        }
    }

    pub(crate) fn query_parameter(&self, name: &str) -> Option<Cow<'_, str>> {
        query_parameter(&self.uri, name)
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
            Self::Read | Self::List | Self::Changes | Self::Plan | Self::Query | Self::Resolve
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
            Self::Resolve => "resolve",
        }
    }
}

fn query_parameter<'a>(uri: &'a Uri, wanted: &str) -> Option<Cow<'a, str>> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let mut pairs = uri
        .query()?
        .split('&')
        .filter_map(|pair| pair.split_once('='));
    pairs.find_map(|(name, value)| (decode(name) == wanted).then(|| decode(value)))
}
