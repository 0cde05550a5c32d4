//! Lists and queries a feed of databases, containers or the like, page by page.
//!
//! A continuation token holds the position of the next row, never a count of rows, so deleting
//! resources between pages skips none. It is encrypted, since `ORDER BY` puts values into it.

use std::time::Instant;

use lumbung::Query;
use lumbung::client_plan::{ClientPlan, Direction, ORDER_BY_FILTER_PLACEHOLDER};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use super::query::plan::combines_items;
use super::query::statement::Statement;
use crate::api_error::{ApiError, Result};
use crate::auth::cipher;
use crate::reply::Reply;
use crate::request::Action;

/// A row's place in the order of results. The fields are compared in this order.
#[derive(Serialize, Deserialize)]
struct Position {
    /// The `ORDER BY` values, each as `{"item": value}`, or null without `ORDER BY`.
    sort_values: Value,
    /// The [`resource_key`] of the resource that gave the row.
    resource: String,
    /// Counts the rows of that resource, since a `JOIN` gives several.
    ordinal: usize,
}

struct Row {
    position: Position,
    value: Value,
}

#[derive(Serialize, Deserialize)]
struct Token {
    next: Position,
    /// What remains of `TOP` or `LIMIT`.
    rows_left: Option<usize>,
}

struct Page {
    entries: Vec<Value>,
    token: Option<Token>,
}

/// One page of `resources`, or of a query over them. `list` is the page's member that holds them.
pub(super) fn page(
    call: &Call,
    owner_rid: &str,
    list: &str,
    mut resources: Vec<Value>,
) -> Result<Reply> {
    let (headers, key) = (call.headers(), &call.account.key);
    // A token opens only for the feed and the query that it came from.
    let context = [list.as_bytes(), owner_rid.as_bytes(), call.body.bytes()].join(&b'\n');
    let token = headers.continuation()?.map(|token| {
        cipher::decrypt(key, token, &context)
            .and_then(|json| serde_json::from_slice::<Token>(&json).ok())
            .ok_or_else(ApiError::malformed_token)
    });
    let (token, entries_max) = (token.transpose()?, headers.page_entries_max()?);

    resources.sort_by(|a, b| resource_key(a).cmp(resource_key(b)));
    let page = if call.request.action == Action::Query {
        query_page(call, &resources, token, entries_max)?
    } else {
        let rows = remaining(&resources, token.as_ref())
            .map(|resource| Row::new(resource, 0, Value::Null, resource.clone()));
        Page::cut(rows, entries_max, None)
    };

    let reply = Reply::page(owner_rid, list, &page.entries, |entry, out| {
        out.extend(entry.to_string().bytes())
    });
    let Some(token) = page.token else {
        return Ok(reply);
    };
    let json = serde_json::to_vec(&token).map_err(ApiError::internal)?;
    let token = cipher::encrypt(key, &json, &context).map_err(ApiError::internal)?;
    let bytes_max = headers.continuation_bytes_max()?;
    if token.len() > bytes_max {
        return Err(ApiError::invalid(format!(
            "the ORDER BY values make a continuation token of more than {bytes_max} bytes; sort by something shorter"
        )));
    }
    Ok(reply.header("x-ms-continuation", token))
}

/// What orders a feed: the `_rid`, which a rename keeps. Ranges go by their lowest hash instead,
/// so that the children of a split take their parent's place.
fn resource_key(resource: &Value) -> &str {
    let key = resource.get("minInclusive").or(resource.get("_rid"));
    let Some(Value::String(key)) = key else {
        unreachable!("every resource has a _rid")
    };
    key
}

/// The sorted `resources` from the token's position on.
fn remaining<'a>(
    resources: &'a [Value],
    token: Option<&'a Token>,
) -> impl Iterator<Item = &'a Value> {
    (resources.iter()).skip_while(move |resource| {
        token.is_some_and(|token| resource_key(resource) < &*token.next.resource)
    })
}

/// Results that fit one page come from one run. Others are made as an SDK makes those of several
/// ranges: the plan's query runs on each resource alone, which tells where every row came from.
fn query_page(
    call: &Call,
    resources: &[Value],
    token: Option<Token>,
    entries_max: usize,
) -> Result<Page> {
    let (statement, began) = (Statement::of(call)?, Instant::now());
    let parameters = statement.values()?;
    let run = |query: &Query, objects: &[Value]| -> Result<Vec<Value>> {
        let time_left = (call.account.server.limits.query_timeout).saturating_sub(began.elapsed());
        let parameters = parameters.iter().map(|(name, value)| (*name, value));
        Ok(query.run_over(objects, parameters, time_left)?)
    };
    if token.is_none() {
        let entries = run(&statement.query, resources)?;
        if entries.len() <= entries_max {
            return Ok(Page {
                entries,
                token: None,
            });
        }
    }

    let (plan, query) = per_resource_query(&statement)?;
    let rows_of = |resource: &Value| -> Result<Vec<Row>> {
        let results = run(&query, std::slice::from_ref(resource))?.into_iter();
        let row = |(ordinal, mut result): (usize, Value)| {
            if plan.order_by.is_empty() {
                return Ok(Row::new(resource, ordinal, Value::Null, result));
            }
            let mut take = |member| {
                (result.get_mut(member).map(Value::take))
                    .ok_or_else(|| ApiError::internal(format_args!("a row lacks its {member}")))
            };
            Ok(Row::new(
                resource,
                ordinal,
                take("orderByItems")?,
                take("payload")?,
            ))
        };
        results.enumerate().map(row).collect()
    };
    let (skipped, rows_left) = match &token {
        Some(token) => (0, token.rows_left),
        None => (
            plan.offset.map_or(0, |rows| rows as usize),
            plan.top.or(plan.limit).map(|rows| rows as usize),
        ),
    };
    let (mut rows, next) = (Vec::new(), token.as_ref().map(|token| &token.next));
    if plan.order_by.is_empty() {
        for resource in remaining(resources, token.as_ref()) {
            let is_resumed = |next: &&Position| next.resource == resource_key(resource);
            let given = next.filter(is_resumed).map_or(0, |next| next.ordinal);
            rows.extend(rows_of(resource)?.into_iter().skip(given));
            if rows.len() > skipped.saturating_add(entries_max) {
                break;
            }
        }
    } else {
        for resource in resources {
            rows.extend(rows_of(resource)?);
        }
        rows = sorted_from(next, rows, &plan, run)?;
    }
    Ok(Page::cut(
        rows.into_iter().skip(skipped),
        entries_max,
        rows_left,
    ))
}

fn per_resource_query(statement: &Statement<'_>) -> Result<(ClientPlan, Query)> {
    let plan = statement.plan().ok().filter(|plan| {
        // A second match is in a string of the user's, which must not be replaced.
        !combines_items(plan)
            && plan
                .rewritten_query
                .matches(ORDER_BY_FILTER_PLACEHOLDER)
                .count()
                <= 1
    });
    let plan = plan.ok_or_else(|| {
        ApiError::invalid(
            "the results do not fit one page, and those of DISTINCT or GROUP BY on this feed have no position to resume from; set x-ms-max-item-count to -1",
        )
    })?;
    let query = match &*plan.rewritten_query {
        "" => statement.query.clone(),
        text if plan.order_by.is_empty() => Query::prepare(text)?,
        text => Query::prepare(&text.replace(ORDER_BY_FILTER_PLACEHOLDER, "true"))?,
    };
    Ok((plan, query))
}

/// The rows at or after `start`, in order. SQL does the sorting, so that values compare as in any
/// `ORDER BY`. `start` is sorted along as a marker, which has no index and so precedes its equal.
fn sorted_from(
    start: Option<&Position>,
    rows: Vec<Row>,
    plan: &ClientPlan,
    run: impl Fn(&Query, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Row>> {
    let terms = (plan.order_by.iter().enumerate()).map(|(term, direction)| {
        let direction = match direction {
            Direction::Ascending => "ASC",
            Direction::Descending => "DESC",
        };
        format!("r.at.sort_values[{term}].item {direction}, ")
    });
    let sort = Query::prepare(&format!(
        "SELECT r.index FROM r ORDER BY {}r.at.resource, r.at.ordinal, r.index",
        terms.collect::<String>()
    ))?;
    let objects = (rows.iter().enumerate())
        .map(|(index, row)| json!({"at": row.position, "index": index}))
        .chain(start.map(|start| json!({"at": start})));
    let sorted = run(&sort, &objects.collect::<Vec<_>>())?;

    let (mut unsorted, mut rest) = (Vec::from_iter(rows.into_iter().map(Some)), Vec::new());
    for entry in sorted {
        match entry.get("index").and_then(Value::as_u64) {
            Some(index) => rest.extend(unsorted.get_mut(index as usize).and_then(Option::take)),
            None => rest.clear(),
        }
    }
    Ok(rest)
}

impl Row {
    fn new(resource: &Value, ordinal: usize, sort_values: Value, value: Value) -> Self {
        let position = Position {
            sort_values,
            resource: resource_key(resource).into(),
            ordinal,
        };
        Self { position, value }
    }
}

impl Page {
    fn cut(rows: impl Iterator<Item = Row>, entries_max: usize, rows_left: Option<usize>) -> Self {
        let mut rows = rows.take(rows_left.unwrap_or(usize::MAX));
        let entries: Vec<_> = (rows.by_ref().take(entries_max).map(|row| row.value)).collect();
        let token = rows.next().map(|next| Token {
            next: next.position,
            rows_left: rows_left.map(|rows| rows - entries.len()),
        });
        Self { entries, token }
    }
}
