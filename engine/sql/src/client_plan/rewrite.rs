//! Rewrites a query into the shapes that clients know how to merge.

use lumbung_json::Direction;

use super::steps::{ClientPlan, ORDER_BY_FILTER_PLACEHOLDER};
use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::functions::Search;
use crate::pipeline::Window;
use crate::plan::LogicalPlan;
use crate::syntax::tree::{Expr, Form, Kind, Select};
use crate::syntax::{print, quote};

/// Writes the query that each range answers.
pub(super) struct Rewriter<'q> {
    pub(super) logical: &'q LogicalPlan,
    pub(super) select: &'q Select,
}

impl Rewriter<'_> {
    pub(super) fn text(&self, expr: &Expr) -> Result<String> {
        print(&self.logical.text, expr.span)
    }

    pub(super) fn texts<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<String>> {
        exprs.into_iter().map(|expr| self.text(expr)).collect()
    }

    /// A search's score, which for a distance is not what the query spells.
    pub(super) fn score(&self, call: &Expr) -> Result<String> {
        match call.search() {
            Some((Search::Distance | Search::VectorScore, arguments)) => Ok(format!(
                "_VectorScore({})",
                self.texts(arguments)?.join(", ")
            )),
            _ => self.text(call),
        }
    }

    pub(super) fn alias(&self) -> &str {
        self.logical.alias.as_deref().unwrap_or_default()
    }

    /// The result as one expression, with `column` printing each part of a select list.
    fn payload(
        &self,
        mut column: impl FnMut(Option<&str>, &Expr) -> Result<String>,
    ) -> Result<String> {
        match (self.select.form, &self.select.output.kind) {
            (Form::Star, _) => Ok(self.alias().to_owned()),
            (Form::List, Kind::Object(columns)) => {
                let members = columns.iter().map(|(name, expr)| {
                    Ok(format!("{}: {}", quote(name), column(Some(name), expr)?))
                });
                Ok(format!(
                    "{{{}}}",
                    members.collect::<Result<Vec<_>>>()?.join(", ")
                ))
            }
            _ => column(None, &self.select.output),
        }
    }

    pub(super) fn sources(&self) -> Result<String> {
        print(&self.logical.text, self.select.sources_span)
    }

    /// A name for the item, and sources that have it in scope, which `FROM c.address a` has not.
    fn sources_with_item(&self) -> Result<(String, String)> {
        let sources = self.sources()?;
        let first = self
            .select
            .sources
            .first()
            .filter(|source| source.slot == 0);
        let steps = sources.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let is_path = first.is_some_and(|source| matches!(source.expr.kind, Kind::Path(_)));
        if !is_path || steps.len() == sources.len() {
            return Ok((self.alias().to_owned(), sources));
        }
        // Longer than any name in the text, so it hides none.
        let words = self
            .logical
            .text
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let item = "_".repeat(words.map(str::len).max().unwrap_or_default() + 1);
        let sources = format!("{item} JOIN {item}{steps}");
        Ok((item, sources))
    }

    /// FROM and WHERE, with further conditions.
    fn rows(&self, sources: String, mut conditions: Vec<String>) -> Result<String> {
        let mut text = sources;
        if !text.is_empty() {
            text.insert_str(0, " FROM ");
        }
        conditions.splice(..0, self.texts(&self.select.filter)?);
        if !conditions.is_empty() {
            text += &format!(" WHERE ({})", conditions.join(") AND ("));
        }
        Ok(text)
    }

    pub(super) fn unordered(&self, window: Window) -> Result<String> {
        let distinct = if self.select.distinct {
            "DISTINCT "
        } else {
            ""
        };
        let value = if self.select.form == Form::Value {
            "VALUE "
        } else {
            ""
        };
        let (output, rows) = (
            self.text(&self.select.output)?,
            self.rows(self.sources()?, Vec::new())?,
        );
        Ok(format!(
            "SELECT {distinct}{value}{output}{rows}{}",
            leading(window)
        ))
    }

    /// For a query that wraps each result: that result, and FROM and WHERE.
    pub(super) fn payload_and_rows(
        &self,
        sources: String,
        mut conditions: Vec<String>,
    ) -> Result<(String, String)> {
        let payload = self.payload(|_, expr| self.text(expr))?;
        if self.select.form == Form::Value && self.select.output.kind != Kind::Item {
            // An undefined value is no result, but would be a row once it is wrapped.
            conditions.push(format!("IS_DEFINED({payload})"));
        }
        Ok((payload, self.rows(sources, conditions)?))
    }

    pub(super) fn ordered(&self, plan: &ClientPlan, window: Window) -> Result<String> {
        let (item, sources) = self.sources_with_item()?;
        // No client resumes a search.
        let resumption = (!plan.is_non_streaming).then(|| ORDER_BY_FILTER_PLACEHOLDER.to_owned());
        let (payload, rows) = self.payload_and_rows(sources, Vec::from_iter(resumption))?;
        let terms =
            plan.order_by_expressions
                .iter()
                .zip(&plan.order_by)
                .map(|(path, direction)| match direction {
                    Direction::Ascending => format!("{path} ASC"),
                    Direction::Descending => format!("{path} DESC"),
                });
        Ok(format!(
            "SELECT {item}._rid, {} AS orderByItems, {payload} AS payload{rows} ORDER BY {}{}",
            items(&plan.order_by_expressions),
            terms.collect::<Vec<_>>().join(", "),
            // Rows that the client drops as duplicates must not use up the limit.
            if self.select.distinct {
                String::new()
            } else {
                leading(window)
            },
        ))
    }

    pub(super) fn grouped(&self, plan: &mut ClientPlan) -> Result<String> {
        let payload = self.payload(|alias, expr| {
            let aggregate = self.aggregate(expr)?;
            match alias {
                Some(alias) => plan
                    .group_by_aliases
                    .push((alias.to_owned(), aggregate.map(|call| call.0))),
                None => plan.aggregates.extend(aggregate.map(|call| call.0)),
            }
            let Some((aggregate, input)) = aggregate else {
                return self.text(expr);
            };
            let partial = partial(*aggregate, &self.text(expr)?, &self.text(input)?);
            Ok(if alias.is_some() {
                partial
            } else {
                format!("[{partial}]")
            })
        })?;
        let (rows, keys) = (
            self.rows(self.sources()?, Vec::new())?,
            &plan.group_by_expressions,
        );
        Ok(match (keys.is_empty(), plan.has_select_value) {
            (true, true) => format!("SELECT VALUE {payload}{rows}"),
            (true, false) => format!("SELECT {payload} AS payload{rows}"),
            (false, _) => {
                let (items, keys) = (items(keys), keys.join(", "));
                format!(
                    "SELECT {items} AS groupByItems, {payload} AS payload{rows} GROUP BY {keys}"
                )
            }
        })
    }

    /// The aggregate that a column is, if it is one.
    fn aggregate(&self, column: &Expr) -> Result<Option<&(Aggregate, Expr)>> {
        let call = |kind: &Kind| match *kind {
            Kind::Grouped { level: 0, index } => self
                .select
                .aggregates
                .get(index.checked_sub(self.select.group_by.len())?),
            _ => None,
        };
        match (
            call(&column.kind),
            column.find(&|kind| call(kind).is_some()),
        ) {
            (None, Some(inner)) => {
                let message = "a client cannot merge an aggregate that is inside another \
                               expression; select it on its own, or give a partition key";
                Err(self.logical.blame(inner, Error::unsupported(message)))
            }
            (call, _) => Ok(call),
        }
    }
}

/// What a range reports of an aggregate, so that the client can combine it with other ranges'.
fn partial(aggregate: Aggregate, call: &str, input: &str) -> String {
    let extreme = |name| {
        format!(r#"{{"item": {call}, "item2": {{"{name}": {call}, "count": COUNT({input})}}}}"#)
    };
    match aggregate {
        Aggregate::Average => {
            format!(r#"{{"item": {{"sum": SUM({input}), "count": COUNT({input})}}}}"#)
        }
        Aggregate::Min => extreme("min"),
        Aggregate::Max => extreme("max"),
        _ => format!(r#"{{"item": {call}}}"#),
    }
}

/// Wraps each expression, so that an undefined one keeps its place as `{}`.
fn items(exprs: &[String]) -> String {
    let items: Vec<_> = exprs
        .iter()
        .map(|expr| format!(r#"{{"item": {expr}}}"#))
        .collect();
    format!("[{}]", items.join(", "))
}

/// The clause that keeps the rows of a range that can fall in or before the window.
fn leading(window: Window) -> String {
    let clause = |rows: u64| format!(" OFFSET 0 LIMIT {}", rows.min(i64::MAX.unsigned_abs()));
    window.results_needed().map(clause).unwrap_or_default()
}
