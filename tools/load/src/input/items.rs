//! Splits a stream of JSON into items, in fixed memory.

use anyhow::{Result, anyhow, bail, ensure};
use lumbung_json::{Error, Kind, Node};

use super::brackets::Brackets;
use super::window::{Position, Source, Window, first_line, is_line_break};
use super::wrapper::{self, DOCUMENTS};

/// The most text that one value may take, indentation included.
pub const VALUE_BYTES_MAX: usize = 8 << 20;
const QUOTED_BYTES_MAX: usize = 16;
const NOT_TEXT: &str = "the text has NUL bytes; save it as UTF-8, or as UTF-16 with a byte-order \
                        mark, and compress it only with gzip";

/// One item's place in the input.
#[derive(Debug)]
pub struct Entry {
    /// Counts from 1.
    pub number: u64,
    /// Where it begins.
    pub position: Position,
    /// The text as it stands there; empty if it was too long to hold.
    pub text: Vec<u8>,
    /// Why the text is not one JSON value.
    pub(crate) syntax_error: Option<String>,
}

/// What the objects outside arrays have shown of the file's form so far.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Unknown,
    /// Each took one line.
    Lines,
    /// As `Lines`, and one was broken. From then on only a line is parsed at a time: cut lines can
    /// read as one ever deeper value, which would be parsed again from each of them.
    BrokenLines,
    /// One took several lines, so a line's end says nothing about an item's.
    Free,
}

/// The items of arrays, JSON Lines, concatenated objects and REST responses, in order.
///
/// A broken item is an entry like any other. An error means that no more can be read.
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
    layout: Layout,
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
            layout: Layout::Unknown,
            count: 0,
        }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Entry>> {
        while let Some(token) = self.window.next_token() {
            let is_first_value = std::mem::take(&mut self.is_first_value);
            let here = self.window.position;
            match token {
                b']' if self.in_array => self.in_array = false,
                _ if self.in_array => return self.entry().map(Some),
                b'}' if self.found_array && self.depth > 0 => self.depth -= 1,
                b'}' if self.depth > 0 => bail!(
                    "the object that ends at {here} has no array where --array points; names are \
                     case-sensitive"
                ),
                _ if self.depth > 0 => {
                    self.member()?;
                    continue;
                }
                b'{' if self.array_path.is_some() || wrapper::is_envelope(self.value()) => {
                    (self.depth, self.found_array) = (1, false);
                }
                _ if self.array_path.is_some() => {
                    bail!("--array needs an object, but {here} has none")
                }
                b'[' => self.in_array = true,
                b'{' if is_first_value => return self.first_object().map(Some),
                // Lines of a binary file would be rejected by the thousand, and a few pass for items.
                _ if is_first_value
                    && self.window.ahead().iter().take(4096).any(|byte| *byte == 0) =>
                {
                    bail!(NOT_TEXT)
                }
                _ if is_first_value && is_csv(self.window.ahead()) => {
                    bail!("this looks like CSV, which is not read; convert it to JSON first")
                }
                _ => return self.entry().map(Some),
            }
            self.window.advance(1);
        }
        self.check_end(self.in_array || self.depth > 0)?;
        Ok(None)
    }

    fn check_end(&mut self, is_open: bool) -> Result<()> {
        let here = self.window.position;
        if let Some(failure) = self.window.failure.take() {
            return Err(anyhow!(failure).context(format!("reading stopped at {here}")));
        }
        ensure!(
            !is_open,
            "the text ends at {here} with a bracket still open; it may have been cut short"
        );
        Ok(())
    }

    /// The value that lies ahead.
    fn value(&mut self) -> Node<'_> {
        if self.layout == Layout::BrokenLines && self.is_json_line() {
            return Node::new(self.window.split_line().0);
        }
        Node::new(self.window.ahead())
    }

    /// Whether the value ahead is meant to end on its line, so that the next line is another item.
    fn is_json_line(&mut self) -> bool {
        if self.in_array || self.depth > 0 {
            return false;
        }
        let (line, rest) = self.window.split_line();
        match self.layout {
            _ if !line.starts_with(b"{") && member_name(line).is_none() => true,
            Layout::Free => false,
            Layout::Lines | Layout::BrokenLines if line.trim_ascii_end() != b"{" => true,
            // The next line must begin another object, and not be an element of an array in this one.
            _ => {
                let next = first_line(rest.trim_ascii_start()).trim_ascii_end();
                let is_inner = Node::new(next)
                    .bytes()
                    .is_ok_and(|object| object.end < next.len());
                next.is_empty() || (next.starts_with(b"{") && next.len() > 1 && !is_inner)
            }
        }
    }

    fn first_object(&mut self) -> Result<Entry> {
        let wrapped = wrapper::array_path(self.value());
        let entry = self.entry()?;
        match wrapped {
            Some(path) if self.window.next_token().is_none() => bail!(
                "this is one object without an id that wraps an array, which is ambiguous; pass \
                 --array {path:?} to import the array's elements, or give the object an id to \
                 import it as one item"
            ),
            _ => Ok(entry),
        }
    }

    /// Enters the next member of an object around the array if it leads there, or else skips it.
    fn member(&mut self) -> Result<()> {
        let start = self.window.position;
        let Some((name, bytes)) = member_name(self.window.ahead()) else {
            bail!("invalid JSON at {start}: expected the name of a member");
        };
        let (wanted, is_last) = match &self.array_path {
            Some(path) => (
                path.get(self.depth - 1) == Some(&name),
                self.depth == path.len(),
            ),
            None => (name == DOCUMENTS, true),
        };
        ensure!(
            wanted || self.array_path.is_some() || wrapper::belongs_to_envelope(&name),
            "the object was read as a REST response, but has {name:?} at {start}; if its \
             documents are the items, pass --array /Documents"
        );
        self.window.advance(bytes);
        match self.window.next_token() {
            Some(b'[') if wanted && is_last => (self.in_array, self.found_array) = (true, true),
            Some(b'{') if wanted && !is_last => self.depth += 1,
            _ => {
                match self.value().bytes() {
                    Ok(value) => self.window.advance(value.end),
                    Err(_) => match self.skip_broken()? {
                        (Some(_), reason) => bail!(reason),
                        (None, _too_long) => {}
                    },
                }
                return Ok(());
            }
        }
        self.window.advance(1);
        Ok(())
    }

    fn entry(&mut self) -> Result<Entry> {
        let (position, value) = (self.window.position, self.value());
        let (kind, bytes) = (value.kind(), value.bytes());
        let whole = bytes.map(|value| self.window.ahead().split_at(value.end));
        let (text, syntax_error) = match whole {
            Ok((text, rest)) if !goes_on(text, rest, self.in_array) => {
                let text = text.to_vec();
                self.window.advance(text.len());
                (text, None)
            }
            _ => {
                let (text, reason) = self.skip_broken()?;
                let reason = format!("{reason} (skipped to {})", self.window.position);
                (text.unwrap_or_default(), Some(reason))
            }
        };
        if kind == Kind::Object && !self.in_array {
            self.layout = match self.layout {
                _ if self.window.position.line > position.line => Layout::Free,
                Layout::Unknown | Layout::Lines if syntax_error.is_some() => Layout::BrokenLines,
                Layout::Unknown => Layout::Lines,
                known => known,
            };
        }
        self.count += 1;
        Ok(Entry {
            number: self.count,
            position,
            text,
            syntax_error,
        })
    }

    /// Moves past a value that does not parse: to where its brackets balance, or else to the end of
    /// its line in JSON Lines. Any other end would be a guess, which could swallow its neighbours or
    /// pass its inner objects off as items. Returns its text, unless too long, and what is wrong.
    fn skip_broken(&mut self) -> Result<(Option<Vec<u8>>, String)> {
        let (start, is_line) = (self.window.position, self.is_json_line());
        let is_stray_line = is_line && self.value().kind() != Kind::Object;
        let (mut text, mut brackets) = (Some(Vec::new()), Brackets::default());
        let is_on_line = |byte| !is_line_break(byte);
        if !is_stray_line {
            let belongs = |byte| (!is_line || is_on_line(byte)) && brackets.accepts(byte);
            self.window.take_while(&mut text, belongs);
        }
        let has_end = brackets.are_balanced()
            && !(text.as_ref())
                .is_some_and(|text| goes_on(text, self.window.ahead(), self.in_array));
        if is_line && !has_end {
            self.window.take_while(&mut text, is_on_line);
        }
        let reason = match &text {
            Some(text) => describe(text, start),
            None => format!("the item takes over {VALUE_BYTES_MAX} bytes; split it up"),
        };
        if !(has_end || is_line) {
            let stop = format!(
                "stopped at the value that begins at {start}, whose brackets do not balance; \
                 nothing after it was read"
            );
            let at_end = self.window.ahead().is_empty() && !brackets.are_balanced();
            let cause = at_end.then(|| self.check_end(true).err()).flatten();
            return Err(cause.unwrap_or_else(|| anyhow!(reason)).context(stop));
        }
        Ok((text, reason))
    }
}

/// Whether the text begins with a row of column names, and not with a stray line before JSON.
fn is_csv(text: &[u8]) -> bool {
    let mut lines = (text.split(|byte| is_line_break(*byte)))
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty());
    let has_columns = |line: &[u8]| {
        line.iter().any(|byte| b",;\t".contains(byte))
            && !line.starts_with(b"{")
            && member_name(line).is_none()
    };
    lines.next().is_some_and(has_columns)
        && lines
            .take(8)
            .all(|line| !line.starts_with(b"{") && !line.starts_with(b"["))
}

/// Reads `"name":`, and returns the name and the bytes that this takes.
fn member_name(text: &[u8]) -> Option<(String, usize)> {
    let name = text.starts_with(b"\"").then(|| Node::new(text))?;
    let (_, rest) = text.split_at(name.bytes().ok()?.end);
    let value = rest.trim_ascii_start().strip_prefix(b":")?;
    Some((
        name.to_value().ok()?.as_str()?.into(),
        text.len() - value.len(),
    ))
}

/// Whether `rest` continues the value before it. For an object, that shows one brace too many.
fn goes_on(value: &[u8], rest: &[u8], in_array: bool) -> bool {
    // In JSON Lines the next line is judged by itself, since it may have lost its start.
    let past_lines = in_array || first_line(value).len() < value.len();
    let is_gap = |byte: &&u8| b" \t".contains(byte) || (past_lines && is_line_break(**byte));
    let skip = |text: &[u8]| text.iter().take_while(is_gap).count();
    match rest.split_at(skip(rest)).1 {
        [b'}' | b':', ..] => true,
        [b',', after @ ..] => member_name(after.split_at(skip(after)).1).is_some(),
        [] | [b']' | b'\n' | b'\r', ..] => false,
        next => !value.starts_with(b"{") || member_name(next).is_some(),
    }
}

/// Says what is wrong with `text`, which begins at `start`, and quotes what stands there.
fn describe(text: &[u8], start: Position) -> String {
    let (offset, reason) = match Node::new(text).bytes() {
        _ if text.contains(&0) => return NOT_TEXT.into(),
        Ok(value) => (value.end, "text follows the end of the value".into()),
        Err(Error::Syntax { offset, reason }) => (offset.min(text.len()), reason),
        Err(other) => return other.to_string(),
    };
    let (before, found) = text.split_at(offset);
    let found = String::from_utf8_lossy(first_line(found.get(..QUOTED_BYTES_MAX).unwrap_or(found)));
    let message = format!("invalid JSON at {}: {reason}", start.after(before));
    match found.trim_end() {
        "" => message,
        found => format!("{message}, at '{found}'"),
    }
}
