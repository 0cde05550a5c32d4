//! The full-text policy and indexes as users write them.

use lumbung_search::text::Language;
use serde::{Deserialize, Serialize};

use super::policy_json::{PathJson, PolicyJson};

/// Which paths of a container's items hold text, and in what language. Any other path can be
/// searched too, in the default language.
///
/// It serializes to and from the `fullTextPolicy` of a Cosmos DB container.
///
/// ```
/// # use lumbung_index::text::{FullTextPolicy, Language};
/// let policy = FullTextPolicy::default()
///     .path("/text")
///     .path_in("/titel", Language::German);
/// assert_eq!(serde_json::to_value(&policy)?["fullTextPaths"][1]["language"], "de-DE");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "PolicyJson", rename_all = "camelCase")]
#[non_exhaustive]
pub struct FullTextPolicy {
    /// The language of a path that names none. Unset, it is English.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_language: Option<Language>,
    /// The paths that may have a [`FullTextIndex`].
    #[serde(rename = "fullTextPaths")]
    pub paths: Vec<FullTextPath>,
}

/// One path of a [`FullTextPolicy`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "PathJson")]
#[non_exhaustive]
pub struct FullTextPath {
    /// A path like `/title`, without wildcards or arrays.
    pub path: String,
    /// Its language, if that is not the policy's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
}

/// Asks for an index of the text at one path of the [`FullTextPolicy`].
///
/// ```
/// # use lumbung_index::text::FullTextIndex;
/// assert_eq!(serde_json::to_string(&FullTextIndex::new("/text"))?, r#"{"path":"/text"}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a \"path\"")]
#[non_exhaustive]
pub struct FullTextIndex {
    /// The path.
    pub path: String,
}

impl FullTextPolicy {
    /// Sets the language of the paths that name none.
    #[must_use]
    pub fn default_language(mut self, language: Language) -> Self {
        self.default_language = Some(language);
        self
    }

    /// Adds a path with text in the default language.
    #[must_use]
    pub fn path(self, path: impl Into<String>) -> Self {
        self.with_path(path.into(), None)
    }

    /// Adds a path with text in `language`.
    #[must_use]
    pub fn path_in(self, path: impl Into<String>, language: Language) -> Self {
        self.with_path(path.into(), Some(language))
    }

    fn with_path(mut self, path: String, language: Option<Language>) -> Self {
        self.paths.push(FullTextPath { path, language });
        self
    }
}

impl FullTextIndex {
    /// An index of the text at `path`.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into() }
    }
}
