use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::Access;

use crate::definition::{DefinitionArgs, find_or_create};
use crate::load::{InputArgs, Load, Rejects, Summary, note_summary};
use crate::output::{count, note_charge};
use crate::store::{self, ContainerArgs};

/// Load items from a file, making the container if --partition-key or --definition is given
#[derive(clap::Args)]
#[command(after_help = "\
A numeric id becomes text. An item without an id takes its _id, or else gets a random one.
Of two items that conflict, the first is kept.

Examples:
  lumbung import data shop/orders orders.json --partition-key /customer
  lumbung import data shop/orders - --upsert --rejects rejected.json < more.jsonl.gz")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    #[command(flatten)]
    input: InputArgs,
    /// Replace items that are already there, so that the last of a repeated id is kept
    #[arg(long)]
    upsert: bool,
    /// Write the rejected items to this file
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    #[command(flatten)]
    definition: DefinitionArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let ContainerArgs { dir, name } = &self.container;
        let (flags, apply) = (&self.definition, self.definition.read()?);
        let new = flags
            .is_complete()
            .then(|| flags.build(&name.container, &apply))
            .transpose()?;
        let access = if new.is_some() {
            Access::Create
        } else {
            Access::Write
        };
        let load = Load::open(&self.input)?;
        let mut summary = Summary::default();
        let loaded = store::write(dir, access, |store| {
            let container = find_or_create(store, name, apply, new)?;
            let mut rejects = Rejects::create(self.rejects.as_deref(), Some(&self.input.file))?;
            let loaded = load.run(&container, self.upsert, &mut rejects, &mut summary);
            Ok(loaded.and(rejects.finish()))
        })?;
        note_summary(&summary);
        note_charge(summary.charge);
        loaded?;
        let advice = (summary.taken_ids > 0).then(|| {
            format!(
                "; add --upsert to write the {} whose id is taken",
                summary.taken_ids
            )
        });
        ensure!(
            summary.rejected == 0,
            "rejected {}{}",
            count(summary.rejected, "item"),
            advice.unwrap_or_default()
        );
        Ok(())
    }
}
