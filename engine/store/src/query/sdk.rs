//! What only a server for Cosmos DB's SDKs needs. Nothing else in this module depends on it.
//!
//! An SDK asks for a client plan, sends a rewritten query to each feed range, and merges the answers.

use std::time::Duration;

use lumbung_index::PartitionKey;
use lumbung_lsm::{Clock, SystemClock};
use lumbung_sql::{Analysis, ClientPlan, Context, JsonItem, Output, Position, SortKey, Value};

use super::builder::QueryBuilder;
use super::execution::with_evaluator;
use super::options::Limits;
use super::plan;
use super::prepared::{Query, context_at};
use super::results::QueryPage;
use super::row::Row;
use crate::charge::Response;
use crate::error::{Error, Result};

impl Query {
    /// Whether the answers of several feed ranges need more than to be put one after another.
    pub fn needs_merging(&self) -> bool {
        self.0.needs_merging()
    }

    /// Whether it ranks items by a score. SDKs read only the first page of each range's answer to such a query.
    pub fn is_search(&self) -> bool {
        self.0.is_search()
    }

    /// The plan for a Cosmos DB client that queries each feed range and merges the answers.
    pub fn client_plan<'p>(
        &self,
        parameters: impl IntoIterator<Item = (&'p str, &'p serde_json::Value)>,
    ) -> Result<ClientPlan> {
        Ok(self.0.client_plan(convert(parameters)?)?)
    }

    /// Answers the query over plain JSON objects, in place of a container, within `timeout`. SDKs
    /// query the lists of databases, containers and the like in this way, so it is [strict](QueryBuilder::strict).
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
        if !objects.iter().all(serde_json::Value::is_object) {
            return Err(Error::invalid("a query runs over JSON objects only"));
        }
        let now_micros = || SystemClock.monotonic_micros();
        let began_micros = now_micros();
        let is_late =
            || Duration::from_micros(now_micros().saturating_sub(began_micros)) >= timeout;
        let context = Context {
            interrupt: Some(&is_late),
            strict: true,
            ..context_at(SystemClock.wall_micros())
        };
        let items = objects.iter().map(|object| JsonItem(object.to_string()));
        let values = self.0.execute(convert(parameters)?, context, items)?;
        let rows = values.into_iter().map(|value| Row(Output::Value(value)));
        rows.map(|row| row.parse()).collect()
    }
}

fn convert<'p>(
    parameters: impl IntoIterator<Item = (&'p str, &'p serde_json::Value)>,
) -> Result<Vec<(&'p str, Value)>> {
    parameters
        .into_iter()
        .map(|(name, value)| Ok((name, Value::try_from(value)?)))
        .collect()
}

/// Where a Cosmos DB client that merges feed ranges wants an `ORDER BY` to go on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResumeFilter {
    /// A value for each `ORDER BY` term. `None` is undefined.
    pub values: Vec<Option<serde_json::Value>>,
    /// The `_rid` to start at, among the items with those values. By default, all of them.
    pub rid: Option<String>,
    /// Whether to start just after what the other two name.
    pub exclude: bool,
}

impl QueryBuilder<'_> {
    /// Starts an `ORDER BY` at a place that an SDK names.
    pub fn resume_filter(mut self, filter: ResumeFilter) -> Self {
        match self.position_of(&filter) {
            Ok(position) => self.options.start_after = Some(position),
            Err(error) => return self.failing(error),
        }
        self
    }

    /// Takes the token of any query of the same form, as the service does. An SDK that resumes an `ORDER BY` adds a
    /// condition to the text, and sends the token that it had for the text without it.
    pub fn accept_rewritten_query(mut self) -> Self {
        self.options.checks_token_query = false;
        self
    }

    /// All results in one page, for an SDK that would not ask for a second. Fails if they take
    /// more than `bytes_max`.
    pub fn whole_page(self, bytes_max: usize) -> Result<Response<QueryPage>> {
        let (mut rows, mut results, mut bytes) = (self.run()?.admitted_once(), Vec::new(), 0);
        while let Some(row) = rows.next().transpose()? {
            bytes += row.0.memory_bytes();
            if bytes > bytes_max {
                let message = format!(
                    "the results of one range take more than {bytes_max} bytes; select fewer properties, or lower TOP or LIMIT"
                );
                return Err(Error::invalid(message).charged(rows.charge()));
            }
            results.push(row);
        }
        let page = QueryPage {
            results,
            token: None,
            metrics: rows.metrics(),
        };
        Ok(Response::new(page, rows.charge()))
    }

    /// The partition keys, or prefixes of one length, to which the query's `WHERE` confines it.
    /// `None` if it allows any, and an empty list if it needs no item. This reads nothing.
    pub fn partition_keys(&self) -> Result<Option<Vec<PartitionKey>>> {
        let (query, container) = (self.query()?, self.target.container());
        let snapshot = container.snapshot()?;
        let analysis = with_evaluator(
            query,
            &self.options,
            &snapshot,
            &Limits::new(&self.options, container),
            None,
            0,
            |evaluator| Ok(Analysis::of(evaluator)?),
        )?;
        if !query.0.reads_items() {
            return Ok(Some(Vec::new()));
        }
        Ok(plan::partition_keys(
            &analysis.filter,
            snapshot.definition(),
        ))
    }

    /// The position that the wanted results come after.
    fn position_of(&self, filter: &ResumeFilter) -> Result<Position> {
        let directions = Vec::from_iter(self.query()?.0.directions());
        let Some(&direction) = directions
            .first()
            .filter(|_| directions.len() == filter.values.len())
        else {
            return Err(Error::invalid(
                "a resume filter needs one value for each ORDER BY term",
            ));
        };
        let values = filter.values.iter();
        let values =
            values.map(|value| value.as_ref().map_or(Ok(Value::Undefined), Value::try_from));
        let values = values.collect::<lumbung_json::Result<_>>()?;
        let mut key = SortKey::beside_ties(values, filter.exclude, direction);
        if let Some(rid) = &filter.rid {
            let container_rid = self.target.container().snapshot()?.definition().rid;
            key.tiebreak = container_rid.serial_of(rid).ok_or_else(|| {
                Error::invalid("the resume filter's rid belongs to no item of this container")
            })?;
        }
        Ok(Position::Sort(key))
    }
}
