//! A request's headers, as the values that they stand for.

use std::str::FromStr;
use std::sync::Arc;

use hyper::header::HeaderValue;
use hyper::{HeaderMap, StatusCode};
use lumbung::{PartitionKey, Triggers};
use lumbung_cluster::Consistency;

use super::session;
use crate::api_error::{ApiError, Result};
use crate::quirks::Quirk;

pub(crate) const SESSION_TOKEN: &str = "x-ms-session-token";
pub(crate) const CONSISTENCY_LEVEL: &str = "x-ms-consistency-level";
/// Newer SDKs send it in the place of a level.
pub(crate) const READ_STRATEGY: &str = "x-ms-cosmos-read-consistency-strategy";
/// The service's page size where a client states none.
const PAGE_ENTRIES_DEFAULT: usize = 100;
/// Where a client leaves the choice to the server. A page also ends at 4 MiB.
const PAGE_ENTRIES_MAX: usize = 100_000;
const TOKEN_BYTES_MAX: usize = (8 << 10) - 1;

/// Clones share the map until one changes it.
#[derive(Clone)]
pub(crate) struct Headers {
    pub(crate) map: Arc<HeaderMap>,
    /// A resource token's key, which then stands in for the one that the request names.
    confined_key: Option<PartitionKey>,
}

impl Headers {
    pub(super) fn new(map: HeaderMap) -> Self {
        Self {
            map: map.into(),
            confined_key: None,
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.map.get(name).is_some_and(|value| !value.is_empty())
    }

    pub(crate) fn show(&self, quirk: Quirk) -> bool {
        quirk.is_shown_by(&self.map)
    }

    /// An empty header counts as absent.
    pub(crate) fn text(&self, name: &str) -> Result<Option<&str>> {
        let value = self.map.get(name).filter(|value| !value.is_empty());
        (value
            .map(|value| str::from_utf8(value.as_bytes()))
            .transpose())
        .map_err(|_| ApiError::invalid(format!("the header {name} is not UTF-8")))
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.map
            .get(name)
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        (self.text(name)?.map(str::parse).transpose()).map_err(|_| {
            ApiError::invalid(format!(
                "the header {name} is not a whole number in its range"
            ))
        })
    }

    /// The partition key, or a prefix of one.
    pub(crate) fn partition_key(&self) -> Result<Option<PartitionKey>> {
        if let Some(key) = &self.confined_key {
            return Ok(Some(key.clone()));
        }
        let json = self
            .text("x-ms-documentdb-partitionkey")?
            .filter(|&json| json != "[]");
        json.map(|json| self.parse_key(json)).transpose()
    }

    /// A partition key in JSON, as this request's client means it.
    pub(crate) fn parse_key(&self, json: &str) -> Result<PartitionKey> {
        let key = PartitionKey::from_json(json).map_err(ApiError::invalid)?;
        let is_rounded = key.shares_doubles() && self.show(Quirk::SpellsDoublesAsIntegers);
        Ok(if is_rounded { key.to_double() } else { key })
    }

    /// Makes the request name exactly `key`, and no hash bounds: another key can have its hash.
    pub(crate) fn confine_to(&mut self, key: PartitionKey) {
        self.remove("x-ms-start-epk");
        self.remove("x-ms-end-epk");
        self.confined_key = Some(key);
    }

    pub(crate) fn remove(&mut self, name: &str) {
        if self.map.contains_key(name) {
            Arc::make_mut(&mut self.map).remove(name);
        }
    }

    pub(crate) fn insert(&mut self, name: &'static str, value: HeaderValue) {
        Arc::make_mut(&mut self.map).insert(name, value);
    }

    /// The level that a read asks for, if it asks for one.
    pub(crate) fn consistency(&self) -> Result<Option<Consistency>> {
        let name = match self.text(READ_STRATEGY)?.filter(|name| *name != "Default") {
            Some("LatestCommitted" | "GlobalStrong") => Some("Strong"),
            strategy => strategy.or(self.text(CONSISTENCY_LEVEL)?),
        };
        let unknown = || {
            ApiError::invalid(
                "the consistency level must be Strong, BoundedStaleness, Session, ConsistentPrefix or Eventual",
            )
        };
        name.map(|name| Consistency::named(name).ok_or_else(unknown))
            .transpose()
    }

    pub(crate) fn session(&self) -> impl Iterator<Item = session::Part> {
        (self.map.get(SESSION_TOKEN).into_iter()).flat_map(|token| session::parts(token.as_bytes()))
    }

    pub(crate) fn triggers(&self) -> Result<Triggers> {
        let ids = |name| {
            let list = self
                .text(name)?
                .into_iter()
                .flat_map(|list| list.split(','));
            Ok::<_, ApiError>(list.map(|id| id.trim().to_owned()).collect())
        };
        Ok(Triggers {
            pre: ids("x-ms-documentdb-pre-trigger-include")?,
            post: ids("x-ms-documentdb-post-trigger-include")?,
        })
    }

    /// A write must not go ahead without a trigger that it names. `what` is a plural.
    pub(crate) fn check_no_triggers(&self, what: &str) -> Result<()> {
        let error = || ApiError::unsupported(format_args!("triggers on {what}"));
        self.triggers()?.is_empty().then_some(()).ok_or_else(error)
    }

    pub(crate) fn page_entries_max(&self) -> Result<usize> {
        match self.number::<i64>("x-ms-max-item-count")? {
            None => Ok(PAGE_ENTRIES_DEFAULT),
            Some(-1 | 0) => Ok(PAGE_ENTRIES_MAX),
            Some(count) => usize::try_from(count)
                .map(|count| count.min(PAGE_ENTRIES_MAX))
                .map_err(|_| ApiError::invalid("x-ms-max-item-count must be positive, or -1")),
        }
    }

    pub(crate) fn continuation(&self) -> Result<Option<&str>> {
        self.text("x-ms-continuation")
    }

    /// The longest continuation token that the client takes.
    pub(crate) fn continuation_bytes_max(&self) -> Result<usize> {
        let stated = self.number::<usize>("x-ms-documentdb-responsecontinuationtokenlimitinkb")?;
        let stated = stated.filter(|&kibibytes| kibibytes > 0);
        Ok(stated.map_or(TOKEN_BYTES_MAX, |kibibytes| {
            kibibytes.saturating_mul(1024).min(TOKEN_BYTES_MAX)
        }))
    }

    /// Whether the body is a query, in JSON or bare.
    pub(crate) fn is_query(&self) -> bool {
        self.flag("x-ms-documentdb-isquery")
            || self.has_type("application/query+json")
            || self.is_bare_sql()
    }

    pub(crate) fn is_bare_sql(&self) -> bool {
        self.has_type("application/sql")
    }

    fn has_type(&self, media_type: &str) -> bool {
        (self.map.get("content-type"))
            .is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
    }

    /// Whether the client does not want a written item back.
    pub(crate) fn prefers_no_body(&self) -> bool {
        self.map
            .get("prefer")
            .is_some_and(|value| value == "return=minimal")
    }

    /// The etag that a change is conditional on, for the store to check. `*` matches any.
    pub(crate) fn if_match(&self) -> Result<&str> {
        Ok(self.text("if-match")?.unwrap_or("*"))
    }

    /// For users, permissions and offers, whose etags the store does not check. The change must then
    /// be conditional on the state that `etag` was read from.
    pub(crate) fn check_if_match(&self, etag: &str) -> Result<()> {
        let wanted = self.if_match()?;
        if wanted == "*" || wanted.trim_matches('"') == etag.trim_matches('"') {
            return Ok(());
        }
        let message = "the resource has changed since the given etag; read it again";
        Err(ApiError::new(StatusCode::PRECONDITION_FAILED, message))
    }
}
