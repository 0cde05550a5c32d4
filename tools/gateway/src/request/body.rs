//! Turns a request's body into JSON text, and parses it.

use lumbung_server::{Body, RequestError, Server};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::binary_json::{self, DecodeError};
use crate::api_error::{ApiError, Result};

/// Room for the largest item or batch, and for the JSON that a batch puts around its items.
pub(crate) const BODY_BYTES_MAX: usize = lumbung::ITEM_BYTES_MAX + (256 << 10);
/// Up to this size a body takes microseconds, and is handled on the async thread.
pub(crate) const LIGHT_BYTES_MAX: usize = 16 << 10;
const SYSTEM_PROPERTIES: [&str; 4] = ["_rid", "_self", "_etag", "_ts"];

/// The text is not yet checked.
pub(crate) async fn as_text(server: &Server, body: Body) -> Result<Body> {
    match body.bytes().first() {
        Some(&binary_json::PREAMBLE) => decode(server, body).await,
        _ => Ok(body),
    }
}

async fn decode(server: &Server, binary: Body) -> Result<Body> {
    let is_light = binary.bytes().len() <= LIGHT_BYTES_MAX;
    let decode = move || binary_json::to_text(binary.bytes(), BODY_BYTES_MAX);
    let text = match is_light {
        true => decode(),
        false => server.admission.writes.run(decode).await?,
    };
    let text = text.map_err(|error| match error {
        DecodeError::TooLarge => RequestError::BodyTooLarge.into(),
        _ => ApiError::invalid(format!("the body's binary JSON is refused: {error}")),
    })?;
    let mut body = Body::default();
    body.extend(&text, &server.admission)?;
    Ok(body)
}

/// `what` names the expected thing in the error.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8], what: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|cause| ApiError::invalid(format!("the body is not {what}: {cause}")))
}

/// Parses the definition of a resource, and refuses a member that `T` does not read, unless it
/// is a system property or its dotted path is among the `read_only` ones. Clients send those
/// back with a resource that they have read.
pub(crate) fn parse_definition<T: DeserializeOwned>(
    json: &[u8],
    what: &str,
    read_only: &[&str],
) -> Result<T> {
    let mut unknown = Vec::new();
    let mut json = serde_json::Deserializer::from_slice(json);
    let definition = serde_ignored::deserialize(&mut json, |path| {
        // `?` stands for the step into an `Option`.
        let path = path.to_string().replace(".?.", ".");
        if !SYSTEM_PROPERTIES.contains(&&*path) && !read_only.contains(&&*path) {
            unknown.push(path);
        }
    });
    // An unknown member comes first, since it may be the misspelling of a missing one.
    let cause = match (unknown.first(), definition) {
        (Some(path), _) => format!("unknown member `{path}`"),
        (None, Err(cause)) => cause.to_string(),
        (None, Ok(definition)) => match json.end() {
            Ok(()) => return Ok(definition),
            Err(cause) => cause.to_string(),
        },
    };
    Err(ApiError::invalid(format!("{what} is invalid: {cause}")))
}

/// The `id` of an item in JSON, if it has one that is a string.
pub(crate) fn id_of_item(json: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Item {
        id: String,
    }
    serde_json::from_slice(json).ok().map(|item: Item| item.id)
}
