//! An operator's line to a running cluster.

use std::time::Duration;

use lumbung::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use crate::key::ClusterKey;
use crate::peer::{Failure, Message, Peers};
use crate::settings::Settings;
use crate::status::{ClusterStatus, NodeStatus};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Talks to one node, by the address that it advertises and the cluster's key.
pub struct Operator {
    peers: Peers,
    node: String,
}

impl Operator {
    /// Nothing is sent yet.
    pub fn new(node: &str, key: &[u8]) -> Result<Self> {
        Ok(Self {
            peers: Peers::new(ClusterKey::new(key)?.identity()?, None),
            node: node.into(),
        })
    }

    async fn ask<T: DeserializeOwned>(&self, message: Message) -> Result<T> {
        let answer = self.peers.ask(&self.node, message, ANSWER_TIMEOUT).await;
        answer.map_err(|failure| match failure {
            Failure::Refused(why) => Error::new(ErrorKind::InvalidInput, why),
            _ => Error::new(ErrorKind::Io, failure),
        })
    }

    /// The whole cluster, as that node finds it.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        self.ask(Message::ClusterStatus).await
    }

    /// That node alone.
    pub async fn node_status(&self) -> Result<NodeStatus> {
        self.ask(Message::NodeStatus).await
    }

    /// Has that node [drain](crate::Node::drain), until it is restarted.
    pub async fn drain(&self) -> Result<()> {
        self.ask(Message::Drain).await
    }

    /// Changes the cluster's settings, and returns them. `change` runs again if another change gets in first.
    pub async fn configure(
        &self,
        change: impl Fn(&mut Settings) -> Result<()>,
    ) -> Result<Settings> {
        let mut old = self.cluster_status().await?.settings;
        // That node's may be a moment old, so a change is judged only by the writer's.
        let unchanged = Message::Configure {
            old: old.clone(),
            new: old,
            is_forwarded: false,
        };
        old = self.ask(unchanged).await?;
        loop {
            let mut new = old.clone();
            change(&mut new)?;
            let message = Message::Configure {
                old: old.clone(),
                new: new.clone(),
                is_forwarded: false,
            };
            let found: Settings = self.ask(message).await?;
            // It finds `new` if a node has sent the change twice, through a failover.
            if found == new || std::mem::replace(&mut old, found.clone()) == found {
                return Ok(new);
            }
        }
    }
}
