//! What a path addresses, and the name under which that is signed.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use hyper::Uri;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::api_error::{ApiError, Result};

const LINK_BYTES_USUAL: usize = 128;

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
    /// This and the rest are Lumbung's own, for the data explorer.
    Activity,
    Cluster,
    /// The LSM tree of a physical partition.
    Tree,
    Upload,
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
            (Self::Account, "activity") => Self::Activity,
            (Self::Account, "cluster") => Self::Cluster,
            (Self::Container, "trees") => Self::Tree,
            (Self::Container, "uploads") => Self::Upload,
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
            Self::Activity => "activity",
            Self::Cluster => "clusters",
            Self::Tree => "trees",
            Self::Upload => "uploads",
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
    /// The path's segments, decoded, with one slash between each two.
    link: Arc<str>,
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
        Self::of_segments(segments_of(path).map(|segment| {
            (percent_decode_str(segment).decode_utf8()).map_err(|_| {
                ApiError::invalid("the path is not UTF-8 once its escapes are decoded")
            })
        }))
    }

    /// A link in a body is a path without escapes.
    pub(crate) fn of_link(link: &str) -> Result<Self> {
        Self::of_segments(segments_of(link).map(|segment| Ok(segment.into())))
    }

    /// A kind's word, an id, a kind's word, and so on. None is empty.
    pub(crate) fn of_segments<'a>(
        segments: impl Iterator<Item = Result<Cow<'a, str>>>,
    ) -> Result<Self> {
        let (mut kind, mut is_feed) = (Kind::Account, false);
        let mut link = String::with_capacity(LINK_BYTES_USUAL);
        for segment in segments {
            let segment = segment?;
            // A slash would give two paths one signed link, and no name or id has one.
            if segment.contains('/') {
                return Err(ApiError::invalid("a name or an id cannot contain '/'"));
            }
            is_feed = !is_feed;
            if is_feed {
                kind = kind.child(&segment)?;
            }
            link.extend([if link.is_empty() { "" } else { "/" }, &segment]);
        }
        if kind == Kind::LogicalPartition && !link.ends_with("/partitionkeydelete") {
            return Err(ApiError::unsupported(
                "operations other than partitionkeydelete",
            ));
        }
        Ok(Self {
            kind,
            is_feed,
            is_by_rid: kind == Kind::Offer
                || segments_of(&link).nth(1).is_some_and(is_database_rid),
            link: link.into(),
        })
    }

    /// A path that [parses](Self::parse) to it.
    pub(super) fn to_uri(&self) -> Uri {
        let segments = segments_of(&self.link)
            .map(|segment| utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string());
        // One that is too long for a URI can name nothing, and neither does this.
        (format!("/{}", Vec::from_iter(segments).join("/")).parse())
            .unwrap_or_else(|_| Uri::from_static("/too-long"))
    }

    /// The name or `_rid` of the database on the path.
    pub(crate) fn database(&self) -> &str {
        segments_of(&self.link).nth(1).unwrap_or("")
    }

    /// The name or `_rid` of the container on the path.
    pub(crate) fn container(&self) -> &str {
        segments_of(&self.link).nth(3).unwrap_or("")
    }

    /// The id or `_rid` of the user on the path.
    pub(crate) fn user(&self) -> &str {
        self.container()
    }

    /// The id or `_rid` of the resource itself, unless it is a feed.
    pub(crate) fn id(&self) -> &str {
        split_last(&self.link).1
    }

    /// Whether the path ends in the one of these two names that it goes by.
    pub(crate) fn is(&self, id: &str, rid: &str) -> bool {
        self.id() == if self.is_by_rid { rid } else { id }
    }

    /// Each pair of resource type and link that SDKs sign for this path, the usual one first.
    pub(crate) fn signed_names(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let (owner, last) = split_last(&self.link);
        let (types, link) = match (self.kind, self.is_feed) {
            (Kind::LogicalPartition, _) => {
                ([Some("partitionkey"), Some("colls")], split_last(owner).0)
            }
            (_, true) => ([Some(last), None], owner),
            (_, false) => ([Some(split_last(owner).1), None], &*self.link),
        };
        types.into_iter().flatten().flat_map(move |word| {
            let last_rid = (self.is_by_rid).then(|| split_last(link).1.to_lowercase().into());
            (last_rid.into_iter().chain([link.into()])).map(move |link| (word, link))
        })
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every request is recorded, and escaping goes character by character.
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\'' | b'\\');
        match self.link.bytes().all(is_plain) {
            true => write!(formatter, "/{}", self.link),
            false => write!(formatter, "/{}", self.link.escape_debug()),
        }
    }
}

fn segments_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// All but the last segment, and the last.
fn split_last(link: &str) -> (&str, &str) {
    link.rsplit_once('/').unwrap_or(("", link))
}

/// Four bytes in base64, with `-` for `/`.
pub(crate) fn is_database_rid(id: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+-".contains(&byte);
    id.strip_suffix("==")
        .is_some_and(|digits| digits.len() == 6 && digits.bytes().all(is_digit))
}
