use anyhow::Result;
use lumbung::{Error, ErrorKind};
use lumbung_cluster::{Region, Settings};

use super::node::NodeArgs;

#[derive(clap::Subcommand)]
pub(super) enum Action {
    /// Tell clients of a region, whose nodes run with that --region; the first one takes the writes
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
            self.apply(&mut settings.regions)?;
            let has_writer = nodes.iter().any(|node| settings.takes_writes(&node.region));
            let has_write_region = settings.regions.iter().any(|region| region.takes_writes);
            match has_writer || !has_write_region {
                true => Ok(()),
                false => Err(invalid("no node runs in a region that would take writes; start one with that --region first".into())),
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

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
