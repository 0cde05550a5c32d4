//! Where `udf.name(...)` finds its functions.

use lumbung_sql::Udfs;

use super::execution::Interrupt;
use crate::Result;
use crate::catalog::{ContainerState, Snapshot};

/// The container's functions of these `names`, for one page or one stretch of a stream.
///
/// It is asked only if the query calls any. With `None`, each call fails as unknown.
pub(super) fn load<'n>(
    _container: &ContainerState,
    _snapshot: &Snapshot,
    _names: impl Iterator<Item = &'n str>,
    _interrupt: &Interrupt,
) -> Result<Option<Box<dyn Udfs>>> {
    Ok(None)
}
