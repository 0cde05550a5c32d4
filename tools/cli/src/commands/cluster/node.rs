//! The node that a command talks to.

use anyhow::{Context, Result};
use lumbung_cluster::Operator;
use lumbung_gateway::AccountKey;

use crate::arguments::WrongCall;

/// `--node ADDRESS`.
#[derive(clap::Args)]
pub(super) struct NodeArgs {
    /// The address that any node advertises
    #[arg(long, value_name = "ADDRESS", env = "LUMBUNG_NODE")]
    node: String,
}

impl NodeArgs {
    pub(super) fn operator(&self) -> Result<Operator> {
        operator(&self.node)
    }
}

pub(super) fn operator(node: &str) -> Result<Operator> {
    let advice = WrongCall("set LUMBUNG_KEY to the key that the nodes have");
    let key = std::env::var("LUMBUNG_KEY")
        .ok()
        .and_then(|key| key.parse::<AccountKey>().ok());
    Ok(Operator::new(
        node,
        key.context(advice)?.reveal().as_bytes(),
    )?)
}
