//! Prices a design by trying it on a scratch store, so there is no second model to drift from the first.

mod estimate;
mod print;
mod trial;
mod workload;

use anyhow::{Context, Result, ensure};
use lumbung::{Access, DefaultTtl, Durability, Options};

use crate::arguments::FormatArgs;
use crate::definition::DefinitionArgs;
use crate::load::{InputArgs, Load, Rejects, Summary, note_summary};
use crate::output::{Output, count};
use crate::progress::Progress;
use estimate::Estimate;
use workload::WorkloadArgs;

/// Price a design on a sample: units per operation, the RU/s needed, skew and the costliest indexes
#[derive(clap::Args)]
#[command(after_help = "\
The sample is loaded into a scratch store in the temporary directory, which is then deleted.
A query that reads more items from the real container than from the sample costs more there.

Example:
  lumbung cost orders.json --partition-key /customer --rate create=50 --rate read=400 \\
      --query '20/s SELECT * FROM c WHERE c.customer = @who' --param '@who=\"ayu\"'")]
pub(crate) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    workload: WorkloadArgs,
    #[command(flatten)]
    definition: DefinitionArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let mut definition = self.definition.build("sample", self.definition.read()?)?;
        // Expiry is free, and would make the prices depend on how long the trial takes.
        definition.default_ttl = DefaultTtl::Off;
        let workload = self.workload.read()?;
        let load = Load::open(&self.input)?;

        let scratch = tempfile::tempdir().context("cannot make a scratch store")?;
        let store = Options::new()
            .access(Access::Create)
            .durability(Durability::Relaxed)
            .throttling(false)
            .open(scratch.path().join("store"))?;
        let container = store
            .create_database("cost")?
            .create_container(definition)?;
        let mut import = Summary::default();
        load.run(&container, false, &mut Rejects::default(), &mut import)?;
        note_summary(&import);
        ensure!(import.written > 0, "the sample has no item to price");

        let estimate =
            Progress::during("pricing", || Estimate::new(&container, &workload, &import))?;
        if self.format.json {
            out.json(&estimate)?;
        } else {
            print::estimate(out, &estimate)?;
        }
        out.flush()?;
        ensure!(
            import.rejected == 0,
            "rejected {} of the sample",
            count(import.rejected, "item")
        );
        Ok(())
    }
}
