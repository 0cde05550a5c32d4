//! The uploads that are under way. Each has a thread that loads its file while that arrives.

mod job;
mod parts;

use std::sync::Arc;

use lumbung_server::RequestError;
use parking_lot::Mutex;

pub(crate) use self::job::Upload;
use crate::api_error::Result;

/// Each holds two threads, and up to about 50 MiB.
const RUNNING_MAX: usize = 4;
/// With those that have ended, whose clients may not have heard so yet.
const KEPT_MAX: usize = 32;

/// Oldest first.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<Vec<Arc<Upload>>>);

impl Uploads {
    /// Calls `start` if there is room for one more.
    pub(crate) fn add(&self, start: impl FnOnce() -> Result<Arc<Upload>>) -> Result<Arc<Upload>> {
        let mut all = self.0.lock();
        if all.iter().filter(|upload| !upload.has_ended()).count() >= RUNNING_MAX {
            return Err(RequestError::Busy("uploads").into());
        }
        if all.len() >= KEPT_MAX
            && let Some(oldest) = all.iter().position(|upload| upload.has_ended())
        {
            all.remove(oldest);
        }
        start().inspect(|upload| all.push(upload.clone()))
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Upload>> {
        self.0.lock().iter().find(|upload| upload.id == id).cloned()
    }
}

/// No upload goes on writing after its gateway has stopped.
impl Drop for Uploads {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(|upload| upload.stop());
    }
}
