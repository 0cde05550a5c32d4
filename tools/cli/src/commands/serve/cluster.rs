//! The server as a node of a cluster.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use http::uri::Authority;
use lumbung::Options;
use lumbung_cluster::{Node, NodeOptions};
use lumbung_gateway::AccountKey;

use super::port::Port;
use crate::archive::{self, BackupArgs};
use crate::arguments::WrongCall;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ClusterArgs {
    /// Be a node of the cluster at this bucket's URL; DIR is then only a cache
    #[arg(
        long,
        value_name = "URL",
        group = "bucket",
        requires_all = ["etcd", "advertise"],
        conflicts_with_all = ["in_memory", "seed", "emulator"]
    )]
    cluster: Option<String>,
    /// etcd's URLs, with commas between them
    #[arg(
        long,
        value_name = "ENDPOINTS",
        value_delimiter = ',',
        requires = "cluster"
    )]
    etcd: Vec<String>,
    /// The HOST:PORT at which other nodes reach this one, which is also its name
    #[arg(long, value_name = "ADDRESS", requires = "cluster")]
    advertise: Option<String>,
    /// The HOST:PORT at which clients reach this very node, so that SDKs in direct mode write to it
    #[arg(long, value_name = "ADDRESS", requires = "cluster", value_parser = host_and_port)]
    advertise_direct: Option<String>,
    /// The node's region [default: Local]
    #[arg(long, value_name = "NAME", requires = "cluster")]
    region: Option<String>,
}

impl ClusterArgs {
    /// `None` without a cluster. Otherwise it returns once the node has caught up.
    pub(super) async fn join(
        &self,
        dir: &Path,
        options: &Options,
        backup: &BackupArgs,
        key: Option<&AccountKey>,
    ) -> Result<Option<Node>> {
        let (Some(url), Some(advertise)) = (&self.cluster, &self.advertise) else {
            return Ok(None);
        };
        let key = key.context(WrongCall(
            "all nodes need the same key; set LUMBUNG_KEY, for example to what `openssl rand -base64 48` prints",
        ))?;
        let listener = Port::take(listen_address(advertise).await?, "--advertise")?.listen()?;
        let mut node = NodeOptions::new(
            dir,
            self.etcd.clone(),
            advertise.clone(),
            key.reveal().into(),
        );
        node.region = self.region.clone().unwrap_or(node.region);
        node.client_address.clone_from(&self.advertise_direct);
        let cluster = archive::cluster(url, backup.retain)?.options(options.clone());
        Ok(Some(Node::start(&cluster, node, listener).await?))
    }
}

/// It is not looked up, since the clients' names may mean nothing here.
fn host_and_port(text: &str) -> Result<String> {
    let port = text
        .parse::<Authority>()
        .ok()
        .and_then(|address| address.port_u16());
    port.map(|_| text.into())
        .context("give a host and a port, such as node1.example.com:8081")
}

/// Behind a mapped port the advertised address is none of this machine's, so all are listened on.
async fn listen_address(advertise: &str) -> Result<SocketAddr> {
    let found = tokio::net::lookup_host(advertise)
        .await
        .ok()
        .and_then(|mut all| all.next());
    let mut address = (found.filter(|address| address.port() > 0 && !address.ip().is_unspecified()))
        .context(WrongCall("--advertise needs the HOST:PORT at which other nodes reach this one, such as 10.0.0.1:8082"))?;
    match address {
        _ if address.ip().is_loopback() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::UNSPECIFIED.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::UNSPECIFIED.into()),
    }
    Ok(address)
}
