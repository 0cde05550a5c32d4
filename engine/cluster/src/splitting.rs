//! Takes the splits that a shard proposes to the catalog's writer, which alone numbers partitions.

use std::time::Duration;

use lumbung::replication::ProposedSplit;
use tokio::time::sleep;

use crate::control::Outcome;
use crate::node::Node;
use crate::peer::Message;
use crate::request::ShardId;
use crate::shard::{WAIT_MAX, blocking};

const PROPOSAL_INTERVAL: Duration = Duration::from_secs(1);

impl Node {
    /// A proposal stands until its shard has mirrored the split, so one that fails is sent again.
    pub(crate) async fn propose_splits(&self) {
        loop {
            sleep(PROPOSAL_INTERVAL).await;
            let writers = self.0.shards.iter().filter_map(|shard| shard.writer().ok());
            for split in Vec::from_iter(writers.flat_map(|writer| writer.replica.proposed_splits()))
            {
                if let Err(error) = self.propose(split).await {
                    tracing::warn!(%error, "a split waits for the catalog's writer");
                }
            }
        }
    }

    async fn propose(&self, split: ProposedSplit) -> Outcome<()> {
        match self.shard(ShardId::CATALOG)?.other_owner() {
            Some(owner) => Ok((self
                .0
                .host
                .peers
                .ask(&owner, Message::Split(split), WAIT_MAX))
            .await?),
            None => self.split(split).await,
        }
    }

    pub(crate) async fn split(&self, split: ProposedSplit) -> Outcome<()> {
        let replica = self.shard(ShardId::CATALOG)?.writer()?.replica.clone();
        blocking(move || replica.split(split)).await?;
        Ok(self.spread_catalog().await?)
    }
}
