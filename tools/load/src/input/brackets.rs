//! Finds where the brackets of a value balance, if it is broken or too long to parse.

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Outside,
    String,
    Escape,
    Balanced,
    /// A bracket closed the wrong one, or a string ran past its line, so the count means nothing.
    Lost,
}

#[derive(Default)]
pub(super) struct Brackets {
    state: State,
    /// The closing brackets that are due, innermost last.
    due: Vec<u8>,
}

impl Brackets {
    /// Far deeper than any item may be. It bounds the memory that `due` takes.
    const DEPTH_MAX: usize = 1 << 20;

    /// Whether the byte is still part of the value. A word such as `NaN` ends at a separator.
    pub(super) fn accepts(&mut self, byte: u8) -> bool {
        use State::{Balanced, Escape, Lost, Outside, String};
        self.state = match (self.state, byte) {
            (Balanced | Lost, _) => return false,
            (Outside, b',' | b']' | b'\n' | b'\r') if self.due.is_empty() => {
                self.state = Balanced;
                return false;
            }
            (String | Escape, b'\n' | b'\r') => Lost,
            (String, b'\\') => Escape,
            (String, b'"') => Outside,
            (String | Escape, _) | (Outside, b'"') => String,
            (Outside, b'{' | b'[') if self.due.len() == Self::DEPTH_MAX => Lost,
            (Outside, b'{' | b'[') => {
                self.due.push(if byte == b'{' { b'}' } else { b']' });
                Outside
            }
            (Outside, b'}' | b']') if self.due.pop() != Some(byte) => Lost,
            (Outside, b'}' | b']') if self.due.is_empty() => Balanced,
            (Outside, _) => Outside,
        };
        true
    }

    pub(super) fn are_balanced(&self) -> bool {
        self.state == State::Balanced
    }
}
