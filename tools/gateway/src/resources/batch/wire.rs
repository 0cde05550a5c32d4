//! The operations of a batch and their answers, as they travel in either encoding.

use lumbung::Charge;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// An operation as the body states it.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct WireOperation<'a> {
    pub(super) operation_type: Verb,
    pub(super) id: Option<String>,
    /// A JSON array, packed in a string.
    pub(super) partition_key: Option<String>,
    #[serde(borrow, default, deserialize_with = "json_text")]
    pub(super) resource_body: Option<&'a [u8]>,
    pub(super) if_match: Option<String>,
    pub(super) if_none_match: Option<String>,
    #[serde(default)]
    pub(super) minimal_return_preference: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub(super) enum Verb {
    Create,
    Upsert,
    Read,
    Replace,
    Patch,
    Delete,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    pub(super) status_code: u16,
    pub(super) request_charge: Charge,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_status_code: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) retry_after_milliseconds: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) e_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource_body: Option<Box<RawValue>>,
}

fn json_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de [u8]>, D::Error> {
    Ok(Option::<&RawValue>::deserialize(from)?.map(|json| json.get().as_bytes()))
}
