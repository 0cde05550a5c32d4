//! Evaluates computed properties, each with an evaluator of its own, so that a query and an index
//! build get the same value.

use lumbung_json::Value;

use super::evaluator::{Context, Evaluator};
use crate::budget::Interrupt;
use crate::error::{Error, ErrorKind, Result};
use crate::item::Item;
use crate::plan::ComputedProperty;

/// A computed value may nest as deep as an item.
const DEPTH_MAX: usize = 128;

impl ComputedProperty {
    /// The property's value. It is undefined where an item could not hold it, as with NaN, and
    /// where its expression fails: the index is built after the write, and cannot refuse it.
    pub fn evaluate(&self, item: &dyn Item) -> Result<Value> {
        self.evaluate_until(item, None)
    }

    pub(super) fn evaluate_until(
        &self,
        item: &dyn Item,
        interrupt: Option<&Interrupt<'_>>,
    ) -> Result<Value> {
        let context = Context {
            interrupt,
            geospatial_type: self.geospatial_type,
            ..Context::new(0, 0)
        };
        let plan = self.plan.as_ref().map_err(Error::clone)?;
        let mut evaluator = Evaluator::new(plan, [], context)?;
        evaluator.start_item(item)?;
        match evaluator.eval(&plan.statement.select.output, item) {
            Ok(value) if value.is_finite() && value.depth() <= DEPTH_MAX => Ok(value),
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Internal) => {
                Err(error)
            }
            _ => Ok(Value::Undefined),
        }
    }
}
