//! `Authorization: SharedKey ACCOUNT:SIGNATURE`, and `SharedKeyLite`, which signs less.

use lumbung_server::check_date;

use super::account::{Account, is_valid_name};
use super::grant::Grant;
use crate::error::{Code, Result, TableError, excerpt, phrase};
use crate::request::Request;

pub(super) fn verify(account: &Account, request: &Request, header: &str) -> Result<Grant> {
    let refuse = |message: &str| Code::AuthenticationFailed.because(message);
    let (scheme, credential) = header.split_once(' ').unwrap_or_default();
    let named = credential
        .split_once(':')
        .filter(|(name, _)| is_valid_name(name));
    let (name, signature) = match (scheme, named) {
        ("SharedKey" | "SharedKeyLite", Some(named)) => named,
        ("Bearer", _) => {
            return Err(refuse(
                "Entra ID is not supported; use the account key or a shared access signature",
            ));
        }
        _ => {
            return Err(refuse(
                "the authorization header is not SharedKey ACCOUNT:SIGNATURE",
            ));
        }
    };

    let text_of = |name| request.header(name).map(Option::unwrap_or_default);
    let date = (request.header("x-ms-date")?).map_or_else(|| text_of("date"), Ok)?;
    let mut text = [date, "\n/", name, request.uri.path()].concat();
    if scheme == "SharedKey" {
        let (md5, content_type) = (text_of("content-md5")?, text_of("content-type")?);
        text = [request.method.as_str(), md5, content_type, &text].join("\n");
    }
    let signer = account.signer_of(&text, signature).ok_or_else(|| {
        refuse(&format!(
            "the signature is wrong; check the account key. The text to sign is {text:?}"
        ))
    })?;
    check_date(date).map_err(|error| Code::AuthenticationFailed.because(error))?;

    if let Some(other) = (request.account_in_path.as_ref()).filter(|other| *other != name) {
        return Err(TableError::invalid(format_args!(
            "{} Its path begins with {:?}, which is not the name of the account",
            phrase::INVALID_URL,
            excerpt(other)
        )));
    }
    account.remember_name(name);
    Ok(Grant::new(name.into(), signer, None))
}
