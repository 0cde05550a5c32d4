use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use lumbung::ErrorKind;
use lumbung::archive::Archive;
use lumbung::inspect::{Directory, Restored};

use crate::archive::{self, Stored};
use crate::arguments::{FormatArgs, WrongCall, moment};
use crate::output::{Output, count, note};
use crate::progress::Progress;
use crate::store;

/// Make a new store from a backup, or from any moment of a continuous backup, and verify it
#[derive(clap::Args)]
#[command(after_help = "\
Nothing is overwritten, so move a corrupt store aside first. The backup stays as it is.

Examples:
  lumbung restore /mnt/backups/monday data
  lumbung restore s3://backups/shop --list
  lumbung restore s3://backups/shop data --at 2026-03-01T08:00:00Z")]
pub(crate) struct Args {
    /// The backup's directory, or the URL of a continuous backup or of a cluster
    backup: PathBuf,
    /// A new or empty directory
    #[arg(required_unless_present = "list")]
    dir: Option<PathBuf>,
    /// The moment to restore from a URL, with its offset or as a _ts [default: the last]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<SystemTime>,
    /// Switch TTL off in every container, to get back each item that was alive at the backup
    #[arg(long)]
    without_ttl: bool,
    /// Only print which times a URL can restore, and the gaps between them
    #[arg(long, conflicts_with_all = ["dir", "at", "without_ttl"])]
    list: bool,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let copies = match (archive::at(&self.backup)?, &self.dir, self.at) {
            (Some(stored), None, _) => return self.list(&stored, out),
            (Some(stored), Some(dir), _) => self.fetch(&stored, dir, out)?,
            (None, Some(dir), None) => vec![self.copy(&store::directory(&self.backup)?, dir)?],
            (None, ..) => bail!(WrongCall(
                "--at and --list need the URL of a continuous backup; for one in a folder, write file:///FOLDER"
            )),
        };
        copies.iter().try_for_each(|copy| self.print(copy, out))?;
        // One of a cluster's stores is the catalog's.
        if let shards @ 2.. = copies.len().saturating_sub(1) {
            note(format_args!(
                "each shard is a store of its own; serve them with `lumbung cluster init NEW_URL --shards {shards} --from DIR`"
            ));
        }
        Ok(())
    }

    fn print(&self, copy: &Restored, out: &mut Output) -> Result<()> {
        if self.format.json {
            return out.json(copy);
        }
        super::verify::print(out, copy, self.format)?;
        let expired = count(copy.expired_items, "item");
        match (copy.expired_items, self.without_ttl) {
            (0, false) => Ok(()),
            (_, false) => out.line(format_args!(
                "expired since the backup: {expired}; --without-ttl brings them back"
            )),
            (_, true) => out.line(format_args!(
                "TTL is off in every container, which kept {expired} from expiring"
            )),
        }
    }

    fn copy(&self, backup: &Directory, dir: &Path) -> lumbung::Result<Restored> {
        Progress::during("verifying and copying", || match self.without_ttl {
            true => backup.restore_without_ttl(dir),
            false => backup.restore(dir),
        })
    }

    fn fetch(&self, stored: &Stored, dir: &Path, out: &mut Output) -> Result<Vec<Restored>> {
        let restore = |archive: &Archive| match self.without_ttl {
            true => archive.restore_without_ttl(self.at, dir),
            false => archive.restore(self.at, dir),
        };
        let fetched = Progress::during("fetching and verifying", || match &stored.cluster {
            Some(cluster) => cluster.restore(self.at, dir, !self.without_ttl),
            None => stored.archives.iter().map(restore).collect(),
        });
        let copies: Vec<_> = fetched.inspect_err(|error| {
            if error.kind() == ErrorKind::NotFound {
                stored.history().iter().flatten().for_each(note);
            }
        })?;
        if let Some(micros) =
            (copies.iter().map(|copy| copy.moment_micros).max()).filter(|_| !self.format.json)
        {
            let time = SystemTime::UNIX_EPOCH + Duration::from_micros(micros);
            out.line(format_args!("restored: as of {}", archive::show(time)?))?;
        }
        Ok(copies)
    }

    fn list(&self, stored: &Stored, out: &mut Output) -> Result<()> {
        let history = Progress::during("listing", || stored.history())?;
        history
            .iter()
            .try_for_each(|period| match self.format.json {
                true => out.json(period),
                false => out.line(period),
            })
    }
}
