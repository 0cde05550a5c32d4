//! Why an item, a key or a definition was refused.

use jiter::{JiterError, JiterErrorType, JsonErrorType};

use crate::limits::{ITEM_BYTES_MAX, NESTING_MAX, PATCH_OPERATIONS_MAX};

/// The result of reading an item, a key or a definition.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Input that cannot be accepted. Offsets count bytes from the start of the JSON text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
pub enum Error {
    #[error(
        "the item is {bytes} bytes, over the limit of {ITEM_BYTES_MAX}; split it into smaller items"
    )]
    ItemTooLarge { bytes: usize },

    #[error("invalid JSON at byte {offset}: {reason}")]
    InvalidJson { offset: usize, reason: String },

    #[error("the text is not valid UTF-8 at byte {offset}; convert it to UTF-8")]
    InvalidUtf8 { offset: usize },

    #[error("an item must be a JSON object, but this is {found}; wrap it in an object with an id")]
    NotAnObject { found: &'static str },

    #[error("objects and arrays nest more than {NESTING_MAX} deep at byte {offset}; flatten them")]
    NestedTooDeeply { offset: usize },

    #[error("the member {name:?} is repeated in the object at byte {offset}; keep only one")]
    RepeatedMember { name: String, offset: usize },

    #[error("the number at byte {offset} is too large for a double; store it as a string")]
    NumberOutOfRange { offset: usize },

    #[error("the item has no \"id\"; give it one, as a string")]
    MissingId,

    #[error("the item has {found:?} but no \"id\"; names are case-sensitive, so rename it")]
    MiscasedId { found: String },

    #[error("invalid id: {reason}")]
    InvalidId { reason: String },

    #[error("invalid path {path:?}: {reason}")]
    InvalidPath { path: String, reason: &'static str },

    #[error("invalid container definition: {reason}")]
    InvalidSchema { reason: String },

    #[error("invalid partition key: {reason}")]
    InvalidPartitionKey { reason: String },

    #[error(
        "the partition key has {given} value(s), but the container's has {levels} ({paths}); give one value for each path"
    )]
    PartitionKeyLevels {
        given: usize,
        levels: usize,
        paths: String,
    },

    #[error("the patch has {count} operations; give 1 to {PATCH_OPERATIONS_MAX}")]
    PatchOperationCount { count: usize },

    #[error("patch operation {number}, at {path:?}, is refused: {reason}")]
    InvalidPatch {
        number: usize,
        path: String,
        reason: String,
    },

    #[error("a stored row key is malformed; the data is damaged, so restore it from a backup")]
    MalformedRowKey,
}

impl Error {
    /// Whether the input was refused for its size (status 413) and not its form (400).
    pub fn is_too_large(&self) -> bool {
        matches!(self, Self::ItemTooLarge { .. })
    }
}

impl From<JiterError> for Error {
    fn from(error: JiterError) -> Self {
        use JsonErrorType::{
            LoneLeadingSurrogateInHexEscape, NumberOutOfRange, UnexpectedEndOfHexEscape,
        };
        let offset = error.index;
        let reason = match error.error_type {
            JiterErrorType::JsonError(NumberOutOfRange) => {
                return Self::NumberOutOfRange { offset };
            }
            JiterErrorType::JsonError(
                LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape,
            ) => "a \\u escape is half of a surrogate pair; complete the pair or remove it".into(),
            other => other.to_string(),
        };
        Self::InvalidJson { offset, reason }
    }
}

/// Shortens a caller's text, so that a message stays readable.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", text.split_at(end).0),
        None => text.to_owned(),
    }
}
