use anyhow::Result;

use crate::arguments::ItemArgs;
use crate::output::Output;
use crate::store::ContainerArgs;

/// Print one item
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lumbung get data shop/orders 1042 --key ayu
  lumbung get data farm/sacks rice --key '[\"east\",7]'")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    #[command(flatten)]
    item: ItemArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let ItemArgs { id, key } = &self.item;
        out.outcome(&key.execute(&self.container.read()?, lumbung::Operation::read(id))?)
    }
}
