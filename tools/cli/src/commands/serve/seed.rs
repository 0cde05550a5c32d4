//! Makes containers from a folder: `DATABASE/CONTAINER/` holds `container.json` and files of items.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lumbung::{Container, ContainerDefinition, Database, Store};

use crate::input;
use crate::load::{InputArgs, Load, Rejects, Summary, note_surprises};
use crate::output::{count, note};

const DEFINITION_FILE_NAME: &str = "container.json";
const LAYOUT: &str = "a seed has a folder DATABASE/CONTAINER for each container, which holds container.json and the files of its items";
/// A container has this name until it is full, so that one which was cut short is not taken for done.
const UNFINISHED_NAME: &str = "(being seeded)";

/// A folder whose layout and definitions are sound. Its items are not yet read.
pub(super) struct Seed {
    databases: Vec<(String, Vec<ContainerSeed>)>,
}

struct ContainerSeed {
    definition: ContainerDefinition,
    item_files: Vec<PathBuf>,
}

impl Seed {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let mut databases = Vec::new();
        for database in subfolders(folder)? {
            let folders = subfolders(&database)?;
            let containers = folders.iter().map(|folder| ContainerSeed::read(folder));
            databases.push((name_of(&database)?, containers.collect::<Result<_>>()?));
        }
        ensure!(
            !databases.is_empty(),
            "{} has no folders; {LAYOUT}",
            folder.display()
        );
        Ok(Self { databases })
    }

    /// A container that exists is left as it is, so a restart brings back nothing that was deleted from it.
    pub(super) fn load(self, store: &Store) -> Result<()> {
        for (name, containers) in self.databases {
            let database = store.ensure_database(&name)?;
            let exists = |name: &str| database.container(name).is_ok();
            if exists(UNFINISHED_NAME) {
                database.drop_container(UNFINISHED_NAME)?;
            }
            for seed in containers {
                let label = format!("{name}/{}", seed.definition.name);
                if exists(&seed.definition.name) {
                    note(format_args!("{label} exists, and is not seeded again"));
                } else {
                    let items = seed
                        .load(&database)
                        .with_context(|| format!("cannot seed {label}"))?;
                    note(format_args!("seeded {label} with {}", count(items, "item")));
                }
            }
        }
        Ok(())
    }
}

impl ContainerSeed {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(DEFINITION_FILE_NAME);
        let mut item_files = entries(folder)?;
        ensure!(
            item_files.contains(&path),
            "{} is missing; {LAYOUT}",
            path.display()
        );
        item_files.retain(|file| {
            let holds_items = is_data(file);
            if !holds_items {
                note(format_args!(
                    "skipping {}, which is no JSON file",
                    file.display()
                ));
            }
            holds_items && *file != path
        });
        let in_file = || format!("in {}", path.display());
        let mut definition =
            input::container::definition(&input::read_text(&path)?).with_context(in_file)?;
        definition.name = name_of(folder)?;
        definition.validate().with_context(in_file)?;
        input::container::note_if_keyless(&definition);
        Ok(Self {
            definition,
            item_files,
        })
    }

    /// Returns how many items it has. Its throughput is set afterwards, so as not to slow the load.
    fn load(mut self, database: &Database) -> Result<u64> {
        let name = std::mem::replace(&mut self.definition.name, UNFINISHED_NAME.into());
        let throughput = self.definition.throughput.take();
        let container = database.create_container(self.definition)?;
        let items = match fill(&container, self.item_files) {
            Ok(items) => items,
            Err(error) => {
                database.drop_container(UNFINISHED_NAME)?;
                return Err(error);
            }
        };
        container.update(|definition| definition.throughput = throughput)?;
        database.rename_container(UNFINISHED_NAME, &name)?;
        Ok(items)
    }
}

fn fill(container: &Container, files: Vec<PathBuf>) -> Result<u64> {
    let mut summary = Summary::default();
    for file in files {
        let input = InputArgs::of(file);
        Load::open(&input)?.run(container, false, &mut Rejects::default(), &mut summary)?;
        let rejected = count(summary.rejected, "item");
        ensure!(
            summary.rejected == 0,
            "rejected {rejected} of {}",
            input.file.display()
        );
    }
    note_surprises(&summary);
    Ok(summary.written)
}

/// A README may lie beside them, but JSON would be data in the wrong place.
fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let (folders, files): (_, Vec<_>) =
        entries(folder)?.into_iter().partition(|path| path.is_dir());
    match files.iter().find(|file| is_data(file)) {
        Some(file) => bail!("{} is out of place; {LAYOUT}", file.display()),
        None => Ok(folders),
    }
}

/// CSV counts, so that it is refused by name and not passed over.
fn is_data(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let has_ending = [".json", ".jsonl", ".ndjson", ".csv"]
        .iter()
        .any(|end| name.ends_with(end));
    has_ending && !path.is_dir()
}

/// In the order of their names, without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let read = || -> io::Result<Vec<_>> { fs::read_dir(folder)?.collect() };
    let mut entries = read().with_context(|| format!("cannot read {}", folder.display()))?;
    let is_hidden =
        |name: OsString| name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX";
    entries.retain(|entry| !is_hidden(entry.file_name()));
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

fn name_of(path: &Path) -> Result<String> {
    let name = path.file_name().and_then(|name| name.to_str());
    let name = name.with_context(|| format!("the name of {} is not UTF-8", path.display()))?;
    Ok(name.into())
}
