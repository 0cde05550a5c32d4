use std::path::PathBuf;

use anyhow::{Result, ensure};
use lumbung::inspect::{Finding, ItemName, Salvaged};
use serde::Serialize;

use crate::arguments::FormatArgs;
use crate::output::{Output, count};
use crate::store;

/// Copy all that can be read of a corrupt store into a new one, and report what was lost
#[derive(clap::Args)]
#[command(after_help = "\
The source is only read. If anything was lost the exit code is 1, though the new store is sound.

Example:
  lumbung salvage data rescued > report.txt")]
pub(crate) struct Args {
    /// The corrupt store's directory
    dir: PathBuf,
    /// A new or empty directory
    destination: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

/// The last line of JSON, which has a `type` as each finding has.
#[derive(Serialize)]
#[serde(tag = "type", rename = "summary")]
struct Summary<'a> {
    #[serde(flatten)]
    salvaged: &'a Salvaged,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        // A report that cannot be printed does not stop the salvage.
        let mut printed = Ok(());
        let salvaged = store::directory(&self.dir)?.salvage(&self.destination, |finding| {
            if printed.is_ok() {
                printed = self.print_finding(out, &finding);
            }
        })?;
        let printed = printed.and_then(|()| self.print_summary(out, &salvaged));
        ensure!(
            salvaged.is_complete(),
            "{} is a sound store, but may differ from the source; unreadable places: {}, items in doubt: {}, left out: {}",
            self.destination.display(),
            salvaged.losses,
            salvaged.doubts,
            salvaged.left_out,
        );
        printed
    }

    fn print_finding(&self, out: &mut Output, finding: &Finding) -> Result<()> {
        if self.format.json {
            return out.json(finding);
        }
        out.line(match finding {
            Finding::Loss {
                corruption,
                consequence,
            } => format!("lost: {corruption}; {consequence}"),
            Finding::Doubt(item) => format!(
                "in doubt: {}; a later version or a delete may be lost",
                name(item)
            ),
            Finding::ItemLeftOut { item, reason } => format!("left out: {}; {reason}", name(item)),
            Finding::ContainerLeftOut { container } => {
                format!("left out: an earlier {container}, which had been dropped")
            }
        })
    }

    fn print_summary(&self, out: &mut Output, salvaged: &Salvaged) -> Result<()> {
        if self.format.json {
            return out.json(&Summary { salvaged });
        }
        let mut containers = salvaged.items.iter();
        containers.try_for_each(|(name, items)| {
            out.line(format_args!("kept: {} of {name}", count(*items, "item")))
        })
    }
}

fn name(item: &ItemName) -> String {
    let key = item
        .partition_key
        .as_ref()
        .map_or("[?]".into(), ToString::to_string);
    format!("{} {key} {:?} of LSN {}", item.container, item.id, item.lsn)
}
