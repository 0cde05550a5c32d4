//! Finds the end of an item that is broken or too long to see whole.
//!
//! Ending too late would swallow the item's neighbours, and ending too early would pass off its
//! inner objects as items. So balanced brackets are trusted first. Where they do not balance, the
//! next item is taken to be the first `{` that begins a line no further in than this item's, or
//! that stands where a member's name belongs.

use super::window::Window;

/// Moves past the item, and returns its text unless that was too long to hold.
///
/// `may_be_valid` says that no syntax error is in sight.
pub(super) fn skip(window: &mut Window, in_array: bool, may_be_valid: bool) -> Option<Vec<u8>> {
    let mut scan = Scan::new(window.indent(), in_array);
    let mut dropped = 0;
    let end = loop {
        let ahead = window.ahead();
        let mut bytes = (dropped..).zip(ahead);
        if let Some(end) = bytes.find_map(|(at, &byte)| scan.step(at, byte)) {
            break end;
        }
        // Only within an array can a cut item make its neighbours look like valid content.
        if may_be_valid && !in_array && !window.shows_the_end() {
            scan.next_item = None;
        }
        match scan.closed.or(scan.next_item) {
            Some(end) => break end,
            None if window.shows_the_end() => break dropped + ahead.len(),
            None => {
                dropped += ahead.len();
                window.advance(ahead.len());
            }
        }
    };
    let length = end.saturating_sub(dropped);
    let text = window.ahead().get(..length).filter(|_| dropped == 0);
    let text = text.map(|text| text.trim_ascii_end().to_vec());
    window.advance(length);
    text
}

/// Moves past an object or array that is no item and too long to see whole.
pub(super) fn skip_valid(window: &mut Window) {
    let mut scan = Scan::new(0, false);
    while scan.closed.is_none() && !window.ahead().is_empty() {
        let ahead = window.ahead();
        let closes = |(at, &byte)| scan.step(at, byte).is_none() && scan.closed.is_some();
        let last = ahead.iter().enumerate().position(closes);
        window.advance(last.map_or(ahead.len(), |last| last + 1));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    /// In a word such as `NaN`, which stands for an array's element.
    Word,
    Between,
    String,
    Escape,
    /// The brackets make no sense, so only the layout is left to go by.
    Lost,
}

struct Scan {
    item_indent: usize,
    in_array: bool,
    state: State,
    depth: usize,
    /// A bit for each of the innermost open brackets, set for an object's.
    objects: u128,
    /// The last byte that was not whitespace.
    previous: u8,
    /// How far in the line has come, until its first token.
    indent: Option<usize>,
    /// Where the brackets balanced.
    closed: Option<usize>,
    /// The first place where the next item could begin.
    next_item: Option<usize>,
}

impl Scan {
    fn new(item_indent: usize, in_array: bool) -> Self {
        Self {
            item_indent,
            in_array,
            state: State::Start,
            depth: 0,
            objects: 0,
            previous: 0,
            indent: None,
            closed: None,
            next_item: None,
        }
    }

    /// Takes the byte at offset `at`, and returns the item's length once that is known.
    fn step(&mut self, at: usize, byte: u8) -> Option<usize> {
        if matches!(byte, b'\n' | b'\r') {
            self.indent = Some(0);
            // No string holds a line break: its quote is missing, or the line was cut.
            match self.state {
                State::String | State::Escape => self.state = State::Lost,
                State::Word => return Some(at),
                _ => {}
            }
            return self.next_item.filter(|_| self.state == State::Lost);
        }
        if byte.is_ascii_whitespace() {
            self.indent = self.indent.map(|indent| indent + 1);
            return None;
        }
        let indent = self.indent.take();
        // One more allows for a first item that shares its line with the array's bracket.
        let is_outer = indent.is_some_and(|indent| indent <= self.item_indent + 1);
        if let Some(closed) = self.closed {
            match byte {
                b',' => return None,
                b'"' | b'}' if !is_outer => (self.closed, self.state) = (None, State::Lost),
                _ => return Some(closed),
            }
        }
        let ends_array = self.in_array && indent.is_some_and(|at| at < self.item_indent.max(1));
        let end = match (self.state, byte) {
            (State::Lost, b'{') if is_outer => Some(self.next_item.unwrap_or(at)),
            // Text such as a comment must not take the whole array after it along.
            (State::Lost, b'[')
                if is_outer && self.depth == 0 && !self.in_array && self.previous != b':' =>
            {
                Some(at)
            }
            (State::Lost, b']') if ends_array => Some(self.next_item.unwrap_or(at)),
            (State::Lost, _) => self.next_item,
            (State::Word, b',' | b']') => Some(at),
            (State::Start | State::Between, b'{' | b'[') => self.open(at, byte, is_outer),
            (State::Between, b'}' | b']') => self.close(at, byte, ends_array),
            (state, _) => {
                self.state = match (state, byte) {
                    (State::Start | State::Word, b'{' | b'[' | b'"') => State::Lost,
                    (State::Start, _) if self.in_array => State::Word,
                    (State::Start, _) => State::Lost,
                    (State::Between, b'"') | (State::Escape, _) => State::String,
                    (State::String, b'"') => State::Between,
                    (State::String, b'\\') => State::Escape,
                    _ => state,
                };
                None
            }
        };
        self.previous = byte;
        end
    }

    fn in_object(&self) -> bool {
        self.objects & 1 == 1
    }

    fn open(&mut self, at: usize, bracket: u8, is_outer: bool) -> Option<usize> {
        if bracket == b'{' && self.depth > 0 {
            let is_value = match self.previous {
                b':' | b'[' => true,
                previous => previous == b',' && !self.in_object(),
            };
            if is_outer || (!is_value && self.in_object() && self.previous != b'"') {
                self.next_item.get_or_insert(at);
            }
            // The bound on depth keeps the time linear when many items in a row are cut short.
            let is_settled = (is_outer && !is_value) || self.depth >= u128::BITS as usize;
            if is_settled && self.next_item.is_some() {
                return self.next_item;
            }
        }
        self.state = State::Between;
        self.objects = self.objects << 1 | u128::from(bracket == b'{');
        self.depth += 1;
        None
    }

    fn close(&mut self, at: usize, bracket: u8, ends_array: bool) -> Option<usize> {
        if self.in_object() != (bracket == b'}') {
            self.state = State::Lost;
            let array_end = (ends_array && bracket == b']').then_some(at);
            return self.next_item.or(array_end);
        }
        self.objects >>= 1;
        self.depth -= 1;
        self.closed = (self.depth == 0).then_some(at + 1);
        None
    }
}
