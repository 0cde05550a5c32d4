//! Decides when a connection is to close.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::watch;
use tokio::time::sleep;

use crate::limits::Limits;

/// Tells whether a connection is idle. Only requests count as activity, not bytes, so a client that
/// trickles its headers, or does not read its response, is idle too.
#[derive(Default)]
pub struct Activity {
    /// Whether a request has ended since the last check. Each [`InFlight`] holds a reference.
    has_answered: Arc<AtomicBool>,
}

/// Keeps its connection from counting as idle.
pub struct InFlight(Arc<AtomicBool>);

impl Activity {
    /// Counts a request until the result is dropped.
    pub fn begin(&self) -> InFlight {
        InFlight(self.has_answered.clone())
    }

    /// Ends once the connection has been idle for [`Limits::idle_timeout`], or the listener stops.
    pub async fn until_closing(&self, limits: &Limits, is_stopping: &mut watch::Receiver<bool>) {
        let idle = async {
            loop {
                sleep(limits.idle_timeout).await;
                if self.was_idle() {
                    break;
                }
            }
        };
        tokio::select! {
            () = idle => {}
            _ = is_stopping.wait_for(|&is_stopping| is_stopping) => {}
        }
    }

    /// Whether no request is in flight, and none has ended since the last call.
    fn was_idle(&self) -> bool {
        Arc::strong_count(&self.has_answered) == 1 && !self.has_answered.swap(false, Relaxed)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
