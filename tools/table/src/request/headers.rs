//! Reads a request's headers.

use hyper::HeaderMap;

use crate::error::{Code, Result};
use crate::odata::Metadata;

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>> {
    let text = headers.get(name).map(|value| value.to_str()).transpose();
    text.map_err(|_| Code::InvalidHeaderValue.because(format_args!("{name} must be ASCII")))
}

/// `format` is the value of `Accept`, or of `$format`.
pub(super) fn metadata_of(format: &str) -> Result<Metadata> {
    if format.contains("atom") && !format.contains("json") {
        let message = "Atom is not supported by Lumbung; accept application/json";
        return Err(Code::AtomFormatNotSupported.because(message));
    }
    Ok(match format {
        _ if format.contains("odata=nometadata") => Metadata::None,
        _ if format.contains("odata=fullmetadata") => Metadata::Full,
        _ => Metadata::Minimal,
    })
}
