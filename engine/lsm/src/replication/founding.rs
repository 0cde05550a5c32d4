//! Turns a continuous backup into a cluster's log, and tells one such log from another.

use std::sync::Arc;

use crate::bucket::{Name, Prefix, ShardIdentity};
use crate::bucket_seam::Bucket;
use crate::error::{Error, Result};
use crate::options::Options;

/// Marks the backup in `bucket`, whose store has closed, as the log of one of a cluster's `shards`.
pub fn found_shard(
    bucket: Arc<dyn Bucket>,
    options: &Options,
    (shard, shards): (u16, u16),
) -> Result<()> {
    let prefix = Prefix::new(bucket, options);
    let log_id = prefix.random_id()?;
    let identity = ShardIdentity {
        log_id,
        shard,
        shards,
    };
    let is_own = prefix.put(Name::Cluster, &identity.encode())?;
    is_own.then_some(()).ok_or(Error::ClusterLog(prefix.url()))
}

/// Fails if `bucket` holds no cluster's log.
pub fn shard_identity(bucket: Arc<dyn Bucket>, options: &Options) -> Result<ShardIdentity> {
    let prefix = Prefix::new(bucket, options);
    prefix
        .shard_identity()?
        .ok_or(Error::NoCluster(prefix.url()))
}
