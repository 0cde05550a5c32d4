//! The languages that text can be analysed in.

use std::fmt;
use std::str::FromStr;

use lumbung_json::excerpt;
use serde::{Deserialize, Serialize};

/// Decides how words are stemmed, and which are stop words. It is spelled as its code, like `en-US`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
#[non_exhaustive]
pub enum Language {
    /// `en-US`, the only one with stop words.
    #[default]
    English,
    /// `fr-FR`
    French,
    /// `de-DE`
    German,
    /// `it-IT`
    Italian,
    /// `pt-PT`
    Portuguese,
    /// `pt-BR`
    BrazilianPortuguese,
    /// `es-ES`
    Spanish,
}

/// A code that names no [`Language`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unsupported language \"{}\"; use one of {}", excerpt(.0), Language::ALL.map(Language::code).join(", "))]
pub struct UnknownLanguage(String);

impl Language {
    /// Every language.
    pub const ALL: [Self; 7] = [
        Self::English,
        Self::French,
        Self::German,
        Self::Italian,
        Self::Portuguese,
        Self::BrazilianPortuguese,
        Self::Spanish,
    ];

    /// Its name in a full-text policy.
    pub fn code(self) -> &'static str {
        match self {
            Self::English => "en-US",
            Self::French => "fr-FR",
            Self::German => "de-DE",
            Self::Italian => "it-IT",
            Self::Portuguese => "pt-PT",
            Self::BrazilianPortuguese => "pt-BR",
            Self::Spanish => "es-ES",
        }
    }
}

impl FromStr for Language {
    type Err = UnknownLanguage;

    fn from_str(code: &str) -> Result<Self, UnknownLanguage> {
        let is_named = |language: &Self| language.code().eq_ignore_ascii_case(code);
        let named = Self::ALL.into_iter().find(is_named);
        named.ok_or_else(|| UnknownLanguage(code.into()))
    }
}

impl TryFrom<String> for Language {
    type Error = UnknownLanguage;

    fn try_from(code: String) -> Result<Self, UnknownLanguage> {
        code.parse()
    }
}

impl From<Language> for &str {
    fn from(language: Language) -> Self {
        language.code()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}
