//! A call of a search function, and a score with its constants bound.

use lumbung_json::{Path, Step, Value};
use lumbung_search::text::{Bm25, Statistics};

use super::text::TextQuery;
use super::vector::VectorQuery;
use crate::error::{Error, Result};
use crate::eval::evaluator::Evaluator;
use crate::functions::Search;
use crate::item::Item;
use crate::syntax::tree::{Expr, Form, Kind};

/// What a search ranks items by. Higher is better.
pub enum Score {
    /// Nearness to a vector. An item without a fitting vector has none.
    Vector(VectorQuery),
    /// BM25, which is 0 for an item without any of the terms.
    Text(TextQuery, Bm25),
}

impl Score {
    /// The path of the item that is scored.
    pub fn path(&self) -> &[Step] {
        match self {
            Self::Vector(query) => &query.path,
            Self::Text(query, _) => &query.path,
        }
    }
}

impl Evaluator<'_> {
    pub(in crate::eval) fn search_call(
        &mut self,
        function: Search,
        arguments: &[Expr],
        item: &dyn Item,
    ) -> Result<Option<Value>> {
        let known_score = self.score.filter(|_| self.plan.is_ranked_by(arguments));
        Ok(match (function, known_score) {
            (Search::VectorScore | Search::TextScore, Some(score)) => Some(score.into()),
            (Search::Distance, Some(score)) => {
                // A score is the distance or its negative, so the same function turns it back.
                let function = self
                    .vector_options(arguments, item)?
                    .space
                    .distance_function;
                Some((function.score(score) + 0.0).into())
            }
            (Search::Distance, None) => self
                .distance(arguments, item)?
                .map(|(distance, _)| distance.into()),
            (Search::VectorScore, None) => {
                let distance = self.distance(arguments, item)?;
                distance.map(|(distance, function)| function.score(distance).into())
            }
            (Search::ContainsAll, _) => self.contains(arguments, item, true)?.map(Value::Bool),
            (Search::ContainsAny, _) => self.contains(arguments, item, false)?.map(Value::Bool),
            (Search::WordCount, _) => Some(self.word_count(arguments, item)?.into()),
            (Search::TextScore, None) => Some(self.text_score(arguments, item)?.into()),
            (Search::Bm25 | Search::Fusion, _) => {
                return Err(Error::internal(
                    "a rank was evaluated without its statistics",
                ));
            }
        })
    }

    /// Binds one of the plan's scores. `statistics` is asked unless the call gives them.
    pub(crate) fn bind_score<E: From<Error>>(
        &mut self,
        call: &Expr,
        statistics: impl FnOnce(&mut Self, &TextQuery) -> std::result::Result<Statistics, E>,
    ) -> std::result::Result<Score, E> {
        let plan = self.plan;
        let blame = |error| plan.blame_call(call, error);
        Ok(match call.search() {
            Some((Search::Distance | Search::VectorScore, arguments)) => {
                Score::Vector(self.vector_query(arguments).map_err(blame)?)
            }
            Some((Search::Bm25, [text, terms @ ..])) => {
                let query = self.text_query(text, terms).map_err(blame)?;
                let bm25 = Bm25::new(&statistics(self, &query)?);
                Score::Text(query, bm25)
            }
            Some((Search::TextScore, [text, terms, given @ ..])) => {
                let query = self
                    .text_query(text, std::slice::from_ref(terms))
                    .map_err(blame)?;
                let given = self.given_statistics(given, query.terms.len(), crate::item::NO_ITEM);
                Score::Text(query, Bm25::new(&given.map_err(blame)?))
            }
            _ => return Err(Error::internal("a ranking holds what is no score").into()),
        })
    }

    /// The item's score, which is the one that an index gives it.
    pub(crate) fn score_of(&mut self, score: &Score, item: &dyn Item) -> Result<Option<f64>> {
        match score {
            Score::Vector(query) => self.vector_score(query, item),
            Score::Text(query, bm25) => {
                let text = self.value_at(item, &query.path)?;
                self.bm25(&text, query.language, &query.terms, bm25)
                    .map(Some)
            }
        }
    }

    /// Whether a search needs nothing of an item that passes WHERE but its id and its one score.
    pub fn gives_only_ids_and_scores(&self) -> bool {
        let (statement, select) = (&self.plan.statement, &self.plan.statement.select);
        (statement.ranking.as_ref()).is_some_and(|ranking| ranking.scores.len() == 1)
            && self.plan.outer.is_none()
            && select.sources.is_empty()
            && select.form != Form::Star
            && self.needs_only_id_and_score(&select.output)
    }

    fn needs_only_id_and_score(&self, expr: &Expr) -> bool {
        if let Some(path) = self.plan.path_of(expr) {
            return matches!(path.as_slice(), [Step::Member(name)] if &**name == "id");
        }
        let others = match expr.search() {
            Some((Search::Distance, own @ [_, _, options @ ..])) if self.plan.is_ranked_by(own) => {
                Vec::from_iter(options)
            }
            _ if expr.kind.varies() => return false,
            _ => expr.children(),
        };
        (others.into_iter()).all(|other| self.needs_only_id_and_score(other))
    }

    /// The path of the item that an expression names, with the help of parameters.
    pub(super) fn named_path(&self, expr: &Expr) -> Option<Path> {
        let Kind::Index(parts) = &expr.kind else {
            return self.plan.path_of(expr);
        };
        let [base, key] = &**parts;
        let mut path = match base.kind {
            Kind::Item => Path::new(),
            _ => self.named_path(base)?,
        };
        path.push(match &key.kind {
            Kind::Literal(key) => key.to_step()?,
            Kind::Parameter(number) => self.parameters.get(*number)?.to_step()?,
            _ => return None,
        });
        matches!(path.first(), Some(Step::Member(_))).then_some(path)
    }

    /// The same for the path that a search ranks by.
    pub(super) fn searched_path(&self, expr: &Expr) -> Result<Path> {
        let message = "a key in the searched path must be a string or an array position";
        self.named_path(expr).ok_or_else(|| Error::invalid(message))
    }
}
