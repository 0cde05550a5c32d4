//! A request, alone or within a batch: what it asks for, and in which form it wants the answer.

mod action;
mod address;
mod headers;
mod options;

use hyper::header::{ACCEPT, HOST};
use hyper::{HeaderMap, Method, Uri};

pub(crate) use self::action::{Action, Condition, Verb};
use self::address::Address;
pub(crate) use self::address::check_table_name;
use self::headers::{header, metadata_of};
pub(crate) use self::options::{Options, continuation_token};
use crate::error::{Result, TableError};
use crate::odata::Metadata;

pub(crate) struct Request {
    /// As it was sent and signed.
    pub(crate) method: Method,
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    /// The account that the path names, if it names one.
    pub(crate) account_in_path: Option<String>,
    pub(crate) action: Action,
    pub(crate) options: Options,
    pub(crate) metadata: Metadata,
}

impl Request {
    pub(crate) fn new(method: Method, uri: Uri, headers: HeaderMap) -> Result<Self> {
        let options = Options::parse(uri.query().unwrap_or_default())?;
        if options.get("comp").is_some() {
            let what = "access policies, service properties and service statistics";
            return Err(TableError::unsupported(what));
        }
        let Address { account, resource } = Address::parse(uri.path())?;
        let format = options
            .get("$format")
            .or(header(&headers, ACCEPT.as_str())?);
        Ok(Self {
            action: Action::of(&method, resource, &headers)?,
            metadata: metadata_of(format.unwrap_or_default())?,
            account_in_path: account,
            method,
            uri,
            headers,
            options,
        })
    }

    pub(crate) fn header(&self, name: &str) -> Result<Option<&str>> {
        header(&self.headers, name)
    }

    /// The host and port that the client has addressed.
    pub(crate) fn authority(&self) -> &str {
        let host = || self.headers.get(HOST)?.to_str().ok();
        let authority = self.uri.authority().map(|found| found.as_str());
        authority.or_else(host).unwrap_or("localhost")
    }
}
