//! What can be done to tables and entities.

mod batch;
mod call;
mod change;
mod query;
mod read;
mod tables;
mod write;

use std::sync::Arc;

pub(crate) use self::call::Call;
use crate::error::Result;
use crate::reply::Reply;
use crate::request::Action;

/// Runs each kind of work in its own pool, and a point read on the async thread.
pub(crate) async fn answer(call: Call) -> Result<Reply> {
    let call = Arc::new(call);
    let (pools, shared) = (&call.server.admission, call.clone());
    match &call.request.action {
        Action::ListTables => pools.lookups.run(move || tables::list(&shared)).await?,
        Action::ReadTable(name) => tables::read(&call, name),
        Action::CreateTable => pools.catalog.run(move || tables::create(&shared)).await?,
        Action::DeleteTable(name) => {
            let name = name.clone();
            (pools.catalog.run(move || tables::delete(&shared, &name))).await?
        }
        Action::Query(table) => query::page(&call, table).await,
        Action::Read(table, key) => read::entity(&call, table, key),
        Action::Write(..) => write::one(&call).await,
        Action::Batch => batch::run(&call).await,
    }
}
