//! In a cluster, finds the shard and the node on which a request can run.

use bytes::Bytes;
use hyper::Response;
use lumbung::Store;
use lumbung_cluster::{Consistency, Forwarded, Need, Node, ShardId};
use lumbung_server::{RequestError, Server};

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
        None => find_shard(node, request, message.body()).await?,
    };
    let need = need_of(&request.action, node.settings().consistency);
    let answered = server.route((PROTOCOL, shard), message.into(), need, |store| {
        work(store, shard)
    });
    Ok(answered.await?)
}

/// A request for a table that does not exist goes to the catalog's shard, which refuses it.
async fn find_shard(node: &Node, request: &Request, body: &[u8]) -> Result<ShardId> {
    let is_missing = |error: &TableError| error.code == Code::ResourceNotFound;
    let catalog = node.catalog();
    match shard_of(&catalog, request, body) {
        // The table may be newer than this node's replica of the catalog.
        Err(error) if is_missing(&error) || catalog.health().is_err() => {}
        found => return found,
    }
    node.refresh_catalog().await.map_err(RequestError::from)?;
    match shard_of(&node.catalog(), request, body) {
        Err(error) if is_missing(&error) => Ok(ShardId::CATALOG),
        found => found,
    }
}

fn need_of(action: &Action, consistency: Consistency) -> Need {
    match action {
        _ if !action.only_reads() => Need::Write,
        Action::ListTables | Action::ReadTable(_) => Need::STRONG,
        // The protocol has no session tokens, so a session's promise takes a strong read.
        _ if consistency == Consistency::Session => Need::STRONG,
        _ => Need::Read {
            level: None,
            session_lsn: 0,
        },
    }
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
    match shards.next() {
        Some(first) if shards.all(|shard| shard == first) => Ok(ShardId(first)),
        _ => Err(TableError::unsupported("tables that span shards")),
    }
}
