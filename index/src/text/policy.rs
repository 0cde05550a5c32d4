//! The full-text policy and indexes as users write them, in Cosmos DB's JSON.

use lumbung_search::text::Language;
use serde::{Deserialize, Serialize};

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

/// Null means unset. The service also has settings for analysis. Those that describe ours are
/// accepted and not kept, so that a policy read from the service can be used here.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a full-text policy"
)]
struct PolicyJson {
    default_language: Option<String>,
    full_text_paths: Option<Vec<FullTextPath>>,
    package: Option<String>,
    default_spec: Option<PathJson>,
}

/// An entry of `fullTextPaths`, or without a path the `defaultSpec`.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "an object with a \"path\""
)]
struct PathJson {
    path: Option<String>,
    language: Option<String>,
    tokenizer: Option<String>,
    filters: Option<Vec<String>>,
    stop_word_list_kind: Option<String>,
    add_stop_words: Option<Vec<String>>,
    remove_stop_words: Option<Vec<String>>,
}

impl TryFrom<PolicyJson> for FullTextPolicy {
    type Error = String;

    fn try_from(json: PolicyJson) -> Result<Self, String> {
        require("package", json.package.as_deref(), "legacy")?;
        let mut default_language = parse_language(json.default_language.as_deref())?;
        if let Some(spec) = json.default_spec {
            if spec.path.is_some() {
                return Err(fault("a \"path\" in its \"defaultSpec\""));
            }
            let language = spec.checked_language()?;
            if language.zip(default_language).is_some_and(|(a, b)| a != b) {
                return Err(fault("two different default languages"));
            }
            default_language = default_language.or(language);
        }
        Ok(Self {
            default_language,
            paths: json.full_text_paths.unwrap_or_default(),
        })
    }
}

impl TryFrom<PathJson> for FullTextPath {
    type Error = String;

    fn try_from(json: PathJson) -> Result<Self, String> {
        Ok(Self {
            language: json.checked_language()?,
            path: json
                .path
                .ok_or_else(|| fault("an entry without a \"path\""))?,
        })
    }
}

impl PathJson {
    /// Its language, once the other settings are known to change nothing.
    fn checked_language(&self) -> Result<Option<Language>, String> {
        require("tokenizer", self.tokenizer.as_deref(), "word")?;
        require(
            "stopWordListKind",
            self.stop_word_list_kind.as_deref(),
            "extended",
        )?;
        let filters = self.filters.as_ref().filter(|list| !list.is_empty());
        let filters = filters.map(|list| list.join(", "));
        require("filters", filters.as_deref(), "lowercase, stop, stem")?;
        for (name, words) in [
            ("addStopWords", &self.add_stop_words),
            ("removeStopWords", &self.remove_stop_words),
        ] {
            if words.as_ref().is_some_and(|words| !words.is_empty()) {
                return Err(fault(&format!("{name:?}, but the stop words are fixed")));
            }
        }
        parse_language(self.language.as_deref())
    }
}

fn parse_language(code: Option<&str>) -> Result<Option<Language>, String> {
    let language = code.map(str::parse::<Language>).transpose();
    language.map_err(|unsupported| fault(&format!("an {unsupported}")))
}

fn require(name: &str, given: Option<&str>, supported: &str) -> Result<(), String> {
    if given.is_none_or(|given| given.eq_ignore_ascii_case(supported)) {
        return Ok(());
    }
    Err(fault(&format!(
        "an unsupported {name:?}; leave it out, or use: {supported}"
    )))
}

/// Begins as the service's messages do, which the SDKs' tests look for.
pub(super) fn fault(what: &str) -> String {
    format!("the full-text policy contains {what}")
}
