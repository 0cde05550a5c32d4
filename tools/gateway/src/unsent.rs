//! Bounds the memory in answers that clients are slow to take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

/// Answers up to this size are not counted, so that slow clients never stop a usual point read.
const SMALL_BYTES_MAX: usize = 16 << 10;

pub(crate) struct Unsent {
    bytes: Arc<AtomicUsize>,
    bytes_max: usize,
}

/// An answer that counts until the connection lets go of it.
struct Counted {
    body: Vec<u8>,
    bytes: Arc<AtomicUsize>,
}

impl Unsent {
    pub(crate) fn new(bytes_max: usize) -> Self {
        Self {
            bytes: Arc::default(),
            bytes_max,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// The last answer may pass the bound, so none is too large ever to be sent.
    pub(crate) fn has_room_for(&self, body_bytes: usize) -> bool {
        body_bytes <= SMALL_BYTES_MAX || self.bytes() < self.bytes_max
    }

    pub(crate) fn count(&self, body: Vec<u8>) -> Bytes {
        if body.len() <= SMALL_BYTES_MAX {
            return body.into();
        }
        self.bytes.fetch_add(body.len(), Relaxed);
        Bytes::from_owner(Counted {
            body,
            bytes: self.bytes.clone(),
        })
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.bytes.fetch_sub(self.body.len(), Relaxed);
    }
}
