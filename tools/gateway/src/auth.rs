//! The one place that decides whether a request may run.

use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use crate::AccountKey;
use crate::refusal::{Refusal, Result};
use crate::request::Request;

/// How far a request's date may be from the gateway's clock. It bounds how long a captured
/// signature can be used again.
const CLOCK_SKEW_MAX: Duration = Duration::from_secs(15 * 60);

/// Fails unless the request is signed with the account's key, and lately.
pub(crate) fn authorize(key: &AccountKey, request: &Request) -> Result<()> {
    let header = (request.headers.text("authorization")?)
        .ok_or_else(|| unauthorized("the request has no authorization header"))?;
    let token = percent_decode_str(header).decode_utf8_lossy();
    let field = |name: &str| {
        token
            .split('&')
            .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    };
    match (field("type"), field("ver"), field("sig")) {
        (Some("master"), Some("1.0"), Some(signature)) => check_signature(key, request, signature),
        (Some("resource" | "aad"), ..) => Err(unauthorized(
            "resource tokens and Entra ID are not supported; use the account key",
        )),
        _ => Err(unauthorized(
            "the authorization header is not type=master&ver=1.0&sig=SIGNATURE",
        )),
    }
}

fn check_signature(key: &AccountKey, request: &Request, signature: &str) -> Result<()> {
    let signature = STANDARD
        .decode(signature)
        .map_err(|_| unauthorized("the signature is not base64"))?;
    let (own_date, date) = (
        request.headers.text("x-ms-date")?,
        request.headers.text("date")?,
    );
    let lower = |date: Option<&str>| date.unwrap_or_default().to_ascii_lowercase();
    let verb = request.method.as_str().to_ascii_lowercase();
    let dates = format!("{}\n{}", lower(own_date), lower(date));
    let mut texts = (request.resource.signed_names())
        .map(|(kind, link)| format!("{verb}\n{kind}\n{link}\n{dates}\n"));
    let usual = texts.next().unwrap_or_default();
    if !key.has_signed(&usual, &signature) && !texts.any(|text| key.has_signed(&text, &signature)) {
        return Err(unauthorized(format!(
            "the signature is wrong; check the account key. The text to sign is {usual:?}"
        )));
    }
    check_date(own_date.or(date))
}

fn check_date(date: Option<&str>) -> Result<()> {
    let signed = (date.and_then(|date| httpdate::parse_http_date(date).ok())).ok_or_else(|| {
        unauthorized("x-ms-date must be a date like Tue, 01 Nov 1994 08:12:31 GMT")
    })?;
    let now = SystemTime::now();
    let skew = now
        .duration_since(signed)
        .unwrap_or_else(|ahead| ahead.duration());
    if skew <= CLOCK_SKEW_MAX {
        return Ok(());
    }
    let message = format!(
        "The authorization token is not valid at the current time. Its date is more than {} minutes from the gateway's, {}; set the client's clock",
        CLOCK_SKEW_MAX.as_secs() / 60,
        httpdate::fmt_http_date(now)
    );
    Err(Refusal::new(StatusCode::FORBIDDEN, message))
}

fn unauthorized(message: impl ToString) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, message)
}
