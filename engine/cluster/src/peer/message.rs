//! What a node is asked by another node, or by an operator. It is sent as JSON, and so is the answer.

use lumbung::replication::ProposedSplit;
use serde::{Deserialize, Serialize};

use crate::request::ShardId;
use crate::settings::Settings;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Message {
    /// To a writer. Gives its last slot, once that is after this one or some seconds have passed.
    AwaitSlot(ShardId, u64),
    /// To a writer. Gives a slot whose time is after the message came.
    LogTime(ShardId),
    /// To a writer. Has it take the catalog up to this LSN.
    Mirror(ShardId, u64),
    /// To the catalog's writer. Has it make the split, and the shards mirror that.
    Split(ProposedSplit),
    /// Gives the node's view, unless it has lost touch with etcd too.
    View,
    /// Has it read etcd now, since a shard has been let go.
    Hurry,
    /// Has it call the node at this address. Gives why that cannot be reached, if it cannot.
    CallBack(String),
    NodeStatus,
    ClusterStatus,
    Drain,
    /// Replaces the settings, if they are still `old`. Any node passes it on to the catalog's writer.
    Configure {
        old: Settings,
        new: Settings,
        is_forwarded: bool,
    },
}
