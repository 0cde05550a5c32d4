//! The query string: OData's options, continuation tokens, and the fields of a signature.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::address::decode;
use crate::error::{Result, TableError, excerpt};
use crate::filter::{self, Filter};
use crate::model::PROPERTIES_MAX;

const OPTIONS_MAX: usize = 64;
const ODATA_OPTIONS: [&str; 4] = ["$filter", "$select", "$top", "$format"];
/// A page has no more entities or tables.
const PAGE_ELEMENTS_MAX: usize = 1000;
/// The version of a token's form. It also keeps the token of an empty text from being empty.
const TOKEN_PREFIX: &str = "1!";

pub(crate) struct Options(Vec<(String, String)>);

impl Options {
    pub(super) fn parse(query: &str) -> Result<Self> {
        let mut options = Self(Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let [Some(name), Some(value)] =
                [name, value].map(|text| Some(decode(&text.replace('+', " "))?.into_owned()))
            else {
                return Err(TableError::invalid("the query string is not UTF-8"));
            };
            let shown = excerpt(&name);
            if name.starts_with('$') && !ODATA_OPTIONS.contains(&&*name) {
                return Err(TableError::unsupported(format_args!(
                    "queries with {shown:?}"
                )));
            }
            if options.get(&name).is_some_and(|earlier| earlier != value) {
                let message = format!("the query string gives {shown:?} two values");
                return Err(TableError::invalid(message));
            }
            if options.0.len() == OPTIONS_MAX {
                let message = format!("the query string has more than {OPTIONS_MAX} options");
                return Err(TableError::invalid(message));
            }
            options.0.push((name, value));
        }
        Ok(options)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    pub(crate) fn filter(&self) -> Result<Filter> {
        filter::parse(self.get("$filter").unwrap_or_default())
    }

    /// The properties to show, each once, unless all are.
    pub(crate) fn selected(&self) -> Result<Option<Vec<String>>> {
        let names = (self.get("$select").unwrap_or_default().split(',')).map(str::trim);
        let mut seen = HashSet::new();
        let names = names.filter(|name| !name.is_empty() && seen.insert(*name));
        // Metadata is written anyway, and a second member of its name would hide it.
        let names = names.filter(|name| !name.starts_with("odata."));
        let names = Vec::from_iter(names.map(String::from));
        if names.len() > PROPERTIES_MAX {
            let message = format!("$select names more than {PROPERTIES_MAX} properties");
            return Err(TableError::invalid(message));
        }
        Ok(Some(names).filter(|_| !seen.is_empty() && !seen.contains("*")))
    }

    /// How many elements the page may have.
    pub(crate) fn top(&self) -> Result<usize> {
        match self.get("$top").map(str::parse::<usize>) {
            None => Ok(PAGE_ELEMENTS_MAX),
            Some(Ok(top @ 1..)) => Ok(top.min(PAGE_ELEMENTS_MAX)),
            Some(_) => Err(TableError::invalid("$top must be a whole number from 1")),
        }
    }

    /// The key or name in the continuation token of this option.
    pub(crate) fn continuation(&self, name: &str) -> Result<Option<String>> {
        let read = |token: &str| {
            let bytes = URL_SAFE_NO_PAD.decode(token.strip_prefix(TOKEN_PREFIX)?);
            String::from_utf8(bytes.ok()?).ok()
        };
        let malformed = || format!("{name} is malformed; pass it exactly as it was given");
        let token = self.get(name).filter(|token| !token.is_empty());
        (token.map(|token| read(token).ok_or_else(|| TableError::invalid(malformed())))).transpose()
    }
}

/// A token holds only a key or a name, so it outlives any write or restart.
pub(crate) fn continuation_token(text: &str) -> String {
    [TOKEN_PREFIX, &URL_SAFE_NO_PAD.encode(text)].concat()
}
