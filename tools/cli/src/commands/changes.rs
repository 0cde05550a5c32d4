use std::time::Duration;

use anyhow::Result;
use lumbung::{Charge, Feed, FeedMode, FeedStart};

use crate::arguments::{ScopeArgs, moment};
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::store::{self, ContainerArgs};

const PAGE_CHANGES_MAX: usize = 1000;
/// The writer is another process, which cannot wake this one.
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Print a container's change feed, and a token to resume from
#[derive(clap::Args)]
#[command(after_help = "\
The token goes to standard error, as `token: ...`, each time the feed has caught up.

Examples:
  lumbung changes data shop/orders --from 2026-03-01T08:00:00Z
  lumbung changes data shop/orders --from now --all-versions --follow")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    /// Where to start; a time is RFC 3339, or seconds since 1970 as in _ts
    #[arg(
        long,
        value_name = "beginning|now|TIME|TOKEN",
        default_value = "beginning"
    )]
    #[arg(allow_hyphen_values = true, value_parser = start)]
    from: FeedStart,
    /// Print every create, replace, delete and expiry; the container needs a feed retention
    #[arg(long)]
    all_versions: bool,
    /// Keep printing changes as a writer makes them
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

fn start(text: &str) -> Result<FeedStart> {
    let is_date = matches!(text.split_once('-'), Some((year, _)) if year.len() == 4 && year.parse::<u16>().is_ok());
    Ok(match text {
        "beginning" => FeedStart::Beginning,
        "now" => FeedStart::Now,
        _ if is_date || text.parse::<i64>().is_ok() => FeedStart::Time(moment(text)?),
        _ => FeedStart::Token(text.into()),
    })
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let store = store::read(&self.container.dir)?;
        let container = store::container(&store, &self.container.name)?;
        let mode = if self.all_versions {
            FeedMode::AllVersions
        } else {
            FeedMode::LatestVersion
        };
        let mut feed = container.changes(mode, self.scope.scope(), self.from)?;
        let mut progress = Progress::new();
        catch_up(&mut feed, &mut progress, out)?;
        if !self.follow {
            return Ok(());
        }
        loop {
            std::thread::sleep(REFRESH_INTERVAL);
            store.refresh()?;
            if feed.wait(Duration::ZERO)? {
                catch_up(&mut feed, &mut progress, out)?;
            }
        }
    }
}

fn catch_up(feed: &mut Feed, progress: &mut Progress, out: &mut Output) -> Result<()> {
    let mut charge = Charge::ZERO;
    loop {
        let page = progress.retry(|| feed.next_page(PAGE_CHANGES_MAX))?;
        charge += page.charge;
        page.iter()
            .try_for_each(|change| out.json_text(&change.to_json()))?;
        if !feed.wait(Duration::ZERO)? {
            // The changes are flushed first, so that a token never covers one that was not printed.
            out.charge(charge)?;
            note(format_args!("token: {}", feed.token()));
            return Ok(());
        }
    }
}
