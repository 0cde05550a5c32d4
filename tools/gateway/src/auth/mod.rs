//! The one place that decides whether a request may run.

pub(crate) mod cipher;
pub(crate) mod permission;
pub(crate) mod token;

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::{Method, StatusCode};
use lumbung::Store;
use lumbung_server::{AccountKey, DateError, check_date};
use percent_encoding::percent_decode_str;

use self::permission::{Confinement, Permission};
use crate::account::Account;
use crate::api_error::{ApiError, Result};
use crate::quirks::phrase;
use crate::request::resource::Kind;
use crate::request::{Key, Request};

const SIGNED_BYTES_USUAL: usize = 192;

/// Fails unless a key's recent signature or a resource token allows the request. A token may
/// narrow the request's headers to its partition key, and gives the checks that need the body.
pub(crate) fn authorize(
    account: &Account,
    store: &Store,
    request: &mut Request,
) -> Result<Option<Confinement>> {
    // Unlike a token, a signature holds in any store.
    if request.signed_with.is_some() {
        return Ok(None);
    }
    let header = (request.headers.text("authorization")?)
        .ok_or_else(|| ApiError::unauthorized("the request has no authorization header"))?;
    let token = percent_decode_str(header).decode_utf8_lossy().into_owned();
    let field = |name: &str| {
        token
            .split('&')
            .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    };
    match (field("type"), field("ver"), field("sig")) {
        (Some("master"), Some("1.0"), Some(signature)) => {
            check_signature(account, request, signature).map(|()| None)
        }
        (Some("resource"), _, Some(field)) => check_token(account, store, request, field),
        (Some("aad"), ..) => Err(ApiError::unauthorized(
            "Entra ID is not supported; use the account key or a resource token",
        )),
        _ => Err(ApiError::unauthorized(
            "the authorization header is not type=master&ver=1.0&sig=SIGNATURE",
        )),
    }
}

fn check_token(
    account: &Account,
    store: &Store,
    request: &mut Request,
    field: &str,
) -> Result<Option<Confinement>> {
    let (database, Permission { rights, .. }) =
        token::redeem(&account.key, store, field, SystemTime::now())?;
    // An SDK reads the account before anything else, whatever its token allows.
    if request.resource.kind == Kind::Account {
        return Ok(None);
    }
    let container = rights.container.as_ref().and_then(|names| {
        (database.container(&names.id).ok())
            .filter(|container| container.system_properties().rid == names.rid)
    });
    let container = container.ok_or_else(|| ApiError::forbidden("any container that exists"))?;
    rights.admit(&container, request).map(Some)
}

fn check_signature(account: &Account, request: &mut Request, signature: &str) -> Result<()> {
    let signature = STANDARD
        .decode(signature)
        .map_err(|_| ApiError::unauthorized("the signature is not base64"))?;
    let (own_date, date) = (
        request.headers.text("x-ms-date")?,
        request.headers.text("date")?,
    );
    let texts = || {
        (request.resource.signed_names())
            .map(|(kind, link)| text_to_sign(&request.method, kind, &link, [own_date, date]))
    };
    let has_signed = |key: &AccountKey| texts().any(|text| key.has_signed(&text, &signature));
    // The read-only key is tried first, so that a key that is configured as both can only read.
    let is_read_only = account.read_only_key.as_ref().is_some_and(has_signed);
    if !is_read_only && !has_signed(&account.key) {
        let usual = texts().next().unwrap_or_default();
        return Err(ApiError::unauthorized(format!(
            "the signature is wrong; check the account key. The text to sign is {usual:?}"
        )));
    }
    check_date(own_date.or(date).unwrap_or_default()).map_err(refusal)?;
    // Reading a permission gives a resource token, which may allow writes.
    if is_read_only && (!request.action.only_reads() || request.resource.kind == Kind::Permission) {
        return Err(ApiError::forbidden(
            "this request, since the key is read-only",
        ));
    }
    request.signed_with = Some(match is_read_only {
        true => Key::ReadOnly,
        false => Key::ReadWrite,
    });
    Ok(())
}

/// Five lines, of which only the link keeps its case.
fn text_to_sign(method: &Method, kind: &str, link: &str, dates: [Option<&str>; 2]) -> String {
    let mut text = String::with_capacity(SIGNED_BYTES_USUAL);
    text.extend([method.as_str(), "\n"]);
    text.make_ascii_lowercase();
    text.extend([kind, "\n", link, "\n"]);
    for date in dates {
        let letters = date.unwrap_or_default().chars();
        text.extend(letters.map(|letter| letter.to_ascii_lowercase()));
        text.push('\n');
    }
    text
}

fn refusal(error: DateError) -> ApiError {
    match error {
        DateError::Malformed => ApiError::unauthorized(error),
        DateError::Skewed(_) => {
            let message = format!("{} Cause: {error}", phrase::TOKEN_OUT_OF_DATE);
            ApiError::new(StatusCode::FORBIDDEN, message)
        }
    }
}
