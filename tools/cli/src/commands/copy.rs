use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::{Access, Container, CopyConflict, CopyJob, ErrorKind, HashVersion, ScriptKind};

use crate::arguments::ContainerName;
use crate::definition::{DefinitionArgs, find_or_create};
use crate::load::Rejects;
use crate::output::{count, note, note_charge};
use crate::progress::Progress;
use crate::store::{self, ContainerArgs};

/// Copy a container into another, which may have other keys
#[derive(clap::Args)]
#[command(after_help = "\
A new container is like the source, except where the flags say otherwise, and has its scripts.
Running the command again finishes a copy that was interrupted.

Example:
  lumbung copy data shop/orders shop/by-day --partition-key /day --unique-key /invoice")]
pub(crate) struct Args {
    #[command(flatten)]
    source: ContainerArgs,
    /// The container to copy into
    #[arg(value_name = "NEW_DATABASE/CONTAINER")]
    target: ContainerName,
    /// Write the items that the new container refuses to this file
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Delete the items of the new container that the source does not have
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    definition: DefinitionArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let apply = self.definition.read()?;
        let (job, written, rejected) = store::write(&self.source.dir, Access::Write, |store| {
            let source = store::container(store, &self.source.name)?;
            let mut new = source.definition();
            new.name.clone_from(&self.target.container);
            if self.definition.partition_key.is_some() {
                new.hash_version = HashVersion::default();
            }
            apply(&mut new);
            new.validate()?;
            let target = find_or_create(store, &self.target, apply, Some(new))?;
            let job = source.copy_to(&target)?;
            let mut job = if self.prune { job.prune() } else { job };
            copy_scripts(&source, &target)?;
            let (written, rejected) =
                copy(&mut job, Rejects::create(self.rejects.as_deref(), None)?)?;
            Ok((job, written, rejected))
        })?;
        note(format_args!("written: {written}"));
        note(format_args!("rejected: {rejected}"));
        match job.stray_items() {
            strays if self.prune => note(format_args!("pruned: {strays}")),
            0 => {}
            strays => note(format_args!(
                "{} holds {} that the source does not have; --prune deletes such items",
                self.target,
                count(strays, "item")
            )),
        }
        note_charge(job.charge());
        ensure!(rejected == 0, "rejected {}", count(rejected, "item"));
        Ok(())
    }
}

/// A script that the target already has stays as it is.
fn copy_scripts(source: &Container, target: &Container) -> Result<()> {
    for kind in [ScriptKind::Procedure, ScriptKind::Trigger, ScriptKind::Udf] {
        for stored in source.scripts(kind)? {
            match target.create_script(stored.script) {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                result => _ = result?,
            }
        }
    }
    Ok(())
}

/// Returns how many items were written and rejected.
fn copy(job: &mut CopyJob, mut rejects: Rejects) -> Result<(u64, u64)> {
    let mut progress = Progress::new();
    let (bar, mut rejected, mut kept) = (progress.bar.clone(), 0, Ok(()));
    let mut reject = |CopyConflict { item, error, .. }| {
        rejected += 1;
        let (id, key) = (item.id(), item.partition_key());
        bar.suspend(|| note(format_args!("rejected item {id:?} with key {key}: {error}")));
        if kept.is_ok() {
            kept = rejects.keep(item.body());
        }
    };
    progress.show("copying");
    let written = progress.retry(|| job.run(&mut reject))?;
    kept.and(rejects.finish())?;
    Ok((written, rejected))
}
