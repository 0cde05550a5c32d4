use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::Access;

use crate::arguments::{Name, WrongCall};
use crate::definition::SettingsArgs;
use crate::progress::Progress;
use crate::store;

/// Change a container's default TTL, indexing policy, feed retention or throughput
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung alter data shop/baskets --default-ttl 86400 --throughput 1000")]
pub(crate) struct Args {
    /// The store's directory
    dir: PathBuf,
    /// The container, or a database with shared throughput
    #[arg(value_name = "DATABASE[/CONTAINER]")]
    name: Name,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        ensure!(
            self.settings != SettingsArgs::default(),
            WrongCall("give a setting to change; --help lists them")
        );
        let apply = self.settings.read()?;
        store::write(&self.dir, Access::Write, |store| {
            match &self.name {
                Name::Container(name) => store::container(store, name)?.update(apply)?,
                Name::Database(name) => {
                    if let Some(throughput) = self.settings.for_database()? {
                        store.database(name)?.set_throughput(throughput)?;
                    }
                }
            }
            // No other process is there to finish the index builds and splits that this began.
            let progress = Progress::new();
            progress.show("applying the change");
            Ok(store.settle()?)
        })
    }
}
