//! Checks a full-text policy, and compiles it for writes and queries.

use lumbung_json::{Path, Step, display_path, excerpt};
use lumbung_search::text::{ANALYZER_VERSION, Language};
use xxhash_rust::xxh3::Xxh3;

use super::policy::{FullTextIndex, FullTextPolicy, fault};
use crate::policy_path::member_path;

/// A path of a full-text policy, compiled.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextField {
    /// Where the text is.
    pub path: Path,
    /// How it is analysed.
    pub language: Language,
    /// Whether it has an index.
    pub is_indexed: bool,
}

impl TextField {
    /// The paths of `policy`, in order. A stored definition is never judged again, so this leaves
    /// out what [`check_policy`] would refuse.
    pub fn compile(policy: Option<&FullTextPolicy>, indexes: &[FullTextIndex]) -> Vec<Self> {
        let Some(policy) = policy else {
            return Vec::new();
        };
        let indexed = Vec::from_iter(indexes.iter().flat_map(|index| parse(&index.path)));
        let mut fields = Vec::<Self>::new();
        for entry in &policy.paths {
            if let Ok(path) = parse(&entry.path)
                && fields.iter().all(|field| field.path != path)
            {
                fields.push(Self {
                    language: entry
                        .language
                        .or(policy.default_language)
                        .unwrap_or_default(),
                    is_indexed: indexed.contains(&path),
                    path,
                });
            }
        }
        fields
    }

    /// Changes with anything that changes what its index holds.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        hasher.update(&ANALYZER_VERSION.to_le_bytes());
        hasher.update(self.language.code().as_bytes());
        for step in &self.path {
            // UTF-8 never has this byte.
            hasher.update(&[0xFF]);
            if let Step::Member(name) = step {
                hasher.update(name.as_bytes());
            }
        }
        hasher.digest()
    }
}

/// The most paths in a policy. It bounds the work of comparing them, and of indexing an item.
const PATHS_MAX: usize = 100;

/// Names the first fault in a new definition.
pub fn check_policy(
    policy: Option<&FullTextPolicy>,
    indexes: &[FullTextIndex],
) -> Result<(), String> {
    let entries = policy.map_or(&[][..], |policy| &policy.paths);
    if entries.len() > PATHS_MAX {
        return Err(fault(&format!("more than {PATHS_MAX} paths")));
    }
    let mut paths = Vec::new();
    for entry in entries {
        let shown = excerpt(&entry.path);
        let path = parse(&entry.path)
            .map_err(|reason| fault(&format!("an invalid path \"{shown}\": {reason}")))?;
        if paths.contains(&path) {
            return Err(fault(&format!("the path \"{shown}\" twice")));
        }
        paths.push(path);
    }
    let mut indexed = Vec::new();
    for index in indexes {
        let refuse =
            |why: &str| format!("the full-text index on \"{}\" {why}", excerpt(&index.path));
        let path = parse(&index.path)
            .map_err(|reason| refuse(&format!("has an invalid path: {reason}")))?;
        if !paths.contains(&path) {
            return Err(refuse("needs that path in the full-text policy"));
        }
        if indexed.contains(&path) {
            return Err(refuse("is listed twice"));
        }
        indexed.push(path);
    }
    Ok(())
}

/// Refuses to change the language of a path that has an index both before and after.
pub fn check_change(old: &[TextField], new: &[TextField]) -> Result<(), String> {
    let changes_language = |new: &&TextField| {
        let mut kept = old
            .iter()
            .filter(|old| old.is_indexed && old.path == new.path);
        new.is_indexed && kept.any(|old| old.language != new.language)
    };
    new.iter().find(changes_language).map_or(Ok(()), |field| {
        Err(format!(
            "the language of {} cannot change while it has a full-text index; drop the index first",
            display_path(&field.path)
        ))
    })
}

fn parse(text: &str) -> Result<Path, &'static str> {
    if text.ends_with("/*") || text.ends_with("/?") {
        return Err("wildcards are not allowed");
    }
    member_path(text)
}
