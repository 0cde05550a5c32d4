//! The flags that choose rows.

use anyhow::{Context, Result, ensure};
use lumbung::inspect::{Filter, Part};

use super::print::Printer;
use crate::arguments::{ContainerName, ScopeArgs};

#[derive(clap::Args)]
pub(super) struct FilterArgs {
    /// Only this container
    #[arg(long, value_name = "DATABASE/CONTAINER")]
    container: Option<ContainerName>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Only items with this id, and the unique values that they hold
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// Only these transactions: N, FIRST..LAST, FIRST.. or ..LAST
    #[arg(long, value_name = "RANGE", value_parser = lsn_range)]
    lsn: Option<(u64, u64)>,
    /// Show the layout without the rows
    #[arg(long)]
    no_rows: bool,
}

impl FilterArgs {
    pub(super) fn filter(&self) -> Filter {
        let (first_lsn, last_lsn) = self.lsn.unzip();
        Filter {
            container: self.container.as_ref().map(ToString::to_string),
            key: self.scope.key.as_ref().map(|key| key.value.clone()),
            id: self.id.clone(),
            first_lsn,
            last_lsn,
        }
    }

    /// Prints `part`, unless it is a row and those are not wanted.
    pub(super) fn print(&self, part: &Part, printer: &mut Printer<'_>) -> Result<()> {
        match part {
            Part::Row(_) if self.no_rows => Ok(()),
            _ => printer.print(part),
        }
    }
}

fn lsn_range(text: &str) -> Result<(u64, u64)> {
    let bound = |text: &str, open| match text {
        "" => Ok(open),
        _ => text
            .parse()
            .context("give N, FIRST..LAST, FIRST.. or ..LAST"),
    };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let (first, last) = (bound(first, 0)?, bound(last, u64::MAX)?);
    ensure!(first <= last, "give the lower number first");
    Ok((first, last))
}
