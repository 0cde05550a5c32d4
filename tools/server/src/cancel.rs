//! Ties a query to its request.

use lumbung::Cancel;

/// Stops a query whose client has gone, since that drops the request's future.
pub struct CancelOnDrop(pub Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
