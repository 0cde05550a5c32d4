//! A continuous backup on the command line: its flags, its URL and its times.

use std::fmt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo, Timestamp};
use lumbung::archive::Archive;
use lumbung::{ErrorKind, Options};
use lumbung_cluster::Cluster;
use serde::Serialize;

/// `[--backup-to URL [--retain TIME]]`.
#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// Back up each write within a second, to s3://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER
    #[arg(long, value_name = "URL", group = "bucket")]
    backup_to: Option<String>,
    /// How far back any moment can be restored, such as 12h or 30d [default: as before, at first 7d]
    #[arg(long, value_name = "TIME", requires = "bucket", value_parser = retention)]
    pub(crate) retain: Option<Duration>,
}

impl BackupArgs {
    pub(crate) fn add_to(&self, options: Options) -> Result<Options> {
        let Some(url) = &self.backup_to else {
            return Ok(options);
        };
        let archive = Archive::new(lumbung_cluster::bucket(url)?);
        Ok(options.archive(&match self.retain {
            Some(time) => archive.retention(time),
            None => archive,
        }))
    }
}

/// The cluster at `url`. Without `retain` it keeps the retention that it has.
pub(crate) fn cluster(url: &str, retain: Option<Duration>) -> Result<Cluster> {
    let cluster = Cluster::new(lumbung_cluster::bucket(url)?);
    Ok(match retain {
        Some(time) => cluster.retention(time),
        None => cluster,
    })
}

/// What a bucket holds.
pub(crate) struct Stored {
    /// Unless it is a single store's backup.
    pub(crate) cluster: Option<Cluster>,
    /// The backup, or the log of each shard.
    pub(crate) archives: Vec<Archive>,
}

/// A stretch of a bucket's history.
#[derive(Serialize)]
pub(crate) struct Period {
    /// Otherwise it is a gap.
    restorable: bool,
    from: String,
    until: String,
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

/// A time as `--at` takes it.
pub(crate) fn show(time: SystemTime) -> Result<String> {
    Ok(format!("{:.6}", Timestamp::try_from(time)?))
}

impl Stored {
    /// Each time that can be restored and each gap, oldest first.
    pub(crate) fn history(&self) -> Result<Vec<Period>> {
        let spans = match (&self.cluster, self.archives.first()) {
            (Some(cluster), _) => cluster.spans()?,
            (None, archive) => archive.map(Archive::spans).transpose()?.unwrap_or_default(),
        };
        let mut history = Vec::<Period>::new();
        for span in spans {
            let (from, until) = (show(*span.start())?, show(*span.end())?);
            let gap = history.last().map(|before| Period {
                restorable: false,
                from: before.until.clone(),
                until: from.clone(),
            });
            history.extend(gap);
            history.push(Period {
                restorable: true,
                from,
                until,
            });
        }
        Ok(history)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.restorable { "restorable" } else { "gap" };
        write!(f, "{state:<10}  {} to {}", self.from, self.until)
    }
}
