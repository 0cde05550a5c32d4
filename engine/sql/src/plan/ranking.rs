//! Finds the searches among the orders: those by scores of the item alone, which an index can serve.

use std::mem;

use lumbung_json::Direction;

use super::order::is_item_path;
use crate::error::{Error, Result};
use crate::functions::Search;
use crate::syntax::tree::{Expr, Kind, Ranking, Statement};

const FUSED_SCORES_MAX: usize = 16;

/// If the resolved ORDER BY is a search, moves its scores to the statement's ranking.
pub(super) fn take_ranking(text: &str, statement: &mut Statement) -> Result<()> {
    let invalid = |expr: &Expr, message| Error::invalid(message).at(text, expr.span.start);
    let select = &statement.select;
    if let [(term, Direction::Descending)] = statement.order_by.as_mut_slice() {
        let sorts_items = select.reads_items && !select.is_grouped();
        let is_own_score = matches!(
            term.search(),
            Some((Search::VectorScore | Search::TextScore, _))
        );
        if statement.has_rank && !sorts_items {
            let message =
                "ORDER BY RANK sorts items, so it needs a FROM, and no GROUP BY or aggregates";
            return Err(invalid(term, message));
        }
        if statement.has_rank || (sorts_items && is_own_score && scores_item(term)) {
            let score = Expr {
                kind: Kind::Score,
                span: term.span,
            };
            statement.ranking = Some(ranking_of(mem::replace(term, score), &invalid)?);
            if !statement.sorts_by_column {
                statement.order_refusal = None;
            }
        }
    }
    let needs_rank =
        |kind: &Kind| matches!(kind.search(), Some((Search::Bm25 | Search::Fusion, _)));
    let terms = statement.order_by.iter().map(|term| &term.0);
    let scores = statement.ranking.iter().flat_map(|ranking| &ranking.scores);
    let weights = statement
        .ranking
        .iter()
        .flat_map(|ranking| &ranking.weights);
    let mut others =
        (select.exprs().chain(terms).chain(weights)).chain(scores.flat_map(Expr::children));
    match others.find_map(|expr| expr.find(&needs_rank)) {
        Some(call) => Err(invalid(
            call,
            "FullTextScore and RRF can only follow ORDER BY RANK; their values cannot be selected or compared",
        )),
        None => Ok(()),
    }
}

fn ranking_of(term: Expr, invalid: &impl Fn(&Expr, &'static str) -> Error) -> Result<Ranking> {
    let ranking = match term.search() {
        Some((Search::Fusion, arguments)) => {
            let mut scores = arguments.to_vec();
            let weights = scores.pop_if(|last| last.search().is_none() && !last.varies());
            if !(2..=FUSED_SCORES_MAX).contains(&scores.len()) {
                return Err(invalid(
                    &term,
                    "RRF takes 2 to 16 scores, and then perhaps an array of their weights",
                ));
            }
            Ranking { scores, weights }
        }
        _ => Ranking {
            scores: vec![term],
            weights: None,
        },
    };
    match ranking.scores.iter().find(|score| !scores_item(score)) {
        Some(score) => Err(invalid(
            score,
            "a rank needs FullTextScore or VectorDistance of one path of the item, \
             with other arguments that are the same for every item",
        )),
        None => Ok(ranking),
    }
}

/// Whether it is a score of one path of the item, against constants.
fn scores_item(expr: &Expr) -> bool {
    let (places, arguments) = match expr.search() {
        Some((Search::Distance | Search::VectorScore, arguments)) => (2, arguments),
        Some((Search::TextScore | Search::Bm25, arguments)) => (1, arguments),
        _ => return false,
    };
    arguments.iter().take(places).any(is_item_path)
        && arguments
            .iter()
            .filter(|argument| argument.varies())
            .count()
            == 1
}
