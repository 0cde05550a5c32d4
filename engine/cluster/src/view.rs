//! Who is in the cluster and who should write, as etcd last said.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::request::ShardId;

/// Nodes go by the address that they advertise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct View {
    /// etcd's, at the last change.
    pub(crate) revision: i64,
    pub(crate) members: BTreeMap<String, Member>,
    pub(crate) owners: BTreeMap<ShardId, String>,
}

/// What a node says of itself. It changes rarely, since etcd keeps each version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Member {
    pub(crate) region: String,
    pub(crate) client_address: Option<String>,
    pub(crate) key_fingerprint: u64,
    pub(crate) is_draining: bool,
    /// The shards that it could take over at once.
    pub(crate) ready: BTreeSet<ShardId>,
}

impl View {
    pub(crate) fn owner(&self, shard: ShardId) -> Option<&str> {
        self.owners.get(&shard).map(String::as_str)
    }
}
