//! Splits a stream of JSON into items, in fixed memory.

use anyhow::{Result, anyhow, bail, ensure};

use super::window::{Position, Window};
use super::{Source, VALUE_BYTES_MAX, peek, recover};

const QUOTED_BYTES_MAX: usize = 16;

/// One item's place in the input.
#[derive(Debug)]
pub(crate) struct Entry {
    /// Counts from 1.
    pub(crate) number: u64,
    pub(crate) position: Position,
    /// The text as it stands there; empty if it was too long to hold.
    pub(crate) text: Vec<u8>,
    /// Why the text is not one JSON value.
    pub(crate) fault: Option<String>,
}

/// The items of arrays, JSON Lines, concatenated objects and REST responses, in order.
///
/// A faulty item is an entry like any other. An error means that no more can be read.
pub(crate) struct Items {
    window: Window,
    /// The members that lead to the array, if the user named them.
    array_path: Option<Vec<String>>,
    /// How many objects around the array are open.
    depth: usize,
    /// Whether the outermost of those objects has shown its array.
    found_array: bool,
    in_array: bool,
    is_first_value: bool,
    count: u64,
}

impl Items {
    /// `array_path` is a JSON Pointer to the array of items in each top-level object.
    pub(crate) fn new(source: Source, array_path: Option<&str>) -> Self {
        Self::with_lookahead(source, array_path, VALUE_BYTES_MAX)
    }

    pub(super) fn with_lookahead(source: Source, array_path: Option<&str>, bytes: usize) -> Self {
        let names = |path: &str| {
            let names = path.strip_prefix('/').unwrap_or(path).split('/');
            let unescape = |name: &str| name.replace("~1", "/").replace("~0", "~");
            names.map(unescape).collect()
        };
        Self {
            window: Window::new(source, bytes),
            array_path: array_path.map(names),
            depth: 0,
            found_array: false,
            in_array: false,
            is_first_value: true,
            count: 0,
        }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Entry>> {
        while let Some(token) = self.window.next_token() {
            let is_first_value = std::mem::take(&mut self.is_first_value);
            match token {
                b']' if self.in_array => {
                    self.in_array = false;
                    self.window.advance(1);
                }
                _ if self.in_array => return Ok(Some(self.entry())),
                b'}' if self.depth > 0 => self.leave_object()?,
                _ if self.depth > 0 => self.member()?,
                b'{' if self.array_path.is_some() || peek::is_envelope(self.window.ahead()) => {
                    (self.depth, self.found_array) = (1, false);
                    self.window.advance(1);
                }
                _ if self.array_path.is_some() => {
                    bail!("--array needs an object, but {} has none", self.here())
                }
                b'[' => {
                    self.in_array = true;
                    self.window.advance(1);
                }
                b'{' if is_first_value => return self.first_object().map(Some),
                _ => return Ok(Some(self.entry())),
            }
        }
        if let Some(failure) = self.window.take_failure() {
            return Err(anyhow!(failure).context(format!("reading stopped at {}", self.here())));
        }
        ensure!(
            !self.in_array && self.depth == 0,
            "the text ends at {} with a bracket still open; it may have been cut short",
            self.here()
        );
        Ok(None)
    }

    fn here(&self) -> Position {
        self.window.position()
    }

    fn first_object(&mut self) -> Result<Entry> {
        let wrapped = peek::wrapped_array(self.window.ahead());
        let entry = self.entry();
        match wrapped {
            Some(path) if self.window.next_token().is_none() => bail!(
                "this is one object without an id that wraps an array, which is ambiguous; pass \
                 --array {path:?} to import the array's elements, or give the object an id to \
                 import it as one item"
            ),
            _ => Ok(entry),
        }
    }

    fn leave_object(&mut self) -> Result<()> {
        ensure!(
            self.found_array,
            "the object that ends at {} has no array where --array points; names are \
             case-sensitive",
            self.here()
        );
        self.depth -= 1;
        self.window.advance(1);
        Ok(())
    }

    /// Enters the next member of an object around the array if it leads there, or else skips it.
    fn member(&mut self) -> Result<()> {
        let (start, ahead) = (self.here(), self.window.ahead());
        let Some((name, value)) = peek::member(ahead) else {
            bail!("invalid JSON at {start}: expected the name of a member");
        };
        let (wanted, is_last) = match &self.array_path {
            Some(path) => (
                path.get(self.depth - 1) == Some(&name),
                self.depth == path.len(),
            ),
            None => (name == peek::DOCUMENTS, true),
        };
        ensure!(
            wanted || self.array_path.is_some() || peek::belongs_to_envelope(&name),
            "the object was read as a REST response, but has {name:?} at {start}; if its \
             documents are the items, pass --array /Documents"
        );
        self.window.advance(ahead.len() - value.len());
        match self.window.next_token() {
            Some(b'[') if wanted && is_last => (self.in_array, self.found_array) = (true, true),
            Some(b'{') if wanted && !is_last => self.depth += 1,
            _ => return self.skip_value(),
        }
        self.window.advance(1);
        Ok(())
    }

    fn skip_value(&mut self) -> Result<()> {
        let ahead = self.window.ahead();
        match peek::after_value(ahead) {
            Ok(rest) => self.window.advance(ahead.len() - rest.len()),
            Err(error) if error.is_eof() => recover::skip_valid(&mut self.window),
            Err(error) => bail!(syntax_fault(&error, ahead, self.here())),
        }
        Ok(())
    }

    fn entry(&mut self) -> Entry {
        let (position, ahead) = (self.here(), self.window.ahead());
        let (text, fault) = match peek::after_value(ahead) {
            Ok(rest) if !peek::continues_object(rest) => {
                let text = ahead.split_at(ahead.len() - rest.len()).0.to_vec();
                self.window.advance(text.len());
                (text, None)
            }
            result => {
                let (text, fault) = self.faulty(result.err());
                (text, Some(fault))
            }
        };
        self.count += 1;
        Entry {
            number: self.count,
            position,
            text,
            fault,
        }
    }

    fn faulty(&mut self, error: Option<serde_json::Error>) -> (Vec<u8>, String) {
        let start = self.here();
        let may_be_valid = error.as_ref().is_some_and(serde_json::Error::is_eof);
        let text = recover::skip(&mut self.window, self.in_array, may_be_valid);
        // Judged alone, so that a cut item is not blamed for the text that follows it.
        let own_error = text.as_deref().map(peek::after_value).and_then(Result::err);
        let cause = match (own_error.or(error), &text) {
            (_, None) if may_be_valid => {
                format!("the item takes over {VALUE_BYTES_MAX} bytes; split it into smaller items")
            }
            (_, Some(text)) if text.contains(&0) => {
                "the text has NUL bytes; save it as UTF-8, or as UTF-16 with a byte-order mark"
                    .into()
            }
            (Some(error), text) => syntax_fault(&error, text.as_deref().unwrap_or_default(), start),
            (None, _) => "invalid JSON: text follows the end of the value".into(),
        };
        let fault = format!("{cause} (skipped to {})", self.here());
        (text.unwrap_or_default(), fault)
    }
}

/// Words an error in `text`, which begins at `start`, and quotes what stands there.
fn syntax_fault(error: &serde_json::Error, text: &[u8], start: Position) -> String {
    let position = Position {
        line: start.line + error.line().saturating_sub(1) as u64,
        column: error.column()
            + if error.line() > 1 {
                0
            } else {
                start.column - 1
            },
    };
    let message = error.to_string();
    let reason = message.split(" at line ").next().unwrap_or_default();
    let line = text
        .split(|&byte| byte == b'\n')
        .nth(error.line().saturating_sub(1));
    let found = line.and_then(|line| line.get(error.column().checked_sub(1)?..));
    match found.filter(|found| !error.is_eof() && !found.is_empty()) {
        Some(found) => {
            let found = String::from_utf8_lossy(found.get(..QUOTED_BYTES_MAX).unwrap_or(found));
            format!(
                "invalid JSON at {position}: {reason}, at '{}'",
                found.trim_end()
            )
        }
        None => format!("invalid JSON at {position}: {reason}"),
    }
}
