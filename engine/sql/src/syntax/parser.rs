//! The parser's cursor and its limits. The grammar is in `clauses`, `expression` and `operand`.

use std::sync::Arc;

use super::lexer::{Token, tokenize};
use super::tree::{Expr, Kind, Span, Statement};
use crate::error::{Error, Result};

pub(crate) const TEXT_BYTES_MAX: usize = 512 * 1024;

/// Bounds the parser's recursion and the height of the tree, and so every later walk and `Drop`.
pub(crate) const DEPTH_MAX: usize = 128;

/// What the text is.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Query,
    /// A query without its SELECT clause.
    Predicate,
}

pub(crate) fn parse(text: &str, entry: Entry) -> Result<Statement> {
    if text.len() > TEXT_BYTES_MAX {
        return Err(Error::limit(format!(
            "the query text has {} bytes, and the limit is {TEXT_BYTES_MAX}; \
             pass long values as parameters",
            text.len()
        )));
    }
    let mut parser = Parser {
        text,
        tokens: tokenize(text)?,
        next: 0,
        depth: 0,
        height: 0,
        joins: 0,
        statement: Statement::default(),
    };
    match entry {
        Entry::Query => parser.query()?,
        Entry::Predicate => parser.predicate()?,
    }
    match parser.peek() {
        Token::End => Ok(parser.statement),
        _ => Err(parser.expected("the end of the query")),
    }
}

pub(super) struct Parser<'t> {
    pub(super) text: &'t str,
    tokens: Vec<(Token<'t>, Span)>,
    next: usize,
    /// How many levels enclose the cursor.
    depth: usize,
    /// The height of the tallest tree built so far at this depth.
    height: usize,
    pub(super) joins: usize,
    pub(super) statement: Statement,
}

impl<'t> Parser<'t> {
    pub(super) fn peek(&self) -> &Token<'t> {
        self.peek_ahead(0)
    }

    pub(super) fn peek_ahead(&self, tokens: usize) -> &Token<'t> {
        self.tokens
            .get(self.next + tokens)
            .map_or(&Token::End, |(token, _)| token)
    }

    pub(super) fn advance(&mut self) {
        self.next += 1;
    }

    /// The byte at which the next token begins.
    pub(super) fn offset(&self) -> usize {
        self.tokens
            .get(self.next)
            .map_or(self.text.len(), |(_, span)| span.start)
    }

    /// The span from `start` through the last token taken.
    pub(super) fn span_from(&self, start: usize) -> Span {
        let last = self
            .next
            .checked_sub(1)
            .and_then(|last| self.tokens.get(last));
        Span {
            start,
            end: last.map_or(start, |(_, span)| span.end),
        }
    }

    /// The next token as it was written.
    pub(super) fn spelling(&self) -> &'t str {
        let span = self
            .tokens
            .get(self.next)
            .map(|(_, span)| span.start..span.end);
        span.and_then(|span| self.text.get(span))
            .unwrap_or_default()
    }

    pub(super) fn sees(&self, fixed: &'static str) -> bool {
        *self.peek() == Token::Fixed(fixed)
    }

    pub(super) fn accept(&mut self, fixed: &'static str) -> bool {
        let seen = self.sees(fixed);
        self.next += usize::from(seen);
        seen
    }

    pub(super) fn require(&mut self, fixed: &'static str) -> Result<()> {
        if self.accept(fixed) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{fixed}`")))
        }
    }

    pub(super) fn accept_name(&mut self) -> Option<Arc<str>> {
        let &Token::Name(name) = self.peek() else {
            return None;
        };
        self.advance();
        Some(name.into())
    }

    pub(super) fn name(&mut self) -> Result<Arc<str>> {
        self.accept_name().ok_or_else(|| self.expected("a name"))
    }

    /// Parses one or more parts with commas between them.
    pub(super) fn list<T>(
        &mut self,
        mut part: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.accept(",") {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Points an error at the next token.
    pub(super) fn here(&self, error: Error) -> Error {
        error.at(self.text, self.offset())
    }

    pub(super) fn expected(&self, wanted: &str) -> Error {
        let spelling: String = self.spelling().chars().take(40).collect();
        let found = match self.peek() {
            Token::End => "the end of the query".to_owned(),
            _ if self.sees_reserved_word() => format!("the reserved word `{spelling}`"),
            _ => format!("`{spelling}`"),
        };
        let advice = self.advice().map(|advice| format!("; {advice}"));
        let advice = advice.unwrap_or_default();
        self.here(Error::invalid(format!(
            "expected {wanted}, found {found}{advice}"
        )))
    }

    /// What to write in place of a habit from another SQL, if the next token shows one.
    fn advice(&self) -> Option<&'static str> {
        let next = self.spelling().to_ascii_uppercase();
        let Some(previous) = self.next.checked_sub(1) else {
            return matches!(next.as_str(), "DELETE" | "UPDATE")
                .then_some("SELECT the items, and delete or patch by that query");
        };
        let previous = self.tokens.get(previous)?;
        let previous = self.text.get(previous.1.start..previous.1.end)?;
        Some(match (previous, next.as_str()) {
            ("(", "*") => "count with COUNT(1)",
            (".", "*") => "select whole items with SELECT * or SELECT VALUE c",
            ("=", "=") => "compare with a single =",
            ("(", "DISTINCT") => "aggregate over a subquery, as in FROM (SELECT DISTINCT ...)",
            (_, "LIMIT") => "write SELECT TOP n, or OFFSET 0 LIMIT n",
            (_, "IS") => "use IS_NULL(...) or IS_DEFINED(...)",
            (_, "HAVING") => {
                "filter groups around a subquery: FROM (SELECT ... GROUP BY ...) g WHERE ..."
            }
            _ => return None,
        })
    }

    pub(super) fn sees_reserved_word(&self) -> bool {
        matches!(self.peek(), Token::Fixed(word) if word.starts_with(char::is_alphabetic))
    }

    /// Parses something that lies `levels` below the cursor.
    pub(super) fn nested<T>(
        &mut self,
        levels: usize,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let siblings_height = std::mem::take(&mut self.height);
        self.depth += levels;
        self.check_depth()?;
        let parsed = parse(self);
        self.depth -= levels;
        self.height = siblings_height.max(self.height + levels);
        parsed
    }

    /// Notes that what was parsed so far gets a new parent, as in a chain like `a + b + c`.
    pub(super) fn grow(&mut self) -> Result<()> {
        self.height += 1;
        self.check_depth()
    }

    fn check_depth(&self) -> Result<()> {
        if self.depth + self.height <= DEPTH_MAX {
            return Ok(());
        }
        Err(self.here(Error::limit(format!(
            "the query nests or chains operators more than {DEPTH_MAX} levels deep; simplify it"
        ))))
    }

    /// A node that began at `start` and ends with the last token taken.
    pub(super) fn node(&self, start: usize, kind: Kind) -> Expr {
        Expr {
            kind,
            span: self.span_from(start),
        }
    }
}
