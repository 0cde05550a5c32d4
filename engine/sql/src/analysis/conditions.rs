//! Derives a filter from FROM, JOIN and WHERE.

use lumbung_json::{Path, Step, Value};

use super::filter::{Bound, Filter};
use super::leaves;
use crate::error::{Error, ErrorKind, Result};
use crate::eval::Evaluator;
use crate::functions::Function;
#[cfg(feature = "search")]
use crate::functions::Search;
use crate::item::NO_ITEM;
use crate::like::Pattern;
use crate::operators::{Comparison, Connective, Unary};
use crate::syntax::tree::{Expr, Kind, Reduction, Select, Source};

pub(super) struct Analyzer<'r, 'a> {
    evaluator: &'r mut Evaluator<'a>,
    /// Where in the item each variable's values come from, if that is known.
    variables: Vec<Option<Path>>,
    /// Whether a source in scope iterates over an array, so that two conditions may have to hold for
    /// the same element. A filter cannot say that.
    is_iterating: bool,
    /// What stopped the evaluation of constants, if the query must not go on.
    failure: Option<Error>,
}

impl<'r, 'a> Analyzer<'r, 'a> {
    pub(super) fn new(evaluator: &'r mut Evaluator<'a>) -> Self {
        Self {
            evaluator,
            variables: Vec::new(),
            is_iterating: false,
            failure: None,
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    /// The items for which FROM and WHERE give a row.
    pub(super) fn has_rows(&mut self, select: &Select) -> Bound {
        let was_iterating = self.is_iterating;
        let sources: Vec<_> = select
            .sources
            .iter()
            .map(|source| self.bind(source))
            .collect();
        let mut bound = select
            .filter
            .as_ref()
            .map_or(Bound::constant(true), |filter| self.condition(filter, true));
        for source in sources.into_iter().rev() {
            if !matches!(&source.filter, Filter::Defined(path) if source.exact && bound.filter.requires(path))
            {
                bound = self.all([source, bound]);
            }
        }
        self.is_iterating = was_iterating;
        bound.exact_if(select.sources.len() <= 1)
    }

    /// Notes where a source's values come from, and returns the items for which it has any.
    fn bind(&mut self, source: &Source) -> Bound {
        let (path, bound) = match &source.expr.kind {
            Kind::Subquery(Reduction::Array, inner) if source.each && !inner.is_grouped() => {
                let bound = self.has_rows(inner).exact_if(false);
                (self.path(&inner.output), bound)
            }
            _ => {
                let mut path = self.path(&source.expr);
                if let Some(path) = path.as_mut().filter(|_| source.each) {
                    path.push(Step::AnyElement);
                }
                (
                    path.clone(),
                    path.map_or(Bound::UNKNOWN, |path| leaves::defined(path, true)),
                )
            }
        };
        self.is_iterating |= source.each;
        self.variables.resize(source.slot, None);
        self.variables.push(path);
        bound
    }

    fn all(&self, parts: impl IntoIterator<Item = Bound>) -> Bound {
        let bound = Bound::all(parts);
        let independent = !(self.is_iterating && matches!(bound.filter, Filter::And(_)));
        bound.exact_if(independent)
    }

    /// Combines the bounds of an AND's or OR's operands, each for the same `truth`.
    fn connect(&self, connective: Connective, parts: Vec<Bound>, truth: bool) -> Bound {
        if truth == connective.decisive() {
            Bound::any(parts)
        } else {
            self.all(parts)
        }
    }

    /// The items for which `expr` can come to `truth`.
    pub(super) fn condition(&mut self, expr: &Expr, truth: bool) -> Bound {
        match &expr.kind {
            Kind::Unary(Unary::Not, operand) => self.condition(operand, !truth),
            Kind::Logic(connective, operands) => {
                let parts = operands
                    .iter()
                    .map(|operand| self.condition(operand, truth))
                    .collect();
                self.connect(*connective, parts, truth)
            }
            Kind::Subquery(Reduction::Exists, select) => self.exists(select, truth),
            _ => match self.constant(expr) {
                Some(value) => Bound::constant(value.as_bool() == Some(truth)),
                None => self
                    .test(expr, truth)
                    .map_or(Bound::UNKNOWN, |bound| self.all([bound])),
            },
        }
    }

    fn exists(&mut self, select: &Select, truth: bool) -> Bound {
        if select.is_grouped() || (self.is_iterating && !truth) {
            return Bound::UNKNOWN;
        }
        let always_defined = match &select.output.kind {
            Kind::Literal(value) => value.is_defined(),
            kind => matches!(kind, Kind::Variable(_) | Kind::Object(_) | Kind::Array(_)),
        };
        let bound = self.has_rows(select).exact_if(always_defined);
        if truth { bound } else { bound.complement() }
    }

    fn test(&mut self, expr: &Expr, truth: bool) -> Option<Bound> {
        match &expr.kind {
            Kind::Compare(comparison, sides) => {
                let [left, right] = &**sides;
                let as_written = self.compare(left, *comparison, right, truth);
                as_written.or_else(|| self.compare(right, comparison.mirrored(), left, truth))
            }
            Kind::Between(parts) => {
                let [value, low, high] = &**parts;
                let ends = [
                    (Comparison::GreaterOrEqual, low),
                    (Comparison::LessOrEqual, high),
                ];
                let ends = ends.map(|(comparison, end)| {
                    self.compare(value, comparison, end, truth)
                        .unwrap_or(Bound::UNKNOWN)
                });
                Some(self.connect(Connective::And, ends.into(), truth))
            }
            Kind::In(needle, list) => Some(leaves::one_of(
                self.path(needle)?,
                self.constants(list)?,
                truth,
            )),
            Kind::InSorted(needle, values) => {
                Some(leaves::one_of(self.path(needle)?, values.clone(), truth))
            }
            Kind::Like(sides, escape) => {
                let [text, pattern] = &**sides;
                let pattern = Pattern::parse(self.constant(pattern)?.as_str()?, *escape);
                Some(leaves::like(self.path(text)?, &pattern, truth))
            }
            Kind::Call(function, arguments) => self.call(function, arguments, truth),
            _ => Some(leaves::one_of(self.path(expr)?, vec![truth.into()], true)),
        }
    }

    fn compare(
        &mut self,
        left: &Expr,
        comparison: Comparison,
        right: &Expr,
        truth: bool,
    ) -> Option<Bound> {
        Some(leaves::compare(
            self.path(left)?,
            comparison,
            self.constant(right)?,
            truth,
        ))
    }

    fn call(&mut self, function: &Function, arguments: &[Expr], truth: bool) -> Option<Bound> {
        if let ("ARRAY_CONTAINS", [list, needle], true) = (function.name, arguments, truth)
            && let Some(path) = self.path(needle)
        {
            return Some(leaves::one_of(
                path,
                self.constant(list)?.as_array()?.to_vec(),
                true,
            ));
        }
        let (first, rest) = arguments.split_first()?;
        #[cfg(feature = "search")]
        if let Some(search @ (Search::ContainsAll | Search::ContainsAny)) = function.search() {
            let is_constant = !rest.iter().any(Expr::varies);
            let query = is_constant.then(|| self.evaluator.text_query(first, rest).ok())??;
            return Some(leaves::has_terms(
                query,
                search == Search::ContainsAll,
                truth,
            ));
        }
        let (path, rest) = (self.path(first)?, self.constants(rest)?);
        let contains = |needle: &Value, partial| {
            leaves::array_contains(path.clone(), needle.clone(), partial, truth)
        };
        Some(match (function.name, rest.as_slice()) {
            ("IS_DEFINED", []) => leaves::defined(path, truth),
            ("IS_NULL", []) => {
                let null = leaves::one_of(path.clone(), vec![Value::Null], true);
                if truth {
                    null
                } else {
                    leaves::failing(&path, null)
                }
            }
            (
                "STARTSWITH",
                [Value::String(prefix)] | [Value::String(prefix), Value::Bool(false)],
            ) => leaves::starts_with(path, prefix.clone(), truth),
            (
                "STRINGEQUALS",
                [text @ Value::String(_)] | [text @ Value::String(_), Value::Bool(false)],
            ) if truth => leaves::one_of(path, vec![text.clone()], true),
            ("ARRAY_CONTAINS", [needle]) => contains(needle, false),
            ("ARRAY_CONTAINS", [needle, Value::Bool(partial)]) => contains(needle, *partial),
            ("ARRAY_CONTAINS_ANY", needles) if truth => {
                Bound::any(needles.iter().map(|needle| contains(needle, false)))
            }
            ("ARRAY_CONTAINS_ALL", needles) if truth => {
                Bound::all(needles.iter().map(|needle| contains(needle, false)))
            }
            _ => return None,
        })
    }

    /// The path in the item that an expression's values come from.
    pub(super) fn path(&mut self, expr: &Expr) -> Option<Path> {
        match &expr.kind {
            Kind::Path(_) => self.evaluator.plan.path_of(expr),
            Kind::Variable(slot) => self.variables.get(*slot)?.clone(),
            Kind::Index(parts) => {
                let [base, key] = &**parts;
                let mut path = if base.kind == Kind::Item {
                    Vec::new()
                } else {
                    self.path(base)?
                };
                path.push(self.constant(key)?.to_step()?);
                matches!(path.first(), Some(Step::Member(_))).then_some(path)
            }
            _ => None,
        }
    }

    fn constants(&mut self, exprs: &[Expr]) -> Option<Vec<Value>> {
        exprs.iter().map(|expr| self.constant(expr)).collect()
    }

    /// The value of an expression that is the same for every row.
    fn constant(&mut self, expr: &Expr) -> Option<Value> {
        if self.failure.is_some() || expr.varies() {
            return None;
        }
        // The filter may come to hold a copy, so each use of a large parameter is paid for.
        match self
            .evaluator
            .eval(expr, NO_ITEM)
            .and_then(|value| self.evaluator.env.budget.built(value))
        {
            Ok(value) => Some(value),
            // A scan might never evaluate it, so its error is left for the rows to raise.
            Err(error) if error.kind() == ErrorKind::Invalid => None,
            Err(error) => {
                self.failure = Some(error);
                None
            }
        }
    }
}
