//! The date that a request is signed with.

use std::time::{Duration, SystemTime};

/// It bounds how long a captured signature can be used again.
const CLOCK_SKEW_MAX: Duration = Duration::from_secs(15 * 60);

/// Why a signed date is refused.
#[derive(Debug, thiserror::Error)]
pub enum DateError {
    /// It is no HTTP date.
    #[error("x-ms-date must be a date like Tue, 01 Nov 1994 08:12:31 GMT")]
    Malformed,
    /// It is too far from this time, which is the server's.
    #[error(
        "the request's date is more than {minutes} minutes from the server's, {now}; set the client's clock",
        minutes = CLOCK_SKEW_MAX.as_secs() / 60,
        now = httpdate::fmt_http_date(*.0)
    )]
    Skewed(SystemTime),
}

/// Fails unless `date` is within 15 minutes of the clock.
pub fn check_date(date: &str) -> Result<(), DateError> {
    let signed = httpdate::parse_http_date(date).or(Err(DateError::Malformed))?;
    let now = SystemTime::now();
    let skew = (now.duration_since(signed)).unwrap_or_else(|ahead| ahead.duration());
    match skew <= CLOCK_SKEW_MAX {
        true => Ok(()),
        false => Err(DateError::Skewed(now)),
    }
}
