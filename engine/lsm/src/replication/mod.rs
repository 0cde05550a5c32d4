//! One store on many nodes. The bucket's log orders everything: a node opens as a *replica*, which
//! applies the log, and any replica can *take over* as the one writer.
//!
//! A node's directory only caches tables. It has neither a manifest nor a WAL.

mod cache;
mod checkpointer;
mod founding;
mod replica;
mod state;
mod status;
mod takeover;

pub use founding::{found_shard, shard_identity};
pub(crate) use replica::Replica;
pub use replica::ReplicaOptions;
pub use status::{LogMark, LogStatus};
