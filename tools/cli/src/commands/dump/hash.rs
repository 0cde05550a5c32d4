use anyhow::Result;
use lumbung::{HashVersion, effective_partition_key};

use crate::arguments::{self, Key};
use crate::output::Output;

/// Print a partition key's hash, the effective partition key, in hex
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung dump hash ayu --hash-version 1")]
pub(crate) struct Args {
    /// A JSON array such as '["a",7]', or plain text for one string
    key: Key,
    /// How to hash it
    #[arg(long, value_name = "1|2", default_value = "2", value_parser = arguments::hash_version)]
    hash_version: HashVersion,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        out.line(effective_partition_key(self.key.value, self.hash_version)?)
    }
}
