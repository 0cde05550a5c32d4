//! Prepared queries and patch predicates.

use std::sync::Arc;

use lumbung_json::{Direction, Value};

use crate::error::{Error, Result};
use crate::eval::{Context, Evaluator};
use crate::item::Item;
use crate::pipeline;
use crate::plan::{LogicalPlan, Select, Shape};
use crate::syntax::Entry;

/// A checked logical plan. It is cheap to clone, and threads may share it.
#[derive(Clone, Debug)]
pub struct Query(pub(crate) Arc<LogicalPlan>);

impl Query {
    /// Parses the text and resolves its names and functions.
    pub fn prepare(text: &str) -> Result<Self> {
        Ok(Self(Arc::new(LogicalPlan::parse(text, Entry::Query)?)))
    }

    /// Checks a plan that was built without text.
    pub fn build(select: Select) -> Result<Self> {
        Ok(Self(Arc::new(select.into_plan()?)))
    }

    /// Binds the parameters. Each that the query names must be given, with its `@`; others are
    /// ignored.
    pub fn bind<'a, 'p>(
        &'a self,
        parameters: impl IntoIterator<Item = (&'p str, Value)>,
        context: Context<'a>,
    ) -> Result<Evaluator<'a>> {
        Evaluator::new(&self.0, parameters, context)
    }

    /// Answers the query over `items`, reading no more of them than it must.
    ///
    /// ORDER BY breaks ties by [`DocumentId`](crate::SystemProperty::DocumentId), or else by the
    /// order of `items`.
    pub fn execute<'p>(
        &self,
        parameters: impl IntoIterator<Item = (&'p str, Value)>,
        context: Context<'_>,
        items: impl IntoIterator<Item = impl Item>,
    ) -> Result<Vec<Value>> {
        pipeline::execute(&mut self.bind(parameters, context)?, items)
    }

    /// The text that was prepared, which is empty for a plan that was built.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The parameters that the query names, each with its `@`.
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.0.statement.parameters.keys().map(|name| &**name)
    }

    /// The user-defined functions that the query calls, without the `udf.`.
    pub fn udf_names(&self) -> impl Iterator<Item = &str> {
        self.0.statement.udfs.iter().map(|name| &**name)
    }

    /// Whether the query looks at items at all.
    pub fn reads_items(&self) -> bool {
        self.0.shape() != Shape::Constant
    }

    /// Whether the query gives each item that passes its WHERE as it is, in the order of the scan.
    pub fn only_filters_items(&self) -> bool {
        self.0.shape() == Shape::Project && self.0.returns_items() && !self.0.statement.has_window()
    }

    /// Whether the same items always give the same results, which `RAND`, the current time and
    /// user-defined functions do not promise.
    pub fn is_deterministic(&self) -> bool {
        self.0.is_deterministic()
    }

    /// Whether the query has DISTINCT.
    pub fn is_distinct(&self) -> bool {
        self.0.is_distinct()
    }

    /// Whether it ranks items by nearness to a vector, by BM25 or by a fusion of such scores.
    pub fn is_search(&self) -> bool {
        self.0.statement.ranking.is_some()
    }

    /// The direction of each ORDER BY term.
    pub fn directions(&self) -> impl Iterator<Item = Direction> {
        self.0.directions()
    }
}

/// The condition of a write, with its parameters.
///
/// ```
/// use lumbung_sql::{Context, JsonItem, Predicate};
///
/// let enough = Predicate::compile("from c where c.stock >= @n", vec![("@n".into(), 2.into())])?;
/// assert!(enough.test(&JsonItem(r#"{"stock": 3}"#), Context::new(0, 0))?);
/// # Ok::<(), lumbung_sql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Predicate {
    query: Query,
    parameters: Vec<(Box<str>, Value)>,
}

impl Predicate {
    /// Compiles `FROM c WHERE condition`. Each parameter that it names must be given.
    pub fn compile(text: &str, parameters: Vec<(Box<str>, Value)>) -> Result<Self> {
        let plan = LogicalPlan::parse(text, Entry::Predicate)?;
        if plan.statement.select.is_grouped() {
            return Err(Error::invalid("a condition cannot group items"));
        }
        let query = Query(Arc::new(plan));
        let predicate = Self { query, parameters };
        // A missing parameter is refused now, also if there will be no item to test.
        predicate.bind(Context::new(0, 0))?;
        Ok(predicate)
    }

    /// Whether the item meets the condition.
    pub fn test(&self, item: &dyn Item, context: Context<'_>) -> Result<bool> {
        Ok(self.bind(context)?.rows(item, 0)?.next()?.is_some())
    }

    fn bind<'a>(&'a self, context: Context<'a>) -> Result<Evaluator<'a>> {
        let parameters = self.parameters.iter();
        let parameters = parameters.map(|(name, value)| (&**name, value.clone()));
        self.query.bind(parameters, context)
    }
}
