//! Parses a filter by recursive descent.
//!
//! ```text
//! any        = all { "or" all }
//! all        = condition { "and" condition }
//! condition  = "not" condition | "(" any ")" | operand [ operator operand ]
//! ```

use super::lexer::{Token, first_token};
use super::tree::{Filter, Operator};
use crate::error::{Result, TableError, excerpt};
use crate::model::Value;

/// Of parentheses and `not`. Each level may take two of the 128 that a logical plan has.
const DEPTH_MAX: usize = 56;
const COMPARISONS_MAX: usize = 1024;

/// An empty text lets everything pass.
pub(crate) fn parse(text: &str) -> Result<Filter> {
    let mut parser = Parser {
        token: Token::End,
        from_token: text,
        rest: text,
        comparisons: 0,
    };
    parser.advance()?;
    if parser.token == Token::End {
        return Ok(Filter::constant(true));
    }
    let filter = parser.any(0)?;
    match parser.token {
        Token::End => Ok(filter),
        _ => Err(parser.expected("an operator, or the end")),
    }
}

struct Parser<'a> {
    token: Token<'a>,
    /// The text from that token on, and the text behind it.
    from_token: &'a str,
    rest: &'a str,
    comparisons: usize,
}

enum Operand<'a> {
    Property(&'a str),
    Literal(Value),
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Filter> {
        let mut filter = self.all(depth)?;
        while self.take(&Token::Word("or"))? {
            filter = filter.or(self.all(depth)?);
        }
        Ok(filter)
    }

    fn all(&mut self, depth: usize) -> Result<Filter> {
        let mut filter = self.condition(depth)?;
        while self.take(&Token::Word("and"))? {
            filter = filter.and(self.condition(depth)?);
        }
        Ok(filter)
    }

    fn condition(&mut self, depth: usize) -> Result<Filter> {
        if depth > DEPTH_MAX {
            let message = format!("the filter nests more than {DEPTH_MAX} levels deep");
            return Err(TableError::invalid(message));
        }
        if self.take(&Token::Word("not"))? {
            return Ok(Filter::Not(Box::new(self.condition(depth + 1)?)));
        }
        if !self.take(&Token::Open)? {
            return self.comparison();
        }
        let inner = self.any(depth + 1)?;
        match self.take(&Token::Close)? {
            true => Ok(inner),
            false => Err(self.expected("an operator, or a closing parenthesis")),
        }
    }

    fn comparison(&mut self) -> Result<Filter> {
        self.comparisons += 1;
        if self.comparisons > COMPARISONS_MAX {
            let message = format!("the filter has more than {COMPARISONS_MAX} comparisons");
            return Err(TableError::invalid(message));
        }
        let left = self.operand()?;
        let (operator, right) = match (self.operator(), &left) {
            (Some(operator), _) => (operator, self.advance().and_then(|()| self.operand())?),
            (None, Operand::Property(_) | Operand::Literal(Value::Boolean(_))) => {
                (Operator::Eq, Operand::Literal(Value::Boolean(true)))
            }
            (None, Operand::Literal(_)) => return Err(self.expected("eq, ne, lt, le, gt or ge")),
        };
        match (left, right) {
            (Operand::Property(name), Operand::Literal(value)) => {
                Ok(Filter::test(name, operator, value))
            }
            (Operand::Literal(value), Operand::Property(name)) => {
                Ok(Filter::test(name, operator.mirrored(), value))
            }
            (Operand::Literal(left), Operand::Literal(right)) => {
                Ok(Filter::constant(operator.holds(&left, &right)))
            }
            (Operand::Property(left), Operand::Property(right)) => {
                Err(TableError::invalid(format_args!(
                    "the filter compares the properties {:?} and {:?}; one side must be a value, and a string needs single quotes",
                    excerpt(left),
                    excerpt(right)
                )))
            }
        }
    }

    fn operator(&self) -> Option<Operator> {
        Some(match self.token {
            Token::Word("eq") => Operator::Eq,
            Token::Word("ne") => Operator::Ne,
            Token::Word("lt") => Operator::Lt,
            Token::Word("le") => Operator::Le,
            Token::Word("gt") => Operator::Gt,
            Token::Word("ge") => Operator::Ge,
            _ => return None,
        })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let operand = match &self.token {
            Token::Word("null") => return Err(self.expected("a value that is not null")),
            Token::Word("and" | "or" | "not") | Token::Open | Token::Close | Token::End => {
                return Err(self.expected("a property or a value"));
            }
            Token::Word(_) if self.rest.starts_with('(') => {
                return Err(TableError::unsupported("functions in a filter"));
            }
            Token::Word(name) => Operand::Property(name),
            Token::Literal(value) => Operand::Literal(value.clone()),
        };
        self.advance().map(|()| operand)
    }

    /// Passes over the token if it is this one.
    fn take(&mut self, token: &Token<'_>) -> Result<bool> {
        match self.token == *token {
            true => self.advance().map(|()| true),
            false => Ok(false),
        }
    }

    fn advance(&mut self) -> Result<()> {
        self.from_token = self.rest.trim_start();
        (self.token, self.rest) =
            first_token(self.from_token).map_err(|what| self.expected(what))?;
        Ok(())
    }

    fn expected(&self, what: &str) -> TableError {
        TableError::invalid(match excerpt(self.from_token) {
            "" => format!("the filter ends where it needs {what}"),
            found => format!("the filter needs {what} at {found:?}"),
        })
    }
}

#[cfg(test)]
mod tests;
