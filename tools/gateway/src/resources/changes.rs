//! The change feed. Its position travels as an etag, which is a quoted LSN.

use hyper::StatusCode;
use lumbung::{Change, Feed, FeedMode, FeedStart};

use super::call::Call;
use super::scope::Target;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::headers::Headers;

/// A consumer may ask for one change at a time too, and must stay quick.
const COUNTED_CHANGES_MAX: u64 = 2000;

pub(super) fn page(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    let (target, mode) = (Target::of(call, &container)?, mode(call.headers())?);
    let mut feed = container.changes(mode, target.scope, start(call.headers(), mode)?)?;
    let changes_max = call.headers().page_entries_max()?;
    let changes = feed.next_page(changes_max)?;
    let estimated = match changes_max {
        1 => lsn_for_estimator(&changes, &feed)?,
        _ => None,
    };
    let lsn = estimated.unwrap_or(u64::MAX).min(container.lsn());
    let reply = if changes.is_empty() {
        // The .NET SDK parses the count of every page.
        Reply::empty(StatusCode::NOT_MODIFIED).header("x-ms-item-count", 0)
    } else {
        let rid = container.system_properties().rid;
        let wants_envelopes = call
            .headers()
            .has("x-ms-cosmos-changefeed-wire-format-version");
        let to_json = if wants_envelopes {
            Change::to_envelope
        } else {
            Change::to_json
        };
        Reply::page(&rid, "Documents", &changes, |change, out| {
            out.extend(to_json(change))
        })
    };
    let reply = reply
        .charge(changes.charge)
        .header("etag", format_args!("\"{}\"", feed.lsn()));
    Ok(call.add_session_at(lsn, reply, &container, target.range_id))
}

/// An SDK's estimator asks for one change, and takes the LSNs from that to the session token's for
/// the lag. Other ranges and containers use LSNs too, so this gives the one that makes it the count.
fn lsn_for_estimator(page: &[Change], feed: &Feed) -> Result<Option<u64>> {
    let Some(first) = page.first() else {
        return Ok(None);
    };
    let rest = feed.lag(COUNTED_CHANGES_MAX)?;
    Ok((rest < COUNTED_CHANGES_MAX).then(|| first.lsn() + (page.len() as u64 - 1) + rest))
}

fn mode(headers: &Headers) -> Result<FeedMode> {
    match headers
        .text("a-im")?
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("incremental feed") => Ok(FeedMode::LatestVersion),
        Some("full-fidelity feed") => Ok(FeedMode::AllVersions),
        _ => Err(ApiError::invalid(
            "A-IM must be Incremental Feed or Full-Fidelity Feed",
        )),
    }
}

fn start(headers: &Headers, mode: FeedMode) -> Result<FeedStart> {
    match (
        headers.text("if-none-match")?,
        headers.text("if-modified-since")?,
    ) {
        (Some("*"), _) => Ok(FeedStart::Now),
        (Some(etag), _) => {
            (etag.trim_matches('"').parse().map(FeedStart::AfterLsn)).map_err(|_| {
                ApiError::invalid("If-None-Match must be * or an etag that the change feed gave")
            })
        }
        (None, _) if mode == FeedMode::AllVersions => Err(ApiError::invalid(
            "the feed of all versions and deletes can start only from now, or from a continuation within the retention period",
        )),
        (None, Some(date)) if is_before_1970(date) => Ok(FeedStart::Beginning),
        (None, Some(date)) => {
            (httpdate::parse_http_date(date).map(FeedStart::Time)).map_err(|_| {
                ApiError::invalid(
                    "If-Modified-Since must be a date like Tue, 01 Nov 1994 08:12:31 GMT",
                )
            })
        }
        (None, None) => Ok(FeedStart::Beginning),
    }
}

/// .NET's `DateTime.MinValue` is in the year 1, which `httpdate` does not read.
fn is_before_1970(date: &str) -> bool {
    match Vec::from_iter(date.split(' '))[..] {
        [_, _, _, year, _, "GMT"] => {
            year.len() == 4 && year.parse().is_ok_and(|year: u16| year < 1970)
        }
        _ => false,
    }
}
