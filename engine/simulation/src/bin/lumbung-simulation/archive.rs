//! Runs seeds of the continuous backup, and adds up what they went through.

use anyhow::{Context, Result};
use lumbung_simulation::{Report, Scenario};

const OPERATIONS: u32 = 600;

/// Runs seeds from `first` on, until the bucket has failed `faults_min` calls.
pub(crate) fn simulate(first: u64, faults_min: u64) -> Result<()> {
    let (mut total, mut last) = (Report::default(), first);
    for seed in first..u64::MAX {
        let scenario = Scenario {
            operations: OPERATIONS,
            ..Scenario::from_seed(seed)
        };
        let again = || format!("to see this again, run `lumbung-simulation backup --seed {seed}`");
        total.add(&scenario.run_archive(None).with_context(again)?);
        last = seed;
        if total.faults >= faults_min {
            break;
        }
    }
    let (faults, restores, takeovers) = (total.faults, total.restores, total.takeovers);
    println!(
        "{faults} failed calls to the bucket and {takeovers} takeovers in seeds {first} to {last}: each of {restores} restores equals its moment"
    );
    Ok(())
}
