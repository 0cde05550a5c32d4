//! A bounded view of the text that lies ahead.

use std::fmt;
use std::io::{self, Read};

use memchr::{memchr_iter, memchr2, memrchr};

/// A source of bytes that another thread may read.
pub(crate) type Source = Box<dyn Read + Send>;

/// A place in the input. Both count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub(super) line: u64,
    pub(super) column: usize,
}

impl Position {
    /// The place just after `text`, which begins here.
    pub(super) fn after(self, text: &[u8]) -> Self {
        let line = self.line + memchr_iter(b'\n', text).count() as u64;
        let column = memrchr(b'\n', text).map_or(self.column + text.len(), |at| text.len() - at);
        Self { line, column }
    }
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
    /// Why the input ended early. It is held back until the text before it has been used.
    pub(super) failure: Option<io::Error>,
    ahead_bytes_min: usize,
    buffer: Vec<u8>,
    start: usize,
    /// How much of what is ahead is known to hold no line break, so that it is searched only once.
    line_bytes_min: usize,
    pub(super) position: Position,
}

impl Window {
    pub(super) fn new(source: Source, ahead_bytes_min: usize) -> Self {
        let mut window = Self {
            source: Some(source),
            failure: None,
            ahead_bytes_min,
            buffer: Vec::new(),
            start: 0,
            line_bytes_min: 0,
            position: Position { line: 1, column: 1 },
        };
        window.fill();
        window
    }

    pub(super) fn ahead(&self) -> &[u8] {
        self.buffer.split_at(self.start).1
    }

    /// What is ahead, split at the end of the current line.
    pub(super) fn split_line(&mut self) -> (&[u8], &[u8]) {
        self.line_bytes_min += first_line(self.ahead().split_at(self.line_bytes_min).1).len();
        self.ahead().split_at(self.line_bytes_min)
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.position = self.position.after(self.ahead().split_at(bytes).0);
        self.start += bytes;
        self.line_bytes_min = self.line_bytes_min.saturating_sub(bytes);
        self.fill();
    }

    /// Moves past the bytes that `belongs` accepts, however many they are. They are added to `text`,
    /// which becomes `None` if it grows longer than the window.
    pub(super) fn take_while(
        &mut self,
        text: &mut Option<Vec<u8>>,
        mut belongs: impl FnMut(u8) -> bool,
    ) {
        while !self.ahead().is_empty() {
            let ahead = self.ahead();
            let end = ahead.iter().position(|byte| !belongs(*byte));
            let (taken, _) = ahead.split_at(end.unwrap_or(ahead.len()));
            text.take_if(|text| text.len() + taken.len() > self.ahead_bytes_min);
            text.iter_mut().for_each(|text| text.extend(taken));
            self.advance(taken.len());
            if end.is_some() {
                return;
            }
        }
    }

    /// Moves past whitespace and commas, and the byte-order marks of files that were joined.
    pub(super) fn next_token(&mut self) -> Option<u8> {
        loop {
            self.take_while(&mut None, |byte| byte.is_ascii_whitespace() || byte == b',');
            match self.ahead() {
                [0xEF, 0xBB, 0xBF, ..] => self.advance(3),
                ahead => return ahead.first().copied(),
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

pub(super) fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(super) fn first_line(text: &[u8]) -> &[u8] {
    memchr2(b'\n', b'\r', text).map_or(text, |end| text.split_at(end).0)
}
