//! The grammar of SELECT and its clauses.

use std::collections::HashSet;
use std::sync::Arc;

use lumbung_json::Direction;

use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Expr, Form, Kind, Reduction, Select, Source};
use crate::error::{Error, Result};
use crate::functions::{self, Search};

const JOINS_MAX: usize = 10;
/// For ORDER BY and for GROUP BY.
const TERMS_MAX: usize = 64;
/// A subquery takes about as much stack as this many operators.
const SUBQUERY_LEVELS: usize = 3;

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Result<()> {
        let mut select = Select::default();
        self.select_keywords(&mut select)?;
        if self.accept("TOP") {
            self.statement.top = Some(self.count()?);
        }
        self.select_body(&mut select)?;
        if self.sees("ORDER") {
            self.statement.order_by = self.terms("ORDER", |parser| parser.sort_term(&select))?;
            if self.statement.has_rank && self.statement.order_by.len() > 1 {
                let message = "ORDER BY RANK takes one term; combine several scores with RRF";
                return Err(self.here(Error::invalid(message)));
            }
        }
        if self.sees("OFFSET") && self.statement.top.is_some() {
            return Err(self.here(Error::invalid("OFFSET LIMIT cannot be combined with TOP")));
        }
        if self.accept("OFFSET") {
            let offset = self.count()?;
            self.require("LIMIT")?;
            self.statement.offset_limit = Some((offset, self.count()?));
        }
        self.statement.select = select;
        Ok(())
    }

    pub(super) fn predicate(&mut self) -> Result<()> {
        if !self.sees("FROM") {
            return Err(self.expected("`FROM`, as in `FROM c WHERE c.stock > 0`"));
        }
        let mut select = Select {
            form: Form::Value,
            ..Select::default()
        };
        select.output.kind = Kind::Literal(true.into());
        self.rows(&mut select)?;
        self.statement.select = select;
        Ok(())
    }

    /// Parses a SELECT in parentheses.
    pub(super) fn subquery(&mut self) -> Result<Box<Select>> {
        let mut select = Box::<Select>::default();
        self.require("(")?;
        self.select_keywords(&mut select)?;
        self.refuse_in_subquery("TOP")?;
        self.nested(SUBQUERY_LEVELS, |parser| parser.select_body(&mut select))?;
        self.refuse_in_subquery("ORDER")?;
        self.refuse_in_subquery("OFFSET")?;
        self.require(")")?;
        Ok(select)
    }

    fn refuse_in_subquery(&self, keyword: &'static str) -> Result<()> {
        if !self.sees(keyword) {
            return Ok(());
        }
        Err(self.here(Error::invalid(
            "a subquery cannot have TOP, ORDER BY or OFFSET LIMIT",
        )))
    }

    fn select_keywords(&mut self, select: &mut Select) -> Result<()> {
        self.require("SELECT")?;
        select.distinct = self.accept("DISTINCT");
        Ok(())
    }

    fn select_body(&mut self, select: &mut Select) -> Result<()> {
        let start = self.offset();
        (select.form, select.output) = if self.accept("*") {
            (Form::Star, self.node(start, Kind::Item))
        } else if self.accept("VALUE") {
            (Form::Value, self.expression()?)
        } else {
            (Form::List, self.columns()?)
        };
        self.rows(select)?;
        if self.sees("GROUP") {
            select.group_by = self.terms("GROUP", Self::expression)?;
        }
        Ok(())
    }

    fn columns(&mut self) -> Result<Expr> {
        let start = self.offset();
        let mut unnamed = 0;
        let columns = self.list(|parser| {
            let expr = parser.expression()?;
            let name = parser
                .alias()?
                .or_else(|| expr.last_name())
                .unwrap_or_else(|| {
                    unnamed += 1;
                    format!("${unnamed}").into()
                });
            Ok((name, expr))
        })?;
        Ok(self.node(start, self.object_of(columns)?))
    }

    pub(super) fn object_of(&self, members: Vec<(Arc<str>, Expr)>) -> Result<Kind> {
        let mut seen = HashSet::new();
        if let Some((name, expr)) = members.iter().find(|(name, _)| !seen.insert(name)) {
            let message = format!("two results are named `{name}`; give one another name");
            return Err(Error::invalid(message).at(self.text, expr.span.start));
        }
        Ok(Kind::Object(members))
    }

    fn alias(&mut self) -> Result<Option<Arc<str>>> {
        if self.accept("AS") {
            self.name().map(Some)
        } else {
            Ok(self.accept_name())
        }
    }

    /// Parses FROM, JOIN and WHERE.
    fn rows(&mut self, select: &mut Select) -> Result<()> {
        if self.accept("FROM") {
            let start = self.offset();
            select.sources.push(self.source()?);
            while self.sees("JOIN") {
                self.joins += 1;
                if self.joins > JOINS_MAX {
                    let message = format!("a query may have at most {JOINS_MAX} JOINs");
                    return Err(self.here(Error::limit(message)));
                }
                self.advance();
                select.sources.push(self.source()?);
            }
            select.sources_span = self.span_from(start);
        }
        if self.accept("WHERE") {
            select.filter = Some(self.expression()?);
        }
        Ok(())
    }

    fn source(&mut self) -> Result<Source> {
        let each = *self.peek_ahead(1) == Token::Fixed("IN");
        let mut alias = None;
        if each {
            alias = Some(self.name()?);
            self.advance();
        }
        let expr = self.nested(1, Self::operand)?;
        if !each {
            let is_subquery = matches!(expr.kind, Kind::Subquery(Reduction::Only, _));
            alias = self
                .alias()?
                .or_else(|| expr.last_name().filter(|_| !is_subquery));
        }
        Ok(Source {
            alias,
            expr,
            each,
            slot: 0,
        })
    }

    /// Parses `keyword BY` and its list.
    fn terms<T>(
        &mut self,
        keyword: &'static str,
        term: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let start = self.offset();
        self.require(keyword)?;
        self.require("BY")?;
        let terms = self.list(term)?;
        if terms.len() > TERMS_MAX {
            let message = format!("{keyword} BY may have at most {TERMS_MAX} terms");
            return Err(Error::limit(message).at(self.text, start));
        }
        Ok(terms)
    }

    fn sort_term(&mut self, select: &Select) -> Result<(Expr, Direction)> {
        let has_rank = self.spelling().eq_ignore_ascii_case("RANK")
            && matches!(self.peek_ahead(1), Token::Name(_));
        if has_rank {
            self.statement.has_rank = true;
            self.advance();
        }
        let mut expr = self.expression()?;
        let column = select.column_named_by(&expr).map(|(_, column)| column);
        let is_distance = matches!(
            column.unwrap_or(&expr).search(),
            Some((Search::Distance, _))
        );
        self.statement.sorts_by_column |= column.is_some();
        if (has_rank || is_distance) && (self.sees("ASC") || self.sees("DESC")) {
            let message = "a search always gives the best match first, so leave out ASC and DESC";
            return Err(self.here(Error::invalid(message)));
        }
        if let (true, Kind::Call(function, arguments)) = (is_distance, &mut expr.kind) {
            *function = functions::find("_VECTORSCORE", arguments.len())?;
        }
        if has_rank || is_distance {
            return Ok((expr, Direction::Descending));
        }
        if self.accept("DESC") {
            return Ok((expr, Direction::Descending));
        }
        self.accept("ASC");
        Ok((expr, Direction::Ascending))
    }

    /// Parses the count of TOP, OFFSET or LIMIT.
    fn count(&mut self) -> Result<Expr> {
        let start = self.offset();
        let kind = match *self.peek() {
            Token::Number(count) if count.as_i64().is_some() => Kind::Literal(count.into()),
            Token::Parameter(name) => self.parameter(name),
            _ => return Err(self.expected("a whole number or a parameter")),
        };
        self.advance();
        Ok(self.node(start, kind))
    }
}
