//! A bounded view of the text that lies ahead.

use std::fmt;
use std::io::{self, Read};

use memchr::{memchr_iter, memrchr};

use super::Source;

/// A place in the input. Both count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) line: u64,
    pub(crate) column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// Always shows at least `ahead_bytes_min`, or all that is left.
pub(super) struct Window {
    /// `None` once it has ended or failed.
    source: Option<Source>,
    /// Held back until the text that came before it has been used.
    failure: Option<io::Error>,
    ahead_bytes_min: usize,
    buffer: Vec<u8>,
    start: usize,
    position: Position,
    indent: usize,
}

impl Window {
    pub(super) fn new(source: Source, ahead_bytes_min: usize) -> Self {
        let mut window = Self {
            source: Some(source),
            failure: None,
            ahead_bytes_min,
            buffer: Vec::new(),
            start: 0,
            position: Position { line: 1, column: 1 },
            indent: 0,
        };
        window.fill();
        window
    }

    pub(super) fn ahead(&self) -> &[u8] {
        self.buffer.get(self.start..).unwrap_or_default()
    }

    /// Whether the input ends where [`ahead`](Self::ahead) does.
    pub(super) fn shows_the_end(&self) -> bool {
        self.source.is_none()
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// How much whitespace the current line begins with.
    pub(super) fn indent(&self) -> usize {
        self.indent
    }

    /// Why the input ended early, if it did.
    pub(super) fn take_failure(&mut self) -> Option<io::Error> {
        self.failure.take()
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        let passed = self.buffer.get(self.start..self.start + bytes);
        let mut passed = passed.unwrap_or_default();
        if let Some(last_break) = memrchr(b'\n', passed) {
            self.position.line += memchr_iter(b'\n', passed).count() as u64;
            (self.position.column, self.indent) = (1, 0);
            (_, passed) = passed.split_at(last_break + 1);
        }
        if self.position.column == self.indent + 1 {
            self.indent += passed.len() - passed.trim_ascii_start().len();
        }
        self.position.column += passed.len();
        self.start += bytes;
        self.fill();
    }

    /// Moves past whitespace and commas, and the byte-order marks of files that were joined.
    pub(super) fn next_token(&mut self) -> Option<u8> {
        loop {
            let is_gap = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b',';
            match (self.ahead().iter().take_while(is_gap).count(), self.ahead()) {
                (0, [0xEF, 0xBB, 0xBF, ..]) => self.advance(3),
                (0, ahead) => return ahead.first().copied(),
                (gap, _) => self.advance(gap),
            }
        }
    }

    fn fill(&mut self) {
        let is_short = self.ahead().len() < self.ahead_bytes_min;
        let Some(source) = self.source.as_mut().filter(|_| is_short) else {
            return;
        };
        self.buffer.drain(..self.start);
        self.start = 0;
        let room = 2 * self.ahead_bytes_min - self.buffer.len();
        self.buffer.reserve_exact(room);
        match source.take(room as u64).read_to_end(&mut self.buffer) {
            Ok(read) if read == room => {}
            ended => (self.source, self.failure) = (None, ended.err()),
        }
    }
}
