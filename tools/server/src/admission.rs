//! Admission control: the pools and memory budgets that all requests share.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::RequestError;
use crate::limits::Limits;
use crate::pool::BoundedPool;
use crate::response_budget::ResponseBudget;

/// A write holds a thread only until it is in the WAL's buffer, unless it waits for the lock of its
/// logical partition. This is twice what can wait behind the default number of running scripts.
const RUNNING_WRITES_MAX: usize = 256;
const RUNNING_WRITES_PER_KEY_MAX: usize = 8;
const WAITING_WRITES_MAX: usize = 16 << 10;
const RUNNING_LOOKUPS_MAX: usize = 16;
const WAITING_LOOKUPS_MAX: usize = 16 << 10;
const WAITING_SCRIPTS_MAX: usize = 1024;
const WAITING_CATALOG_CHANGES_MAX: usize = 1024;

/// A pool for each class of work, so that none starves another, and the budgets for bodies.
pub struct Admission {
    /// Queries, scans and feed pages.
    pub queries: BoundedPool,
    /// Short work that takes no lock, and must not wait behind a query.
    pub lookups: BoundedPool,
    /// Writes of items.
    pub writes: BoundedPool,
    /// Stored procedures, and writes with triggers. One runs for each key.
    pub scripts: BoundedPool,
    /// Changes to databases, containers and what they own. One runs at a time.
    pub catalog: BoundedPool,
    /// The memory in responses that clients have yet to take.
    pub responses: ResponseBudget,
    /// One permit for each byte of the request bodies in flight.
    body_bytes: Arc<Semaphore>,
    body_bytes_max: usize,
}

/// A request's body, which counts against [`Limits::bodies_bytes_max`] until it is dropped.
#[derive(Default)]
pub struct Body {
    bytes: Vec<u8>,
    reserved: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub(crate) fn new(limits: &Limits) -> Self {
        let body_bytes_max = limits.bodies_bytes_max.min(Semaphore::MAX_PERMITS);
        Self {
            queries: BoundedPool::new(
                "queries",
                limits.running_queries_max,
                limits.waiting_queries_max,
            ),
            lookups: BoundedPool::new("lookups", RUNNING_LOOKUPS_MAX, WAITING_LOOKUPS_MAX),
            writes: BoundedPool::new("writes", RUNNING_WRITES_MAX, WAITING_WRITES_MAX)
                .running_per_key_max(RUNNING_WRITES_PER_KEY_MAX),
            scripts: BoundedPool::new("scripts", limits.running_scripts_max, WAITING_SCRIPTS_MAX),
            catalog: BoundedPool::new("catalog changes", 1, WAITING_CATALOG_CHANGES_MAX),
            responses: ResponseBudget::new(limits.answers_bytes_max),
            body_bytes: Arc::new(Semaphore::new(body_bytes_max)),
            body_bytes_max,
        }
    }

    pub(crate) fn body_bytes(&self) -> usize {
        self.body_bytes_max - self.body_bytes.available_permits()
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A copy of one that is counted already.
impl From<&bytes::Bytes> for Body {
    fn from(bytes: &bytes::Bytes) -> Self {
        let (bytes, reserved) = (bytes.to_vec(), None);
        Self { bytes, reserved }
    }
}

impl Body {
    /// What has arrived.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Appends bytes that have arrived. The budget is never charged ahead for a stated length, so
    /// a slow client cannot hold memory that it does not use.
    pub fn extend(&mut self, chunk: &[u8], admission: &Admission) -> Result<(), RequestError> {
        let bytes = u32::try_from(chunk.len()).map_err(|_| RequestError::BodyTooLarge)?;
        let permit = (admission.body_bytes.clone().try_acquire_many_owned(bytes))
            .map_err(|_| RequestError::Busy("large requests"))?;
        match &mut self.reserved {
            Some(reserved) => reserved.merge(permit),
            none => *none = Some(permit),
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}
