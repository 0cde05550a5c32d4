//! The long runs: simulated crashes by the thousand, real kills, and a really full disk.

mod archive;
mod crashes;
mod supervisor;
mod writers;

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use lumbung::Durability;
use lumbung_simulation::Scenario;

use crashes::Depth;
use supervisor::Supervisor;

/// Shows that a Lumbung store loses nothing. Any broken promise ends the run with status 1.
#[derive(Parser)]
enum Command {
    /// Simulates crashes, and then kills real processes.
    Prove {
        /// How many simulated crashes to examine, at least.
        #[arg(long, default_value_t = 100_000)]
        crashes: u64,
        /// How many real writers to kill.
        #[arg(long, default_value_t = 200)]
        kills: u32,
        /// The seed of the first simulated run. The others follow it.
        #[arg(long, default_value_t = 0)]
        seed: u64,
        #[command(flatten)]
        depth: Depth,
    },
    /// Runs the simulation of one seed.
    Replay {
        seed: u64,
        #[command(flatten)]
        depth: Depth,
    },
    /// Simulates a continuous backup whose bucket fails, and restores it again and again.
    Backup(archive::Seeds),
    /// Simulates three nodes that take over from each other, while their bucket and disks fail.
    Cluster(archive::Seeds),
    /// Kills a process with concurrent writers again and again.
    Kill { kills: u32 },
    /// Lets writers fill a file system of at most 64 MiB, frees space, and goes on.
    FullDisk {
        /// A directory on that file system.
        dir: PathBuf,
    },
    /// Lets writers run into a limit on the size of files, lifts it, and goes on.
    FileSizeLimit,
    /// The process that the others kill.
    #[command(hide = true)]
    Write {
        store: PathBuf,
        #[arg(long)]
        relaxed: bool,
    },
}

/// The rounds take turns in the two modes.
fn rounds(numbers: Range<u32>) -> impl Iterator<Item = Durability> {
    numbers.map(|number| mode(number % 2 == 1))
}

fn mode(is_relaxed: bool) -> Durability {
    if is_relaxed {
        Durability::Relaxed
    } else {
        Durability::Durable
    }
}

fn kill(kills: u32) -> Result<()> {
    let mut supervisor = Supervisor::new(tempfile::tempdir()?)?;
    rounds(0..kills).try_for_each(|durability| supervisor.kill(durability))?;
    supervisor.finish(&format!("{kills} real kills"))
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Prove {
            crashes,
            kills,
            seed,
            depth,
        } => crashes::simulate(seed..u64::MAX, crashes, depth).and_then(|()| kill(kills)),
        Command::Replay { seed, depth } => {
            crashes::simulate(seed..seed.saturating_add(1), u64::MAX, depth)
        }
        Command::Backup(seeds) => seeds.simulate("backup", Scenario::run_archive),
        Command::Cluster(seeds) => seeds.simulate("cluster", Scenario::run_cluster),
        Command::Kill { kills } => kill(kills),
        Command::FullDisk { dir } => {
            let mut supervisor = Supervisor::new(tempfile::tempdir_in(dir)?)?;
            rounds(0..20).try_for_each(|durability| supervisor.fill_disk(durability))?;
            supervisor.finish("20 full disks")
        }
        Command::FileSizeLimit => {
            let mut supervisor = Supervisor::new(tempfile::tempdir()?)?;
            rounds(0..2).try_for_each(|durability| supervisor.limit_file_size(durability))?;
            supervisor.finish("2 files at their limit")
        }
        Command::Write { store, relaxed } => writers::run(&store, mode(relaxed)),
    }
}
