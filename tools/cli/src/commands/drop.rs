use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::Access;

use crate::arguments::Name;
use crate::output::count;
use crate::store;

/// Delete a container with its items, or a database
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung drop data shop/baskets")]
pub(crate) struct Args {
    /// The store's directory
    dir: PathBuf,
    /// What to delete
    #[arg(value_name = "DATABASE[/CONTAINER]")]
    name: Name,
    /// Delete a database although it holds containers
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        store::write(&self.dir, Access::Write, |store| match &self.name {
            Name::Container(name) => Ok(store
                .database(&name.database)?
                .drop_container(&name.container)?),
            Name::Database(name) => {
                let containers = store.database(name)?.containers().len() as u64;
                ensure!(
                    self.all || containers == 0,
                    "database {name:?} holds {}; add --all to delete everything in it",
                    count(containers, "container")
                );
                Ok(store.drop_database(name)?)
            }
        })
    }
}
