//! The tree of a query. The parser builds it, and the resolver rewrites its names in place.

use std::collections::BTreeMap;
use std::sync::Arc;

use lumbung_json::{Direction, Value};

use crate::aggregate::Aggregate;
use crate::error::Error;
use crate::functions::{Function, Search};
use crate::operators::{Arithmetic, Comparison, Connective, Unary};

/// A range of bytes in the query text. All spans are equal, so that trees compare by meaning.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A whole query: the outermost SELECT with the clauses that only it may have.
#[derive(Debug, Default)]
pub(crate) struct Statement {
    pub(crate) select: Select,
    pub(crate) order_by: Vec<(Expr, Direction)>,
    /// Whether it is an ORDER BY RANK.
    pub(crate) has_rank: bool,
    /// Whether an ORDER BY term is a column's name, which Cosmos DB refuses.
    pub(crate) sorts_by_column: bool,
    /// Set when planning a search, whose one ORDER BY term is then [`Kind::Score`].
    pub(crate) ranking: Option<Ranking>,
    /// Set by the resolver: why Cosmos DB refuses the ORDER BY, if it does.
    pub(crate) order_refusal: Option<Error>,
    /// Likewise, why it refuses what stands in a pair of brackets.
    pub(crate) indexer_refusal: Option<Error>,
    pub(crate) top: Option<Expr>,
    pub(crate) offset_limit: Option<(Expr, Expr)>,
    /// The number of each parameter, by its name with the `@`.
    pub(crate) parameters: BTreeMap<Arc<str>, usize>,
    pub(crate) udfs: Vec<Arc<str>>,
}

impl Statement {
    /// Whether it has a TOP, or an OFFSET and a LIMIT.
    pub(crate) fn has_window(&self) -> bool {
        self.top.is_some() || self.offset_limit.is_some()
    }
}

/// What a search ranks items by: one score, or the reciprocal rank fusion of several.
#[derive(Debug)]
pub(crate) struct Ranking {
    pub(crate) scores: Vec<Expr>,
    pub(crate) weights: Option<Expr>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Select {
    pub(crate) distinct: bool,
    pub(crate) form: Form,
    /// What a row becomes. A select list is an object.
    pub(crate) output: Expr,
    /// FROM and each JOIN. The resolver drops a source that only names the item.
    pub(crate) sources: Vec<Source>,
    pub(crate) sources_span: Span,
    pub(crate) filter: Option<Expr>,
    pub(crate) group_by: Vec<Expr>,
    /// Set by the resolver, which moves them out of `output`.
    pub(crate) aggregates: Vec<(Aggregate, Expr)>,
    /// Set by the resolver: how many SELECTs enclose this one.
    pub(crate) level: usize,
    /// Set by the resolver: whether FROM leads to the container.
    pub(crate) reads_items: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Form {
    #[default]
    Star,
    Value,
    List,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Source {
    pub(crate) alias: Option<Arc<str>>,
    pub(crate) expr: Expr,
    /// Whether the alias takes each element of the value in turn, or the value once.
    pub(crate) each: bool,
    /// Set by the resolver: the variable that holds the alias's value.
    pub(crate) slot: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    Literal(Value),
    Parameter(usize),
    /// `base[key]` and `base.key`.
    Index(Box<[Expr; 2]>),
    Array(Vec<Expr>),
    Object(Vec<(Arc<str>, Expr)>),
    Unary(Unary, Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    Logic(Connective, Vec<Expr>),
    Coalesce(Box<[Expr; 2]>),
    /// Condition, then, else.
    Conditional(Box<[Expr; 3]>),
    /// Value, low, high.
    Between(Box<[Expr; 3]>),
    In(Box<Expr>, Vec<Expr>),
    /// IN over scalar literals, which are sorted.
    InSorted(Box<Expr>, Vec<Value>),
    /// Text, pattern, escape character.
    Like(Box<[Expr; 2]>, Option<char>),
    Call(&'static Function, Vec<Expr>),
    Udf(Arc<str>, Vec<Expr>),
    DocumentId(Box<Expr>),
    Subquery(Reduction, Box<Select>),

    // Only before resolving.
    Name(Arc<str>),
    Aggregate(Aggregate, Box<Expr>),

    // Only after resolving.
    #[default]
    Item,
    /// One of the query's numbered item paths.
    Path(usize),
    Variable(usize),
    /// A GROUP BY value or, counting on from those, an aggregate of the SELECT at `level`.
    Grouped {
        level: usize,
        index: usize,
    },
    /// The array of all results of a subquery that groups the whole container.
    Collected,
    /// What a search has ranked the item by.
    Score,
}

/// How a subquery's rows become one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Only,
    First,
    Last,
    Exists,
    Array,
}

/// Defines the shared and the mutable walk over a node's children from one description.
macro_rules! children {
    ($name:ident, $iter:ident $(, $mutable:tt)?) => {
        impl Expr {
            pub(crate) fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
                match &$($mutable)? self.kind {
                    Kind::Unary(_, one)
                    | Kind::InSorted(one, _)
                    | Kind::DocumentId(one)
                    | Kind::Aggregate(_, one) => vec![one],
                    Kind::Index(two)
                    | Kind::Arithmetic(_, two)
                    | Kind::Compare(_, two)
                    | Kind::Coalesce(two)
                    | Kind::Like(two, _) => two.$iter().collect(),
                    Kind::Conditional(three) | Kind::Between(three) => three.$iter().collect(),
                    Kind::Array(list)
                    | Kind::Logic(_, list)
                    | Kind::Call(_, list)
                    | Kind::Udf(_, list) => list.$iter().collect(),
                    Kind::In(one, list) => [&$($mutable)? **one].into_iter().chain(list).collect(),
                    Kind::Object(members) => members.$iter().map(|(_, expr)| expr).collect(),
                    Kind::Subquery(_, select) => {
                        let Select { output, sources, filter, group_by, aggregates, .. } =
                            &$($mutable)? **select;
                        let sources = sources.$iter().map(|Source { expr, .. }| expr);
                        let inputs = aggregates.$iter().map(|(_, expr)| expr);
                        sources.chain(filter).chain(group_by).chain(inputs).chain([output]).collect()
                    }
                    Kind::Literal(_)
                    | Kind::Parameter(_)
                    | Kind::Name(_)
                    | Kind::Item
                    | Kind::Path(_)
                    | Kind::Variable(_)
                    | Kind::Grouped { .. }
                    | Kind::Collected
                    | Kind::Score => Vec::new(),
                }
            }
        }
    };
}

children!(children, iter);
children!(children_mut, iter_mut, mut);

impl Expr {
    /// The first node, from this one down, that `wanted` accepts.
    pub(crate) fn find(&self, wanted: &impl Fn(&Kind) -> bool) -> Option<&Expr> {
        if wanted(&self.kind) {
            return Some(self);
        }
        self.children()
            .into_iter()
            .find_map(|child| child.find(wanted))
    }

    /// Whether its value can differ from one row to the next.
    pub(crate) fn varies(&self) -> bool {
        self.find(&Kind::varies).is_some()
    }

    pub(crate) fn search(&self) -> Option<(Search, &[Expr])> {
        self.kind.search()
    }

    /// The name that an unresolved path gives its column or source.
    pub(crate) fn last_name(&self) -> Option<Arc<str>> {
        match &self.kind {
            Kind::Name(name) => Some(Arc::clone(name)),
            Kind::Index(parts) => match &parts.last()?.kind {
                Kind::Literal(Value::String(name)) => Some(Arc::clone(name)),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Kind {
    pub(crate) fn is_defined_literal(&self) -> bool {
        matches!(self, Self::Literal(value) if value.is_defined())
    }

    pub(crate) fn is_random(&self) -> bool {
        matches!(self, Self::Call(function, _) if function.name == "RAND")
    }

    /// The search function that it calls, and the arguments.
    pub(crate) fn search(&self) -> Option<(Search, &[Expr])> {
        match self {
            Self::Call(function, arguments) => Some((function.search()?, arguments)),
            _ => None,
        }
    }

    /// Whether it can give another value for each row, even where its operands do not.
    pub(crate) fn varies(&self) -> bool {
        match self {
            Self::Call(..) => self.is_random(),
            Self::Item | Self::Path(_) | Self::Variable(_) | Self::Udf(..) | Self::Subquery(..) => {
                true
            }
            _ => false,
        }
    }
}

impl Select {
    /// The expressions of all its clauses.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let sources = self.sources.iter().map(|source| &source.expr);
        let inputs = self.aggregates.iter().map(|(_, input)| input);
        let clauses = sources.chain(&self.filter).chain(&self.group_by);
        clauses.chain(inputs).chain([&self.output])
    }

    /// The conditions that must all be true for a row to pass WHERE.
    pub(crate) fn conjuncts(&self) -> Vec<&Expr> {
        let (mut rest, mut found) = (Vec::from_iter(&self.filter), Vec::new());
        while let Some(expr) = rest.pop() {
            match &expr.kind {
                Kind::Logic(Connective::And, operands) => rest.extend(operands.iter().rev()),
                _ => found.push(expr),
            }
        }
        found
    }

    /// The columns of a result, or its one value.
    pub(crate) fn columns(&self) -> Vec<&Expr> {
        match self.output.kind {
            Kind::Object(_) => self.output.children(),
            _ => vec![&self.output],
        }
    }

    /// The place and the value of the column that an unresolved ORDER BY term names. A source's
    /// name hides a column's.
    pub(crate) fn column_named_by(&self, term: &Expr) -> Option<(usize, &Expr)> {
        let (Kind::Name(name), Kind::Object(members), Form::List) =
            (&term.kind, &self.output.kind, self.form)
        else {
            return None;
        };
        let is_source = (self.sources.iter()).any(|source| source.alias.as_ref() == Some(name));
        let mut columns = members.iter().enumerate();
        let (place, (_, column)) = columns.find(|(_, (own, _))| own == name && !is_source)?;
        Some((place, column))
    }

    pub(crate) fn is_grouped(&self) -> bool {
        !self.group_by.is_empty() || !self.aggregates.is_empty()
    }

    /// Whether a result depends on more than one row.
    pub(crate) fn combines_rows(&self) -> bool {
        self.distinct || self.is_grouped()
    }
}
