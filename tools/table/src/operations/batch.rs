//! A batch: writes of distinct entities of one partition, all or none.

use std::sync::Arc;

use lumbung::Response;

use super::call::Call;
use super::change::Change;
use super::write;
use crate::error::{Code, Result, TableError};
use crate::multipart::{self, Part};
use crate::reply::Reply;
use crate::request::Request;

/// What the answer to an operation needs of its part.
struct Asked {
    request: Request,
    content_id: Option<String>,
}

pub(super) async fn run(call: &Arc<Call>) -> Result<Reply> {
    // The failure of an operation is told within the answer, by its place before the message.
    try_run(call).await.or_else(|mut error| {
        let Some(place) = error.operation.filter(|_| !error.is_fault()) else {
            return Err(error);
        };
        error.message = format!("{place}:{}", error.message);
        let charge = error.charge;
        Ok(multipart::batch_reply([Reply::of_error(error)]).charge(charge))
    })
}

async fn try_run(call: &Arc<Call>) -> Result<Reply> {
    let (asked, changes) = call.work_on_body(read_operations).await?;
    let Response { value, charge } = write::commit(call, changes).await?;
    let replies = asked
        .into_iter()
        .zip(value)
        .map(|(asked, (change, written))| {
            let reply = change.reply(call, &asked.request, written.as_ref())?;
            Ok(reply.header_if("Content-ID", asked.content_id))
        });
    Ok(multipart::batch_reply(replies.collect::<Result<Vec<_>>>()?).charge(charge))
}

fn read_operations(call: &Call) -> Result<(Vec<Asked>, Vec<Change>)> {
    let (mut all_asked, mut changes) = (Vec::new(), Vec::new());
    for part in multipart::read_batch(&call.request.headers, call.body.bytes())? {
        let (asked, change) = read_operation(call, part, &changes)
            .map_err(|error| error.in_operation(changes.len()))?;
        all_asked.push(asked);
        changes.push(change);
    }
    Ok((all_asked, changes))
}

fn read_operation(call: &Call, part: Part<'_>, earlier: &[Change]) -> Result<(Asked, Change)> {
    let request = Request::new(part.method, part.uri, part.headers)?;
    let change = Change::new(call, &request, part.body)?;
    if earlier
        .first()
        .is_some_and(|first| first.table != change.table)
    {
        return Err(TableError::invalid(
            "the operations of a batch must be on one table",
        ));
    }
    if (earlier.first()).is_some_and(|first| first.key.partition != change.key.partition) {
        let message = "the entities of a batch must have one PartitionKey";
        return Err(Code::CommandsInBatchActOnDifferentPartitions.because(message));
    }
    if earlier.iter().any(|other| other.key.row == change.key.row) {
        let message = format!("the batch has the entity {} twice", change.key);
        return Err(Code::InvalidDuplicateRow.because(message));
    }
    let content_id = part.content_id;
    Ok((
        Asked {
            request,
            content_id,
        },
        change,
    ))
}
