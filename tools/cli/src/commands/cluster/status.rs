use anyhow::{Result, ensure};
use lumbung_cluster::{
    ClusterStatus, Consistency, NodeStatus, Role, Settings, ShardId, ShardStatus,
};

use crate::arguments::FormatArgs;
use crate::output::Output;

pub(super) fn print(out: &mut Output, cluster: &ClusterStatus, format: FormatArgs) -> Result<()> {
    // A closed pipe must not turn an outage into success.
    let printed = match format.json {
        true => out.json(cluster),
        false => {
            print_settings(out, &cluster.settings).and_then(|()| print_nodes(out, &cluster.nodes))
        }
    };
    let shards = || cluster.nodes.iter().flat_map(|node| &node.shards);
    let has_writer =
        |id: &ShardId| shards().any(|shard| shard.shard == *id && shard.role == Role::Writer);
    let unwritten = Vec::from_iter(
        ShardId::all(cluster.settings.shards)
            .filter(|id| !has_writer(id))
            .map(|id| id.to_string()),
    );
    ensure!(
        unwritten.is_empty(),
        "no writer has shard {}; a failover takes up to five seconds, and after that the nodes' logs say why",
        unwritten.join(", ")
    );
    printed
}

pub(super) fn print_settings(out: &mut Output, settings: &Settings) -> Result<()> {
    match settings.consistency {
        level @ Consistency::BoundedStaleness => out.line(format_args!(
            "consistency: {level}, of {} s",
            settings.staleness_seconds
        )),
        level => out.line(format_args!("consistency: {level}")),
    }?;
    settings.regions.iter().try_for_each(|region| {
        let calls = if region.takes_writes {
            "reads and writes"
        } else {
            "reads"
        };
        out.line(format_args!(
            "region {}: {calls} at {}",
            region.name, region.endpoint
        ))
    })
}

fn print_nodes(out: &mut Output, nodes: &[NodeStatus]) -> Result<()> {
    let row = |node: &NodeStatus, shard: &ShardStatus| {
        let role = format!("{:?}", shard.role).to_lowercase();
        vec![
            node.name.clone(),
            node.region.clone(),
            shard.shard.to_string(),
            if node.is_draining {
                role + ", draining"
            } else {
                role
            },
            shard.term.to_string(),
            shard.lsn.to_string(),
            shard
                .lag_millis
                .map_or("-".into(), |millis| millis.to_string()),
            shard.requests_per_second.to_string(),
        ]
    };
    let rows = Vec::from_iter(
        nodes
            .iter()
            .flat_map(|node| node.shards.iter().map(move |shard| row(node, shard))),
    );
    out.table(
        &[
            "NODE",
            "REGION",
            "SHARD",
            "ROLE",
            "TERM",
            "LSN",
            "LAG MS",
            "REQUESTS/S",
        ],
        &rows,
    )?;
    for node in nodes {
        let errors = node
            .error
            .iter()
            .chain(node.shards.iter().filter_map(|shard| shard.error.as_ref()));
        for error in errors {
            out.line(format_args!("WARNING {}: {error}", node.name))?;
        }
    }
    Ok(())
}
