//! What an operator is told of a cluster.

use serde::{Deserialize, Serialize};

use crate::request::ShardId;
use crate::settings::Settings;

/// A cluster, as one of its nodes finds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// Its settings.
    #[serde(flatten)]
    pub settings: Settings,
    /// The name of the node that was asked.
    pub this_node: String,
    /// The nodes that hold a lease, by name.
    pub nodes: Vec<NodeStatus>,
}

/// One node.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeStatus {
    /// The address at which other nodes reach it.
    pub name: String,
    /// Its region.
    pub region: String,
    /// Whether it is giving up its shards.
    pub is_draining: bool,
    /// What is wrong with it, if anything is.
    pub error: Option<String>,
    /// The shards that it has, or is fetching.
    pub shards: Vec<ShardStatus>,
}

/// What a node does for a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// It takes the writes.
    Writer,
    /// It applies the log.
    Replica,
    /// It is fetching the shard from the bucket.
    Starting,
}

/// One shard on one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ShardStatus {
    /// Which.
    pub shard: ShardId,
    /// What the node does for it.
    pub role: Role,
    /// Rises with each takeover.
    pub term: u64,
    /// The last transaction that reads see.
    pub lsn: u64,
    /// In a replica, how long it has known itself behind, or been out of touch. In the writer, how
    /// long its writes have waited for the bucket.
    pub lag_millis: Option<u64>,
    /// The requests that have run here.
    pub requests: u64,
    /// How many did in the last second.
    pub requests_per_second: u64,
    /// The last thing that went wrong, until it has been put right.
    pub error: Option<String>,
}
