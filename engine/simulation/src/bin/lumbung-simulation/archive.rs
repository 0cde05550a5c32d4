//! Runs seeds of a simulation with a bucket, and adds up what they went through.

use anyhow::{Context, Result};
use lumbung_simulation::{Flaw, Report, Scenario};

const OPERATIONS: u32 = 600;

#[derive(clap::Args)]
pub(crate) struct Seeds {
    /// How many calls to the bucket to fail, at least.
    #[arg(long, default_value_t = 100_000)]
    faults: u64,
    /// The seed of the first run. The others follow it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Seeds {
    pub(crate) fn simulate(
        self,
        command: &str,
        run: fn(&Scenario, Option<Flaw>) -> Result<Report>,
    ) -> Result<()> {
        let (mut total, first, mut last) = (Report::default(), self.seed, self.seed);
        for seed in first..u64::MAX {
            let scenario = Scenario {
                operations: OPERATIONS,
                ..Scenario::from_seed(seed)
            };
            let again =
                || format!("to see this again, run `lumbung-simulation {command} --seed {seed}`");
            total.add(&run(&scenario, None).with_context(again)?);
            last = seed;
            if total.faults >= self.faults {
                break;
            }
        }
        let (faults, restores, takeovers) = (total.faults, total.restores, total.takeovers);
        println!(
            "{faults} failed calls to the bucket and {takeovers} takeovers in seeds {first} to {last}: each of {restores} restores equals its moment"
        );
        Ok(())
    }
}
