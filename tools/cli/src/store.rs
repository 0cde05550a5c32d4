//! Opening a store with no more rights than a command needs.

use std::path::{Path, PathBuf};

use anyhow::Result;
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
    // One sync at the end serves a long job better than one for each write.
    let store = Options::new()
        .access(access)
        .durability(Durability::Relaxed)
        .open(dir)?;
    let result = work(&store);
    store.sync().and_then(|()| store.close())?;
    result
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
