use anyhow::Result;
use lumbung::Operation;

use crate::arguments::{self, Key};
use crate::output::{note, note_charge};
use crate::progress::Progress;
use crate::store::ContainerArgs;
use crate::triggers::TriggerArgs;

/// Delete one item, or all under a partition key or prefix
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lumbung delete data shop/orders 1042 --key ayu
  lumbung delete data shop/orders --key ayu --all")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    /// The item's id
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// The partition key: a JSON array such as '["a",7]', or plain text for one string
    #[arg(long, allow_hyphen_values = true)]
    key: Key,
    /// Delete every item with this key, or with this prefix of a hierarchical key
    #[arg(long, conflicts_with_all = ["id", "if_match", "pre_trigger", "post_trigger"])]
    all: bool,
    /// Only if the item has this _etag
    #[arg(long, value_name = "ETAG", value_parser = arguments::etag)]
    if_match: Option<String>,
    #[command(flatten)]
    triggers: TriggerArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let Some(id) = &self.id else {
            return self.delete_all();
        };
        let mut operation = Operation::delete(id);
        if let Some(etag) = self.if_match {
            operation = operation.if_match(etag);
        }
        note_charge(
            self.container
                .write(|container| self.triggers.execute(container, Some(&self.key), operation))?
                .charge,
        );
        Ok(())
    }

    fn delete_all(&self) -> Result<()> {
        let (deleted, charge) = self.container.write(|container| {
            let (mut job, mut progress) = (container.delete_all(&self.key.value)?, Progress::new());
            progress.show("deleting");
            Ok((progress.retry(|| job.run())?, job.charge()))
        })?;
        let hint = if deleted == 0 {
            self.key.hint()
        } else {
            String::new()
        };
        note(format_args!("deleted: {deleted}{hint}"));
        note_charge(charge);
        Ok(())
    }
}
