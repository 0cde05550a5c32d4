//! A query's text, parsed once.

use std::time::Duration;

use lumbung_sql::{ClientPlan, Context, JsonItem, Value};

use crate::{Error, Result};

/// A parsed and checked query. It is cheap to clone, threads may share it, and it runs on any container.
///
/// ```
/// # use lumbung::*;
/// # let dir = tempfile::tempdir()?;
/// # let store = Store::open(dir.path())?;
/// # let sacks = store.create_database("mill")?.create_container(ContainerDefinition::new("sacks", ["/id"]))?;
/// sacks.create(Json(r#"{"id": "1", "grain": "rice"}"#))?;
/// let by_grain = Query::prepare("SELECT * FROM c WHERE c.grain = @grain")?;
/// assert_eq!(sacks.query(&by_grain).parameter("@grain", "rice").run()?.count(), 1);
/// assert_eq!(sacks.query(&by_grain).parameter("@grain", "maize").run()?.count(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query(pub(super) lumbung_sql::Query);

impl Query {
    /// Parses the text. An error points at the line and column.
    pub fn prepare(text: &str) -> Result<Self> {
        Ok(Self(lumbung_sql::Query::prepare(text)?))
    }

    /// The text that was prepared.
    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Whether the answers of several feed ranges need more than to be put one after another.
    pub fn needs_merging(&self) -> bool {
        self.0.needs_merging()
    }

    /// The plan for a Cosmos DB client that queries each feed range and merges the answers.
    pub fn client_plan<'p>(
        &self,
        parameters: impl IntoIterator<Item = (&'p str, &'p serde_json::Value)>,
    ) -> Result<ClientPlan> {
        Ok(self.0.client_plan(convert(parameters)?)?)
    }

    /// Answers the query over plain JSON objects, in place of a container, within `timeout`.
    ///
    /// ```
    /// use serde_json::json;
    ///
    /// let query = lumbung::Query::prepare("SELECT VALUE c.id FROM c WHERE c.kg > @least")?;
    /// let sacks = [json!({"id": "a", "kg": 5}), json!({"id": "b", "kg": 40})];
    /// let heavy = query.run_over(&sacks, [("@least", &json!(10))], std::time::Duration::MAX)?;
    /// assert_eq!(heavy, [json!("b")]);
    /// # Ok::<(), lumbung::Error>(())
    /// ```
    pub fn run_over<'p>(
        &self,
        objects: &[serde_json::Value],
        parameters: impl IntoIterator<Item = (&'p str, &'p serde_json::Value)>,
        timeout: Duration,
    ) -> Result<Vec<serde_json::Value>> {
        use lumbung_lsm::Clock;
        if !objects.iter().all(serde_json::Value::is_object) {
            return Err(Error::invalid("a query runs over JSON objects only"));
        }
        let now_micros = || lumbung_lsm::SystemClock.now_micros();
        let began_micros = now_micros();
        let is_late =
            || Duration::from_micros(now_micros().saturating_sub(began_micros)) >= timeout;
        let context = Context {
            interrupt: Some(&is_late),
            ..context_at(began_micros)
        };
        let run = self.0.start(convert(parameters)?, context)?;
        let values = run.execute(objects.iter().map(|object| JsonItem(object.to_string())))?;
        let rows = values.into_iter().map(super::Row::of_value);
        rows.map(|row| row.parse()).collect()
    }
}

/// What a run needs at the least: the time, which also seeds `RAND`.
pub(crate) fn context_at<'a>(time_micros: u64) -> Context<'a> {
    Context::new((time_micros as i64).saturating_mul(1000), time_micros)
}

fn convert<'p>(
    parameters: impl IntoIterator<Item = (&'p str, &'p serde_json::Value)>,
) -> Result<Vec<(&'p str, Value)>> {
    parameters
        .into_iter()
        .map(|(name, value)| Ok((name, Value::try_from(value)?)))
        .collect()
}

/// What can be run: a query's text, or a reference to a prepared [`Query`].
pub trait ToQuery {
    /// The prepared form.
    fn to_query(self) -> Result<Query>;
}

impl ToQuery for &Query {
    fn to_query(self) -> Result<Query> {
        Ok(self.clone())
    }
}

impl<T: AsRef<str> + ?Sized> ToQuery for &T {
    fn to_query(self) -> Result<Query> {
        Query::prepare(self.as_ref())
    }
}
