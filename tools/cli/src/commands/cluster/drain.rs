use std::time::Duration;

use anyhow::{Result, ensure};
use lumbung_cluster::{Role, ShardId, ShardStatus};

use super::node::operator;
use crate::output::note;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) async fn run(name: &str) -> Result<()> {
    let operator = operator(name)?;
    let cluster = operator.cluster_status().await?;
    let has_successor = (cluster.nodes.iter())
        .any(|node| node.name != cluster.this_node && !node.is_draining && node.error.is_none());
    ensure!(
        has_successor,
        "no other node could take its shards; start one, or see `lumbung cluster status`"
    );
    operator.drain().await?;
    // Every node keeps a replica of the catalog's shard.
    let is_needed =
        |shard: &ShardStatus| shard.role == Role::Writer || shard.shard != ShardId::CATALOG;
    while operator.node_status().await?.shards.iter().any(is_needed) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    note(format_args!(
        "{name} is drained, and can be stopped; it stays so until it is restarted"
    ));
    Ok(())
}
