//! What the readers of any node have been told, which no later answer may contradict.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use lumbung::{FeedMode, FeedStart, Scope, Store};

use crate::check::Contents;

/// What readers have been told so far.
#[derive(Default)]
pub(super) struct Readers {
    /// The last transaction that any node has shown.
    pub(super) seen_lsn: u64,
    /// The item that each `_rid` was given to, and the content that each etag of an item stood for.
    rids: BTreeMap<String, String>,
    etags: BTreeMap<(String, String), Vec<u8>>,
    /// One feed consumer, which moves from node to node: its token for each container, by `_rid`.
    tokens: BTreeMap<String, String>,
    consumed: BTreeSet<(String, String)>,
}

impl Readers {
    pub(super) fn note_seen(&mut self, store: &Store) {
        self.seen_lsn = self.seen_lsn.max(store.lsn());
    }

    pub(super) fn check_names_and_feed(&mut self, store: &Store) -> Result<()> {
        for (container, items) in Contents::read(store)?.0 {
            let rid = container.system_properties().rid;
            let start = self
                .tokens
                .get(&rid)
                .cloned()
                .map_or(FeedStart::Beginning, FeedStart::Token);
            let mut feed = container.changes(FeedMode::LatestVersion, Scope::All, start)?;
            while let page = feed.next_page(5)?.value
                && !page.is_empty()
            {
                let changed = page.iter().filter_map(|change| change.current());
                self.consumed
                    .extend(changed.map(|item| (item.rid(), item.etag())));
            }
            self.tokens.insert(rid, feed.token());
            for item in items {
                let version = (item.rid(), item.etag());
                ensure!(
                    self.consumed.contains(&version),
                    "the feed skips {version:?}"
                );
                let owner = self.rids.entry(item.rid()).or_insert(item.id().into());
                ensure!(
                    owner == item.id(),
                    "two items have had the _rid {}",
                    item.rid()
                );
                let body = self.etags.entry(version).or_insert(item.body().into());
                ensure!(
                    body == item.body(),
                    "two versions have had the etag {}",
                    item.etag()
                );
            }
        }
        Ok(())
    }
}
