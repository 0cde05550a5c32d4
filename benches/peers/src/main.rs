//! Measures one job, storing and reading JSON items, on several engines. `method.txt` says how.

mod chart;
mod check;
mod engines;
mod measurement;
mod phases;
mod report;
mod timing;
mod usage;
mod workload;
mod zipfian;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};

use crate::engines::EngineName;
use crate::measurement::{Measurement, Sample};
use crate::report::Report;
use crate::workload::{Job, Workload};

/// Measures one job, storing and reading JSON items, on several engines
#[derive(Parser)]
#[command(bin_name = "benches/peers/run", after_long_help = include_str!("method.txt"))]
struct Arguments {
    /// The engines to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    engines: Vec<EngineName>,
    /// The workloads to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// How many items a load creates
    #[arg(long, value_name = "N", default_value_t = 500_000, value_parser = value_parser!(u64).range(1..))]
    items: u64,
    /// How often each figure is measured
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// Stop a load after this long, and go on with the items it has; Lumbung's and RocksDB's always finish
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u64).range(1..))]
    time_cap: u64,
    /// Print lines of {"workload", "engine", "value"}; latencies and caps go to standard error
    #[arg(long)]
    json: bool,
    /// Also draw the figures as an SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Where to put the temporary stores [default: the build directory, since /tmp may be memory]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// For read-uncached: memory.max or memory.limit_in_bytes of a control group that holds this run alone
    #[arg(long, value_name = "FILE")]
    memory_limit_file: Option<PathBuf>,
    /// What a child process is to measure, as JSON
    #[arg(long, hide = true)]
    measure: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(measurement) = &arguments.measure {
        let samples = serde_json::from_str::<Measurement>(measurement)?.run()?;
        return Ok(serde_json::to_writer(std::io::stdout(), &samples)?);
    }

    let report = Report::new(&measure(&arguments)?);
    if arguments.json {
        print!("{}", report.json_lines());
        eprint!("{}", report.details());
    } else {
        print!("{}\n{}", report.values_table(), report.details());
    }
    if let Some(path) = &arguments.chart {
        std::fs::write(path, chart::svg(&report))
            .with_context(|| format!("cannot write the chart to {}", path.display()))?;
    }
    Ok(())
}

fn measure(arguments: &Arguments) -> Result<Vec<Sample>> {
    let parent_dir = match &arguments.dir {
        Some(dir) => dir.clone(),
        None => std::env::current_exe()?.with_file_name(""),
    };
    let mut jobs = BTreeMap::<Job, Vec<Workload>>::new();
    let mut workloads = chosen_or_all(&arguments.workloads);
    if arguments.workloads.is_empty() && arguments.memory_limit_file.is_none() {
        workloads.retain(|workload| *workload != Workload::ReadUncached);
    }
    for workload in workloads {
        jobs.entry(workload.job()).or_default().push(workload);
    }
    let mut engines = chosen_or_all(&arguments.engines);
    let mut samples = Vec::new();
    for round in 1..=arguments.rounds {
        for (&job, workloads) in &jobs {
            let names: Vec<_> = workloads.iter().map(Workload::to_string).collect();
            for &engine in &engines {
                eprintln!("Round {round}, {}: {}", engine.title(), names.join(", "));
                for &layout in engine.layouts(job.mode()) {
                    let dir = tempfile::TempDir::with_prefix_in("store-", &parent_dir)?;
                    let measurement = Measurement {
                        engine,
                        layout,
                        job,
                        workloads: workloads.clone(),
                        items: arguments.items,
                        load_time_max: match engine {
                            EngineName::Lumbung | EngineName::Rocksdb => Duration::MAX,
                            _ => Duration::from_secs(arguments.time_cap),
                        },
                        dir: dir.path().to_owned(),
                        memory_limit_file: arguments.memory_limit_file.clone(),
                    };
                    samples.extend(measurement.run_in_child()?);
                }
            }
        }
        // No engine always runs first, or always in another's wake.
        engines.reverse();
    }
    Ok(samples)
}

fn chosen_or_all<T: ValueEnum + Ord + Copy>(chosen: &[T]) -> Vec<T> {
    let values = if chosen.is_empty() {
        T::value_variants()
    } else {
        chosen
    };
    BTreeSet::from_iter(values).into_iter().copied().collect()
}
