//! Answers an authorised request. Each kind of resource has a module.

mod account;
mod addresses;
pub(crate) mod batch;
pub(crate) mod call;
mod changes;
mod containers;
mod databases;
mod items;
mod listing;
mod monitor;
mod offers;
mod permissions;
pub(crate) mod permitted_item;
mod query;
mod ranges;
mod scope;
mod scripts;
mod uploads;
mod users;

use lumbung_server::Admission;

use self::call::Call;
pub(crate) use self::containers::{USAGE, usage_header};
pub(crate) use self::query::statement::Statement;
pub(crate) use self::scope::{END, Target, named_range};
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::Action;
use crate::request::resource::Kind;

/// Point reads run on the async thread. Whatever can block or take long goes to a bounded pool.
pub(crate) async fn answer(call: Call) -> Result<Reply> {
    use Action::*;
    use Kind::*;
    let server = call.account.server.clone();
    let Admission {
        queries,
        lookups,
        catalog,
        ..
    } = &server.admission;
    let (pool, handler): (_, fn(&Call) -> Result<Reply>) =
        match (call.request.resource.kind, call.request.action) {
            (Item, Read | Create | Upsert | Replace | Patch | Delete) => {
                return items::operate(call).await;
            }
            (Item, Batch) => return batch::run(call).await,
            (Item, Query) => return query::page(call, queries).await,
            (Item, Plan) => (queries, query::plan),
            (Item, List) => (queries, items::list),
            (Item, Changes) => (queries, changes::page),
            (LogicalPartition, Delete) => return items::delete_all(call).await,

            (Account, Read) => return account::read(&call),
            (Item | Database, Resolve) => (lookups, addresses::resolve),
            (Range, Changes) => return ranges::changes(&call),
            (Range, List) => (lookups, ranges::list),
            (Range, Query) => (queries, ranges::list),
            // Every write goes to one writer, so there never is a conflict.
            (Conflict, List | Query) => (queries, containers::list_conflicts),
            (Conflict, Read | Delete) => {
                return Err(ApiError::not_found("there is no such conflict"));
            }

            (Database, Read) => return databases::read(&call),
            (Database, List | Query) => (queries, databases::list),
            (Database, Create) => (catalog, databases::create),
            (Database, Delete) => (catalog, databases::delete),

            (Container, Read) => return Ok(call.add_owner(containers::read(&call)?)),
            (Container, List | Query) => (queries, containers::list),
            (Container, Create) => (catalog, containers::create),
            (Container, Replace) => (catalog, containers::replace),
            (Container, Delete) => (catalog, containers::delete),

            (Offer, Read) => return offers::read(&call),
            (Offer, List | Query) => (queries, offers::list),
            (Offer, Replace) => (catalog, offers::replace),

            (StoredProcedure, Execute) => return scripts::execute(call).await,
            (StoredProcedure | Trigger | Udf, Read) => {
                return Ok(call.add_owner(scripts::read(&call)?));
            }
            (StoredProcedure | Trigger | Udf, List | Query) => (queries, scripts::list),
            (StoredProcedure | Trigger | Udf, Create | Upsert | Replace) => {
                (catalog, scripts::write)
            }
            (StoredProcedure | Trigger | Udf, Delete) => (catalog, scripts::delete),

            (User, Read) => (queries, users::read),
            (User, List | Query) => (queries, users::list),
            (User, Create | Upsert | Replace) => (catalog, users::write),
            (User, Delete) => (catalog, users::delete),

            (Permission, Read) => (queries, permissions::read),
            (Permission, List | Query) => (queries, permissions::list),
            (Permission, Create | Upsert | Replace) => (catalog, permissions::write),
            (Permission, Delete) => (catalog, permissions::delete),

            (Activity, List) => (lookups, monitor::activity),
            (Cluster, List) => return monitor::cluster(&call).await,
            (Tree, List) => (lookups, monitor::trees),
            (Upload, Create | Upsert) => (lookups, uploads::create),
            (Upload, Execute) => (lookups, uploads::add_part),
            (Upload, Delete) => (lookups, uploads::stop),

            _ => return Err(call.request.not_allowed()),
        };
    pool.run(move || Ok(call.add_owner(handler(&call)?)))
        .await?
}
