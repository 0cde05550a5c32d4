//! A continuous backup on the command line: its flags, its URL and its times.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo, Timestamp};
use lumbung::archive::Archive;
use lumbung::{ErrorKind, Options};
use lumbung_cluster::Cluster;

/// `[--backup-to URL [--retain TIME]]`.
#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// Back up each write within a second, to s3://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER
    #[arg(long, value_name = "URL", group = "bucket")]
    backup_to: Option<String>,
    /// How far back any moment can be restored, such as 12h or 30d [default: as before, at first 7d]
    #[arg(long, value_name = "TIME", requires = "bucket", value_parser = retention)]
    retain: Option<Duration>,
}

impl BackupArgs {
    pub(crate) fn add_to(&self, options: Options) -> Result<Options> {
        let Some(url) = &self.backup_to else {
            return Ok(options);
        };
        let retained = self.retain.into_iter().fold(
            Archive::new(lumbung_cluster::bucket(url)?),
            Archive::retention,
        );
        Ok(options.archive(&retained))
    }

    pub(crate) fn cluster(&self, url: &str) -> Result<Cluster> {
        let cluster = Cluster::new(lumbung_cluster::bucket(url)?);
        Ok(self.retain.into_iter().fold(cluster, Cluster::retention))
    }
}

/// What a bucket holds.
pub(crate) struct Stored {
    /// Unless it is a single store's backup.
    pub(crate) cluster: Option<Cluster>,
    /// The backup, or the log of each shard.
    pub(crate) archives: Vec<Archive>,
}

/// What is at `source`, if that is a URL and not a directory.
pub(crate) fn at(source: &Path) -> Result<Option<Stored>> {
    let Some(url) = source.to_str().filter(|text| text.contains("://")) else {
        return Ok(None);
    };
    let bucket = lumbung_cluster::bucket(url)?;
    let cluster = Cluster::new(bucket.clone());
    let (archives, cluster) = match cluster.archives() {
        Err(error) if error.kind() == ErrorKind::NotFound => (vec![Archive::new(bucket)], None),
        archives => (archives?, Some(cluster)),
    };
    Ok(Some(Stored { cluster, archives }))
}

pub(crate) fn retention(text: &str) -> Result<Duration> {
    let span = text.parse::<Span>().ok();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    (length.and_then(|length| length.try_into().ok()))
        .filter(|length| *length >= Duration::from_hours(1))
        .context("give an hour or more, such as 12h or 30d")
}

/// Reads the value of `--at`.
pub(crate) fn moment(text: &str) -> Result<SystemTime> {
    let time = match text.parse() {
        Ok(seconds) => Timestamp::from_second(seconds).ok(),
        Err(_) => text.parse::<Timestamp>().ok(),
    };
    let advice = "write a time with its offset, like 2026-03-01T08:00:00Z, or the seconds of a _ts";
    Ok(time.context(advice)?.try_into()?)
}

/// A time as `--at` takes it.
pub(crate) fn show(time: SystemTime) -> Result<String> {
    Ok(format!("{:.6}", Timestamp::try_from(time)?))
}

/// Each time that can be restored and each gap, oldest first: whether it can, from when, and until when.
pub(crate) fn history(stored: &Stored) -> Result<Vec<(bool, String, String)>> {
    let mut history = Vec::<(bool, String, String)>::new();
    let spans = match (&stored.cluster, stored.archives.first()) {
        (Some(cluster), _) => cluster.spans()?,
        (None, archive) => archive.map(Archive::spans).transpose()?.unwrap_or_default(),
    };
    for span in spans {
        let (from, until) = (show(*span.start())?, show(*span.end())?);
        let gap = (history.last()).map(|(_, _, end)| (false, end.clone(), from.clone()));
        history.extend(gap.into_iter().chain([(true, from, until)]));
    }
    Ok(history)
}

/// A line of the [`history`].
pub(crate) fn describe((is_restorable, from, until): &(bool, String, String)) -> String {
    let state = if *is_restorable { "restorable" } else { "gap" };
    format!("{state:<10}  {from} to {until}")
}
