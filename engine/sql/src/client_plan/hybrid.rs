//! The plan for `ORDER BY RANK`: a query for BM25's statistics, and then one for each score.

use lumbung_json::{Direction, Value};

use super::rewrite::Rewriter;
use super::steps::{ClientPlan, Feature, HybridPlan};
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::functions::Search;
use crate::item::NO_ITEM;
use crate::pipeline::{Window, candidates_for, weights};
use crate::syntax::TEXT_BYTES_MAX;
use crate::syntax::tree::{Expr, Kind, Ranking};

/// What a client's placeholders for the statistics begin with.
const PLACEHOLDER: &str = "documentdb-formattablehybridsearchquery";
/// The score of an item without a vector, since clients need a number.
const LOWEST_SCORE: &str = "-1.79769e308";

pub(super) fn plan(
    rewriter: &Rewriter<'_>,
    ranking: &Ranking,
    evaluator: &mut Evaluator<'_>,
) -> Result<ClientPlan> {
    if !rewriter.select.sources.is_empty() || rewriter.select.distinct {
        return Err(Error::unsupported(
            "a client cannot merge an ORDER BY RANK that has a JOIN or DISTINCT; give a partition key",
        ));
    }
    let (mut scores, mut totals) = (Vec::new(), Vec::new());
    let mut room_bytes = TEXT_BYTES_MAX;
    for (place, call) in ranking.scores.iter().enumerate() {
        let Some((Search::Bm25, [text, terms @ ..])) = call.search() else {
            scores.push(rewriter.score(call)?);
            continue;
        };
        let text = rewriter.text(text)?;
        let terms = spell_terms(rewriter, terms, evaluator, |term| {
            // The statistics repeat the path for each term.
            room_bytes = (room_bytes.checked_sub(text.len() + term.len())).ok_or_else(|| {
                Error::limit(format!(
                    "the terms would make a client's queries longer than {TEXT_BYTES_MAX} bytes; \
                     pass them as one parameter, or give a partition key"
                ))
            })?;
            Ok(term)
        })?;
        let hits = terms
            .iter()
            .map(|term| format!("COUNTIF(FullTextContains({text}, {term}))"));
        totals.push(format!(
            r#"{{"totalWordCount": SUM(_FullTextWordCount({text})), "hitCounts": [{}]}}"#,
            Vec::from_iter(hits).join(", ")
        ));
        scores.push(format!(
            "_FullTextScore({text}, [{}], {{{PLACEHOLDER}-totaldocumentcount}}, \
             {{{PLACEHOLDER}-totalwordcount-{place}}}, {{{PLACEHOLDER}-hitcountsarray-{place}}})",
            terms.join(", ")
        ));
    }
    let window = Window::of(evaluator)?;
    let results = window.results_needed().unwrap_or_default();
    let top = if scores.len() == 1 {
        results
    } else {
        candidates_for(results)
    }
    .min(i64::MAX.unsigned_abs());
    let components = scores
        .iter()
        .map(|score| component(rewriter, score, &scores, top));
    let mut features = vec![Feature::HybridSearch, Feature::NonStreamingOrderBy];
    features.extend(
        ranking
            .weights
            .as_ref()
            .map(|_| Feature::WeightedRankFusion),
    );
    let hybrid = HybridPlan {
        statistics_query: format!(
            "SELECT COUNT(1) AS documentCount, [{}] AS fullTextStatistics FROM {}",
            totals.join(", "),
            rewriter.sources()?
        ),
        needs_statistics: !totals.is_empty(),
        components: components.collect::<Result<_>>()?,
        weights: weights(ranking, evaluator)?,
        skip: window.skip,
        take: window.take,
    };
    Ok(ClientPlan {
        features,
        hybrid: Some(hybrid),
        ..ClientPlan::default()
    })
}

/// The text of each term, passed through `admit`. An array stands for its elements.
fn spell_terms(
    rewriter: &Rewriter<'_>,
    terms: &[Expr],
    evaluator: &mut Evaluator<'_>,
    mut admit: impl FnMut(String) -> Result<String>,
) -> Result<Vec<String>> {
    evaluator.term_values(terms, NO_ITEM)?;
    let mut spelled = Vec::new();
    for term in terms {
        let text = rewriter.text(term)?;
        let Value::Array(values) = evaluator.eval(term, NO_ITEM)? else {
            spelled.push(admit(text)?);
            continue;
        };
        // An undefined element is left out of its array, and moves the others.
        let elements = match &term.kind {
            Kind::Array(elements) if elements.len() == values.len() => elements.as_slice(),
            _ => &[],
        };
        for place in 0..values.len() {
            spelled.push(admit(match elements.get(place) {
                Some(element) => rewriter.text(element)?,
                None => format!("({text})[{place}]"),
            })?);
        }
    }
    Ok(spelled)
}

/// The query for a range's best rows by `score`, each with all its `scores`.
fn component(
    rewriter: &Rewriter<'_>,
    score: &str,
    scores: &[String],
    top: u64,
) -> Result<ClientPlan> {
    let scores = Vec::from_iter(
        scores
            .iter()
            .map(|score| format!("{score} ?? {LOWEST_SCORE}")),
    );
    let (payload, rows) = rewriter.payload_and_rows(rewriter.sources()?, Vec::new())?;
    Ok(ClientPlan {
        top: Some(top),
        order_by: vec![Direction::Descending],
        order_by_expressions: vec![score.into()],
        is_non_streaming: true,
        rewritten_query: format!(
            r#"SELECT TOP {top} {}._rid, [{{"item": {score}}}] AS orderByItems, {{"payload": {payload}, "componentScores": [{}]}} AS payload{rows} ORDER BY {score} DESC"#,
            rewriter.alias(),
            scores.join(", "),
        ),
        ..ClientPlan::default()
    })
}
