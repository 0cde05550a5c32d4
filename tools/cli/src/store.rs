//! Opening a store with no more rights than a command needs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lumbung::{Access, Container, Durability, Options, Store};

use crate::arguments::ContainerName;

/// Opens a store that exists, beside its writer if it has one.
pub(crate) fn read(dir: &Path) -> Result<Store> {
    Ok(Options::new().access(Access::Read).open(dir)?)
}

/// Runs `work` as the store's writer. What it wrote is on disk when this returns, also if it
/// failed, so a command should print its results only afterwards.
pub(crate) fn write<T>(
    dir: &Path,
    access: Access,
    work: impl FnOnce(&Store) -> Result<T>,
) -> Result<T> {
    check_holds_no_shards(dir)?;
    // One sync at the end serves a long job better than one for each write.
    let store = Options::new()
        .access(access)
        .durability(Durability::Relaxed)
        .open(dir)?;
    let result = work(&store);
    store.sync().and_then(|()| store.close())?;
    result
}

/// Fails on a node's cache and on a restored cluster, in which a new, empty store would be made.
pub(crate) fn check_holds_no_shards(dir: &Path) -> Result<()> {
    // Opening the store reports a directory that cannot be read.
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let is_log_id = |id: &str| id.len() == 16 && u64::from_str_radix(id, 16).is_ok();
    for entry in entries.filter(|entry| entry.path().is_dir()) {
        let name = entry.file_name();
        let advice = match name.to_string_lossy().strip_prefix("shard-0") {
            Some("") => {
                "holds a store for each shard of a cluster; name one of those, or use `lumbung cluster init URL --shards N --from DIR`"
            }
            Some(rest) if rest.strip_prefix('-').is_some_and(is_log_id) => {
                "is the cache of a cluster's node; serve it with --cluster, or `lumbung restore` a store from the bucket"
            }
            _ => continue,
        };
        bail!("{} {advice}", dir.display());
    }
    Ok(())
}

/// The container of this name.
pub(crate) fn container(store: &Store, name: &ContainerName) -> lumbung::Result<Container> {
    store.container(&name.database, &name.container)
}

/// `DIR DATABASE/CONTAINER`.
#[derive(clap::Args)]
pub(crate) struct ContainerArgs {
    /// The store's directory
    pub(crate) dir: PathBuf,
    /// The container
    #[arg(value_name = "DATABASE/CONTAINER")]
    pub(crate) name: ContainerName,
}

impl ContainerArgs {
    /// Opens the container as [`read`] does.
    pub(crate) fn read(&self) -> Result<Container> {
        Ok(container(&read(&self.dir)?, &self.name)?)
    }

    /// Runs `work` on the container as [`write()`] does.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Container) -> Result<T>) -> Result<T> {
        write(&self.dir, Access::Write, |store| {
            work(&container(store, &self.name)?)
        })
    }
}
