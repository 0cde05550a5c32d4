//! A built-in function: its name, arity and body, and how a body reads its arguments.

use std::fmt;
use std::ops::RangeInclusive;

use lumbung_json::Value;

use super::env::Env;
use crate::budget::memory_bytes;
use crate::error::{Error, Result};

/// An arity's upper end, for a function that takes any number of arguments.
pub(super) const MANY: usize = usize::MAX;

/// `None` is undefined.
pub(super) type Outcome = Result<Option<Value>>;

enum Body {
    /// Takes one argument, and constant time.
    Unary(fn(&Value) -> Option<Value>),
    /// Takes time and memory in proportion to its arguments.
    Linear(fn(&[Value]) -> Option<Value>),
    /// May take more, so it charges the budget before it does the work.
    Metered(fn(&mut Env<'_>, &[Value]) -> Outcome),
    /// Reads the clock or the random generator, so two runs may differ.
    Volatile(fn(&mut Env<'_>, &[Value]) -> Option<Value>),
    /// Needs to know the path that it is given, so the evaluator runs it.
    #[cfg_attr(not(feature = "search"), expect(dead_code))]
    Search(Search),
}

#[cfg_attr(not(feature = "search"), expect(dead_code))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Search {
    Distance,
    /// The same, but higher is nearer under every distance function.
    VectorScore,
    ContainsAll,
    ContainsAny,
    WordCount,
    /// BM25, with statistics that a client has summed over its ranges.
    TextScore,
    /// BM25, with the statistics of the query's scope. Only `ORDER BY RANK` has them.
    Bm25,
    /// Reciprocal rank fusion, likewise.
    Fusion,
}

pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    body: Body,
}

pub(super) const fn unary(name: &'static str, body: fn(&Value) -> Option<Value>) -> Function {
    Function {
        name,
        arity: 1..=1,
        body: Body::Unary(body),
    }
}

pub(super) const fn linear(
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&[Value]) -> Option<Value>,
) -> Function {
    Function {
        name,
        arity,
        body: Body::Linear(body),
    }
}

pub(super) const fn metered(
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&mut Env<'_>, &[Value]) -> Outcome,
) -> Function {
    Function {
        name,
        arity,
        body: Body::Metered(body),
    }
}

pub(super) const fn volatile(
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&mut Env<'_>, &[Value]) -> Option<Value>,
) -> Function {
    Function {
        name,
        arity,
        body: Body::Volatile(body),
    }
}

#[cfg(feature = "search")]
pub(super) const fn search(
    name: &'static str,
    arity: RangeInclusive<usize>,
    search: Search,
) -> Function {
    Function {
        name,
        arity,
        body: Body::Search(search),
    }
}

impl Function {
    pub(crate) fn search(&self) -> Option<Search> {
        match self.body {
            Body::Search(search) => Some(search),
            _ => None,
        }
    }

    pub(crate) fn is_volatile(&self) -> bool {
        matches!(self.body, Body::Volatile(_))
    }

    pub(crate) fn call(&self, env: &mut Env<'_>, arguments: &[Value]) -> Result<Value> {
        let result = match self.body {
            Body::Unary(body) => {
                return Ok(arguments.first().and_then(body).unwrap_or(Value::Undefined));
            }
            Body::Linear(body) => body(arguments),
            Body::Metered(body) => body(env, arguments)?,
            Body::Volatile(body) => body(env, arguments),
            Body::Search(_) => return Err(Error::internal("a search function was given values")),
        };
        env.budget.read(memory_bytes(arguments))?;
        env.budget.built(result.unwrap_or(Value::Undefined))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Typed access to a call's arguments.
pub(super) trait Arguments {
    fn text(&self, index: usize) -> Option<&str>;
    fn float(&self, index: usize) -> Option<f64>;
    fn int(&self, index: usize) -> Option<i64>;
    fn array(&self, index: usize) -> Option<&[Value]>;
    /// An argument that may be left out.
    fn or<'v, T>(&'v self, index: usize, default: T, read: fn(&'v Value) -> Option<T>)
    -> Option<T>;
}

impl Arguments for [Value] {
    fn text(&self, index: usize) -> Option<&str> {
        self.get(index)?.as_str()
    }

    fn float(&self, index: usize) -> Option<f64> {
        // Adding zero makes 0 of -0, which no function may tell from it: the index does not.
        Some(self.get(index)?.as_f64()? + 0.0)
    }

    fn int(&self, index: usize) -> Option<i64> {
        self.get(index)?.as_i64()
    }

    fn array(&self, index: usize) -> Option<&[Value]> {
        self.get(index)?.as_array()
    }

    fn or<'v, T>(
        &'v self,
        index: usize,
        default: T,
        read: fn(&'v Value) -> Option<T>,
    ) -> Option<T> {
        self.get(index).map_or(Some(default), read)
    }
}

/// A position or a length: fractions are dropped, and negative numbers count as zero.
pub(super) fn size(value: &Value) -> Option<usize> {
    value.as_f64().map(|float| float as usize)
}
