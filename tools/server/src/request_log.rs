//! One line for each request, through `tracing`.

use std::fmt::Debug;
use std::time::Duration;

use lumbung::Charge;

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
        let (action, path, status) = (self.action, self.path, self.status);
        let (units, took) = (self.charge.units(), self.took);
        match self.failure {
            None => tracing::debug!(units, ?took, "{status} {action} {path:?}"),
            Some(Failure::Refusal(cause)) => {
                tracing::warn!("{status} {action} {path:?}: {}", without_quotations(cause));
            }
            Some(Failure::Fault(cause)) => tracing::error!("{status} {action} {path:?}: {cause}"),
        }
    }
}

/// The first line of `cause`, with `…` for whatever stands in quotes or brackets.
fn without_quotations(cause: &str) -> String {
    let mut characters = cause.chars().take_while(|next| !next.is_control());
    let mut kept = String::new();
    while let Some(character) = characters.next() {
        let is_apostrophe = kept.ends_with(|last: char| last.is_alphanumeric() || last == '`');
        kept.push(character);
        match character {
            '"' | '`' => skip_quoted(&mut characters, character),
            '\'' if !is_apostrophe => skip_quoted(&mut characters, character),
            '[' | '{' => skip_bracketed(&mut characters),
            _ => continue,
        }
        kept.push('…');
        kept.push(match character {
            '[' => ']',
            '{' => '}',
            quote => quote,
        });
    }
    kept
}

fn skip_quoted(characters: &mut impl Iterator<Item = char>, quote: char) {
    while let Some(character) = characters.next().filter(|&next| next != quote) {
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
            '"' => skip_quoted(characters, character),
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
            ("the item's 'x' and `y`", "the item's '…' and `…`"),
            ("syntax error\n  SELECT secret", "syntax error"),
            (r#"cut "short"#, r#"cut "…""#),
        ] {
            assert_eq!(without_quotations(cause), logged);
        }
    }
}
