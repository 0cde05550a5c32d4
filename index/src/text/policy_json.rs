//! Reads a full-text policy from Cosmos DB's JSON, in which null means unset.
//!
//! The service also has settings for analysis. Those that describe ours are accepted and not kept,
//! so that a policy read from the service can be used here.

use lumbung_search::text::Language;
use serde::Deserialize;

use super::policy::{FullTextPath, FullTextPolicy};

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a full-text policy"
)]
pub(super) struct PolicyJson {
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
pub(super) struct PathJson {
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
