//! How much a continuous backup slows writes, and how far it lags meanwhile.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use lumbung::archive::Archive;
use lumbung::{Durability, Json, Options};
use lumbung_benches::{Item, Items, Scratch, definition, median, scratch_dir};

/// Each with its threads, and the share of `--items` that takes them some seconds.
const LOADS: [(&str, Durability, usize, usize); 3] = [
    ("durable, 1 thread", Durability::Durable, 1, 10),
    ("durable, 16 threads", Durability::Durable, 16, 1),
    ("relaxed, 1 thread", Durability::Relaxed, 1, 1),
];
const LAG_POLL: Duration = Duration::from_millis(20);

/// Creates indexed items of 1 KB in new stores, with a backup and without, in turns. The ratio is
/// the median over pairs of neighbouring runs, so that a change in the machine's speed reaches both.
#[derive(Parser)]
struct Args {
    /// A bucket's URL, under which each run leaves a prefix [default: a folder beside the stores]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// The items of one run
    #[arg(long, default_value_t = 200_000)]
    items: u64,
    /// The pairs of runs for each load
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    pairs: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let seeded = Items::new(args.items);
    let items = Vec::from_iter((0..args.items).map(|number| seeded.item(number)));
    println!("| Creates per second | Without | With | Ratio | Range | Longest lag |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, durability, threads, divisor) in LOADS {
        let items = items.split_at(items.len() / divisor).0;
        let (mut without, mut with, mut lag) = (Vec::new(), Vec::new(), Duration::ZERO);
        for pair in 0..args.pairs {
            for is_backed_up in [pair % 2 == 0, pair % 2 == 1] {
                let folder = scratch_dir()?;
                let mut options = Options::new().durability(durability);
                if is_backed_up {
                    options = options.archive(&args.new_archive(folder.path())?);
                }
                let (rate, longest) = measure(options, threads, items)?;
                lag = lag.max(longest);
                match is_backed_up {
                    true => with.push(rate),
                    false => without.push(rate),
                }
            }
        }
        let ratios = Vec::from_iter(
            with.iter()
                .zip(&without)
                .map(|(with, without)| with / without),
        );
        let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
        let most = ratios.iter().copied().fold(0.0, f64::max);
        let [without, with, ratio] =
            [without, with, ratios].map(|all| median(all).unwrap_or(f64::NAN));
        let lag = lag.as_secs_f64();
        println!(
            "| {name} | {without:.0} | {with:.0} | {ratio:.2} | {least:.2} to {most:.2} | {lag:.2} s |"
        );
    }
    Ok(())
}

impl Args {
    fn new_archive(&self, folder: &Path) -> Result<Archive> {
        let url = match &self.to {
            Some(url) => format!("{url}/{}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros()),
            None => format!("file://{}", folder.display()),
        };
        Ok(Archive::new(lumbung_cluster::bucket(&url)?))
    }
}

/// The creates per second, and the longest lag.
fn measure(options: Options, threads: usize, items: &[Item]) -> Result<(f64, Duration)> {
    let scratch = Scratch::with(options, definition())?;
    let (store, container) = (&scratch.store, &scratch.container);
    let create = |item: &Item| container.create(Json(&item.json)).map(drop);
    let began = Instant::now();
    let (ended, lag) = thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads).max(1));
        let write = |share: &[Item]| share.iter().try_for_each(create).map(|()| Instant::now());
        let writers = Vec::from_iter(shares.map(|share| scope.spawn(move || write(share))));
        let (mut ended, mut lag) = (began, Duration::ZERO);
        while !writers.iter().all(|writer| writer.is_finished()) {
            lag = lag.max(store.archive_status().unwrap_or_default().lag);
            thread::sleep(LAG_POLL);
        }
        for writer in writers {
            ended = ended.max(writer.join().map_err(|_| anyhow!("a writer panicked"))??);
        }
        anyhow::Ok((ended, lag))
    })?;
    let status = store.archive_status().unwrap_or_default();
    ensure!(status.gaps + status.failures == 0, "{status:?}");
    store.close()?;
    Ok((items.len() as f64 / (ended - began).as_secs_f64(), lag))
}
