//! One module for each command. Its `Args` holds the help, with an example, and has a `run`.

mod alter;
mod backup;
mod changes;
mod cluster;
mod compact;
mod completions;
mod copy;
mod cost;
mod create;
mod delete;
mod drop;
mod dump;
mod export;
mod get;
mod import;
mod list;
mod patch;
mod put;
mod query;
mod restore;
mod salvage;
mod script;
mod serve;
mod split;
mod stats;
mod verify;

use anyhow::Result;
use clap::CommandFactory;

use crate::output::Output;

/// Load, read, inspect and serve a store of JSON items with the data model of Azure Cosmos DB
#[derive(clap::Parser)]
#[command(
    name = "lumbung",
    version,
    after_help = "\
Results go to standard output; progress, charges and messages go to standard error.
The exit code is 0 for complete success, 1 for a failure and 2 for a wrong call.

Example:
  lumbung import data shop/orders orders.json --partition-key /customer
  lumbung export data shop/orders --key ayu"
)]
pub(crate) enum Command {
    Create(create::Args),
    List(list::Args),
    Alter(alter::Args),
    Drop(drop::Args),
    Import(import::Args),
    Export(export::Args),
    Query(query::Args),
    Get(get::Args),
    Put(put::Args),
    Patch(patch::Args),
    Delete(delete::Args),
    Changes(changes::Args),
    Script(script::Args),
    Copy(copy::Args),
    Split(split::Args),
    Compact(compact::Args),
    Serve(serve::Args),
    Cluster(cluster::Args),
    Cost(cost::Args),
    Stats(stats::Args),
    Verify(verify::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Salvage(salvage::Args),
    Dump(dump::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        match self {
            Self::Create(args) => args.run(),
            Self::List(args) => args.run(out),
            Self::Alter(args) => args.run(out),
            Self::Drop(args) => args.run(),
            Self::Import(args) => args.run(),
            Self::Export(args) => args.run(out),
            Self::Query(args) => args.run(out),
            Self::Get(args) => args.run(out),
            Self::Put(args) => args.run(out),
            Self::Patch(args) => args.run(out),
            Self::Delete(args) => args.run(),
            Self::Changes(args) => args.run(out),
            Self::Script(args) => args.run(out),
            Self::Copy(args) => args.run(),
            Self::Split(args) => args.run(out),
            Self::Compact(args) => args.run(),
            Self::Serve(args) => args.run(out),
            Self::Cluster(args) => args.run(out),
            Self::Cost(args) => args.run(out),
            Self::Stats(args) => args.run(out),
            Self::Verify(args) => args.run(out),
            Self::Backup(args) => args.run(out),
            Self::Restore(args) => args.run(out),
            Self::Salvage(args) => args.run(out),
            Self::Dump(args) => args.run(out),
            Self::Completions(args) => args.run(out, Self::command()),
        }
    }
}
