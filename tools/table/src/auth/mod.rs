//! The one place that decides what a request may do.

mod account;
mod grant;
mod sas;
mod shared_key;

pub(crate) use account::Account;
pub use account::DEFAULT_ACCOUNT_NAME;
pub(crate) use grant::Grant;

use crate::error::{Code, Result};
use crate::request::Request;

/// Fails unless a signature allows the request, as far as its headers tell. The grant has the
/// checks that need its body or the store.
pub(crate) fn authorize(account: &Account, request: &Request) -> Result<Grant> {
    let grant = match (request.header("authorization")?, request.options.get("sig")) {
        (Some(header), _) => shared_key::verify(account, request, header)?,
        (None, Some(signature)) => sas::verify(account, request, signature)?,
        (None, None) => {
            let message = "the request has no authorization header, and no shared access signature";
            return Err(Code::NoAuthenticationInformation.because(message));
        }
    };
    grant.admit(&request.action).map(|()| grant)
}
