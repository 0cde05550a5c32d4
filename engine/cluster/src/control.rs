//! Answers the messages of other nodes and of operators.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::peer::{Failure, Message};
use crate::request::ShardId;
use crate::settings::Settings;
use crate::shard::{Shard, WAIT_MAX, blocking};
use crate::status::{ClusterStatus, NodeStatus};

const MESSAGE_BYTES_MAX: usize = 1 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const STATUS_WAIT: Duration = Duration::from_secs(2);

pub(crate) type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Watching the whole cluster.
impl Node {
    /// Asks each node for its [status](Node::status).
    pub async fn cluster_status(&self) -> ClusterStatus {
        let host = &self.0.host;
        let mut members = host.membership.view().members.clone();
        members.insert(self.name().into(), host.membership.member());
        let statuses = members.into_iter().map(async |(name, member)| {
            let asked = match name == self.name() {
                true => Ok(self.status()),
                false => {
                    host.peers
                        .ask(&name, Message::NodeStatus, STATUS_WAIT)
                        .await
                }
            };
            asked.unwrap_or_else(|failure| NodeStatus {
                name,
                region: member.region,
                is_draining: member.is_draining,
                error: Some(failure.to_string()),
                shards: Vec::new(),
            })
        });
        ClusterStatus {
            nodes: join_all(statuses).await,
            settings: Settings::clone(&self.settings()),
            this_node: self.name().into(),
        }
    }

    pub(crate) async fn answer_message(&self, request: Request<Incoming>) -> Response<Bytes> {
        let answer = async {
            let body = Limited::new(request.into_body(), MESSAGE_BYTES_MAX)
                .collect()
                .await?;
            self.act_on(serde_json::from_slice(&body.to_bytes())?).await
        };
        let (status, text) = match answer.await {
            Ok(value) => (StatusCode::OK, value.to_string()),
            Err(why) => (StatusCode::CONFLICT, why.to_string()),
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = status;
        response
    }

    async fn act_on(&self, message: Message) -> Outcome<Value> {
        let membership = &self.0.host.membership;
        Ok(match message {
            Message::AwaitSlot(shard, slot) => {
                json!(Shard::await_slot(&*self.shard(shard)?.writer()?, slot).await?)
            }
            Message::LogTime(shard) => {
                let writer = self.shard(shard)?.writer()?;
                writer.log_time(Instant::now()).await?;
                json!(writer.replica.status().slot)
            }
            Message::Mirror(shard, lsn) => {
                let shard = self.shard(shard)?;
                json!(shard.mirror_through(&*shard.writer()?, lsn).await?)
            }
            Message::Split(split) => json!(self.split(split).await?),
            Message::View => membership
                .error()
                .map_or(Ok(json!(*membership.view())), Err)?,
            Message::Hurry => {
                membership.hurry();
                Value::Null
            }
            Message::CallBack(node) => json!(self.call_back(&node).await),
            Message::NodeStatus => json!(self.status()),
            Message::ClusterStatus => json!(self.cluster_status().await),
            Message::Drain => {
                self.drain();
                Value::Null
            }
            Message::Configure {
                old,
                new,
                is_forwarded: true,
            } => json!(self.configure(old, new, true).await?),
            Message::Configure { old, new, .. } => {
                json!(self.configure_through_failover(old, new).await?)
            }
        })
    }

    /// Why `node` cannot be reached at its address, if it cannot.
    async fn call_back(&self, node: &str) -> Option<String> {
        let peers = &self.0.host.peers;
        match peers.ask(node, Message::NodeStatus, WAIT_MAX / 4).await {
            Ok(NodeStatus { name, .. }) => {
                (name != node).then(|| format!("a call to {node} reaches node {name}"))
            }
            Err(Failure::Unanswered(..)) => None,
            Err(failure) => Some(failure.to_string()),
        }
    }

    /// An operator moves the writes just when a failover is under way.
    async fn configure_through_failover(&self, old: Settings, new: Settings) -> Outcome<Settings> {
        let deadline = Instant::now() + WAIT_MAX / 2;
        loop {
            match self.configure(old.clone(), new.clone(), false).await {
                Err(_) if Instant::now() < deadline => {}
                found => return found,
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Returns the settings as they were found, which are changed only if they are `old`.
    async fn configure(
        &self,
        old: Settings,
        new: Settings,
        is_forwarded: bool,
    ) -> Outcome<Settings> {
        let shard = self.shard(ShardId::CATALOG)?;
        if let Some(owner) = shard.other_owner().filter(|_| !is_forwarded) {
            let message = Message::Configure {
                old,
                new,
                is_forwarded: true,
            };
            return Ok(self.0.host.peers.ask(&owner, message, WAIT_MAX).await?);
        } else if new.shards != old.shards {
            return Err("the number of shards is fixed when a cluster is made".into());
        }
        let (replica, bytes) = (shard.writer()?.replica.clone(), new.encode()?);
        let found = blocking(move || {
            let mut found = Settings::default();
            replica.update_settings(|stored| {
                found = Settings::decode(stored)?;
                Ok((found == old && new != old).then_some(bytes))
            })?;
            Ok(found)
        });
        Ok(found.await?)
    }
}
