//! Continuous backup, replicas and failover for a Lumbung store.
//!
//! This crate has the network code and the async runtime that the `lumbung` crate is without. It
//! knows nothing of what the bucket's objects hold: [`lumbung::archive`] and
//! [`lumbung::replication`] do.
//!
//! | To | Start at |
//! |---|---|
//! | back up to S3, Azure Blob Storage or a folder | [`bucket`], as below |
//! | make a cluster | [`Cluster::found`] |
//! | run a node of one, inside your own server | [`Node`] |
//! | watch it, drain a node, or change its settings | [`Operator`] |
//!
//! ```
//! use lumbung::archive::Archive;
//! use lumbung::{ContainerDefinition, Json, Options, Store};
//!
//! # let dir = tempfile::tempdir()?;
//! # let [live, restored] = ["live", "restored"].map(|name| dir.path().join(name));
//! # let url = url::Url::from_file_path(dir.path().join("bucket")).unwrap().to_string();
//! // Such as "s3://backups/granary", "az://backups/granary" or "file:///mnt/backups/granary".
//! let archive = Archive::new(lumbung_cluster::bucket(&url)?);
//! let store = Options::new().archive(&archive).open(&live)?;
//! let granary = store.create_database("granary")?;
//! let sacks = granary.create_container(ContainerDefinition::new("sacks", ["/id"]))?;
//! sacks.create(Json(r#"{"id": "1"}"#))?;
//!
//! let before_the_mistake = store.now();
//! # while store.now() == before_the_mistake {}
//! granary.drop_container("sacks")?;
//! store.close()?;
//!
//! archive.restore(Some(before_the_mistake), &restored)?;
//! assert!(Store::open(&restored)?.container("granary", "sacks")?.read("1", "1")?.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bucket;
mod cluster;
mod control;
mod etcd;
mod key;
mod membership;
mod node;
mod operator;
mod peer;
mod placement;
mod request;
mod routing;
mod settings;
mod shard;
mod splitting;
mod status;
mod view;

pub use bucket::{bucket, bucket_with};
pub use cluster::Cluster;
pub use node::{Node, NodeOptions};
pub use operator::Operator;
pub use request::{Forwarded, Need, Refusal, RequestRef, ShardId};
pub use settings::{Consistency, Region, Settings};
pub use status::{ClusterStatus, NodeStatus, Role, ShardStatus};
