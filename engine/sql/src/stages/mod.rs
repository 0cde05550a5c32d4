//! The stages after [`Run::rows`](crate::Run::rows). None borrows the run, so any may outlive it.

mod distinct;
mod execute;
mod groups;
mod sorter;
mod window;

pub use distinct::Distinct;
pub use groups::Groups;
pub use sorter::{SortKey, Sorter};
pub use window::Window;
