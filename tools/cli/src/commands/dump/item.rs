use anyhow::{Result, ensure};
use lumbung::inspect::Directory;

use super::print::Printer;
use crate::arguments::{FormatArgs, ItemArgs};
use crate::output::Output;
use crate::store::ContainerArgs;

/// Show each stored version of an item, newest first, and where it lies
#[derive(clap::Args)]
#[command(after_help = "\
Replaced, deleted and expired versions are shown until compaction removes them.

Example:
  lumbung dump item data shop/orders 1042 --key ayu")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    #[command(flatten)]
    item: ItemArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (ContainerArgs { dir, name }, ItemArgs { id, key }) = (self.container, self.item);
        let mut printer = Printer::new(out, self.format);
        Directory::new(dir).dump_item(&name.to_string(), &key.value, &id, |part| {
            printer.print(&part)
        })?;
        ensure!(
            !printer.is_empty(),
            "no version of item {id:?} is stored{}",
            key.hint()
        );
        printer.finish()
    }
}
