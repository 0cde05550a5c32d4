//! The grammar of operands: literals, names, paths, calls and subqueries.

use std::sync::Arc;

use lumbung_json::Value;

use super::expression::not;
use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Expr, Form, Kind, Reduction};
use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::functions::{self, check_arity};

const UDFS_MAX: usize = 10;

impl Parser<'_> {
    /// Parses an operand with the `.name` and `[key]` steps after it.
    pub(super) fn operand(&mut self) -> Result<Expr> {
        let start = self.offset();
        let kind = self.primary()?;
        let mut operand = self.node(start, kind);
        while self.sees(".") || self.sees("[") {
            self.grow()?;
            let key = self.key()?;
            operand = self.node(start, Kind::Index(Box::new([operand, key])));
        }
        Ok(operand)
    }

    fn key(&mut self) -> Result<Expr> {
        if self.accept("[") {
            let key = self.expression()?;
            return self.require("]").map(|()| key);
        }
        self.advance();
        if self.sees_reserved_word() {
            let word = self.spelling();
            let message = format!("`{word}` is a reserved word; write it as in c[\"{word}\"]");
            return Err(self.here(Error::invalid(message)));
        }
        let start = self.offset();
        let name = self.name()?;
        Ok(self.node(start, Kind::Literal(Value::String(name))))
    }

    fn primary(&mut self) -> Result<Kind> {
        let before_parenthesis = *self.peek_ahead(1) == Token::Fixed("(");
        match *self.peek() {
            Token::Fixed("(") if *self.peek_ahead(1) == Token::Fixed("SELECT") => self
                .subquery()
                .map(|select| Kind::Subquery(Reduction::Only, select)),
            Token::Fixed("(") => self.parenthesized(),
            Token::Fixed("[") => self.enclosed("[", "]", Self::expression).map(Kind::Array),
            Token::Fixed("{") => self.object(),
            Token::Fixed("EXISTS") => self.reduced(Reduction::Exists),
            Token::Fixed("ARRAY") => self.reduced(Reduction::Array),
            Token::Fixed("UDF") => self.udf(),
            Token::Name(name) if before_parenthesis => match name.to_ascii_uppercase().as_str() {
                "FIRST" => self.reduced(Reduction::First),
                "LAST" => self.reduced(Reduction::Last),
                "ALL" => self.all(),
                name => self.call(name),
            },
            _ => self.leaf(),
        }
    }

    fn leaf(&mut self) -> Result<Kind> {
        let kind = match self.peek().clone() {
            Token::Number(number) => Kind::Literal(number.into()),
            Token::String(text) => Kind::Literal(Value::String(text)),
            Token::Fixed("TRUE") => Kind::Literal(true.into()),
            Token::Fixed("FALSE") => Kind::Literal(false.into()),
            Token::Fixed("NULL") => Kind::Literal(Value::Null),
            Token::Fixed("UNDEFINED") => Kind::Literal(Value::Undefined),
            Token::Name("NaN") => Kind::Literal(f64::NAN.into()),
            Token::Name("Infinity") => Kind::Literal(f64::INFINITY.into()),
            Token::Name(name) => Kind::Name(name.into()),
            Token::Parameter(name) => self.parameter(name),
            _ => return Err(self.expected("an expression")),
        };
        self.advance();
        Ok(kind)
    }

    pub(super) fn parameter(&mut self, name: &str) -> Kind {
        let next_number = self.statement.parameters.len();
        Kind::Parameter(
            *self
                .statement
                .parameters
                .entry(name.into())
                .or_insert(next_number),
        )
    }

    fn parenthesized(&mut self) -> Result<Kind> {
        self.advance();
        let inner = self.expression()?;
        self.require(")").map(|()| inner.kind)
    }

    /// Parses a list in brackets, which may be empty.
    fn enclosed<T>(
        &mut self,
        open: &'static str,
        close: &'static str,
        part: fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.require(open)?;
        let parts = if self.sees(close) {
            Vec::new()
        } else {
            self.list(part)?
        };
        self.require(close).map(|()| parts)
    }

    fn object(&mut self) -> Result<Kind> {
        let members = self.enclosed("{", "}", |parser| {
            let name = match parser.peek() {
                Token::String(name) => Arc::clone(name),
                Token::Name(name) => Arc::from(*name),
                _ => return Err(parser.expected("a name or a string")),
            };
            parser.advance();
            parser.require(":")?;
            Ok((name, parser.expression()?))
        })?;
        self.object_of(members)
    }

    fn reduced(&mut self, reduction: Reduction) -> Result<Kind> {
        self.advance();
        Ok(Kind::Subquery(reduction, self.subquery()?))
    }

    /// `ALL` asks that no row makes the subquery's WHERE false.
    fn all(&mut self) -> Result<Kind> {
        let start = self.offset();
        self.advance();
        let mut select = self.nested(2, Self::subquery)?;
        let failing = select
            .filter
            .take()
            .map_or(Kind::Literal(false.into()), not);
        select.filter = Some(self.node(start, failing));
        // `EXISTS` counts results, and an undefined one or an aggregate is not one for each row.
        (select.form, select.output.kind) = (Form::Value, Kind::Literal(true.into()));
        Ok(not(
            self.node(start, Kind::Subquery(Reduction::Exists, select))
        ))
    }

    fn udf(&mut self) -> Result<Kind> {
        self.advance();
        self.require(".")?;
        let name = self.name()?;
        if !self.statement.udfs.contains(&name) {
            if self.statement.udfs.len() == UDFS_MAX {
                let message = format!("a query may call at most {UDFS_MAX} user-defined functions");
                return Err(self.here(Error::limit(message)));
            }
            self.statement.udfs.push(Arc::clone(&name));
        }
        Ok(Kind::Udf(name, self.enclosed("(", ")", Self::expression)?))
    }

    fn call(&mut self, name: &str) -> Result<Kind> {
        let start = self.offset();
        self.advance();
        let arguments = self.enclosed("(", ")", Self::expression)?;
        call_of(name, arguments).map_err(|error| error.at(self.text, start))
    }
}

fn call_of(name: &str, arguments: Vec<Expr>) -> Result<Kind> {
    fn exactly<const N: usize>(name: &str, arguments: Vec<Expr>) -> Result<[Expr; N]> {
        check_arity(name, &(N..=N), arguments.len())?;
        Ok((arguments.try_into()).unwrap_or_else(|_| unreachable!("the arity was checked")))
    }
    let only = |arguments| exactly(name, arguments).map(|[only]| Box::new(only));
    Ok(match (name, Aggregate::named(name)) {
        (_, Some(aggregate)) => Kind::Aggregate(aggregate, only(arguments)?),
        ("DOCUMENTID", _) => Kind::DocumentId(only(arguments)?),
        ("IIF", _) => Kind::Conditional(Box::new(exactly(name, arguments)?)),
        _ => {
            let function = functions::find(name, arguments.len())?;
            match function.search() {
                Some(_) => Kind::Call(function, arguments.into_iter().map(fold_numbers).collect()),
                None => Kind::Call(function, arguments),
            }
        }
    })
}

/// Makes one literal of an array of numbers, so that a vector is not built again for each row.
fn fold_numbers(expr: Expr) -> Expr {
    fn number(expr: &Expr) -> Option<Value> {
        match &expr.kind {
            Kind::Literal(value @ Value::Number(_)) => Some(value.clone()),
            _ => None,
        }
    }
    let numbers = match &expr.kind {
        Kind::Array(elements) => elements.iter().map(number).collect(),
        _ => None,
    };
    Expr {
        kind: numbers.map_or(expr.kind, Kind::Literal),
        span: expr.span,
    }
}
