//! Several operations in one request: a transactional batch, or independent ones in bulk.

pub(crate) mod hybrid_row;
mod wire;

use std::collections::VecDeque;

use hyper::StatusCode;
use lumbung::{Charge, Container, Item, Json, Operation, Outcome, PartitionKey, Pending, Response};

use self::wire::{Answer, Verb, WireOperation};
use super::call::Call;
use super::items::{conditional, patch, wanted_item};
use super::scope;
use crate::api_error::{ApiError, Result, sub_status};
use crate::quirks::phrase;
use crate::reply::Reply;
use crate::request::body;

const OPERATIONS_MAX: usize = 100;
/// Once the answer to a bulk request is past this, its reads and patches are refused, and clients
/// send them again.
const ANSWER_BYTES_MAX: usize = 4 << 20;
/// Each may bring a whole item, whose size is known only once it has been awaited.
const FETCHES_IN_FLIGHT_MAX: usize = 8;

/// What the gateway must know of an operation once the store has it.
struct Summary {
    key: Option<PartitionKey>,
    /// The id that it names, and that of the item that it writes. They differ in a rename.
    ids: [Option<String>; 2],
    /// Whether its answer can be far larger than it is: a read or a patch.
    fetches: bool,
    is_light: bool,
    prefers_no_body: bool,
}

pub(super) async fn run(call: Call) -> Result<Reply> {
    let container = call.container()?;
    call.headers().check_no_triggers("batches")?;
    let named_range =
        scope::named_range(&call, &container.physical_partitions()?)?.map(|range| range.id);
    let is_binary = call.body.bytes().first() == Some(&hybrid_row::VERSION);
    let stated = if is_binary {
        hybrid_row::decode(call.body.bytes()).map_err(|cause| {
            ApiError::invalid(format!("the body's HybridRow is refused: {cause}"))
        })?
    } else {
        body::parse(call.body.bytes(), "a list of operations")?
    };
    if stated.is_empty() {
        return Err(ApiError::invalid(format!(
            "{} Give 1 to {OPERATIONS_MAX}",
            phrase::BATCH_EMPTY
        )));
    }
    if stated.len() > OPERATIONS_MAX {
        return Err(ApiError::invalid(format!(
            "{} Give 1 to {OPERATIONS_MAX}",
            phrase::BATCH_TOO_LONG
        )));
    }
    let key = call.headers().partition_key()?;
    let (operations, summaries): (Vec<_>, Vec<_>) = (stated.into_iter())
        .map(|operation| operation.prepare(&call, key.as_ref()))
        .collect::<Result<_>>()?;
    let range_id = key
        .map(|key| container.physical_partition_of(&key))
        .transpose()?
        .or(named_range);
    // A batch that is applied in part must have asked for that.
    let atomic = call.headers().text("x-ms-cosmos-batch-atomic")?;
    let answers = if atomic.is_some_and(|atomic| atomic.eq_ignore_ascii_case("false")) {
        bulk(&call, &container, operations, &summaries).await?
    } else {
        transact(&call, &container, operations, &summaries).await?
    };
    let status = if answers.iter().any(Answer::has_failed) {
        StatusCode::MULTI_STATUS
    } else {
        StatusCode::OK
    };
    let reply = if is_binary {
        let rows = hybrid_row::encode(&answers).map_err(ApiError::internal)?;
        Reply::binary(status, rows)
    } else {
        let json = serde_json::to_vec(&answers).map_err(ApiError::internal)?;
        Reply::text(status, json)
    };
    let mut reply = reply.charge(answers.iter().map(|answer| answer.request_charge).sum());
    reply.cause = answers.into_iter().find_map(|answer| answer.message);
    Ok(match range_id {
        Some(range_id) => call.add_session(reply, &container, range_id),
        None => reply,
    })
}

async fn transact(
    call: &Call,
    container: &Container,
    operations: Vec<Operation<'static>>,
    summaries: &[Summary],
) -> Result<Vec<Answer>> {
    let key = call.required_key(container)?;
    let submit = {
        let (container, key) = (container.clone(), key.clone());
        move || container.submit_batch(key, operations).wait_for_turn()
    };
    let pending = (call.pools().writes).run_keyed(container, Some(&key), submit);
    match pending.await?.await {
        Ok(done) => (done.iter().zip(summaries))
            .map(|(response, summary)| Answer::done(response, summary))
            .collect(),
        Err(error) => {
            let Some(culprit) = error.failed_operation() else {
                return Err(error.into());
            };
            let mut answers: Vec<_> = (1..summaries.len()).map(|_| Answer::undone()).collect();
            answers.insert(culprit, Answer::failed(error.into()));
            Ok(answers)
        }
    }
}

/// Submits operations without waiting for each, so that they share syncs. Those on one item take
/// effect in order: each waits for the answer to the one before it, since a read sees only what is
/// acknowledged, and is put off with it if the client is to send that one again.
async fn bulk(
    call: &Call,
    container: &Container,
    operations: Vec<Operation<'static>>,
    summaries: &[Summary],
) -> Result<Vec<Answer>> {
    let goes_on = call.headers().flag("x-ms-cosmos-batch-continue-on-error");
    let mut bulk = Bulk::default();
    for (operation, summary) in operations.into_iter().zip(summaries) {
        if !goes_on || bulk.must_wait_before(summary) {
            bulk.await_answers().await?;
        }
        if !goes_on && bulk.answers.last().is_some_and(Answer::has_failed) {
            break;
        }
        let pending = match bulk.deferral_of(summary) {
            Some(error) => Err(error),
            None => {
                let owned = container.clone();
                let (key, submit) = (summary.key.as_ref(), move || Ok(owned.submit(operation)));
                (call
                    .pools()
                    .writes
                    .submit(container, key, summary.is_light, submit))
                .await
            }
        };
        bulk.in_flight.push_back((summary, pending));
    }
    bulk.await_answers().await?;
    bulk.answers.resize_with(summaries.len(), Answer::undone);
    Ok(bulk.answers)
}

/// The progress of a bulk request.
#[derive(Default)]
struct Bulk<'a> {
    in_flight: VecDeque<(&'a Summary, Result<Pending<Outcome>>)>,
    answers: Vec<Answer>,
    answer_bytes: usize,
    /// The operations that the client is to send again.
    deferred: Vec<(&'a Summary, ApiError)>,
}

impl Bulk<'_> {
    fn must_wait_before(&self, next: &Summary) -> bool {
        let in_flight = || self.in_flight.iter().map(|(summary, _)| summary);
        in_flight().filter(|summary| summary.fetches).count() >= FETCHES_IN_FLIGHT_MAX
            || in_flight().any(|summary| summary.shares_an_item_with(next))
    }

    /// The error that makes the client send `next` again, if it may not run now.
    fn deferral_of(&self, next: &Summary) -> Option<ApiError> {
        let earlier = (self.deferred.iter()).find(|(summary, _)| summary.shares_an_item_with(next));
        match earlier {
            Some((_, error)) => Some(error.clone().charge(Charge::ZERO)),
            None => (next.fetches && self.answer_bytes > ANSWER_BYTES_MAX)
                .then(|| answer_too_large(Charge::ZERO)),
        }
    }

    async fn await_answers(&mut self) -> Result<()> {
        while let Some((summary, pending)) = self.in_flight.pop_front() {
            let outcome = match pending {
                Ok(pending) => pending.await.map_err(ApiError::of_operation),
                Err(error) => Err(error),
            };
            let outcome = outcome.and_then(|response| {
                let item = wanted_item(&response, summary.prefers_no_body);
                self.answer_bytes += item.map_or(0, |item| item.body().len());
                match response.value {
                    Outcome::Read(_) if self.answer_bytes > ANSWER_BYTES_MAX => {
                        Err(answer_too_large(response.charge))
                    }
                    _ => Ok(response),
                }
            });
            self.answers.push(match outcome {
                Ok(response) => Answer::done(&response, summary)?,
                Err(error) => {
                    if error.is_retried() {
                        self.deferred.push((summary, error.clone()));
                    }
                    Answer::failed(error)
                }
            });
        }
        Ok(())
    }
}

fn answer_too_large(charge: Charge) -> ApiError {
    let message =
        format!("the answer may have {ANSWER_BYTES_MAX} bytes; send this operation again");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        .sub_status(sub_status::ANSWER_TOO_LARGE)
        .charge(charge)
}

impl WireOperation<'_> {
    fn prepare(
        self,
        call: &Call,
        common_key: Option<&PartitionKey>,
    ) -> Result<(Operation<'static>, Summary)> {
        let invalid = |cause| ApiError::invalid(format!("an operation of the batch {cause}"));
        let (verb, body) = (self.operation_type, self.resource_body);
        let id = || self.id.clone().ok_or_else(|| invalid("lacks its id"));
        let json = || body.ok_or_else(|| invalid("lacks its resourceBody"));
        let item = || json().map(|json| Json(json.to_owned()));
        // The store refuses an item without an id, and says why.
        let written_id = match verb {
            Verb::Create | Verb::Upsert | Verb::Replace => body::id_of_item(json()?),
            Verb::Read | Verb::Patch | Verb::Delete => None,
        };
        let mut operation = match verb {
            Verb::Create | Verb::Upsert if self.id.is_some() && self.id != written_id => {
                return Err(invalid("has an `id` other than that of its resourceBody"));
            }
            Verb::Read | Verb::Delete if body.is_some() => {
                return Err(invalid("reads or deletes, and so takes no `resourceBody`"));
            }
            Verb::Create => Operation::create(item()?),
            Verb::Upsert => Operation::upsert(item()?),
            Verb::Read => Operation::read(id()?),
            Verb::Replace => Operation::replace(id()?, item()?),
            Verb::Patch => patch(id()?, json()?)?,
            Verb::Delete => Operation::delete(id()?),
        }
        .strict(true);
        let own_key = self.partition_key.as_deref().map(|json| {
            let named = call.headers().parse_key(json)?;
            match &call.confinement {
                Some(confinement) => confinement.confine_key(named),
                None => Ok(named),
            }
        });
        let key = own_key.transpose()?.or(common_key.cloned());
        if let Some(key) = &key {
            operation = operation.key(key);
        }
        let (if_match, if_none_match) = (self.if_match.as_deref(), self.if_none_match.as_deref());
        let summary = Summary {
            key,
            ids: [self.id, written_id],
            fetches: matches!(verb, Verb::Read | Verb::Patch),
            is_light: verb != Verb::Patch
                && body.is_none_or(|json| json.len() <= body::LIGHT_BYTES_MAX),
            prefers_no_body: self.minimal_return_preference || call.headers().prefers_no_body(),
        };
        Ok((conditional(operation, if_match, if_none_match), summary))
    }
}

impl Summary {
    /// A key that only the item's body states may be any.
    fn shares_an_item_with(&self, other: &Self) -> bool {
        (self.ids.iter()).any(|id| id.is_some() && other.ids.contains(id))
            && (self.key.as_ref().zip(other.key.as_ref()))
                .is_none_or(|(own, other)| own.may_mean(other) || other.may_mean(own))
    }
}

impl Answer {
    fn done(response: &Response<Outcome>, summary: &Summary) -> Result<Self> {
        let item = wanted_item(response, summary.prefers_no_body);
        let body = item.map(|item| serde_json::from_slice(&item.to_json()));
        Ok(Self {
            status_code: response.status(),
            request_charge: response.charge,
            e_tag: response.item().map(Item::etag),
            resource_body: body.transpose().map_err(ApiError::internal)?,
            ..Self::default()
        })
    }

    fn failed(error: ApiError) -> Self {
        Self {
            status_code: error.status.as_u16(),
            request_charge: error.charge,
            sub_status_code: Some(error.sub_status).filter(|&code| code != 0),
            retry_after_milliseconds: error.retry_after.map(|wait| wait.as_millis()),
            message: Some(error.message),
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

    fn has_failed(&self) -> bool {
        self.status_code >= 400
    }
}
