//! What a path addresses, and the name under which that is signed.

use std::fmt;
use std::sync::Arc;

use hyper::Uri;
use percent_encoding::percent_decode_str;

use crate::api_error::{ApiError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Account,
    Offer,
    Database,
    User,
    Permission,
    Container,
    Item,
    /// All items of one partition key.
    LogicalPartition,
    /// A partition key range, which is a physical partition.
    Range,
    Conflict,
    StoredProcedure,
    Trigger,
    Udf,
}

impl Kind {
    /// The kind that `word` names beneath a resource of this kind.
    fn child(self, word: &str) -> Result<Self> {
        Ok(match (self, word) {
            (Self::Account, "offers") => Self::Offer,
            (Self::Account, "dbs") => Self::Database,
            (Self::Database, "users") => Self::User,
            (Self::Database, "colls") => Self::Container,
            (Self::User, "permissions") => Self::Permission,
            (Self::Container, "docs") => Self::Item,
            (Self::Container, "operations") => Self::LogicalPartition,
            (Self::Container, "pkranges") => Self::Range,
            (Self::Container, "conflicts") => Self::Conflict,
            (Self::Container, "sprocs") => Self::StoredProcedure,
            (Self::Container, "triggers") => Self::Trigger,
            (Self::Container, "udfs") => Self::Udf,
            _ => {
                return Err(ApiError::unsupported(format_args!(
                    "paths with {word:?} beneath {}",
                    self.plural()
                )));
            }
        })
    }

    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Account => "accounts",
            Self::Offer => "offers",
            Self::Database => "databases",
            Self::User => "users",
            Self::Permission => "permissions",
            Self::Container => "containers",
            Self::Item => "items",
            Self::LogicalPartition => "logical partitions",
            Self::Range => "partition key ranges",
            Self::Conflict => "conflicts",
            Self::StoredProcedure => "stored procedures",
            Self::Trigger => "triggers",
            Self::Udf => "user-defined functions",
        }
    }
}

/// One resource, or the feed of all those of a kind that one owner has.
#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) kind: Kind,
    pub(crate) is_feed: bool,
    /// Whether the path holds `_rid`s, not names.
    pub(crate) is_by_rid: bool,
    /// The path, decoded: a kind's word, an id, a kind's word, and so on.
    segments: Arc<[String]>,
}

impl Resource {
    pub(crate) fn parse(uri: &Uri) -> Result<Self> {
        let resource = Self::of_path(uri.path())?;
        match uri.query() {
            // The protocol has no query strings, so this is the rest of an id with a `?`.
            Some(rest) if resource.kind == Kind::Item && !resource.is_feed => {
                Self::of_path(&format!("{}?{rest}", uri.path()))
            }
            _ => Ok(resource),
        }
    }

    fn of_path(path: &str) -> Result<Self> {
        let decode = |segment| match percent_decode_str(segment).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(ApiError::invalid(
                "the path is not UTF-8 once its escapes are decoded",
            )),
        };
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        Self::of_segments(segments.map(decode).collect::<Result<_>>()?)
    }

    /// A link in a body is a path without escapes.
    pub(crate) fn of_link(link: &str) -> Result<Self> {
        let segments = link.split('/').filter(|segment| !segment.is_empty());
        Self::of_segments(segments.map(String::from).collect())
    }

    /// A kind's word, an id, a kind's word, and so on.
    pub(crate) fn of_segments(segments: Vec<String>) -> Result<Self> {
        // A slash would give two paths one signed link, and no name or id has one.
        if segments.iter().any(|segment| segment.contains('/')) {
            return Err(ApiError::invalid("a name or an id cannot contain '/'"));
        }
        let kind =
            (segments.iter().step_by(2)).try_fold(Kind::Account, |kind, word| kind.child(word))?;
        if kind == Kind::LogicalPartition
            && segments
                .last()
                .is_none_or(|last| last != "partitionkeydelete")
        {
            return Err(ApiError::unsupported(
                "operations other than partitionkeydelete",
            ));
        }
        Ok(Self {
            kind,
            is_feed: segments.len() % 2 == 1,
            is_by_rid: kind == Kind::Offer || segments.get(1).is_some_and(|id| is_database_rid(id)),
            segments: segments.into(),
        })
    }

    /// The name or `_rid` of the database on the path.
    pub(crate) fn database(&self) -> &str {
        self.segments.get(1).map_or("", String::as_str)
    }

    /// The name or `_rid` of the container on the path.
    pub(crate) fn container(&self) -> &str {
        self.segments.get(3).map_or("", String::as_str)
    }

    /// The id or `_rid` of the user on the path.
    pub(crate) fn user(&self) -> &str {
        self.segments.get(3).map_or("", String::as_str)
    }

    /// The id or `_rid` of the resource itself, unless it is a feed.
    pub(crate) fn id(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    /// Whether the path ends in the one of these two names that it goes by.
    pub(crate) fn is(&self, id: &str, rid: &str) -> bool {
        self.id() == if self.is_by_rid { rid } else { id }
    }

    /// Each pair of resource type and link that SDKs sign for this path, the usual one first.
    pub(crate) fn signed_names(&self) -> impl Iterator<Item = (&str, String)> {
        let mut words = self.segments.iter().step_by(2).map(String::as_str);
        let (types, unsigned) = match self.kind {
            Kind::LogicalPartition => ([Some("partitionkey"), Some("colls")], 2),
            _ => (
                [words.next_back().or(Some("")), None],
                usize::from(self.is_feed),
            ),
        };
        let (signed, _) = self.segments.split_at(self.segments.len() - unsigned);
        types.into_iter().flatten().flat_map(move |word| {
            let last_rid = signed
                .last()
                .filter(|_| self.is_by_rid)
                .map(|rid| rid.to_lowercase());
            (last_rid.into_iter().chain([signed.join("/")])).map(move |link| (word, link))
        })
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "/{}", self.segments.join("/").escape_debug())
    }
}

/// Four bytes in base64, with `-` for `/`.
pub(crate) fn is_database_rid(id: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+-".contains(&byte);
    id.strip_suffix("==")
        .is_some_and(|digits| digits.len() == 6 && digits.bytes().all(is_digit))
}
