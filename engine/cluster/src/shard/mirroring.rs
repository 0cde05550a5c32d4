//! Keeps a shard's copy of the catalog up with shard 0, of which every node has a replica.

use std::sync::Arc;
use std::time::Duration;

use lumbung::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep};

use super::{Opening, Shard, WAIT_MAX};
use crate::peer::Message;
use crate::request::ShardId;

const RETRY_PAUSE: Duration = Duration::from_millis(50);

impl Shard {
    fn catalog(&self) -> Result<Arc<Opening>> {
        let catalog = self.host.catalog.borrow().clone();
        catalog
            .ok_or_else(|| Error::new(ErrorKind::Closed, "this node is opening the catalog again"))
    }

    /// Whether this node knows of a change of the catalog that the shard lacks.
    pub(super) fn lacks_catalog(&self, opening: &Opening) -> bool {
        self.id != ShardId::CATALOG
            && (self.catalog())
                .is_ok_and(|catalog| catalog.replica.store().lsn() > opening.replica.mirrored_lsn())
    }

    /// Has the writer take all that this node knows of the catalog.
    pub(super) async fn mirror(&self, opening: &Opening) -> Result<()> {
        match self.lacks_catalog(opening) {
            true => opening.mirror(self.catalog()?.replica.clone()).await,
            false => Ok(()),
        }
    }

    /// The same, for the catalog up to `lsn` or to its end.
    pub(crate) async fn mirror_through(&self, opening: &Opening, lsn: u64) -> Result<()> {
        if self.id != ShardId::CATALOG && self.catalog()?.replica.store().lsn() < lsn {
            self.catalog()?.confirm(Instant::now()).await?;
        }
        self.mirror(opening).await
    }

    /// Ends once the shard's writer, wherever it is, has the catalog up to `lsn`.
    pub(crate) async fn await_catalog(&self, lsn: u64) {
        loop {
            let is_mirrored = match (self.writer(), self.other_owner()) {
                (Ok(writer), _) => self.mirror_through(&writer, lsn).await.is_ok(),
                (_, Some(owner)) => {
                    let asked = self.host.peers.ask::<()>(
                        &owner,
                        Message::Mirror(self.id, lsn),
                        WAIT_MAX / 4,
                    );
                    asked.await.is_ok()
                }
                _ => false,
            };
            if is_mirrored {
                return;
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}
