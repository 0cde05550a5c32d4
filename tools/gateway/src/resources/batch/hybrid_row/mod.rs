//! The .NET SDK's encoding of batches: HybridRow rows in a RecordIO stream.
//!
//! A stream is a segment header, and then a record for each operation or answer. A record is a
//! header with its row's length and CRC-32, and then the row. A row has presence bits, fixed
//! columns, variable columns and sparse fields, in that order. Numbers are little-endian.

#[cfg(test)]
mod tests;

use bytes::{Buf, BufMut, TryGetError};
use serde::Deserialize;

use super::wire::{Answer, Verb, WireOperation};

/// Begins every header and row, and so tells the body from JSON.
pub(super) const VERSION: u8 = 0x81;

/// The ids of the schemas, which follow the version.
const SEGMENT: u32 = 0x7FFF_D8F0;
const RECORD: u32 = 0x7FFF_D8F1;
const OPERATION: u32 = 0x7FE1_5470;
const RESULT: u32 = 0x7FE1_5471;

/// The version, the schema, presence bits and this length.
const SEGMENT_HEADER_BYTES: u32 = 10;
const ITEM_RESOURCE: u32 = 2;

/// The presence bits of an operation.
const HAS_VERB_AND_RESOURCE: u8 = 0x03;
const HAS_PARTITION_KEY: u8 = 0x04;
const HAS_ID: u8 = 0x10;
const HAS_BODY: u8 = 0x40;
/// The presence bits of a result.
const HAS_STATUS: u8 = 0x01;
const HAS_SUB_STATUS: u8 = 0x02;
const HAS_ETAG: u8 = 0x04;
const HAS_RESULT_BODY: u8 = 0x08;

/// The types of sparse fields.
const FALSE: u8 = 0x02;
const TRUE: u8 = 0x03;
const U32: u8 = 0x0B;
const F64: u8 = 0x10;
const TEXT: u8 = 0x14;
/// The sparse fields of an operation.
const INDEXING_DIRECTIVE: u8 = 8;
const IF_MATCH: u8 = 9;
const IF_NONE_MATCH: u8 = 10;
const PREFERS_NO_BODY: u8 = 12;
/// The sparse fields of a result.
const RETRY_AFTER: u8 = 5;
const CHARGE: u8 = 6;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("it ends in the middle of a row, or has text that is not UTF-8")]
    Malformed,
    #[error("a row fails its checksum")]
    Checksum,
    #[error("it has an unknown {0}, {1:#x}")]
    Unknown(&'static str, u32),
}

impl From<TryGetError> for DecodeError {
    fn from(_: TryGetError) -> Self {
        Self::Malformed
    }
}

pub(crate) fn decode(mut stream: &[u8]) -> Result<Vec<WireOperation<'_>>, DecodeError> {
    let mut operations = Vec::new();
    while !stream.is_empty() {
        match schema(&mut stream)? {
            SEGMENT => {
                let (_presence, bytes) = (stream.try_get_u8()?, stream.try_get_u32_le()?);
                let comment_bytes = bytes.checked_sub(SEGMENT_HEADER_BYTES);
                take(&mut stream, comment_bytes.ok_or(DecodeError::Malformed)?)?;
            }
            RECORD => {
                let (bytes, checksum) = (stream.try_get_u32_le()?, stream.try_get_u32_le()?);
                let row = take(&mut stream, bytes)?;
                if crc32fast::hash(row) != checksum {
                    return Err(DecodeError::Checksum);
                }
                operations.push(operation(row)?);
            }
            other => return Err(DecodeError::Unknown("schema", other)),
        }
    }
    Ok(operations)
}

fn operation(mut row: &[u8]) -> Result<WireOperation<'_>, DecodeError> {
    let row = &mut row;
    expect("schema", schema(row)?, OPERATION)?;
    let present = row.try_get_u8()?;
    let required = present & !(HAS_PARTITION_KEY | HAS_ID | HAS_BODY);
    expect("set of columns", required, HAS_VERB_AND_RESOURCE)?;
    let operation_type = match row.try_get_u32_le()? {
        0 => Verb::Create,
        1 => Verb::Patch,
        2 => Verb::Read,
        4 => Verb::Delete,
        5 => Verb::Replace,
        20 => Verb::Upsert,
        other => return Err(DecodeError::Unknown("verb", other)),
    };
    expect("kind of resource", row.try_get_u32_le()?, ITEM_RESOURCE)?;
    let has = |column| present & column != 0;
    let mut operation = WireOperation {
        operation_type,
        partition_key: has(HAS_PARTITION_KEY).then(|| blob(row)).transpose()?,
        id: has(HAS_ID).then(|| blob(row)).transpose()?,
        resource_body: has(HAS_BODY).then(|| blob(row)).transpose()?,
        if_match: None,
        if_none_match: None,
        minimal_return_preference: false,
    };
    while !row.is_empty() {
        match (row.try_get_u8()?, row.try_get_u8()?) {
            // Every item is indexed.
            (TEXT, INDEXING_DIRECTIVE) => _ = blob::<&str>(row)?,
            (TEXT, IF_MATCH) => operation.if_match = Some(blob(row)?),
            (TEXT, IF_NONE_MATCH) => operation.if_none_match = Some(blob(row)?),
            (flag @ (FALSE | TRUE), PREFERS_NO_BODY) => {
                operation.minimal_return_preference = flag == TRUE;
            }
            (_, name) => return Err(DecodeError::Unknown("field", name.into())),
        }
    }
    Ok(operation)
}

fn schema(bytes: &mut &[u8]) -> Result<u32, DecodeError> {
    expect("version", bytes.try_get_u8()?, VERSION)?;
    Ok(bytes.try_get_u32_le()?)
}

fn expect<T: Into<u32> + PartialEq>(
    what: &'static str,
    found: T,
    known: T,
) -> Result<(), DecodeError> {
    match found == known {
        true => Ok(()),
        false => Err(DecodeError::Unknown(what, found.into())),
    }
}

fn take<'a>(bytes: &mut &'a [u8], count: u32) -> Result<&'a [u8], DecodeError> {
    (bytes.split_off(..count as usize)).ok_or(DecodeError::Malformed)
}

/// A length in LEB128 and that many bytes, which is also how postcard writes text and bytes.
fn blob<'a, T: Deserialize<'a>>(row: &mut &'a [u8]) -> Result<T, DecodeError> {
    let value;
    (value, *row) = postcard::take_from_bytes(row).map_err(|_| DecodeError::Malformed)?;
    Ok(value)
}

pub(super) fn encode(answers: &[Answer]) -> postcard::Result<Vec<u8>> {
    let mut stream = begin(SEGMENT);
    stream.put_u8(1);
    stream.put_u32_le(SEGMENT_HEADER_BYTES);
    for answer in answers {
        let row = result(answer)?;
        stream.extend(begin(RECORD));
        let bytes = u32::try_from(row.len()).map_err(|_| postcard::Error::SerializeBufferFull)?;
        stream.put_u32_le(bytes);
        stream.put_u32_le(crc32fast::hash(&row));
        stream.extend(row);
    }
    Ok(stream)
}

fn result(answer: &Answer) -> postcard::Result<Vec<u8>> {
    // A result has no field for a message, and the SDK shows a failure's body in its place.
    let item = answer.resource_body.as_ref().map(|json| json.get());
    let (etag, body) = (answer.e_tag.as_deref(), item.or(answer.message.as_deref()));
    let mut row = begin(RESULT);
    row.put_u8(
        HAS_STATUS
            | HAS_SUB_STATUS
            | etag.map_or(0, |_| HAS_ETAG)
            | body.map_or(0, |_| HAS_RESULT_BODY),
    );
    row.put_u32_le(answer.status_code.into());
    row.put_u32_le(answer.sub_status_code.map_or(0, u32::from));
    for text in etag.into_iter().chain(body) {
        row = postcard::to_extend(text, row)?;
    }
    if let Some(milliseconds) = answer.retry_after_milliseconds {
        row.extend([U32, RETRY_AFTER]);
        row.put_u32_le(milliseconds.try_into().unwrap_or(u32::MAX));
    }
    row.extend([F64, CHARGE]);
    row.put_f64_le(answer.request_charge.units());
    Ok(row)
}

fn begin(schema: u32) -> Vec<u8> {
    [&[VERSION][..], &schema.to_le_bytes()].concat()
}
