//! One line for each request, through `tracing`.

use std::fmt::{self, Debug, Write};
use std::time::Duration;

use lumbung::Charge;

/// Of a path or a refusal's cause, which anyone can make long.
const FIELD_BYTES_MAX: usize = 512;

/// An answered request, for the metrics and the log.
pub struct RequestRecord<'a> {
    /// The kind of thing that it addressed, such as `items`.
    pub resource: &'static str,
    /// What it asked for, such as `create`.
    pub action: &'static str,
    /// What it addressed, with control characters escaped.
    pub path: &'a dyn Debug,
    /// The protocol's status code.
    pub status: u16,
    /// What it cost.
    pub charge: Charge,
    /// The time from its headers to its answer.
    pub took: Duration,
    /// Why it failed, unless that is a routine answer.
    pub failure: Option<Failure<'a>>,
}

/// Whose fault a failure is, and its cause.
#[derive(Clone, Copy)]
pub enum Failure<'a> {
    /// The client's. The cause may quote the request's body, so quotations are left out of the log.
    Refusal(&'a str),
    /// The server's.
    Fault(&'a str),
}

impl RequestRecord<'_> {
    pub(crate) fn log(&self) {
        let (action, status, units, took) =
            (self.action, self.status, self.charge.units(), self.took);
        let path = || shortened(String::new(), format_args!("{:?}", self.path));
        match self.failure {
            None => tracing::debug!(units, ?took, "{status} {action} {}", path()),
            Some(Failure::Refusal(cause)) => {
                let cause = without_quotations(cause);
                let cause = shortened(String::new(), format_args!("{cause}"));
                tracing::warn!("{status} {action} {}: {cause}", path());
            }
            Some(Failure::Fault(cause)) => tracing::error!("{status} {action} {}: {cause}", path()),
        }
    }
}

/// The start of `text`, in the memory of `buffer`.
pub(crate) fn shortened(mut buffer: String, text: fmt::Arguments<'_>) -> String {
    buffer.clear();
    let mut bounded = Bounded(buffer);
    if bounded.write_fmt(text).is_err() {
        bounded.0.push('…');
    }
    bounded.0
}

/// Fails once it is full.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = FIELD_BYTES_MAX.saturating_sub(self.0.len());
        let (fitting, rest) = text.split_at(text.floor_char_boundary(room));
        self.0.push_str(fitting);
        rest.is_empty().then_some(()).ok_or(fmt::Error)
    }
}

/// The first line of `cause`, with `…` for whatever stands in double quotes or brackets. What
/// follows any other quote is dropped, since nothing in those is escaped.
pub(crate) fn without_quotations(cause: &str) -> String {
    let mut characters = cause.chars().take_while(|next| !next.is_control());
    let mut kept = String::new();
    while let Some(character) = characters.next() {
        let is_apostrophe = kept.ends_with(char::is_alphanumeric);
        match character {
            '"' => {
                skip_quoted(&mut characters);
                kept.push_str("\"…\"");
            }
            '[' | '{' => {
                skip_bracketed(&mut characters);
                kept.push_str("[…]");
            }
            '\'' if is_apostrophe => kept.push(character),
            '\'' | '`' => return kept + "…",
            _ => kept.push(character),
        }
    }
    kept
}

fn skip_quoted(characters: &mut impl Iterator<Item = char>) {
    while let Some(character) = characters.next().filter(|&next| next != '"') {
        if character == '\\' {
            characters.next();
        }
    }
}

fn skip_bracketed(characters: &mut impl Iterator<Item = char>) {
    let mut depth = 1_usize;
    while depth > 0
        && let Some(character) = characters.next()
    {
        match character {
            '"' => skip_quoted(characters),
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::without_quotations;

    #[test]
    fn a_logged_cause_keeps_its_words_and_none_of_the_data() {
        for (cause, logged) in [
            (r#"item "a \" b" exists"#, r#"item "…" exists"#),
            (
                r#"the key [7,["]"],{"a":1}] is taken"#,
                "the key […] is taken",
            ),
            ("the item's `x`y` is c.z", "the item's …"),
            ("syntax error\n  SELECT secret", "syntax error"),
            (r#"cut "short"#, r#"cut "…""#),
        ] {
            assert_eq!(without_quotations(cause), logged);
        }
    }
}
