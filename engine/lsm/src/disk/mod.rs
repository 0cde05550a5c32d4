//! Files: the seam to the file system, and the store's directory on top of it.

mod appender;
mod dir;
mod memory;
mod reserve;
mod seam;
mod system;
#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub(crate) use appender::{Appender, Pages};
pub(crate) use dir::{Dir, FileName, OpenFile, ReaderLocks};
pub use memory::MemoryDisk;
pub(crate) use reserve::SpaceReserve;
pub use seam::{Disk, DiskFile, Lock, LockMode, TemporaryFile};
pub use system::SystemDisk;
