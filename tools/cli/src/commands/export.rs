use anyhow::Result;

use crate::arguments::ScopeArgs;
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::store::ContainerArgs;

/// Print a container's items as JSON Lines, all from one moment
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung export data shop/orders --key ayu > ayu.jsonl")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Leave out _rid, _self, _etag, _attachments and _ts
    #[arg(long)]
    no_system_properties: bool,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (container, mut progress) = (self.container.read()?, Progress::new());
        let mut items = progress.retry(|| container.scan(self.scope.scope()))?;
        let mut is_empty = true;
        while let Some(item) = progress.retry(|| items.next().transpose())? {
            is_empty = false;
            if self.no_system_properties {
                out.json_text(item.body())?;
            } else {
                out.item(&item)?;
            }
        }
        if let Some(key) = self.scope.key.filter(|_| is_empty) {
            note(format_args!(
                "no item has the partition key {}{}",
                key.value,
                key.hint()
            ));
        }
        out.charge(items.charge())
    }
}
