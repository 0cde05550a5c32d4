//! Opening a store with no more rights than a command needs.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use lumbung::inspect::Directory;
use lumbung::{Access, Container, Durability, Options, Store};

use crate::arguments::ContainerName;

/// Opens a store that exists, beside its writer if it has one.
pub(crate) fn read(dir: &Path) -> Result<Store> {
    check_may_be_read(dir)?;
    Ok(Options::new().access(Access::Read).open(dir)?)
}

/// Runs `work` as the store's writer. What it wrote is on disk when this returns, also if it
/// failed, so a command should print its results only afterwards.
pub(crate) fn write<T>(
    dir: &Path,
    access: Access,
    work: impl FnOnce(&Store) -> Result<T>,
) -> Result<T> {
    check_is_no_other_folder(dir)?;
    // One sync at the end serves a long job better than one for each write.
    let store = Options::new()
        .access(access)
        .durability(Durability::Relaxed)
        .open(dir)?;
    let result = work(&store);
    store.sync().and_then(|()| store.close())?;
    result
}

/// The files of a store, which need not open.
pub(crate) fn directory(dir: &Path) -> Result<Directory> {
    check_may_be_read(dir)?;
    Ok(Directory::new(dir))
}

/// A store can be read whatever lies beside its files.
fn check_may_be_read(dir: &Path) -> Result<()> {
    match dir.join("MANIFEST").exists() {
        true => Ok(()),
        false => check_is_no_other_folder(dir),
    }
}

/// Fails on the other folders that Lumbung makes. They would pass for a missing or corrupt store,
/// or get a new, empty one.
pub(crate) fn check_is_no_other_folder(dir: &Path) -> Result<()> {
    let shown = dir.display();
    // Opening the store reports a directory that cannot be read.
    let entries = |dir: &Path| {
        dir.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let whole = dir.canonicalize().unwrap_or_else(|_| dir.into());
    let is_cache = |path: &Path| path.is_dir() && is_cache_name(name_of(path));
    ensure!(
        !is_cache(&whole) && !entries(dir).any(|path| is_cache(&path)),
        "{shown} is the cache of a cluster's node; serve it with --cluster, or `lumbung restore` a store from the bucket"
    );
    ensure!(
        !dir.join("shard-0").is_dir(),
        "{shown} holds a store for each shard of a cluster; name one of those, or use `lumbung cluster init URL --shards N --from DIR`"
    );
    let is_slot = |name: &str| name.len() == 20 && name.parse::<u64>().is_ok();
    ensure!(
        !entries(&dir.join("checkpoints")).any(|path| is_slot(name_of(&path))),
        "{shown} is the bucket of a continuous backup or a cluster, not a store; `restore` and `verify` take it as file://{}",
        std::path::absolute(dir)?.display()
    );
    Ok(())
}

fn name_of(path: &Path) -> &str {
    (path.file_name().and_then(|name| name.to_str())).unwrap_or_default()
}

/// Whether it is `shard-N-ID`, with the id of a shard's log.
fn is_cache_name(name: &str) -> bool {
    let parts = name
        .strip_prefix("shard-")
        .and_then(|rest| rest.split_once('-'));
    parts.is_some_and(|(shard, id)| {
        shard.parse::<u16>().is_ok() && id.len() == 16 && u64::from_str_radix(id, 16).is_ok()
    })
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
