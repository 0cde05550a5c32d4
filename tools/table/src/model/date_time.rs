//! `Edm.DateTime`: an instant in the years 1 to 9999, to 100 nanoseconds.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, civil};

const TICKS_PER_SECOND: u64 = 10_000_000;
const TICKS_PER_MICRO: u64 = 10;
const NANOS_PER_TICK: u8 = 100;
const FIRST: civil::DateTime = civil::datetime(1, 1, 1, 0, 0, 0, 0);
const UNIX_EPOCH_TICKS: u64 = 62_135_596_800 * TICKS_PER_SECOND;
const TICKS_MAX: u64 = 315_537_897_600 * TICKS_PER_SECOND - 1;

/// It counts ticks from the beginning of the year 1, in UTC, as .NET does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DateTime(u64);

impl DateTime {
    pub(crate) fn from_ticks(ticks: u64) -> Option<Self> {
        (ticks <= TICKS_MAX).then_some(Self(ticks))
    }

    pub(crate) fn ticks(self) -> u64 {
        self.0
    }

    /// `digit` becomes the seventh of the fraction, which microseconds leave free.
    pub(crate) fn from_unix_micros(micros: u64, digit: u64) -> Self {
        let ticks = micros.saturating_mul(TICKS_PER_MICRO);
        let ticks = ticks.saturating_add(UNIX_EPOCH_TICKS + digit % TICKS_PER_MICRO);
        Self(ticks.min(TICKS_MAX))
    }

    pub(crate) fn of(time: SystemTime) -> Self {
        let micros = (time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_micros();
        Self::from_unix_micros(micros.try_into().unwrap_or(u64::MAX), 0)
    }

    /// Rounded down.
    pub(crate) fn unix_seconds(self) -> i64 {
        (self.0 / TICKS_PER_SECOND).cast_signed()
            - (UNIX_EPOCH_TICKS / TICKS_PER_SECOND).cast_signed()
    }

    /// Reads ISO 8601. A time without an offset is in UTC, and what is finer than a tick is dropped.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        if pieces.time_zone_annotation().is_some() {
            return None;
        }
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset_seconds = pieces.to_numeric_offset().map_or(0, |at| at.seconds());
        let since = local.duration_since(FIRST) - SignedDuration::from_secs(offset_seconds.into());
        let ticks = since.as_nanos().div_euclid(NANOS_PER_TICK.into());
        Self::from_ticks(ticks.try_into().ok()?)
    }

    /// As `2026-03-01T10:00:00.0000000Z`. Every entity in an answer needs this, so it is not left
    /// to `format!`.
    pub(crate) fn to_ascii(self) -> [u8; 28] {
        let seconds = SignedDuration::from_secs((self.0 / TICKS_PER_SECOND).cast_signed());
        let utc = FIRST.saturating_add(seconds);
        let mut text = *b"0000-00-00T00:00:00.0000000Z";
        put_digits(&mut text[..4], utc.year().unsigned_abs().into());
        put_digits(&mut text[5..7], utc.month().unsigned_abs().into());
        put_digits(&mut text[8..10], utc.day().unsigned_abs().into());
        put_digits(&mut text[11..13], utc.hour().unsigned_abs().into());
        put_digits(&mut text[14..16], utc.minute().unsigned_abs().into());
        put_digits(&mut text[17..19], utc.second().unsigned_abs().into());
        put_digits(&mut text[20..27], (self.0 % TICKS_PER_SECOND) as u32);
        text
    }
}

fn put_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(str::from_utf8(&self.to_ascii()).map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::DateTime;

    #[test]
    fn every_spelling_comes_back_in_utc_with_seven_digits() {
        for (given, shown) in [
            ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00.0000000Z"),
            ("2008-07-10", "2008-07-10T00:00:00.0000000Z"),
            ("2008-07-10T09:05", "2008-07-10T09:05:00.0000000Z"),
            (
                "2024-03-01T01:00:00.5+07:00",
                "2024-02-29T18:00:00.5000000Z",
            ),
            (
                "1969-12-31T23:59:59.123456789Z",
                "1969-12-31T23:59:59.1234567Z",
            ),
            (
                "9999-12-31T23:59:59.9999999Z",
                "9999-12-31T23:59:59.9999999Z",
            ),
        ] {
            assert_eq!(DateTime::parse(given).unwrap().to_string(), shown);
        }
        let seconds = |text| DateTime::parse(text).unwrap().unix_seconds();
        assert_eq!(seconds("1969-12-31T23:59:59.5Z"), -1);
        assert_eq!(seconds("1970-01-01T00:00:01.5Z"), 1);
    }

    #[test]
    fn what_is_no_instant_of_the_years_1_to_9999_is_refused() {
        for text in [
            "",
            "2023-02-29T00:00:00Z",
            "0000-12-31T23:59:59.99999999Z",
            "9999-12-31T23:59:59-01:00",
            "2024-01-01T00:00:00[Asia/Jakarta]",
        ] {
            assert_eq!(DateTime::parse(text), None, "{text}");
        }
    }
}
