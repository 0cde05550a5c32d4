//! Decides, as the service does, which part of the container one page of a query comes from.

use lumbung::{Container, FeedRange, QueryBuilder, Scope};

use super::plan::{Plan, combines_items, only_hash};
use super::statement::Statement;
use crate::api_error::{ApiError, Result, sub_status};
use crate::quirks::{Quirk, phrase};
use crate::resources::call::Call;
use crate::resources::scope::{END, Target};

/// In the token of a walk over all ranges, this parts the hash to resume at from the store's own
/// token, which never contains it.
const AFTER_HASH: char = '.';
/// The most that a route adds to the store's token. The longest hash has 224 digits.
pub(super) const ROUTE_BYTES_MAX: usize = 256;

/// Where one page is read.
pub(super) struct Route<'a> {
    pub(super) target: Target,
    /// The store's token.
    pub(super) token: Option<&'a str>,
    /// In a walk over all ranges, one after another: the hashes of this step.
    step: Option<FeedRange>,
}

impl<'a> Route<'a> {
    pub(super) fn of(
        call: &'a Call,
        container: &Container,
        statement: &Statement<'_>,
        query: &QueryBuilder<'_>,
    ) -> Result<Self> {
        let (target, token) = (Target::of(call, container)?, call.headers().continuation()?);
        let whole = Self {
            target,
            token,
            step: None,
        };
        // The data explorer follows no plans, and asks the store to merge the ranges.
        if whole.target.scope != Scope::All || call.headers().flag("x-lumbung-merge") {
            return Ok(whole);
        }
        let needs_merging = statement.query.needs_merging();
        // A query goes on as it began, even if the container has been split since.
        if let Some(token) = token {
            return match token.split_once(AFTER_HASH).filter(|_| !needs_merging) {
                Some((hash, token)) => Self::walk(container, hash, token),
                None => Ok(whole),
            };
        }
        // The service sends an SDK the plan even for a container of one range, so a query that the
        // SDK cannot merge fails there too. A caller that follows no plans gets the answer.
        let is_sdk = call.headers().show(Quirk::FollowsPlans);
        let is_plain = container.physical_partitions()?.len() == 1 && !(needs_merging && is_sdk);
        let may_cross = call.check_may_cross_partitions(container);
        if is_plain && may_cross.is_ok() {
            return Ok(whole);
        }
        let only_hash = only_hash(container, query)?;
        if only_hash.is_none() {
            may_cross?;
        }
        if is_plain {
            return Ok(whole);
        }
        if !needs_merging {
            return match query.partition_keys()? {
                Some(_) => Ok(whole),
                None => Self::walk(container, "", ""),
            };
        }
        let steps = statement.plan();
        // The service leaves combining to the client even where WHERE fixes the partition key.
        if only_hash.is_some() && !steps.as_ref().is_ok_and(combines_items) {
            return Ok(whole);
        }
        let steps = steps?;
        let message = format!(
            "{} Fetch its plan and query each range, as the SDKs do on this answer",
            phrase::NEEDS_PLAN
        );
        Err(ApiError {
            plan: Some(Plan { steps, only_hash }.to_json().to_string()),
            ..ApiError::invalid(message).sub_status(sub_status::NEEDS_PLAN)
        })
    }

    /// From `hash` to the end of the range that now holds it.
    fn walk(container: &Container, hash: &str, token: &'a str) -> Result<Self> {
        let mut partitions = container.physical_partitions()?.into_iter();
        let partition = (partitions.find(|partition| *partition.range.max_exclusive > *hash))
            .ok_or_else(ApiError::malformed_token)?;
        let step = FeedRange {
            min_inclusive: hash.into(),
            ..partition.range
        };
        Ok(Self {
            target: Target {
                scope: Scope::Range(step.clone()),
                range_id: partition.id,
            },
            token: Some(token).filter(|token| !token.is_empty()),
            step: Some(step),
        })
    }

    /// Whether the client has named a range, and so merges the answers itself.
    pub(super) fn is_for_merging(&self) -> bool {
        self.step.is_none() && self.token.is_none() && matches!(self.target.scope, Scope::Range(_))
    }

    /// The client's token for the next page, given the store's.
    pub(super) fn continuation(&self, token: Option<&str>) -> Option<String> {
        let Some(step) = &self.step else {
            return token.map(Into::into);
        };
        match token {
            Some(token) => Some(format!("{}{AFTER_HASH}{token}", step.min_inclusive)),
            // If the range has been split since the store's token was made, that token's position
            // may lie in a later step, so it is passed on.
            None => (step.max_exclusive != END).then(|| {
                let token = self.token.unwrap_or_default();
                format!("{}{AFTER_HASH}{token}", step.max_exclusive)
            }),
        }
    }
}
