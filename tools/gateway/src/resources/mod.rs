//! Answers an authorised request. Each kind of resource has a module.

mod account;
mod batch;
mod call;
mod changes;
mod containers;
mod databases;
mod items;
mod listing;
mod offers;
mod query;
mod ranges;
mod scope;

pub(crate) use call::Call;

use crate::refusal::{Refusal, Result};
use crate::reply::Reply;
use crate::request::{Action, Kind};

/// Point reads run right here. Whatever can block or take long goes to one of the account's lanes.
pub(crate) async fn answer(call: Call) -> Result<Reply> {
    use Action::{Batch, Changes, Create, Delete, List, Patch, Plan, Query, Read, Replace, Upsert};
    let kind = call.request.resource.kind;
    match (kind, call.request.action) {
        (Kind::Item, Read | Create | Upsert | Replace | Patch | Delete) => {
            items::operate(call).await
        }
        (Kind::Item, Batch) => batch::run(call).await,
        (Kind::Item, List) => call.as_query(items::list).await,
        (Kind::Item, Changes) => call.as_query(changes::page).await,
        (Kind::Item, Query) => query::page(call).await,
        (Kind::Item, Plan) => call.as_query(query::plan).await,
        (Kind::LogicalPartition, Delete) => items::delete_all(call).await,

        (Kind::Account, Read) => account::read(&call),
        (Kind::Range, Changes) => ranges::changes(&call),
        (Kind::Range, List | Query) => call.as_query(ranges::list).await,
        // One node has one writer, so there never is a conflict.
        (Kind::Conflict, List | Query) => call.as_query(containers::list_conflicts).await,
        (Kind::Conflict, Read | Delete) => Err(Refusal::not_found("there is no such conflict")),

        (Kind::Database, Read) => databases::read(&call),
        (Kind::Database, List | Query) => call.as_query(databases::list).await,
        (Kind::Database, Create) => call.as_catalog_change(databases::create).await,
        (Kind::Database, Delete) => call.as_catalog_change(databases::delete).await,

        (Kind::Container, Read) => containers::read(&call),
        (Kind::Container, List | Query) => call.as_query(containers::list).await,
        (Kind::Container, Create) => call.as_catalog_change(containers::create).await,
        (Kind::Container, Replace) => call.as_catalog_change(containers::replace).await,
        (Kind::Container, Delete) => call.as_catalog_change(containers::delete).await,

        (Kind::Offer, Read) => offers::read(&call),
        (Kind::Offer, List | Query) => call.as_query(offers::list).await,
        (Kind::Offer, Replace) => call.as_catalog_change(offers::replace).await,

        (Kind::StoredProcedure | Kind::Trigger | Kind::Udf | Kind::User | Kind::Permission, _) => {
            Err(Refusal::unsupported(kind.plural()))
        }
        _ => Err(call.request.not_allowed()),
    }
}
