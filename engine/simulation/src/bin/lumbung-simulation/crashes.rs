//! Runs seeds, and adds up what they went through.

use std::ops::Range;
use std::panic::catch_unwind;

use anyhow::{Context, Result, anyhow};
use lumbung_simulation::{Report, Scenario};

/// Of this many seeds, one also has each of its first calls failed in turn. It is odd, so that both
/// modes get their turn.
const SEEDS_PER_FAILING: u64 = 25;

/// Runs `seeds` in order until `crashes_min` crashes have been examined.
pub(crate) fn simulate(seeds: Range<u64>, crashes_min: u64) -> Result<()> {
    let (mut total, first) = (Report::default(), seeds.start);
    let mut last = first;
    for seed in seeds {
        if total.all_crashes() >= crashes_min {
            break;
        }
        let report =
            catch_unwind(|| run(seed)).unwrap_or_else(|_| Err(anyhow!("the run panicked")));
        total.add(&report.with_context(|| {
            format!("to see this again, run `lumbung-simulation replay {seed}`")
        })?);
        last = seed;
    }
    let (crashes, faults, splits) = (total.all_crashes(), total.faults, total.splits);
    println!(
        "{crashes} simulated crashes, {faults} failed calls and {splits} splits in seeds {first} to {last}: nothing lost"
    );
    total
        .crashes
        .iter()
        .for_each(|(activity, count)| println!("{count:>9}  {activity:?}"));
    Ok(())
}

fn run(seed: u64) -> Result<Report> {
    let scenario = Scenario::from_seed(seed);
    let mut report = scenario.run()?;
    if seed.is_multiple_of(SEEDS_PER_FAILING) {
        report.add(
            &Scenario {
                operations: 60,
                crash_share: 0.05,
                ..scenario
            }
            .fail_each_call(1)?,
        );
    }
    Ok(report)
}
