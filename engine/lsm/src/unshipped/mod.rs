//! The records and manifest edits that wait for the bucket. It is all that a writer's commit path
//! sees of the continuous backup, and it never makes a write wait.

mod batch;
mod edit;
mod queue;

pub(crate) use batch::Batch;
pub(crate) use edit::QueuedEdit;
pub(crate) use queue::Unshipped;
