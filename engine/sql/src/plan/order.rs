//! ORDER BY beyond the paths of an item: by columns, expressions and aggregates.

use std::mem;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::functions::{self, Search};
use crate::syntax::tree::{Expr, Kind, Select, Statement};

/// In a [keyed](attach_terms) result: the member that holds the result itself.
pub(crate) const RESULT_MEMBER: &str = "result";

/// In a keyed result: the member that holds the value of a term.
pub(crate) fn term_member(term: usize) -> Arc<str> {
    term.to_string().into()
}

/// Whether the expression is a path of the item once parameters are known.
pub(super) fn is_item_path(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Path(_) => true,
        Kind::Index(parts) => {
            let [base, key] = &**parts;
            (base.kind == Kind::Item || is_item_path(base))
                && matches!(key.kind, Kind::Parameter(_) | Kind::Literal(_))
        }
        _ => false,
    }
}

/// How a term refers to a column, which it gives by its place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    Named(usize),
    Repeated(usize),
}

/// Before resolving: the column of each term, if it has one.
/// A name that comes a second time is dropped, so that no column is copied twice.
pub(super) fn columns_of_terms(statement: &mut Statement) -> Vec<Option<Column>> {
    let (select, mut found) = (&statement.select, Vec::new());
    statement.order_by.retain(|(term, _)| {
        let named = (select.column_named_by(term)).map(|(place, _)| Column::Named(place));
        let repeated = || select.columns().iter().position(|own| *own == term);
        let is_kept = named.is_none() || !found.contains(&named);
        found.extend(is_kept.then(|| named.or_else(|| repeated().map(Column::Repeated))));
        is_kept
    });
    found
}

/// Before resolving: has the name of a distance sort by nearness, as the call itself does.
pub(super) fn spell_out_distances(statement: &mut Statement) -> Result<()> {
    for (term, _) in &mut statement.order_by {
        if let Some((_, column)) = statement.select.column_named_by(term)
            && let Some((Search::Distance, arguments)) = column.search()
        {
            let score = functions::find("_VECTORSCORE", arguments.len())?;
            term.kind = Kind::Call(score, arguments.to_vec());
        }
    }
    Ok(())
}

/// What Cosmos DB says to the resolved ORDER BY, if it does not take it.
pub(super) fn service_refusal(
    text: &str,
    statement: &Statement,
    columns: &[Option<Column>],
) -> Option<Error> {
    let is_grouped = !statement.select.group_by.is_empty();
    let mut terms = statement.order_by.iter().zip(columns);
    let ((term, _), _) = terms.find(|((term, _), column)| {
        is_grouped || !is_item_path(term) || matches!(column, Some(Column::Named(_)))
    })?;
    let message = match is_grouped {
        true => "ORDER BY cannot be combined with GROUP BY",
        false if statement.order_by.len() > 1 && term.search().is_some() => {
            "a search's ORDER BY takes no second term"
        }
        false => {
            "ORDER BY takes only paths of the item, such as c.price; \
             to sort by anything else, make it a computed property"
        }
    };
    Some(Error::invalid(message).at(text, term.span.start))
}

/// For results that no single item gives: makes each an object that holds its terms' values too, so
/// that they pass through groupings and subqueries together.
pub(super) fn attach_terms(text: &str, select: &mut Select, terms: &[&Expr]) -> Result<()> {
    let (columns, mut members) = (select.columns(), Vec::new());
    for (number, &term) in terms.iter().enumerate() {
        // Any other would make equal results differ.
        if select.distinct && !columns.iter().any(|column| is_within(term, column)) {
            let message =
                "with DISTINCT, this ORDER BY takes only what is selected; select this too";
            return Err(Error::invalid(message).at(text, term.span.start));
        }
        members.push((term_member(number), term.clone()));
    }
    let span = select.output.span;
    members.push((RESULT_MEMBER.into(), mem::take(&mut select.output)));
    select.output = Expr {
        kind: Kind::Object(members),
        span,
    };
    Ok(())
}

/// Whether `term` is the column, or a fixed member of it.
fn is_within(term: &Expr, column: &Expr) -> bool {
    let is_member =
        |[base, key]: &[Expr; 2]| matches!(key.kind, Kind::Literal(_)) && is_within(base, column);
    term == column || matches!(&term.kind, Kind::Index(parts) if is_member(parts))
}
