//! In a cluster, finds the shard and the node on which a request can run.

use bytes::Bytes;
use hyper::Response;
use lumbung::Store;
use lumbung_cluster::{Consistency, Forwarded, Need, Node, ShardId};
use lumbung_server::Server;

use crate::error::{Code, Result, TableError};
use crate::layout::container;
use crate::multipart;
use crate::request::{Action, Request};

/// The name under which nodes forward to each other.
pub(crate) const PROTOCOL: &str = "table";

/// `message` is `request` as it came. `work` answers it on a store.
pub(crate) async fn answer<F: Future<Output = Response<Bytes>>>(
    (server, node): (&Server, &Node),
    (request, message): (&Request, &hyper::Request<Bytes>),
    work: impl Fn(Store, ShardId) -> F,
) -> Result<Response<Bytes>> {
    let shard = match message.extensions().get() {
        Some(Forwarded(shard)) => *shard,
        None if node.settings().shards == 1 => ShardId::CATALOG,
        None => match shard_of(&node.catalog(), request, message.body()) {
            // The table may be newer than this node's replica of the catalog.
            Err(error) if error.code == Code::ResourceNotFound => {
                (node.refresh_catalog().await).map_err(lumbung_server::RequestError::from)?;
                shard_of(&node.catalog(), request, message.body()).or_else(|error| {
                    match error.code {
                        Code::ResourceNotFound => Ok(ShardId::CATALOG),
                        _ => Err(error),
                    }
                })?
            }
            shard => shard?,
        },
    };
    // The protocol has no session tokens, so a session's promise takes a strong read.
    let need = match (
        request.action.only_reads(),
        &request.action,
        node.settings().consistency,
    ) {
        (false, ..) => Need::Write,
        (_, Action::ListTables | Action::ReadTable(_), _) | (.., Consistency::Session) => {
            Need::STRONG
        }
        _ => Need::Read {
            level: None,
            session_lsn: 0,
        },
    };
    Ok(server
        .route((PROTOCOL, shard), message, need, |store| work(store, shard))
        .await?)
}

/// Fails if the table has been made again, in another shard, since the request was routed.
pub(crate) fn check_shard(
    store: &Store,
    shard: ShardId,
    request: &Request,
    body: &[u8],
) -> Result<()> {
    match (shard != ShardId::CATALOG).then(|| shard_of(store, request, body)) {
        Some(Ok(own)) if own != shard => {
            Err(Code::ServerBusy.because("the table has just been made again; try again"))
        }
        _ => Ok(()),
    }
}

/// A table is made with one physical partition, and so lies in one shard.
fn shard_of(store: &Store, request: &Request, body: &[u8]) -> Result<ShardId> {
    let first_operation;
    let action = match &request.action {
        Action::Batch => {
            let part = multipart::read_batch(&request.headers, body)?
                .into_iter()
                .next();
            first_operation =
                part.and_then(|part| Request::new(part.method, part.uri, part.headers).ok());
            first_operation
                .as_ref()
                .map_or(&request.action, |first| &first.action)
        }
        action => action,
    };
    let (Action::Query(table) | Action::Read(table, _) | Action::Write(table, _)) = action else {
        return Ok(ShardId::CATALOG);
    };
    let partitions = container::find(store, table)?.physical_partitions()?;
    let mut shards = partitions.iter().map(|partition| partition.shard);
    (shards
        .next()
        .filter(|first| shards.all(|shard| shard == *first))
        .map(ShardId))
    .ok_or_else(|| TableError::unsupported("tables that span shards"))
}
