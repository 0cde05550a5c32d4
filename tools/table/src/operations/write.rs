//! Commits the changes of one request as one transaction.

use std::sync::Arc;

use lumbung::{Charge, Item, PartitionKey, Response};

use super::call::Call;
use super::change::Change;
use crate::error::{Result, TableError};
use crate::reply::Reply;

/// A change, and the item that it has left.
pub(super) type Applied = (Change, Option<Item>);

pub(super) async fn one(call: &Arc<Call>) -> Result<Reply> {
    let parse = |call: &Call| Change::new(call, &call.request, call.body.bytes());
    let Response { value, charge } = commit(call, vec![call.work_on_body(parse).await?]).await?;
    let [(change, written)] = &value[..] else {
        unreachable!("each change is given back");
    };
    Ok((change.reply(call, &call.request, written.as_ref())?).charge(charge))
}

/// `changes` must be of one table and one partition. It ends when they are durable.
pub(super) async fn commit(call: &Call, changes: Vec<Change>) -> Result<Response<Vec<Applied>>> {
    let first =
        (changes.first()).ok_or_else(|| TableError::invalid("there is nothing to write"))?;
    let container = (call.table(&first.table)).map_err(|error| error.in_operation(0))?;
    let key = PartitionKey::from(&*first.key.partition);
    let (target, own_key) = (container.clone(), key.clone());
    // The thread is held only until the transaction is in the WAL's buffer, so writers share syncs.
    let submit = move || {
        target.submit_transaction(own_key, |transaction| {
            let mut spent = Charge::ZERO;
            let apply =
                |(place, change): (usize, Change)| match change.apply(transaction, &mut spent) {
                    Ok(written) => Ok((change, written)),
                    Err(error) => Err(error.in_operation(place).charge(spent)),
                };
            changes.into_iter().enumerate().map(apply).collect()
        })
    };
    let writes = &call.server.admission.writes;
    writes
        .run_keyed(&container, Some(&key), submit)
        .await?
        .await
}
