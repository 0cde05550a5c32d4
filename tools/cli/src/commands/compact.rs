use std::path::{Path, PathBuf};

use anyhow::Result;
use lumbung::Access;

use crate::arguments::ContainerName;
use crate::chart::size;
use crate::output::note;
use crate::store;

/// Give back the space of replaced, deleted and expired items now, and erase their bytes
#[derive(clap::Args)]
#[command(after_help = "\
Items that the change feed still has to show stay until its retention is over.

Example:
  lumbung compact data shop/orders")]
pub(crate) struct Args {
    /// The store's directory
    dir: PathBuf,
    /// The container [default: all]
    #[arg(value_name = "DATABASE/CONTAINER")]
    name: Option<ContainerName>,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let before = size(bytes_in(&self.dir));
        store::write(&self.dir, Access::Write, |store| match &self.name {
            Some(name) => Ok(store::container(store, name)?.compact()?),
            None => Ok(store.compact()?),
        })?;
        let after = size(bytes_in(&self.dir));
        let name = (self.name).map_or("all containers".into(), |name| name.to_string());
        note(format_args!(
            "compacted {name}: the store took {before}, and now takes {after}"
        ));
        Ok(())
    }
}

/// The length of a store's files. Opening the store reports a directory that cannot be read.
fn bytes_in(dir: &Path) -> u64 {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok().filter(|found| found.is_file()));
    files.map(|file| file.len()).sum()
}
