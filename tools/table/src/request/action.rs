//! What a request asks for, by its method, its resource and its conditions.

use hyper::{HeaderMap, Method};

use super::address::Resource;
use super::headers::header;
use crate::error::{Code, Result};
use crate::model::{Etag, Key};

pub(crate) enum Action {
    ListTables,
    ReadTable(String),
    CreateTable,
    DeleteTable(String),
    Query(String),
    Read(String, Key),
    Write(String, Write),
    /// Writes only.
    Batch,
}

pub(crate) struct Write {
    pub(crate) verb: Verb,
    /// An insert has its keys in its body.
    pub(crate) key: Option<Key>,
    pub(crate) condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Insert,
    Replace,
    Merge,
    Delete,
}

/// What `If-Match` asks of the stored entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    /// Nothing, which makes an upsert of a replace or a merge.
    None,
    Exists,
    /// `None` for a text that is no entity's etag.
    HasEtag(Option<Etag>),
}

impl Action {
    pub(super) fn of(method: &Method, resource: Resource, headers: &HeaderMap) -> Result<Self> {
        let write = |table, verb, key| Ok(Self::Write(table, Write::of(verb, key, headers)?));
        match (meant_method(method, headers)?, resource) {
            ("GET", Resource::Tables) => Ok(Self::ListTables),
            ("POST", Resource::Tables) => Ok(Self::CreateTable),
            ("GET", Resource::Table(name)) => Ok(Self::ReadTable(name)),
            ("DELETE", Resource::Table(name)) => Ok(Self::DeleteTable(name)),
            ("GET", Resource::Entities(table)) => Ok(Self::Query(table)),
            ("POST", Resource::Entities(table)) => write(table, Verb::Insert, None),
            ("GET", Resource::Entity(table, key)) => Ok(Self::Read(table, key)),
            ("PUT", Resource::Entity(table, key)) => write(table, Verb::Replace, Some(key)),
            ("PATCH" | "MERGE", Resource::Entity(table, key)) => {
                write(table, Verb::Merge, Some(key))
            }
            ("DELETE", Resource::Entity(table, key)) => write(table, Verb::Delete, Some(key)),
            ("POST", Resource::Batch) => Ok(Self::Batch),
            _ => Err(Code::MethodNotAllowed.because("the resource does not take this method")),
        }
    }

    /// Whether it changes nothing, whatever its body holds.
    pub(crate) fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::ListTables | Self::ReadTable(_) | Self::Query(_) | Self::Read(..)
        )
    }

    /// The kind of thing that it addresses and what it does, for the metrics and the log.
    pub(crate) fn names(&self) -> (&'static str, &'static str) {
        match self {
            Self::ListTables => ("tables", "list"),
            Self::ReadTable(_) => ("tables", "read"),
            Self::CreateTable => ("tables", "create"),
            Self::DeleteTable(_) => ("tables", "delete"),
            Self::Query(_) => ("entities", "query"),
            Self::Read(..) => ("entities", "read"),
            Self::Write(_, write) => ("entities", write.name()),
            Self::Batch => ("entities", "batch"),
        }
    }
}

impl Write {
    fn of(verb: Verb, key: Option<Key>, headers: &HeaderMap) -> Result<Self> {
        // To pass over it would overwrite what the client means to spare.
        if verb != Verb::Insert && headers.contains_key("if-none-match") {
            let message = "If-None-Match is not supported; to write only a new entity, insert it";
            return Err(Code::UnsupportedHeader.because(message));
        }
        let condition = match (verb, header(headers, "if-match")?) {
            (Verb::Delete, None) => {
                let message = "a delete needs If-Match, with an etag or *";
                return Err(Code::MissingRequiredHeader.because(message));
            }
            (Verb::Insert, _) | (_, None) => Condition::None,
            (_, Some("*")) => Condition::Exists,
            (_, Some(etag)) => Condition::HasEtag(Etag::parse(etag)),
        };
        Ok(Self {
            verb,
            key,
            condition,
        })
    }

    fn name(&self) -> &'static str {
        match (self.verb, self.condition) {
            (Verb::Insert, _) => "insert",
            (Verb::Delete, _) => "delete",
            (_, Condition::None) => "upsert",
            (Verb::Replace, _) => "replace",
            (Verb::Merge, _) => "merge",
        }
    }
}

/// SDKs that take a server for Cosmos DB send a merge as a POST that names it.
fn meant_method<'a>(method: &'a Method, headers: &'a HeaderMap) -> Result<&'a str> {
    match header(headers, "x-http-method")? {
        None => Ok(method.as_str()),
        Some(_) if method != Method::POST => {
            Err(Code::XMethodNotUsingPost.because("X-HTTP-Method goes only with POST"))
        }
        Some(meant @ ("MERGE" | "PATCH" | "PUT" | "DELETE")) => Ok(meant),
        Some(_) => {
            let message = "X-HTTP-Method must be MERGE, PATCH, PUT or DELETE";
            Err(Code::XMethodIncorrectValue.because(message))
        }
    }
}
