mod drain;
mod node;
mod region;
mod status;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use lumbung_cluster::{Consistency, Settings};

use self::node::NodeArgs;
use crate::arguments::FormatArgs;
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::{archive, store};

/// Make a cluster, which outlives any of its machines, and watch and steer it
#[derive(clap::Args)]
#[command(after_help = "\
Its nodes are started with `lumbung serve --cluster`. All commands but init talk to one of them,
with the nodes' key in LUMBUNG_KEY.

Examples:
  lumbung cluster init s3://data/shop --from data
  lumbung cluster status --node 10.0.0.1:8082
  lumbung cluster drain 10.0.0.1:8082")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a cluster in a bucket, empty or from a store
    #[command(after_help = "\
Examples:
  lumbung cluster init s3://data/shop --from data
  lumbung cluster init az://data/shop --shards 8 --consistency strong")]
    Init {
        /// s3://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER
        url: String,
        /// A store that no server has open, whose items, etags and feed the cluster goes on with
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
        /// How many shards hold items, each with its own writer; it cannot be changed
        #[arg(long, value_name = "N", default_value_t = 1)]
        shards: u16,
        /// The level of a read that names none
        #[arg(long, value_name = "LEVEL", value_parser = level, default_value = "session")]
        consistency: Consistency,
        /// How far back any moment can be restored, such as 12h or 30d [default: 7d]
        #[arg(long, value_name = "TIME", value_parser = archive::retention)]
        retain: Option<Duration>,
    },
    /// Show each node's shards, lag and load; the exit code is 1 if a shard has no writer
    #[command(after_help = "\
Example:
  lumbung cluster status --node 10.0.0.1:8082")]
    Status {
        #[command(flatten)]
        node: NodeArgs,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Have a node give up its shards, and wait until it can be stopped
    #[command(after_help = "\
Example:
  lumbung cluster drain 10.0.0.1:8082")]
    Drain {
        /// The address that it advertises
        node: String,
    },
    /// Set the level of a read that names none
    #[command(after_help = "\
Example:
  lumbung cluster consistency bounded-staleness --staleness 2 --node 10.0.0.1:8082")]
    Consistency {
        /// strong, bounded-staleness, session, consistent-prefix or eventual
        #[arg(value_parser = level)]
        level: Consistency,
        /// The bound of bounded-staleness, at first 5
        #[arg(long, value_name = "SECONDS")]
        staleness: Option<u32>,
        #[command(flatten)]
        node: NodeArgs,
    },
    /// Add and remove regions, and choose those that take writes
    #[command(subcommand)]
    #[command(after_help = "\
Example:
  lumbung cluster region writes east --node 10.0.0.1:8082")]
    Region(region::Action),
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        match self.action {
            Action::Init {
                url,
                from,
                shards,
                consistency,
                retain,
            } => {
                let mut settings = Settings::default();
                (settings.shards, settings.consistency) = (shards, consistency);
                if let Some(dir) = from.as_ref().filter(|_| shards == 1) {
                    store::check_is_no_other_folder(dir)?;
                }
                let cluster = archive::cluster(&url, retain)?;
                Progress::during("uploading", || cluster.found(from.as_deref(), &settings))?;
                note(
                    "made the cluster; start each node with `lumbung serve DIR --cluster URL --etcd ENDPOINTS --advertise ADDRESS`",
                );
                Ok(())
            }
            Action::Status { node, format } => {
                let found = runtime.block_on(node.operator()?.cluster_status())?;
                status::print(out, &found, format)
            }
            Action::Drain { node } => runtime.block_on(drain::run(&node)),
            Action::Consistency {
                level,
                staleness,
                node,
            } => {
                let change = |settings: &mut Settings| {
                    settings.consistency = level;
                    settings.staleness_seconds = staleness.unwrap_or(settings.staleness_seconds);
                    Ok(())
                };
                let settings = runtime.block_on(node.operator()?.configure(change))?;
                status::print_settings(out, &settings)
            }
            Action::Region(action) => status::print_settings(out, &runtime.block_on(action.run())?),
        }
    }
}

fn level(name: &str) -> Result<Consistency> {
    Consistency::named(name)
        .context("give strong, bounded-staleness, session, consistent-prefix or eventual")
}
