use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::archive::Archive;
use lumbung::inspect::{Corruptions, Verification};

use crate::arguments::FormatArgs;
use crate::chart::size;
use crate::output::{Output, count};
use crate::progress::Progress;
use crate::{archive, store};

/// Check every checksum, order, bound and index, and that items and unique keys agree
#[derive(clap::Args)]
#[command(after_help = "\
Each corruption is printed with its file and offset, and makes the exit code 1. Nothing is changed.

Examples:
  lumbung verify data
  lumbung verify s3://backups/shop")]
pub(crate) struct Args {
    /// The store's directory, or the URL of a continuous backup or of a cluster
    dir: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        if let Some(stored) = archive::at(&self.dir)? {
            (stored.archives.iter()).try_for_each(|archive| self.verify_archive(archive, out))?;
            let history = stored.history()?;
            let mut periods = history.iter().filter(|_| !self.format.json);
            return periods.try_for_each(|period| out.line(period));
        }
        let files = store::directory(&self.dir)?;
        let found = Progress::during("verifying", || files.verify())?;
        // A closed pipe must not turn corruption into success.
        let printed = print(out, &found, self.format);
        let corruptions = total(&found.corruptions);
        ensure!(
            found.is_sound(),
            "found {corruptions}; restore a backup, or copy what can be read with `lumbung salvage`"
        );
        printed
    }

    fn verify_archive(&self, archive: &Archive, out: &mut Output) -> Result<()> {
        let found = Progress::during("fetching and verifying", || archive.verify())?;
        let mut print = || {
            if self.format.json {
                return out.json(&found);
            }
            print_corruptions(out, &found.corruptions)?;
            out.line(format_args!(
                "checked: {}, {} ({}), and {} with {}",
                count(found.checkpoints, "checkpoint"),
                count(found.tables, "table"),
                size(found.table_bytes),
                count(found.slots, "log slot"),
                count(found.logged_transactions, "transaction"),
            ))
        };
        let printed = print();
        ensure!(
            found.corruptions.is_empty(),
            "found {}; some moments cannot be restored, so start a new backup under another prefix",
            total(&found.corruptions)
        );
        ensure!(
            !found.has_unrestorable_writes,
            "the last writes lack a checkpoint, and cannot be restored until the store's server has finished its upload"
        );
        printed
    }
}

fn total(corruptions: &Corruptions) -> String {
    count(
        corruptions.listed.len() as u64 + corruptions.unlisted,
        "corruption",
    )
}

fn print_corruptions(out: &mut Output, corruptions: &Corruptions) -> Result<()> {
    for corruption in &corruptions.listed {
        out.line(format_args!("FAULT {corruption}"))?;
    }
    match corruptions.unlisted {
        0 => Ok(()),
        unlisted => out.line(format_args!("and {unlisted} more")),
    }
}

/// Prints what was found, and what was checked.
pub(super) fn print(out: &mut Output, found: &Verification, format: FormatArgs) -> Result<()> {
    if format.json {
        return out.json(found);
    }
    print_corruptions(out, &found.corruptions)?;
    out.line(format_args!(
        "checked: {} ({}) with {}, and {} in the WAL",
        count(found.tables, "table"),
        size(found.table_bytes),
        count(found.table_rows, "row"),
        count(found.logged_transactions, "transaction"),
    ))?;
    for torn in &found.torn {
        out.line(format_args!("WARNING {torn}"))?;
    }
    if found.stranded_transactions > 0 {
        out.line(format_args!(
            "torn: the next writer drops {} behind a gap in the unsynced WAL; salvage keeps them",
            count(found.stranded_transactions, "whole transaction"),
        ))?;
    }
    if found.is_sound() {
        let (items, values) = (
            count(found.items, "item"),
            count(found.unique_entries, "unique value"),
        );
        out.line(format_args!("sound: {items}, {values}"))?;
    }
    Ok(())
}
