//! Cuts a filter into words, literals and parentheses.

use uuid::Uuid;

use crate::model::{DateTime, Value};

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, or the name of a property.
    Word(&'a str),
    Literal(Value),
    Open,
    Close,
    End,
}

/// A token and the text behind it, or else what was expected.
type Lexed<'a> = Result<(Token<'a>, &'a str), &'static str>;

/// `text` must not begin with a blank.
pub(super) fn first_token(text: &str) -> Lexed<'_> {
    let mut characters = text.chars();
    match characters.next() {
        None => Ok((Token::End, text)),
        Some('(') => Ok((Token::Open, characters.as_str())),
        Some(')') => Ok((Token::Close, characters.as_str())),
        Some('\'') => {
            let (string, rest) = quoted(text).ok_or("a string with its closing quote")?;
            Ok((Token::Literal(Value::String(string)), rest))
        }
        Some('0'..='9' | '-' | '+') => number(text),
        Some(first) if is_in_word(first) => word(text),
        Some(_) => Err("a name, a value or a parenthesis"),
    }
}

/// The string in single quotes that `text` begins with, and the text behind it. Two quotes within
/// it stand for one.
pub(crate) fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut string, mut rest) = (String::new(), text.strip_prefix('\'')?);
    loop {
        let (piece, behind) = rest.split_once('\'')?;
        string.push_str(piece);
        match behind.strip_prefix('\'') {
            Some(more) => rest = more,
            None => return Some((string, behind)),
        }
        string.push('\'');
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || character == '_'
        || !(character.is_ascii() || character.is_whitespace())
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|next| !belongs(next)).unwrap_or(text.len()))
}

fn word(text: &str) -> Lexed<'_> {
    let (word, rest) = split_while(text, is_in_word);
    let (parse, expected): (fn(&str) -> Option<Value>, _) = match word {
        "true" | "false" => return Ok((Token::Literal(Value::Boolean(word == "true")), rest)),
        _ if !rest.starts_with('\'') => return Ok((Token::Word(word), rest)),
        "datetime" => (
            |text| DateTime::parse(text).map(Value::DateTime),
            "a time in ISO 8601",
        ),
        "guid" => (|text| Uuid::try_parse(text).ok().map(Value::Guid), "a GUID"),
        "X" | "x" | "binary" => (
            |text| hex::decode(text).ok().map(Value::Binary),
            "pairs of hex digits",
        ),
        _ => return Ok((Token::Word(word), rest)),
    };
    let (inside, rest) = quoted(rest).ok_or(expected)?;
    Ok((Token::Literal(parse(&inside).ok_or(expected)?), rest))
}

fn number(text: &str) -> Lexed<'_> {
    let (number, rest) = split_while(text, |next| is_in_word(next) || ".+-".contains(next));
    let value = match number.strip_suffix(['L', 'l']) {
        Some(digits) => digits.parse().ok().map(Value::Int64),
        None => number.parse().ok().map(Value::Int64).or_else(|| {
            let digits = number.strip_suffix(['D', 'd', 'F', 'f']).unwrap_or(number);
            let double = digits.parse().ok();
            (double.filter(|double: &f64| double.is_finite())).map(Value::Double)
        }),
    };
    Ok((Token::Literal(value.ok_or("a number in range")?), rest))
}
