//! What a script answers, with the etags that its items got at the commit.

use std::collections::HashMap;

use crate::Item;

/// The middle of every etag that stands in until a commit, and how much of the etag is before it.
const STAND_IN_MARK: &str = "-ffff-ffff-";
const BEFORE_MARK_BYTES: usize = 8;
/// Without its quotes.
const ETAG_BYTES: usize = 36;
/// What lies between the two properties in an item's JSON.
const ETAG_TO_TS: &str = r#"\"","_attachments":"attachments/","_ts":"#;

/// What a stored procedure, or the triggers of a write, left for the caller.
#[derive(Clone, Debug)]
pub struct ScriptOutput {
    body: Option<String>,
    log: String,
    /// The last version of each item written, and its `_ts` so far, by its stand-in etag.
    written: HashMap<String, (Item, u64)>,
}

impl ScriptOutput {
    /// Call it before the commit.
    pub(super) fn new(
        body: Option<String>,
        log: String,
        written: impl Iterator<Item = Item>,
    ) -> Self {
        let is_shown = body
            .as_ref()
            .is_some_and(|body| body.contains(STAND_IN_MARK));
        let written = written.filter(|_| is_shown).map(|item| {
            let ts_seconds = item.ts_seconds();
            (item.etag().trim_matches('"').to_owned(), (item, ts_seconds))
        });
        Self {
            body,
            log,
            written: written.collect(),
        }
    }

    /// The JSON of the response's body, if a script set one. Items that were written appear in it
    /// with the `_etag` that they have now.
    pub fn body(&self) -> Option<String> {
        let body = self.body.as_deref()?;
        let (mut mended, mut copied) = (String::with_capacity(body.len()), 0);
        for (mark, _) in body.match_indices(STAND_IN_MARK) {
            let start = mark.saturating_sub(BEFORE_MARK_BYTES);
            let etag = body.get(start..start + ETAG_BYTES);
            let found = etag.and_then(|etag| self.written.get(etag));
            let Some(((item, ts_seconds), before)) = found.zip(body.get(copied..start)) else {
                continue;
            };
            mended += before;
            mended += item.etag().trim_matches('"');
            copied = start + ETAG_BYTES;
            let old_ts = format!("{ETAG_TO_TS}{ts_seconds}");
            if body
                .get(copied..)
                .is_some_and(|rest| rest.starts_with(&old_ts))
            {
                mended += &format!("{ETAG_TO_TS}{}", item.ts_seconds());
                copied += old_ts.len();
            }
        }
        Some(mended + body.get(copied..)?)
    }

    /// The body as a value of any type. No body counts as `null`.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> crate::Result<T> {
        serde_json::from_str(self.body().as_deref().unwrap_or("null")).map_err(|cause| {
            crate::Error::invalid(format!(
                "the script's answer does not fit the type: {cause}"
            ))
        })
    }

    /// What was given to `console.log`, up to 8 KiB for each script.
    pub fn log(&self) -> &str {
        &self.log
    }
}
