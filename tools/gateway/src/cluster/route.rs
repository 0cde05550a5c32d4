//! Which of several shards a request is for, by this node's replica of the catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use lumbung::{Container, PhysicalPartition, Scope, Store, effective_partition_key};
use lumbung_cluster::ShardId;
use lumbung_server::RequestError;

use super::{WholeRequest, header_value, on_shard};
use crate::account::Account;
use crate::api_error::{ApiError, Result};
use crate::attempt::Attempt;
use crate::request::Action;
use crate::request::headers::{Headers, SESSION_TOKEN};
use crate::request::resource::Kind;
use crate::resources::call::{Call, INTENDED_RID};
use crate::resources::{self, Statement, Target, named_range};

pub(super) enum Route {
    One(ShardId),
    /// A query or a scan, which reads one shard after another.
    Walk,
    /// A page of the change feed, from all shards at once.
    Feed,
    /// What each shard knows of its physical partitions.
    Sizes,
}

/// A request for a container's items.
pub(super) struct Routed<'a> {
    pub(super) account: &'a Arc<Account>,
    pub(super) whole: &'a WholeRequest,
    pub(super) route: Route,
    /// Those that it touches.
    pub(super) shards: BTreeSet<ShardId>,
    /// None for a request to one key, unless they are needed to read its session token.
    pub(super) partitions: Vec<PhysicalPartition>,
    pub(super) container_rid: String,
}

impl<'a> Routed<'a> {
    /// `None` if the catalog's shard answers it.
    pub(super) async fn of(
        account: &'a Arc<Account>,
        catalog: Store,
        whole: &'a WholeRequest,
    ) -> Result<Option<Self>> {
        use Action::*;
        let asked = &whole.request;
        let (kind, action) = (asked.resource.kind, asked.action);
        let wants_sizes = || {
            asked.headers.flag("x-ms-documentdb-populatequotainfo")
                || asked
                    .headers
                    .flag("x-ms-documentdb-populatepartitionstatistics")
        };
        let is_for_items = match (kind, action) {
            (Kind::Item, action) => !matches!(action, Plan | Resolve),
            (Kind::Container, Read) => wants_sizes(),
            (Kind::StoredProcedure, action) => action == Execute,
            (kind, _) => matches!(kind, Kind::LogicalPartition | Kind::Tree | Kind::Upload),
        };
        if !is_for_items {
            return Ok(None);
        }
        // Only a query's route depends on its body.
        let body = Some(&whole.body).filter(|_| action == Query);
        let attempt = Attempt::new(account.clone(), Ok(asked.clone())).authorize(&catalog);
        let call = attempt
            .into_call(
                catalog,
                ShardId::CATALOG,
                body.map(Into::into).unwrap_or_default(),
            )
            .await?;
        let container = call.container()?;
        let is_for_one_key = match (kind, action) {
            (Kind::Container | Kind::Tree | Kind::Upload, _) | (_, List | Changes | Query) => false,
            (_, Batch) => call.headers().partition_key()?.is_some(),
            _ => true,
        };
        let has_session = action.only_reads() && call.headers().has(SESSION_TOKEN);
        let partitions = match is_for_one_key && !has_session {
            true => Vec::new(),
            false => partitions_for_session(&call, &container).await?,
        };
        let mut shards =
            BTreeSet::from_iter(partitions.iter().map(|partition| ShardId(partition.shard)));
        let route = match (kind, action) {
            (Kind::Container | Kind::Tree, _) => Route::Sizes,
            (Kind::Upload, _) if shards.len() > 1 => {
                return Err(ApiError::unsupported(
                    "uploads to a container that spans shards",
                ));
            }
            (Kind::Upload, _) => Route::Walk,
            (_, List | Changes | Query) => {
                shards = shards_in_scope(&call, &container, &partitions)?;
                if action == Changes {
                    Route::Feed
                } else {
                    Route::Walk
                }
            }
            (_, Batch) if !is_for_one_key => match named_range(&call, &partitions)? {
                Some(range) => Route::One(ShardId(range.shard)),
                None if shards.len() > 1 => {
                    return Err(ApiError::invalid(
                        "a batch cannot span shards; name its partition key, or its range",
                    ));
                }
                None => Route::Walk,
            },
            _ => Route::One(ShardId(
                container.shard_of(&call.required_key(&container)?)?,
            )),
        };
        let route = match (route, shards.first()) {
            (Route::Walk | Route::Feed, Some(only)) if shards.len() == 1 => Route::One(*only),
            (Route::Walk, _) if action == Query => check_walk(call).await.map(|()| Route::Walk)?,
            (route, _) => route,
        };
        Ok(Some(Self {
            account,
            whole,
            route,
            shards,
            partitions,
            container_rid: container.system_properties().rid,
        }))
    }

    /// Sends the request to one shard, with the headers as `adjust` leaves them.
    pub(super) async fn ask(
        &self,
        shard: ShardId,
        adjust: impl FnOnce(&mut Headers),
    ) -> Result<Response<Bytes>> {
        let mut whole = self.whole.clone();
        let headers = &mut whole.request.headers;
        // The LSNs of other shards mean nothing there.
        if headers.has(SESSION_TOKEN) {
            let is_in_shard = |id| {
                let mut own = self
                    .partitions
                    .iter()
                    .filter(|partition| partition.shard == shard.0);
                own.any(|partition| partition.id == id || partition.parents.contains(&id))
            };
            let parts = (headers.session()).filter(|part| part.range_id.is_none_or(is_in_shard));
            let lsn = parts.map(|part| part.lsn).fold(0, u64::max);
            headers.insert(SESSION_TOKEN, header_value(format_args!("0:-1#{lsn}")));
        }
        // A container that has been made again under its name may be dealt otherwise.
        if !headers.has(INTENDED_RID) {
            headers.insert(INTENDED_RID, header_value(&self.container_rid));
        }
        adjust(headers);
        on_shard(self.account, shard, &whole).await
    }
}

/// The session may have written to half of a range whose split this node has yet to learn of. Its
/// LSN would then be taken for another shard's, and left out.
async fn partitions_for_session(
    call: &Call,
    container: &Container,
) -> Result<Vec<PhysicalPartition>> {
    let partitions = container.physical_partitions()?;
    let last_known = partitions.iter().map(|partition| partition.id).max();
    let is_ahead = (call.headers().session()).any(|part| part.range_id > last_known);
    let Some(node) = call.account.server.node().filter(|_| is_ahead) else {
        return Ok(partitions);
    };
    node.refresh_catalog().await.map_err(RequestError::from)?;
    Ok(container.physical_partitions()?)
}

/// The shards that can have results. A key, or a prefix of one, is always in a single one.
fn shards_in_scope(
    call: &Call,
    container: &Container,
    partitions: &[PhysicalPartition],
) -> Result<BTreeSet<ShardId>> {
    let (scope, mut keys) = (Target::of(call, container)?.scope, None);
    if let Scope::Key(key) = &scope {
        keys = Some(vec![key.clone()]);
    } else if call.request.action == Action::Query {
        keys = Statement::of(call)?.on(call, container)?.partition_keys()?;
    }
    let hash = |key| effective_partition_key(key, container.definition().hash_version);
    let hashes = keys
        .as_ref()
        .map(|keys| keys.iter().map(hash).collect::<lumbung::Result<Vec<_>>>())
        .transpose()?;
    let is_in_scope = |PhysicalPartition { range, .. }: &&PhysicalPartition| match &scope {
        Scope::Range(own) => {
            own.min_inclusive < range.max_exclusive && range.min_inclusive < own.max_exclusive
        }
        _ => true,
    };
    let has_key = |PhysicalPartition { range, .. }: &&PhysicalPartition| {
        let holds = |hash: &String| (&range.min_inclusive..&range.max_exclusive).contains(&hash);
        hashes
            .as_ref()
            .is_none_or(|hashes| hashes.iter().any(holds))
    };
    let mut in_scope = partitions.iter().filter(is_in_scope);
    let mut shards = BTreeSet::from_iter(
        in_scope
            .clone()
            .filter(has_key)
            .map(|partition| ShardId(partition.shard)),
    );
    if shards.is_empty() {
        // One shard answers a query that needs no item.
        shards.extend(
            in_scope
                .next()
                .or(partitions.first())
                .map(|partition| ShardId(partition.shard)),
        );
    }
    Ok(shards)
}

/// The catalog has the container without its items, so it refuses a query as a single store would,
/// and sends an SDK the plan by which that merges the ranges.
async fn check_walk(call: Call) -> Result<()> {
    let needs_merging = Statement::of(&call)?.query.needs_merging();
    if call.headers().continuation()?.is_none() {
        drop(resources::answer(call).await?);
    }
    match needs_merging {
        true => Err(ApiError::invalid(
            "this query sorts, counts or limits results from several shards, which only an SDK can merge; run it through one, or give a partition key",
        )),
        false => Ok(()),
    }
}
