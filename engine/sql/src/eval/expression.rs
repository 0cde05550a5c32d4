//! Evaluates expressions.
//!
//! `eval` only dispatches, so that its stack frame stays small in debug builds too.

use std::sync::Arc;

use lumbung_json::{Object, Step, Value};

use super::evaluator::{Evaluator, set};
use crate::budget::memory_bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::functions::Function;
use crate::item::{Item, NO_ITEM, SystemProperty, read_path};
use crate::operators::{Arithmetic, Comparison, Connective};
use crate::syntax::tree::{Expr, Kind};

fn truth(result: Option<bool>) -> Value {
    result.map_or(Value::Undefined, Value::Bool)
}

/// What the resolver has numbered. It is always there by the time that it is used.
fn slot<T>(slots: &[T], number: usize) -> Result<&T> {
    (slots.get(number)).ok_or_else(|| Error::internal("an expression refers to an empty slot"))
}

impl Evaluator<'_> {
    pub(crate) fn eval(&mut self, expr: &Expr, item: &dyn Item) -> Result<Value> {
        self.env.budget.spend(1)?;
        match &expr.kind {
            Kind::Literal(value) => Ok(value.clone()),
            Kind::Parameter(number) => slot(&self.parameters, *number).cloned(),
            Kind::Variable(number) => slot(&self.variables, *number).cloned(),
            Kind::Grouped { level, index } => {
                slot(&self.groups, *level).and_then(|group| slot(group, *index).cloned())
            }
            Kind::Collected => Ok(self.collected.clone()),
            Kind::Score => (self.score.map(Value::from))
                .ok_or_else(|| Error::internal("an item was not scored")),
            Kind::Item => self.reader.whole(item),
            Kind::Path(number) => self.path(*number, item),
            Kind::DocumentId(_) => Ok(item
                .system_property(SystemProperty::DocumentId)
                .unwrap_or_default()),
            Kind::Index(parts) => self.index(parts, item),
            Kind::Array(elements) => self.array(elements, item),
            Kind::Object(members) => self.object(members, item),
            Kind::Unary(operator, operand) => self
                .eval(operand, item)
                .map(|value| operator.apply(&value).unwrap_or_default()),
            Kind::Arithmetic(operator, sides) => self.arithmetic(*operator, sides, item),
            Kind::Compare(comparison, sides) => {
                self.comparison(*comparison, sides, item).map(truth)
            }
            Kind::Logic(connective, operands) => {
                let operands = operands
                    .iter()
                    .map(|operand| Ok(self.eval(operand, item)?.as_bool()));
                connective.fold(operands).map(truth)
            }
            Kind::Coalesce(sides) => self.coalesce(sides, item),
            Kind::Conditional(parts) => self.conditional(parts, item),
            Kind::Between(parts) => self.between(parts, item).map(truth),
            Kind::In(needle, list) => self.in_list(needle, list, item).map(truth),
            Kind::InSorted(needle, sorted) => self.eval(needle, item).map(|needle| {
                truth(
                    needle
                        .is_defined()
                        .then(|| sorted.binary_search(&needle).is_ok()),
                )
            }),
            Kind::Like(sides, escape) => self.like(sides, *escape, item),
            Kind::Call(function, arguments) => self.call(expr, function, arguments, item),
            Kind::Udf(name, arguments) => self.udf(expr, name, arguments, item),
            Kind::Subquery(reduction, select) => self.subquery(*reduction, select, item),
            Kind::Name(_) | Kind::Aggregate(..) => {
                Err(Error::internal("an expression was not resolved"))
            }
        }
    }

    /// The value at a path without [`Step::AnyElement`]. It may be a system or computed property.
    pub fn value_at(&mut self, item: &dyn Item, path: &[Step]) -> Result<Value> {
        self.poll()?;
        let Some((Step::Member(name), rest)) = path.split_first() else {
            return Ok(Value::Undefined);
        };
        if let Some(computed) = self.computed(name, item)? {
            return Ok(computed.at(rest));
        }
        self.env.budget.read(item.body().bytes_max())?;
        read_path(item, path)
    }

    /// Evaluates an expression whose paths, by their numbers, have these values.
    pub(crate) fn eval_with(
        &mut self,
        expr: &Expr,
        values: impl Iterator<Item = Value>,
    ) -> Result<Value> {
        self.paths.clear();
        self.paths.extend(values.map(Some));
        self.arguments.clear();
        self.poll()?;
        self.eval(expr, NO_ITEM)
    }

    /// The value of an expression that is the same for every row, unless it fails.
    pub(crate) fn constant(&mut self, expr: &Expr) -> Option<Value> {
        (!expr.varies()).then(|| self.eval_with(expr, std::iter::empty()).ok())?
    }

    /// Whether an item's top-level property of this name is what its JSON says.
    pub(crate) fn is_in_body(&self, name: &str) -> bool {
        let mut computed = self.computed_properties.iter();
        SystemProperty::named(name).is_none() && !computed.any(|one| one.name() == name)
    }

    /// The item as a value, with its system properties.
    pub(crate) fn whole_item(&mut self, item: &dyn Item) -> Result<Value> {
        self.start_item(item)?;
        self.reader.whole(item)
    }

    fn path(&mut self, number: usize, item: &dyn Item) -> Result<Value> {
        if let Some(Some(known)) = self.paths.get(number) {
            return Ok(known.clone());
        }
        let path = slot(&self.plan.paths, number)?;
        let value = match self.computed(&path.member, item)? {
            Some(computed) => computed.at(&path.rest),
            None => {
                let (value, bytes_read) = self.reader.read(item, &self.plan.members, path)?;
                self.env.budget.read(bytes_read)?;
                self.env.budget.built(value)?
            }
        };
        set(&mut self.paths, number, Some(value.clone()));
        Ok(value)
    }

    fn computed(&mut self, name: &str, item: &dyn Item) -> Result<Option<Value>> {
        let mut properties = self.computed_properties.iter();
        let Some(property) = properties.find(|property| property.name() == name) else {
            return Ok(None);
        };
        self.env.budget.read(item.body().bytes_max())?;
        let value = property.evaluate_until(item, self.interrupt)?;
        self.env.budget.built(value).map(Some)
    }

    fn index(&mut self, [base, key]: &[Expr; 2], item: &dyn Item) -> Result<Value> {
        let Some(step) = self.eval(key, item)?.to_step() else {
            return Ok(Value::Undefined);
        };
        if let (Kind::Item, Step::Member(name)) = (&base.kind, &step)
            && let Some(computed) = self.computed(name, item)?
        {
            return Ok(computed);
        }
        let base = self.eval(base, item)?;
        if let Value::Object(members) = &base {
            self.env.budget.read(members.len() * size_of::<usize>())?;
        }
        Ok(base.at(&[step]))
    }

    /// Evaluates expressions onto the argument stack, and returns where they begin.
    fn push_all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        item: &dyn Item,
    ) -> Result<usize> {
        let first = self.arguments.len();
        let mut bytes = 0usize;
        for expr in exprs {
            let value = self.eval(expr, item)?;
            bytes = bytes.saturating_add(value.memory_bytes());
            self.env.budget.allow(bytes)?;
            self.arguments.push(value);
        }
        Ok(first)
    }

    fn array(&mut self, elements: &[Expr], item: &dyn Item) -> Result<Value> {
        let first = self.push_all(elements, item)?;
        self.env
            .budget
            .admit(self.arguments.drain(first..).collect())
    }

    fn object(&mut self, members: &[(Arc<str>, Expr)], item: &dyn Item) -> Result<Value> {
        let first = self.push_all(members.iter().map(|(_, expr)| expr), item)?;
        let names = members.iter().map(|(name, _)| Arc::clone(name));
        let members = names.zip(self.arguments.drain(first..)).collect();
        self.env
            .budget
            .admit(Value::Object(Object::from_unique(members)))
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        [left, right]: &[Expr; 2],
        item: &dyn Item,
    ) -> Result<Value> {
        Ok(operator
            .apply(&self.eval(left, item)?, &self.eval(right, item)?)
            .unwrap_or_default())
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        [left, right]: &[Expr; 2],
        item: &dyn Item,
    ) -> Result<Option<bool>> {
        let left = self.eval(left, item)?;
        self.compare(&left, comparison, right, item)
    }

    fn compare(
        &mut self,
        left: &Value,
        comparison: Comparison,
        right: &Expr,
        item: &dyn Item,
    ) -> Result<Option<bool>> {
        let evaluated;
        // Constants are borrowed, since threads that share a query would contend on their reference counts.
        let right = match &right.kind {
            Kind::Literal(value) => value,
            Kind::Parameter(number) => slot(&self.parameters, *number)?,
            _ => {
                evaluated = self.eval(right, item)?;
                &evaluated
            }
        };
        self.env.budget.spend(1)?;
        self.env
            .budget
            .read(left.memory_bytes().min(right.memory_bytes()))?;
        Ok(comparison.apply(left, right))
    }

    fn coalesce(&mut self, [preferred, fallback]: &[Expr; 2], item: &dyn Item) -> Result<Value> {
        match self.eval(preferred, item)? {
            Value::Undefined => self.eval(fallback, item),
            defined => Ok(defined),
        }
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &[Expr; 3],
        item: &dyn Item,
    ) -> Result<Value> {
        let branch = if self.eval(condition, item)?.is_true() {
            then
        } else {
            otherwise
        };
        self.eval(branch, item)
    }

    fn between(&mut self, [value, low, high]: &[Expr; 3], item: &dyn Item) -> Result<Option<bool>> {
        let value = self.eval(value, item)?;
        let bounds = [
            (Comparison::GreaterOrEqual, low),
            (Comparison::LessOrEqual, high),
        ];
        Connective::And
            .fold(bounds.map(|(comparison, bound)| self.compare(&value, comparison, bound, item)))
    }

    fn in_list(&mut self, needle: &Expr, list: &[Expr], item: &dyn Item) -> Result<Option<bool>> {
        let needle = self.eval(needle, item)?;
        Connective::Or.fold(
            list.iter()
                .map(|entry| self.compare(&needle, Comparison::Equal, entry, item)),
        )
    }

    fn like(
        &mut self,
        [text, pattern]: &[Expr; 2],
        escape: Option<char>,
        item: &dyn Item,
    ) -> Result<Value> {
        match (self.eval(text, item)?, self.eval(pattern, item)?) {
            (Value::String(text), Value::String(pattern)) => {
                self.env.like(&text, pattern, escape).map(Value::Bool)
            }
            _ => Ok(Value::Undefined),
        }
    }

    fn call(
        &mut self,
        call: &Expr,
        function: &Function,
        arguments: &[Expr],
        item: &dyn Item,
    ) -> Result<Value> {
        #[cfg(feature = "search")]
        if let Some(search) = function.search() {
            let result = self.search_call(search, arguments, item);
            return (result.map(Option::unwrap_or_default))
                .map_err(|error| self.plan.blame_call(call, error));
        }
        let first = self.push_all(arguments, item)?;
        let result = function.call(&mut self.env, self.arguments.split_at(first).1);
        self.arguments.truncate(first);
        result.map_err(|error| self.plan.blame_call(call, error))
    }

    fn udf(
        &mut self,
        call: &Expr,
        name: &str,
        arguments: &[Expr],
        item: &dyn Item,
    ) -> Result<Value> {
        /// Entering a script engine costs about as much as this many operators.
        const CALL_WORK: usize = 32;
        let first = self.push_all(arguments, item)?;
        let arguments = self.arguments.split_off(first);
        self.env.budget.spend(CALL_WORK)?;
        self.env.budget.read(memory_bytes(&arguments))?;
        let result = self
            .udfs
            .ok_or_else(|| "no user-defined functions are available".to_owned());
        let result = result.and_then(|udfs| udfs.call(name, &arguments));
        if result.is_err() {
            // It may have failed because the query was interrupted.
            self.env.budget.poll()?;
        }
        let value = result.map_err(|cause| {
            self.plan.blame(
                call,
                Error::new(ErrorKind::Udf, format!("udf.{name} failed: {cause}")),
            )
        })?;
        self.env.budget.built(value)
    }
}
