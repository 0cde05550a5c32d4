//! Long jobs, made of ordinary bounded transactions. One that stops can be run again.

mod copy;
mod delete;
mod difference;

pub use copy::{CopyConflict, CopyJob};
pub use delete::DeleteJob;
