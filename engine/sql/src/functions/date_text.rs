//! Dates as text. Inside, a date is a count of ticks: 100 ns steps since 1970, in UTC.

use std::fmt::Write;

use jiff::SignedDuration;
use jiff::civil::DateTime;

pub(super) const TICKS_PER_SECOND: i64 = 10_000_000;
pub(super) const NANOS_PER_TICK: i64 = 100;
const FRACTION_DIGITS: usize = 7;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The calendar date of `ticks`, if it lies in the years 1 to 9999.
pub(super) fn civil(ticks: i64) -> Option<DateTime> {
    let nanos = ticks % TICKS_PER_SECOND * NANOS_PER_TICK;
    let since_epoch = SignedDuration::new(ticks / TICKS_PER_SECOND, nanos as i32);
    EPOCH
        .checked_add(since_epoch)
        .ok()
        .filter(|date| date.year() >= 1)
}

pub(super) fn ticks(date: DateTime) -> Option<i64> {
    (date.duration_since(EPOCH).as_nanos() / i128::from(NANOS_PER_TICK))
        .try_into()
        .ok()
}

/// Whether `text` has digits where `shape` has `0`, and the other characters of `shape`.
fn has_shape(text: &str, shape: &str) -> bool {
    let fits = |(found, wanted): (u8, u8)| {
        if wanted == b'0' {
            found.is_ascii_digit()
        } else {
            found == wanted
        }
    };
    text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

/// Reads `YYYY-MM-DD`, then perhaps `Thh:mm[:ss[.fffffff]]`, then perhaps `Z` or `±hh:mm`.
///
/// The shape is checked here because ISO 8601, and so `jiff`, allows forms that Cosmos DB does not.
pub(super) fn parse(text: &str) -> Option<i64> {
    let (local, offset_seconds) = split_offset(text)?;
    let (date, time) = local.split_at_checked("YYYY-MM-DD".len())?;
    let is_time = |time: &str| {
        let shape = "00:00:00.000000000".get(..time.len());
        matches!(time.len(), 5 | 8 | 10..) && shape.is_some_and(|shape| has_shape(time, shape))
    };
    if !has_shape(date, "0000-00-00")
        || !(time.is_empty() || is_time(time.strip_prefix(['T', ' '])?))
    {
        return None;
    }
    let local: DateTime = local.parse().ok()?;
    let whole_ticks = local.subsec_nanosecond() / NANOS_PER_TICK as i32 * NANOS_PER_TICK as i32;
    let local = local.with().subsec_nanosecond(whole_ticks).build().ok()?;
    Some(ticks(local)? - offset_seconds * TICKS_PER_SECOND).filter(|&ticks| civil(ticks).is_some())
}

fn split_offset(text: &str) -> Option<(&str, i64)> {
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+hh:mm".len())?)?;
    let sign = match offset {
        _ if has_shape(offset, "+00:00") => 1,
        _ if has_shape(offset, "-00:00") => -1,
        _ => return Some((text.strip_suffix('Z').unwrap_or(text), 0)),
    };
    let hours = offset
        .get(1..3)?
        .parse()
        .ok()
        .filter(|hours: &i64| *hours < 24)?;
    let minutes = offset
        .get(4..)?
        .parse()
        .ok()
        .filter(|minutes: &i64| *minutes < 60)?;
    Some((local, sign * (hours * 60 + minutes) * 60))
}

/// The form in which functions return dates.
pub(super) fn print(ticks: i64) -> Option<String> {
    format(ticks, "yyyy-MM-ddTHH:mm:ss.fffffffZ")
}

/// Prints by a format in .NET's style, where a run of one letter is a field and its width.
pub(super) fn format(ticks: i64, mut format: &str) -> Option<String> {
    let date = civil(ticks)?;
    let mut out = String::new();
    while let Some(letter) = format.chars().next() {
        if letter == '\\' {
            let mut chars = format.chars();
            out.push(chars.nth(1)?);
            format = chars.as_str();
            continue;
        }
        let (run, rest) = format.split_at(format.find(|c| c != letter).unwrap_or(format.len()));
        write_field(&mut out, date, letter, run)?;
        format = rest;
    }
    Some(out)
}

fn write_field(out: &mut String, date: DateTime, letter: char, run: &str) -> Option<()> {
    let width = run.len();
    let mut named = |field: &str| write!(out, "{}", date.strftime(field)).ok();
    let number = match (letter, width) {
        ('y', 1 | 2) => date.year() % 100,
        ('y', 3..=5) => date.year(),
        ('M', 1 | 2) => date.month().into(),
        ('M', 3) => return named("%b"),
        ('M', 4) => return named("%B"),
        ('d', 1 | 2) => date.day().into(),
        ('d', 3) => return named("%a"),
        ('d', 4) => return named("%A"),
        ('H', 1 | 2) => date.hour().into(),
        ('h', 1 | 2) => ((date.hour() + 11) % 12 + 1).into(),
        ('m', 1 | 2) => date.minute().into(),
        ('s', 1 | 2) => date.second().into(),
        ('t', 2) => return named("%p"),
        ('f' | 'F', ..=FRACTION_DIGITS) => {
            let nanos = format!("{:09}", date.subsec_nanosecond());
            let digits = nanos.get(..width)?;
            return out
                .write_str(if letter == 'F' {
                    digits.trim_end_matches('0')
                } else {
                    digits
                })
                .ok();
        }
        ('y' | 'M' | 'd' | 'H' | 'h' | 'm' | 's' | 'f' | 'F', _) => return None,
        _ => return out.write_str(run).ok(),
    };
    write!(out, "{number:0width$}").ok()
}
