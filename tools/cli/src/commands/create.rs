use std::path::PathBuf;

use anyhow::Result;
use lumbung::Access;

use crate::arguments::Name;
use crate::definition::DefinitionArgs;
use crate::output::note;
use crate::store;

/// Make a container, with its database and the store if need be
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lumbung create data shop/users --partition-key /tenant --unique-key /email
  lumbung create data shop/orders --definition orders.json --autoscale 4000
  lumbung create data pool --throughput 1000   # a database whose containers share this budget")]
pub(crate) struct Args {
    /// The store's directory
    dir: PathBuf,
    /// The container, or a database alone
    #[arg(value_name = "DATABASE[/CONTAINER]")]
    name: Name,
    #[command(flatten)]
    definition: DefinitionArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        match &self.name {
            Name::Container(name) => {
                let definition = self
                    .definition
                    .build(&name.container, self.definition.read()?)?;
                store::write(&self.dir, Access::Create, |store| {
                    Ok(store
                        .ensure_database(&name.database)?
                        .create_container(definition)?)
                })?;
                note(format_args!("created the container {name}"));
            }
            Name::Database(name) => {
                let throughput = self.definition.for_database()?;
                store::write(&self.dir, Access::Create, |store| match throughput {
                    Some(throughput) => Ok(store.create_shared_database(name, throughput)?),
                    None => Ok(store.create_database(name)?),
                })?;
                note(format_args!("created the database {name}"));
            }
        }
        Ok(())
    }
}
