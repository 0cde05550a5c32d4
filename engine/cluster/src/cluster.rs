//! A cluster's place in a bucket, with or without nodes.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lumbung::archive::{Archive, Bucket};
use lumbung::inspect::Restored;
use lumbung::{Access, Error, ErrorKind, Options, Result};

use crate::bucket::Nested;
use crate::request::ShardId;
use crate::settings::Settings;

/// All that a cluster has stored. Its nodes keep nothing but caches.
///
/// ```
/// use lumbung_cluster::{Cluster, Settings};
///
/// # let dir = tempfile::tempdir()?;
/// # let url = url::Url::from_file_path(dir.path().join("bucket")).unwrap().to_string();
/// let cluster = Cluster::new(lumbung_cluster::bucket(&url)?);
/// cluster.found(None, &Settings::default())?;
/// assert!(cluster.found(None, &Settings::default()).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    bucket: Arc<dyn Bucket>,
    options: Options,
    retention: Option<Duration>,
}

impl Cluster {
    /// The cluster in `bucket`. Nothing is read yet.
    pub fn new(bucket: Arc<dyn Bucket>) -> Self {
        Self {
            bucket,
            options: Options::new(),
            retention: None,
        }
    }

    /// The options of its stores on this machine. Their memory budget is the whole node's.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// How far back any moment can be restored, as in a [backup](Archive::retention).
    pub fn retention(self, retention: Duration) -> Self {
        let retention = Some(retention);
        Self { retention, ..self }
    }

    /// Makes the cluster, empty or with all of the store in the directory `source`. The bucket may
    /// hold no other cluster or backup than that store's, whose past it then keeps.
    ///
    /// With several shards, `source` must be what a cluster of as many was [restored](Cluster::restore) to.
    pub fn found(&self, source: Option<&Path>, settings: &Settings) -> Result<()> {
        let (encoded, shards) = (settings.encode()?, settings.shards);
        let sources = Vec::from_iter(
            ShardId::all(shards)
                .map(|shard| (shard, source.map(|dir| shard_path(dir, shard, shards)))),
        );
        for path in sources
            .iter()
            .filter_map(|(_, path)| path.as_ref())
            .filter(|_| shards > 1)
        {
            self.options.clone().access(Access::Read).open(path).map_err(|error| {
                let advice = "a cluster of several shards can be made only from a restore of one with as many";
                Error::new(error.kind(), format!("{advice}: {error}"))
            })?;
        }
        let is_founded = |shard| {
            self.archive(shard)
                .shard_identity()
                .is_ok_and(|found| found.shards == shards)
        };
        // An earlier call that was cut off is finished.
        let is_cut_off = ShardId::all(shards)
            .last()
            .is_some_and(|last| !is_founded(last));
        let mut lacking = sources
            .into_iter()
            .filter(|(shard, _)| !(is_cut_off && is_founded(*shard)));
        lacking.try_for_each(|(shard, source)| {
            (self.archive(shard)).found_shard((shard.0, shards), source.as_deref(), encoded.clone())
        })
    }

    /// Each shard's log, which is listed and verified as a continuous backup is.
    pub fn archives(&self) -> Result<Vec<Archive>> {
        let shards = self.archive(ShardId::CATALOG).shard_identity()?.shards;
        Ok(ShardId::all(shards)
            .map(|shard| self.archive(shard))
            .collect())
    }

    /// The times of which every moment can be restored, oldest first. The last goes on until the
    /// next write, since a cluster's log has all that was acknowledged.
    pub fn spans(&self) -> Result<Vec<RangeInclusive<SystemTime>>> {
        let mut by_shard =
            (self.archives()?.iter().map(Archive::spans)).collect::<Result<Vec<_>>>()?;
        let lasts = || by_shard.iter().filter_map(|spans| spans.last());
        let bounds =
            (lasts().map(|span| *span.start()).max()).zip(lasts().map(|span| *span.end()).max());
        // Only the backup that a cluster of one shard was made from can have gaps.
        Ok(match by_shard.len() {
            1 => by_shard.swap_remove(0),
            _ => Vec::from_iter(bounds.map(|(start, end)| start..=end)),
        })
    }

    /// Restores the whole cluster as it was `at` one moment, or else at its last write. With one
    /// shard `destination` becomes a store, and with several it gets one for each, as `shard-N`.
    ///
    /// A moment in the future fails with [`ErrorKind::NotFound`].
    pub fn restore(
        &self,
        at: Option<SystemTime>,
        destination: &Path,
        keeps_ttl: bool,
    ) -> Result<Vec<Restored>> {
        let archives = self.archives()?;
        let end = |archive: &Archive| Ok(archive.spans()?.pop().map(|span| *span.end()));
        let ends = || archives.iter().map(end).collect::<Result<Vec<_>>>();
        let shards = (archives.len() as u16 - 1).max(1);
        let at = match at {
            None => ends()?.into_iter().flatten().max(),
            given => given,
        };
        // Only now, so that no shard's end is from before the moment, while writes go on.
        let ends = ends()?;
        // A writer's clock may be ahead of this one.
        let now = Some(self.archive(ShardId::CATALOG).now());
        if at > ends.iter().copied().fold(now, Option::max) {
            let message = format!(
                "the cluster at {} does not have that moment: it is in the future; check its date and offset, or give none to get the last write",
                self.bucket.url()
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let restore = |((shard, archive), end): ((ShardId, &Archive), Option<SystemTime>)| {
            // A log has every write that was acknowledged, so nothing has changed since its end.
            let (at, path) = (at.min(end), shard_path(destination, shard, shards));
            match keeps_ttl {
                true => archive.restore(at, path),
                false => archive.restore_without_ttl(at, path),
            }
        };
        ShardId::all(shards)
            .zip(&archives)
            .zip(ends)
            .map(restore)
            .collect()
    }

    pub(crate) fn archive(&self, shard: ShardId) -> Archive {
        let bucket = match shard {
            ShardId::CATALOG => self.bucket.clone(),
            _ => Arc::new(Nested::new(self.bucket.clone(), &format!("shards/{shard}"))),
        };
        let archive = Archive::with_options(bucket, self.options.clone());
        self.retention.into_iter().fold(archive, Archive::retention)
    }
}

fn shard_path(dir: &Path, shard: ShardId, shards: u16) -> PathBuf {
    match shards {
        1 => dir.into(),
        _ => dir.join(format!("shard-{shard}")),
    }
}
