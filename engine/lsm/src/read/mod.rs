//! Reading: snapshots, and the walks by key and by transaction that they offer.

mod changes;
mod merge;
mod row_buffer;
mod row_reader;
mod scan;
mod snapshot;
mod source;

pub use changes::Changes;
pub(crate) use merge::Merge;
pub use row_reader::RowReader;
pub use scan::Scan;
pub use snapshot::Snapshot;
pub use source::{Source, SourceIndex};
