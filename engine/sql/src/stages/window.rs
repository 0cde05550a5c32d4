//! TOP and OFFSET LIMIT.

use crate::error::{Error, Result};
use crate::item::NO_ITEM;
use crate::run::Run;
use crate::syntax::tree::Expr;

/// Which results to return. It counts down as they pass, so a paging token can carry it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// How many results are still to be skipped.
    pub skip: u64,
    /// How many may be returned after those, if that is limited.
    pub take: Option<u64>,
}

impl Window {
    /// Counts one result, and says whether to return it.
    pub fn admit(&mut self) -> bool {
        if self.is_closed() {
            return false;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        self.take = self.take.map(|take| take - 1);
        true
    }

    /// Whether no further result will be returned.
    pub fn is_closed(&self) -> bool {
        self.take == Some(0)
    }

    /// How many more results it takes to close the window, skipped ones included.
    pub(crate) fn results_needed(&self) -> Option<u64> {
        self.take.map(|take| take.saturating_add(self.skip))
    }
}

impl Run<'_> {
    /// The query's TOP, or its OFFSET and LIMIT.
    pub fn window(&mut self) -> Result<Window> {
        let statement = &self.program.statement;
        Ok(match (&statement.top, &statement.offset_limit) {
            (Some(top), _) => Window {
                skip: 0,
                take: Some(self.count(top)?),
            },
            (_, Some((offset, limit))) => Window {
                skip: self.count(offset)?,
                take: Some(self.count(limit)?),
            },
            _ => Window::default(),
        })
    }

    fn count(&mut self, expr: &Expr) -> Result<u64> {
        let count = self
            .eval(expr, NO_ITEM)?
            .as_i64()
            .and_then(|count| count.try_into().ok());
        let message = "TOP, OFFSET and LIMIT need a whole number that is not negative";
        count.ok_or_else(|| self.program.blame(expr, Error::invalid(message)))
    }
}
