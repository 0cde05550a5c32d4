//! The plans of computed properties.

use std::sync::Arc;

use super::logical::LogicalPlan;
use crate::error::{Error, Result};
use crate::functions::GeospatialType;
use crate::syntax::Entry;
use crate::syntax::tree::{Form, Kind};

/// A property that a container derives from each item.
///
/// ```
/// use lumbung_sql::{ComputedProperty, JsonItem};
///
/// let lower = ComputedProperty::compile("lowerName", "SELECT VALUE LOWER(c.name) FROM c")?;
/// assert_eq!(lower.evaluate(&JsonItem(r#"{"name": "Ayu"}"#))?, "ayu".into());
/// # Ok::<(), lumbung_sql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ComputedProperty {
    name: Arc<str>,
    pub(crate) plan: Result<Arc<LogicalPlan>>,
    pub(crate) geospatial_type: GeospatialType,
}

impl ComputedProperty {
    /// Compiles `SELECT VALUE expression FROM c`. The value may depend on nothing but the item.
    pub fn compile(name: &str, text: &str) -> Result<Self> {
        let plan = LogicalPlan::parse(text, Entry::Query)?;
        let statement = &plan.statement;
        let select = &statement.select;
        let is_plain = select.form == Form::Value
            && select.reads_items
            && select.sources.is_empty()
            && select.filter.is_none()
            && !select.combines_rows()
            && statement.order_by.is_empty()
            && !statement.has_window();
        if !is_plain {
            return Err(Error::invalid(format!(
                "the computed property `{name}` must have the form SELECT VALUE expression FROM c"
            )));
        }
        let unstable = select.output.find(&|kind| match kind {
            Kind::Call(function, _) => function.is_volatile() || function.search().is_some(),
            _ => matches!(kind, Kind::Parameter(_) | Kind::Udf(..)),
        });
        if let Some(expr) = unstable {
            let message = format!(
                "the computed property `{name}` cannot use parameters, user-defined functions, \
                 search functions, the current time or RAND"
            );
            return Err(plan.blame(expr, Error::invalid(message)));
        }
        Ok(Self {
            name: name.into(),
            plan: Ok(Arc::new(plan)),
            geospatial_type: GeospatialType::default(),
        })
    }

    /// A property that another build or release has accepted. If this one cannot compile it, it
    /// fails wherever its value is needed, and so is never taken for undefined.
    pub fn stored(name: &str, text: &str, geospatial_type: GeospatialType) -> Self {
        let compiled = Self::compile(name, text).unwrap_or_else(|error| Self {
            name: name.into(),
            geospatial_type,
            plan: Err(Error::unsupported(format!(
                "the computed property `{name}` cannot be used: {error}"
            ))),
        });
        Self {
            geospatial_type,
            ..compiled
        }
    }

    /// Why a [stored](Self::stored) property has no value, if it has none.
    pub fn error(&self) -> Option<&Error> {
        self.plan.as_ref().err()
    }

    /// The name by which queries refer to the property.
    pub fn name(&self) -> &str {
        &self.name
    }
}
