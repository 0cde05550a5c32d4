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
mod permissions;
mod query;
mod ranges;
mod scope;
mod scripts;
mod users;

pub(crate) use call::Call;

use crate::refusal::{Refusal, Result};
use crate::reply::Reply;
use crate::request::{Action, Kind};

/// Point reads run right here. Whatever can block or take long goes to one of the account's lanes.
pub(crate) async fn answer(call: Call) -> Result<Reply> {
    use Action::{
        Batch, Changes, Create, Delete, Execute, List, Patch, Plan, Query, Read, Replace, Upsert,
    };
    use Kind::{StoredProcedure, Trigger, Udf};
    let kind = call.request.resource.kind;
    match (kind, call.request.action) {
        (Kind::Item, Read | Create | Upsert | Replace | Patch | Delete) => {
            items::operate(call).await
        }
        (Kind::Item, Batch) => batch::run(call).await,
        (Kind::Item, List) => call.run_as_query(items::list).await,
        (Kind::Item, Changes) => call.run_as_query(changes::page).await,
        (Kind::Item, Query) => query::page(call).await,
        (Kind::Item, Plan) => call.run_as_query(query::plan).await,
        (Kind::LogicalPartition, Delete) => items::delete_all(call).await,

        (Kind::Account, Read) => account::read(&call),
        (Kind::Range, Changes) => ranges::changes(&call),
        (Kind::Range, List) => call.run_as_lookup(ranges::list).await,
        (Kind::Range, Query) => call.run_as_query(ranges::list).await,
        // One node has one writer, so there never is a conflict.
        (Kind::Conflict, List | Query) => call.run_as_query(containers::list_conflicts).await,
        (Kind::Conflict, Read | Delete) => Err(Refusal::not_found("there is no such conflict")),

        (Kind::Database, Read) => databases::read(&call),
        (Kind::Database, List | Query) => call.run_as_query(databases::list).await,
        (Kind::Database, Create) => call.run_as_catalog_change(databases::create).await,
        (Kind::Database, Delete) => call.run_as_catalog_change(databases::delete).await,

        (Kind::Container, Read) => containers::read(&call),
        (Kind::Container, List | Query) => call.run_as_query(containers::list).await,
        (Kind::Container, Create) => call.run_as_catalog_change(containers::create).await,
        (Kind::Container, Replace) => call.run_as_catalog_change(containers::replace).await,
        (Kind::Container, Delete) => call.run_as_catalog_change(containers::delete).await,

        (Kind::Offer, Read) => offers::read(&call),
        (Kind::Offer, List | Query) => call.run_as_query(offers::list).await,
        (Kind::Offer, Replace) => call.run_as_catalog_change(offers::replace).await,

        (StoredProcedure, Execute) => scripts::execute(call).await,
        (StoredProcedure | Trigger | Udf, Read) => scripts::read(&call),
        (StoredProcedure | Trigger | Udf, List | Query) => call.run_as_query(scripts::list).await,
        (StoredProcedure | Trigger | Udf, Create | Upsert | Replace) => {
            call.run_as_catalog_change(scripts::write).await
        }
        (StoredProcedure | Trigger | Udf, Delete) => {
            call.run_as_catalog_change(scripts::delete).await
        }

        (Kind::User, Read) => call.run_as_query(users::read).await,
        (Kind::User, List | Query) => call.run_as_query(users::list).await,
        (Kind::User, Create | Upsert | Replace) => call.run_as_catalog_change(users::write).await,
        (Kind::User, Delete) => call.run_as_catalog_change(users::delete).await,

        (Kind::Permission, Read) => call.run_as_query(permissions::read).await,
        (Kind::Permission, List | Query) => call.run_as_query(permissions::list).await,
        (Kind::Permission, Create | Upsert | Replace) => {
            call.run_as_catalog_change(permissions::write).await
        }
        (Kind::Permission, Delete) => call.run_as_catalog_change(permissions::delete).await,

        _ => Err(call.request.not_allowed()),
    }
}
