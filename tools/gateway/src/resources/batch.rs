//! Several operations in one request: a transactional batch, or independent ones in bulk.

use axum::http::StatusCode;
use lumbung::{Charge, Container, Item, Json, Operation, Outcome, PartitionKey, Response};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::items::{conditional, patch, wanted_item};
use super::{Call, scope};
use crate::refusal::{Refusal, Result, sub_status};
use crate::reply::Reply;

const OPERATIONS_MAX: usize = 100;
/// Once the answer to a bulk request is past this, its reads and patches are refused, and clients
/// send them again.
const ANSWER_BYTES_MAX: usize = 4 << 20;
/// Each may bring a whole item, whose size is known only once it has been awaited.
const FETCHES_IN_FLIGHT_MAX: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step<'a> {
    operation_type: Verb,
    id: Option<String>,
    /// A JSON array, packed in a string.
    partition_key: Option<String>,
    #[serde(borrow)]
    resource_body: Option<&'a RawValue>,
    if_match: Option<String>,
    if_none_match: Option<String>,
}

#[derive(Deserialize)]
enum Verb {
    Create,
    Upsert,
    Read,
    Replace,
    Patch,
    Delete,
}

/// An operation that is ready to run.
struct Work {
    operation: Operation<'static>,
    key: Option<PartitionKey>,
    /// Whether its answer can be far larger than it is: a read or a patch.
    fetches: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    status_code: u16,
    request_charge: Charge,
    #[serde(skip_serializing_if = "Option::is_none")]
    sub_status_code: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_milliseconds: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    e_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_body: Option<Box<RawValue>>,
}

pub(super) async fn run(call: Call) -> Result<Reply> {
    let container = call.container()?;
    call.headers().check_no_triggers("batches")?;
    let named_range =
        scope::named_range(&call, &container.physical_partitions()?)?.map(|range| range.id);
    let steps: Vec<Step<'_>> = call.body.parse("a list of operations")?;
    if steps.is_empty() {
        return Err(Refusal::invalid(format!(
            "Batch request has no operations. Give 1 to {OPERATIONS_MAX}"
        )));
    }
    if steps.len() > OPERATIONS_MAX {
        return Err(Refusal::invalid(format!(
            "Batch request has more operations than what is supported. Give 1 to {OPERATIONS_MAX}"
        )));
    }
    let key = call.headers().partition_key()?;
    let operations = steps
        .into_iter()
        .map(|step| step.into_work(&call, key.as_ref()))
        .collect::<Result<_>>()?;
    let range_id = key
        .map(|key| container.physical_partition_of(&key))
        .transpose()?
        .or(named_range);
    // A batch that is applied in part must have asked for that.
    let atomic = call.headers().text("x-ms-cosmos-batch-atomic")?;
    let answers = if atomic.is_some_and(|atomic| atomic.eq_ignore_ascii_case("false")) {
        bulk(&call, &container, operations).await
    } else {
        transact(&call, &container, operations).await?
    };
    let has_failed = answers.iter().any(|answer| answer.status_code >= 400);
    let status = if has_failed {
        StatusCode::MULTI_STATUS
    } else {
        StatusCode::OK
    };
    let reply = Reply::text(
        status,
        serde_json::to_vec(&answers).map_err(Refusal::internal)?,
    )
    .charge(answers.iter().map(|answer| answer.request_charge).sum());
    Ok(match range_id {
        Some(range_id) => reply.session(&call, &container, range_id),
        None => reply,
    })
}

async fn transact(
    call: &Call,
    container: &Container,
    operations: Vec<Work>,
) -> Result<Vec<Answer>> {
    let (key, count) = (call.headers().required_partition_key()?, operations.len());
    let submit = {
        let (container, key) = (container.clone(), key.clone());
        let operations = operations.into_iter().map(|work| work.operation);
        move || Ok(container.submit_batch(key, operations))
    };
    let pending = call.write(container, Some(&key), submit).await?;
    match pending.await {
        Ok(done) => Ok(done
            .iter()
            .map(|response| Answer::done(call, response))
            .collect()),
        Err(error) => {
            let Some(culprit) = error.failed_operation() else {
                return Err(error.into());
            };
            let mut answers: Vec<_> = (1..count).map(|_| Answer::undone()).collect();
            answers.insert(culprit, Answer::failed(error.into()));
            Ok(answers)
        }
    }
}

async fn bulk(call: &Call, container: &Container, operations: Vec<Work>) -> Vec<Answer> {
    let count = operations.len();
    let goes_on = call.headers().flag("x-ms-cosmos-batch-continue-on-error");
    // Operations that do not depend on each other's success are submitted together, to share a sync.
    let together = if goes_on { count } else { 1 };
    let (mut operations, mut answers) = (operations.into_iter(), Vec::<Answer>::new());
    let mut given_bytes = 0;
    while operations.len() > 0
        && (goes_on || answers.last().is_none_or(|last| last.status_code < 400))
    {
        let (mut submitted, mut fetches) = (Vec::new(), 0);
        for work in operations.by_ref().take(together) {
            if work.fetches && given_bytes > ANSWER_BYTES_MAX {
                submitted.push(Err(answer_too_large(Charge::ZERO)));
                continue;
            }
            let (owned, operation) = (container.clone(), work.operation);
            let submit = move || Ok(owned.submit(operation));
            submitted.push(call.write(container, work.key.as_ref(), submit).await);
            fetches += usize::from(work.fetches);
            if fetches == FETCHES_IN_FLIGHT_MAX {
                break;
            }
        }
        for pending in submitted {
            let outcome =
                async { Ok(pending?.await?) }
                    .await
                    .and_then(|response: Response<Outcome>| {
                        given_bytes +=
                            wanted_item(call, &response).map_or(0, |item| item.body().len());
                        match response.value {
                            Outcome::Read(_) if given_bytes > ANSWER_BYTES_MAX => {
                                Err(answer_too_large(response.charge))
                            }
                            _ => Ok(response),
                        }
                    });
            answers.push(
                outcome.map_or_else(Answer::failed, |response| Answer::done(call, &response)),
            );
        }
    }
    answers.resize_with(count, Answer::undone);
    answers
}

fn answer_too_large(charge: Charge) -> Refusal {
    let message =
        format!("the answer may have {ANSWER_BYTES_MAX} bytes; send this operation again");
    Refusal {
        charge,
        ..Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
            .sub_status(sub_status::ANSWER_TOO_LARGE)
    }
}

impl Step<'_> {
    fn into_work(self, call: &Call, common_key: Option<&PartitionKey>) -> Result<Work> {
        let id = || {
            (self.id.clone())
                .ok_or_else(|| Refusal::invalid("an operation of the batch lacks its id"))
        };
        let json = || {
            (self.resource_body.map(RawValue::get))
                .ok_or_else(|| Refusal::invalid("an operation of the batch lacks its resourceBody"))
        };
        let item = || json().map(|json| Json(json.to_owned()));
        let mut operation = match self.operation_type {
            Verb::Create => Operation::create(item()?),
            Verb::Upsert => Operation::upsert(item()?),
            Verb::Read => Operation::read(id()?),
            Verb::Replace => Operation::replace(id()?, item()?),
            Verb::Patch => patch(id()?, json()?.as_bytes())?,
            Verb::Delete => Operation::delete(id()?),
        };
        let own_key = self
            .partition_key
            .as_deref()
            .map(PartitionKey::from_json)
            .transpose();
        let key = own_key.map_err(Refusal::invalid)?.or(common_key.cloned());
        if let Some(key) = &key {
            call.check(|confinement| confinement.check_key(key))?;
            operation = operation.key(key);
        }
        Ok(Work {
            operation: conditional(
                operation,
                self.if_match.as_deref(),
                self.if_none_match.as_deref(),
            ),
            key,
            fetches: matches!(self.operation_type, Verb::Read | Verb::Patch),
        })
    }
}

impl Answer {
    fn done(call: &Call, response: &Response<Outcome>) -> Self {
        Self {
            status_code: response.status(),
            request_charge: response.charge,
            e_tag: response.item().map(Item::etag),
            resource_body: wanted_item(call, response)
                .and_then(|item| serde_json::from_slice(&item.to_json()).ok()),
            ..Self::default()
        }
    }

    fn failed(refusal: Refusal) -> Self {
        Self {
            status_code: refusal.status.as_u16(),
            request_charge: refusal.charge,
            sub_status_code: Some(refusal.sub_status).filter(|&code| code != 0),
            retry_after_milliseconds: refusal.retry_after.map(|wait| wait.as_millis()),
            message: Some(refusal.message),
            ..Self::default()
        }
    }

    /// Not applied, because another operation failed.
    fn undone() -> Self {
        Self {
            status_code: StatusCode::FAILED_DEPENDENCY.as_u16(),
            ..Self::default()
        }
    }
}
