//! The last requests.

use std::collections::VecDeque;
use std::time::Duration;

use lumbung::Charge;
use serde::Serialize;

use crate::request_log::{Failure, RequestRecord, shortened, without_quotations};

/// How many requests are remembered, and how many failures besides.
pub(super) const RECENT_REQUESTS_MAX: usize = 200;

/// An answered request. Its path and its cause are cut at 512 bytes.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PastRequest {
    /// When it was answered, in Unix time.
    pub time_micros: u64,
    /// The kind of thing that it addressed.
    pub resource: &'static str,
    /// What it asked for.
    pub action: &'static str,
    /// What it addressed.
    pub path: String,
    /// The protocol's status code.
    pub status: u16,
    /// What it cost.
    pub charge: Charge,
    /// The time from its headers to its answer.
    pub took_micros: u64,
    /// Why it failed. Empty for a success, and for a routine answer such as a missing item.
    pub cause: String,
}

impl PastRequest {
    /// Leaves out what the cause quotes of the request, as the log does.
    pub fn redact(&mut self) {
        self.cause = without_quotations(&self.cause);
    }
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Ring(VecDeque<PastRequest>);

impl Ring {
    pub(super) fn push(&mut self, time: Duration, request: &RequestRecord<'_>) {
        let is_full = self.0.len() >= RECENT_REQUESTS_MAX;
        let oldest = is_full.then(|| self.0.pop_front()).flatten();
        let (path, cause) = oldest.map(|old| (old.path, old.cause)).unwrap_or_default();
        let why = match request.failure {
            Some(Failure::Refusal(why) | Failure::Fault(why)) => why,
            None => "",
        };
        self.0.push_back(PastRequest {
            time_micros: time.as_micros() as u64,
            resource: request.resource,
            action: request.action,
            path: shortened(path, format_args!("{:?}", request.path)),
            status: request.status,
            charge: request.charge,
            took_micros: request.took.as_micros() as u64,
            cause: shortened(cause, format_args!("{why}")),
        });
    }

    pub(super) fn newest_first(&self) -> impl Iterator<Item = &PastRequest> {
        self.0.iter().rev()
    }
}
