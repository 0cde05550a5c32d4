//! Builds a logical plan without SQL text.

use std::collections::HashSet;
use std::sync::Arc;

use lumbung_json::{Direction, Value};

use super::logical::LogicalPlan;
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::functions;
use crate::operators::{Comparison, Connective, Unary};
use crate::syntax::DEPTH_MAX;
use crate::syntax::tree::{self, Form, Kind, Source, Statement};

/// The name by which a built plan refers to the item.
const ITEM: &str = "c";

/// A query over items, built clause by clause. Each clause means what it does in SQL.
#[derive(Debug)]
#[must_use]
pub struct Select {
    filter: Option<Expr>,
    columns: Option<Vec<(Arc<str>, Expr)>>,
    order_by: Vec<(Expr, Direction)>,
    limit: Option<u64>,
}

impl Select {
    /// Every item, whole: `SELECT * FROM c`.
    pub fn items() -> Self {
        Self {
            filter: None,
            columns: None,
            order_by: Vec::new(),
            limit: None,
        }
    }

    /// Keeps only the items for which `condition`, and every earlier one, is true.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) => earlier.and(condition),
            None => condition,
        });
        self
    }

    /// Returns objects with these members, in place of whole items. An undefined one is left out.
    pub fn project<'n>(mut self, columns: impl IntoIterator<Item = (&'n str, Expr)>) -> Self {
        let columns = columns.into_iter().map(|(name, expr)| (name.into(), expr));
        self.columns = Some(columns.collect());
        self
    }

    /// Sorts by a value, lowest first, among the ties of earlier terms.
    pub fn order_by(mut self, term: Expr) -> Self {
        self.order_by.push((term, Direction::Ascending));
        self
    }

    /// The same, highest first.
    pub fn order_by_descending(mut self, term: Expr) -> Self {
        self.order_by.push((term, Direction::Descending));
        self
    }

    /// Returns at most this many results, over all pages.
    pub fn limit(mut self, rows_max: u64) -> Self {
        self.limit = Some(rows_max);
        self
    }

    pub(crate) fn into_plan(self) -> Result<LogicalPlan> {
        let terms = self.order_by.iter();
        let digest = digest(&(
            self.filter.as_ref().map(|filter| filter.digest),
            (self.columns.as_ref())
                .map(|all| Vec::from_iter(all.iter().map(|(name, expr)| (name, expr.digest)))),
            Vec::from_iter(terms.map(|(term, direction)| (term.digest, *direction as u8))),
            self.limit,
        ));
        let mut select = tree::Select {
            sources: vec![Source {
                alias: Some(ITEM.into()),
                expr: node(Kind::Name(ITEM.into())),
                each: false,
                slot: 0,
            }],
            filter: self.filter.map(|filter| filter.tree).transpose()?,
            ..tree::Select::default()
        };
        if let Some(columns) = self.columns {
            let mut names = HashSet::new();
            let members = columns.into_iter().map(|(name, expr)| {
                if !names.insert(Arc::clone(&name)) {
                    return Err(Error::invalid(format!("two columns are named `{name}`")));
                }
                Ok((name, expr.tree?))
            });
            select.output = node(Kind::Object(members.collect::<Result<_>>()?));
            select.form = Form::List;
        }
        let terms = self.order_by.into_iter();
        let terms = terms.map(|(term, direction)| Ok((term.tree?, direction)));
        let top = self.limit.map(|rows| rows.min(i64::MAX.unsigned_abs()));
        let statement = Statement {
            select,
            order_by: terms.collect::<Result<_>>()?,
            top: top.map(|rows| node(Kind::Literal(rows.into()))),
            ..Statement::default()
        };
        LogicalPlan::new(statement, "", digest)
    }
}

/// A value or a condition that is computed for each item. `!` negates a condition.
///
/// As in SQL, a comparison with a missing property is undefined, and so is an order between
/// different types. A filter keeps an item only where its condition is true.
#[derive(Debug)]
#[must_use]
pub struct Expr {
    /// An error once it nests too deeply, so that no recursion over it can overflow the stack.
    tree: Result<tree::Expr>,
    depth: usize,
    digest: u128,
}

impl Expr {
    /// A top-level property of the item. Any text is a valid name.
    pub fn property(name: &str) -> Self {
        let item = Self {
            tree: Ok(node(Kind::Name(ITEM.into()))),
            depth: 0,
            digest: 0,
        };
        item.member(name)
    }

    /// A member of this object.
    pub fn member(self, name: &str) -> Self {
        self.binary("member", Self::value(name), |both| {
            Kind::Index(Box::new(both))
        })
    }

    /// A constant boolean, integer, double or string.
    pub fn value(value: impl Into<Value>) -> Self {
        let value = value.into();
        Self {
            digest: digest(&value),
            tree: Ok(node(Kind::Literal(value))),
            depth: 0,
        }
    }

    /// The constant `null`.
    pub fn null() -> Self {
        Self::value(Value::Null)
    }

    /// `self` compared with `other`.
    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        self.binary(("compare", comparison as u8), other, |both| {
            Kind::Compare(comparison, Box::new(both))
        })
    }

    /// `IS_DEFINED(self)`, which is never undefined itself.
    pub fn is_defined(self) -> Self {
        let call = |operand| Ok(Kind::Call(functions::find("IS_DEFINED", 1)?, vec![operand]));
        let digest = digest(&("is defined", self.digest));
        Self::above(self.depth, self.tree.and_then(call), digest)
    }

    /// `self AND other`.
    pub fn and(self, other: Self) -> Self {
        self.connect(Connective::And, other)
    }

    /// `self OR other`.
    pub fn or(self, other: Self) -> Self {
        self.connect(Connective::Or, other)
    }

    /// A chain of one connective is one node, so that its length does not count as depth.
    fn connect(mut self, connective: Connective, other: Self) -> Self {
        let chained = |kind: &Kind| matches!(kind, Kind::Logic(own, _) if *own == connective);
        if self.tree.as_ref().is_ok_and(|tree| chained(&tree.kind)) {
            self.depth -= 1;
        }
        self.binary(("connect", connective as u8), other, |[left, right]| {
            let mut operands = match left.kind {
                Kind::Logic(own, operands) if own == connective => operands,
                kind => vec![node(kind)],
            };
            operands.push(right);
            Kind::Logic(connective, operands)
        })
    }

    fn binary(
        self,
        operator: impl std::hash::Hash,
        other: Self,
        kind: impl FnOnce([tree::Expr; 2]) -> Kind,
    ) -> Self {
        let kind = self.tree.and_then(|left| Ok(kind([left, other.tree?])));
        let digest = digest(&(operator, self.digest, other.digest));
        Self::above(self.depth.max(other.depth), kind, digest)
    }

    /// A node whose deepest operand has `operand_depth`.
    fn above(operand_depth: usize, kind: Result<Kind>, digest: u128) -> Self {
        let tree = match operand_depth < DEPTH_MAX {
            true => kind.map(node),
            false => Err(Error::limit(format!(
                "the plan nests operators more than {DEPTH_MAX} levels deep; simplify it"
            ))),
        };
        Self {
            tree,
            depth: operand_depth + 1,
            digest,
        }
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        let kind = (self.tree).map(|operand| Kind::Unary(Unary::Not, Box::new(operand)));
        Self::above(self.depth, kind, digest(&("not", self.digest)))
    }
}

fn node(kind: Kind) -> tree::Expr {
    tree::Expr {
        kind,
        ..tree::Expr::default()
    }
}
