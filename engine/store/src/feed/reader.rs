//! A reader's position in the change feed, and the pages that it reads from there.

use std::time::{Duration, SystemTime};

use lumbung_lsm::{Changes, Entry, Lsn};

use super::change::{Change, FeedMode};
use super::checkpoint::Checkpoint;
use super::page::UnpaidPage;
use super::token::{Position, not_in_history};
use crate::catalog::{ContainerRef, Snapshot};
use crate::charge::Response;
use crate::error::{Error, ErrorKind, Result};
use crate::read::{Bounds, PAGE_BYTES_MAX, Page, Scope};
use crate::stream::{Stream, is_final};
use crate::time::to_micros;

/// Where a feed begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FeedStart {
    /// With the oldest change that is kept. Items that were last written before it come first.
    Beginning,
    /// With the next change.
    Now,
    /// With the first change at this time or later. A time still to come is the same as `Now`.
    Time(SystemTime),
    /// Where [`Feed::token`] was taken. The scope may differ from that feed's.
    Token(String),
    /// After the transaction with this sequence number.
    AfterLsn(u64),
}

/// A reader of a container's changes, in the order of their commits. Only durable changes appear.
#[derive(Clone)]
pub struct Feed {
    container: ContainerRef,
    mode: FeedMode,
    scope: Scope,
    bounds: Bounds,
    position: Position,
}

fn lsn_before(snapshot: &Snapshot, mode: FeedMode, time: SystemTime) -> Result<Lsn> {
    let micros = to_micros(time);
    let lsn = snapshot.lsn_before(micros)?;
    if mode == FeedMode::LatestVersion
        || !snapshot.definition().keeps_history()
        || snapshot.history_gc_lsn() == Lsn(0)
    {
        return Ok(lsn);
    }
    let is_whole = micros
        >= snapshot
            .definition()
            .stored
            .feed_whole_since_micros(snapshot.time_micros());
    if is_whole {
        Ok(lsn.max(snapshot.history_gc_lsn()))
    } else {
        Err(too_old())
    }
}

fn too_old() -> Error {
    let message = "the feed no longer holds every change since that point; start from the beginning or now (a named consumer must be dropped first), or keep changes longer";
    Error::new(ErrorKind::TokenExpired, message)
}

impl Feed {
    pub(crate) fn new(
        container: &ContainerRef,
        mode: FeedMode,
        scope: Scope,
        start: FeedStart,
    ) -> Result<Self> {
        let snapshot = container.engine().durable_snapshot(&container.keyspace)?;
        let after = |after| Position {
            after,
            baseline: Lsn(0),
        };
        let position = match start {
            FeedStart::Beginning => Position {
                after: Lsn(0),
                baseline: snapshot.history_gc_lsn(),
            },
            FeedStart::Now => after(snapshot.lsn()),
            FeedStart::Time(time) => after(lsn_before(&snapshot, mode, time)?),
            FeedStart::Token(token) => Position::from_token(&token, container)?,
            FeedStart::AfterLsn(lsn) => after(Lsn(lsn)),
        };
        let engine = container.engine();
        // A reader may be behind the writer that gave out the position.
        let is_ahead = position.after > snapshot.lsn() && engine.is_writer();
        if is_ahead
            || engine
                .identity()
                .is_abandoned(position.after.max(position.baseline))
        {
            return Err(not_in_history());
        }
        let feed = Self {
            container: container.clone(),
            mode,
            bounds: Bounds::of(&scope, container, &snapshot)?,
            scope,
            position,
        };
        feed.check(&snapshot).map(|()| feed)
    }

    /// A feed of the whole container that goes on from a consumer's checkpoint.
    pub(crate) fn resume(container: &ContainerRef, checkpoint: Checkpoint) -> Result<Self> {
        Ok(Self {
            container: container.clone(),
            mode: checkpoint.mode,
            bounds: Bounds::of(&Scope::All, container, &container.snapshot()?)?,
            scope: Scope::All,
            position: checkpoint.position,
        })
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            mode: self.mode,
            position: self.position,
        }
    }

    /// Counts the changes that it has still to give of `snapshot`, up to `changes_max`, and gives the
    /// commit time of the first. Nothing is charged.
    pub(crate) fn backlog(
        &self,
        snapshot: &Snapshot,
        changes_max: u64,
    ) -> Result<(u64, Option<u64>)> {
        let mut rows = snapshot.changes(&self.bounds.range, self.position.after)?;
        let (mut changes, mut first_micros) = (0, None);
        while changes < changes_max && rows.peek_lsn().is_some() {
            if let Some(change) = self.take(snapshot, &mut rows)? {
                changes += 1;
                first_micros.get_or_insert(change.row.stamp().time_micros);
            }
        }
        Ok((changes, first_micros))
    }

    /// How many changes it has still to give, or `changes_max` if that is less. Nothing is charged.
    pub fn lag(&self, changes_max: u64) -> Result<u64> {
        let snapshot = (self.container.engine()).durable_snapshot(&self.container.keyspace)?;
        Ok(self.backlog(&snapshot, changes_max)?.0)
    }

    /// The next changes. A page ends with the transaction that brings it to `changes_max` or 4 MiB.
    /// An empty page means that the feed has caught up.
    pub fn next_page(&mut self, changes_max: usize) -> Result<Response<Vec<Change>>> {
        self.read_page(changes_max).map(UnpaidPage::pay)
    }

    pub(crate) fn read_page(&mut self, changes_max: usize) -> Result<UnpaidPage> {
        let (snapshot, mut rows) = self.open()?;
        let state = &self.container;
        state.admit(&snapshot, snapshot.trees_in(&self.bounds.range))?;
        let (mut changes, mut bytes, mut reached) = (Vec::new(), 0, self.position.after);
        loop {
            let is_full = changes.len() >= changes_max.max(1) || bytes >= PAGE_BYTES_MAX;
            match rows.peek_lsn() {
                Some(lsn) if is_full && lsn > reached => break,
                Some(lsn) => reached = lsn,
                None => {
                    reached = reached.max(snapshot.lsn());
                    break;
                }
            }
            if let Some(change) = self.take(&snapshot, &mut rows)? {
                bytes += change.len_bytes();
                changes.push(change);
            }
        }
        self.position.after = reached;
        Ok(UnpaidPage {
            container: state.clone(),
            range: self.bounds.range.clone(),
            snapshot,
            changes,
        })
    }

    /// Runs `read`, and if that fails goes back to where the feed was before.
    pub(crate) fn rewinding_on_error<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let after = self.position.after;
        read(self).inspect_err(|_| self.position.after = after)
    }

    /// The feed's position. It survives restarts, compactions and splits.
    pub fn token(&self) -> String {
        self.position.to_token(&self.container)
    }

    /// Every change up to the transaction with this sequence number has been given.
    pub fn lsn(&self) -> u64 {
        self.position.after.0
    }

    /// Blocks until there is a change to read, and returns false if `timeout` passes first.
    ///
    /// A store that is open [to read](crate::Access::Read) sees changes only when it is [refreshed](crate::Store::refresh).
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let state = self.container.clone();
        let clock = &state.engine().options().clock;
        let began_micros = clock.timeout_micros();
        while !self.has_changes()? {
            let left = timeout.saturating_sub(Duration::from_micros(
                clock.timeout_micros().saturating_sub(began_micros),
            ));
            if left.is_zero()
                || !state
                    .engine()
                    .wait_changed(&state.keyspace, self.position.after, left)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Ends when there is a change to read. It works on any async runtime, and can be cancelled.
    pub async fn changed(&mut self) -> Result<()> {
        let state = self.container.clone();
        loop {
            (state.engine().changed(&state.keyspace, self.position.after)).await?;
            if self.in_pool(Self::has_changes).await? {
                return Ok(());
            }
        }
    }

    /// The feed for async code: pages as [`next_page`](Self::next_page) ends them, each with the
    /// [token](Self::token) that follows it. It waits for changes, so no page is empty.
    ///
    /// ```
    /// # use lumbung::*;
    /// async fn print(orders: &Container) -> Result<()> {
    ///     let mut pages = orders.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Now)?.stream(100);
    ///     while let Some(page) = pages.next().await {
    ///         page?.results.iter().for_each(|change| println!("{}", change.id()));
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn stream(self, changes_max: usize) -> Stream<Page<Change>> {
        self.stream_after(None, changes_max)
    }

    fn stream_after(
        mut self,
        last: Option<Result<Page<Change>>>,
        changes_max: usize,
    ) -> Stream<Page<Change>> {
        Stream::of(Vec::from_iter(last)).followed_by(async move {
            match self.await_page(changes_max).await {
                Err(error) if is_final(&error) => Stream::of([Err(error)]),
                page => self.stream_after(Some(page), changes_max),
            }
        })
    }

    async fn await_page(&mut self, changes_max: usize) -> Result<Page<Change>> {
        let state = self.container.clone();
        loop {
            (state.engine().changed(&state.keyspace, self.position.after)).await?;
            let results = self
                .in_pool(move |feed| feed.next_page(changes_max))
                .await?
                .value;
            if !results.is_empty() {
                let token = Some(self.token());
                return Ok(Page { results, token });
            }
        }
    }

    /// Reading may wait for the disk, and in relaxed mode for a sync. If the call is cancelled, the
    /// feed stays where it was.
    async fn in_pool<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> T {
        let (pool, mut feed) = (&self.container.services.pools.reads, self.clone());
        feed.container.store.detach();
        let (value, position) = pool.spawn(move || (read(&mut feed), feed.position)).await;
        self.position = position;
        value
    }

    /// Also moves the position over what the feed would not give.
    fn has_changes(&mut self) -> Result<bool> {
        let (snapshot, mut rows) = self.open()?;
        while let Some(lsn) = rows.peek_lsn() {
            if self.take(&snapshot, &mut rows)?.is_some() {
                self.position.after = Lsn(lsn.0.saturating_sub(1));
                return Ok(true);
            }
        }
        self.position.after = self.position.after.max(snapshot.lsn());
        Ok(false)
    }

    fn open(&mut self) -> Result<(Snapshot, Changes)> {
        let state = &self.container;
        let snapshot = state.engine().durable_snapshot(&state.keyspace)?;
        self.check(&snapshot)?;
        if matches!(&self.scope, Scope::Key(key) if !key.is_exact()) {
            self.bounds = Bounds::of(&self.scope, state, &snapshot)?;
        }
        let rows = snapshot.changes(&self.bounds.range, self.position.after)?;
        Ok((snapshot, rows))
    }

    /// Fails unless `snapshot` has every change that the feed should give.
    pub(crate) fn check(&self, snapshot: &Snapshot) -> Result<()> {
        self.container.check_not_renamed()?;
        match self.mode {
            FeedMode::AllVersions if !snapshot.definition().keeps_history() => {
                Err(Error::invalid(format!(
                    "container {:?} keeps no earlier versions; give it a change feed retention",
                    self.container.name
                )))
            }
            FeedMode::AllVersions
                if self.position.after.max(self.position.baseline) < snapshot.history_gc_lsn() =>
            {
                Err(too_old())
            }
            _ => Ok(()),
        }
    }

    /// Moves past the next row, and returns its change if the feed gives it.
    fn take(&self, snapshot: &Snapshot, rows: &mut Changes) -> Result<Option<Change>> {
        let is_latest = self.mode == FeedMode::LatestVersion;
        let row = if is_latest {
            rows.take_live()?
        } else {
            rows.take_any()?
        };
        let Some(entry) = row else {
            return Ok(None);
        };
        let is_history = !is_latest && entry.stamp.lsn > self.position.baseline;
        if !is_history && !self.is_state(snapshot, &entry)? {
            return Ok(None);
        }
        let compiled = snapshot.definition();
        let mut row = compiled.item(entry)?;
        let previous = match row.header.previous.filter(|_| is_history) {
            Some(lsn) => snapshot
                .get_as_of(&row.key, lsn)?
                .filter(|entry| entry.stamp.lsn == lsn && !entry.flags.tombstone),
            None => None,
        };
        let mut previous = previous.map(|entry| compiled.item(entry)).transpose()?;
        // A rounded tombstone has no body to tell its key. And under format 1, an item could replace
        // that of another key, which its own feed must not show.
        if row.body().is_empty() {
            row.exact_key = previous.as_ref().and_then(|item| item.exact_key.clone());
        }
        previous.take_if(|previous| previous.exact_key != row.exact_key);
        if !self.bounds.admits(&row) {
            return Ok(None);
        }
        Ok(Some(Change {
            row,
            previous,
            mode: self.mode,
            compiled: compiled.clone(),
        }))
    }

    /// Whether a row counts where the feed gives items rather than what happened to them.
    fn is_state(&self, snapshot: &Snapshot, entry: &Entry) -> Result<bool> {
        if entry.flags.tombstone || snapshot.is_expired(entry) {
            return Ok(false);
        }
        Ok(self.mode == FeedMode::LatestVersion
            || snapshot
                .get_as_of(&entry.key, self.position.baseline)?
                .is_some_and(|newest| newest.stamp == entry.stamp))
    }
}
