use anyhow::Result;
use lumbung::{Error, ErrorKind};
use lumbung_cluster::{NodeStatus, Region, Role, Settings};

use super::node::NodeArgs;

/// That of a node which was started without `--region`.
const DEFAULT_REGION: &str = "Local";

#[derive(clap::Subcommand)]
pub(super) enum Action {
    /// Tell clients of a region, whose nodes run with that --region; the first one takes the writes, so begin with the one that has them
    #[command(after_help = "\
Example:
  lumbung cluster region add west https://west.example.com:8081/ --node 10.0.0.1:8082")]
    Add {
        /// Such as "West Europe"
        name: String,
        /// The stable URL at which clients reach any of its nodes
        endpoint: String,
        #[command(flatten)]
        node: NodeArgs,
    },
    /// Stop telling clients of a region
    #[command(after_help = "\
Example:
  lumbung cluster region remove west --node 10.0.0.1:8082")]
    Remove {
        /// Its name
        name: String,
        #[command(flatten)]
        node: NodeArgs,
    },
    /// Have these regions take writes, and no others; this is how to fail over by hand
    #[command(after_help = "\
Example:
  lumbung cluster region writes west east --node 10.0.0.1:8082")]
    Writes {
        /// Their names, in the order in which clients should try them
        #[arg(required = true)]
        names: Vec<String>,
        #[command(flatten)]
        node: NodeArgs,
    },
}

impl Action {
    pub(super) async fn run(&self) -> Result<Settings> {
        let (Self::Add { node, .. } | Self::Remove { node, .. } | Self::Writes { node, .. }) = self;
        let operator = node.operator()?;
        let nodes = operator.cluster_status().await?.nodes;
        let change = |settings: &mut Settings| {
            let had_regions = !settings.regions.is_empty();
            self.apply(&mut settings.regions)?;
            let has_writer = nodes.iter().any(|node| settings.takes_writes(&node.region));
            let has_write_region = settings.regions.iter().any(|region| region.takes_writes);
            if has_write_region && !has_writer {
                return Err(invalid("no node runs in a region that would take writes; start one with that --region first".into()));
            }
            match self {
                Self::Add { name, .. } if !had_regions => check_first(name, &nodes),
                _ => Ok(()),
            }
        };
        Ok(operator.configure(change).await?)
    }

    fn apply(&self, regions: &mut Vec<Region>) -> lumbung::Result<()> {
        let take = |regions: &mut Vec<Region>, name: &String| {
            let place = regions.iter().position(|region| region.name == *name);
            (place.map(|place| regions.remove(place)))
                .ok_or_else(|| invalid(format!("there is no region {name:?}")))
        };
        match self {
            Self::Add { name, endpoint, .. } => regions.push(Region {
                name: name.clone(),
                endpoint: format!("{}/", endpoint.trim_end_matches('/')),
                takes_writes: regions.is_empty(),
            }),
            Self::Remove { name, .. } => drop(take(regions, name)?),
            Self::Writes { names, .. } => {
                let chosen = names
                    .iter()
                    .map(|name| take(regions, name))
                    .collect::<lumbung::Result<Vec<_>>>()?;
                regions.splice(..0, chosen);
                (regions.iter_mut())
                    .for_each(|region| region.takes_writes = names.contains(&region.name));
            }
        }
        Ok(())
    }
}

/// The first region is the only one that clients see, so it must be the one that they use already.
fn check_first(name: &str, nodes: &[NodeStatus]) -> lumbung::Result<()> {
    // Nodes that were given no region are older than any that were, wherever a writer has moved since.
    let has_default = nodes.iter().any(|node| node.region == DEFAULT_REGION);
    let is_in_use = |node: &&NodeStatus| match has_default {
        true => node.region == DEFAULT_REGION,
        false => node.shards.iter().any(|shard| shard.role == Role::Writer),
    };
    let in_use = Vec::from_iter(nodes.iter().filter(is_in_use).map(|node| &*node.region));
    match in_use.first() {
        Some(region) if !in_use.contains(&name) => Err(invalid(format!(
            "as the only region, {name:?} would take all reads and writes from the nodes in {region:?}; \
             add that one first, with `lumbung cluster region add {region:?} URL`"
        ))),
        _ => Ok(()),
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(region: &str, role: &str) -> NodeStatus {
        let shard = json!({"shard": 0, "role": role, "term": 1, "lsn": 1, "requests": 0, "requestsPerSecond": 0});
        let node = json!({"name": "", "region": region, "isDraining": false, "shards": [shard]});
        serde_json::from_value(node).unwrap()
    }

    #[test]
    fn the_first_region_is_the_one_in_use() {
        for (old, old_role, new_role) in [
            ("east", "writer", "replica"),
            ("Local", "writer", "replica"),
            ("Local", "replica", "writer"),
        ] {
            let nodes = [node("west", new_role), node(old, old_role)];
            let refusal = check_first("west", &nodes).unwrap_err().to_string();
            assert!(refusal.contains(&format!("region add {old:?}")));
            check_first(old, &nodes).unwrap();
        }
        check_first("west", &[node("east", "writer"), node("west", "writer")]).unwrap();
    }
}
