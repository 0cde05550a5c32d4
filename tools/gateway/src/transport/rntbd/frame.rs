//! The bytes of RNTBD. All numbers are little-endian.
//!
//! | Part | Request | Response |
//! |---|---|---|
//! | 4 bytes | the head's length, these included | the same |
//! | 4 bytes | resource type and operation, 2 each | status |
//! | 16 bytes | activity id | the request's |
//! | the rest of the head | tokens: a 2-byte id, a type byte and a value | the same |
//! | if a token says so | a 4-byte length and the payload | the same |

use bytes::BufMut;

pub(super) const LENGTH_BYTES: usize = 4;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum FrameError {
    #[error("its head is cut short")]
    Truncated,
    #[error("it has a token of the unknown type {0:#04x}")]
    UnknownType(u8),
}

/// A token's value. Types that differ only in width are read alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// A request, without its payload.
#[derive(Debug)]
pub(crate) struct Head<'a> {
    pub(super) resource_type: u16,
    pub(super) operation: u16,
    pub(super) activity_id: [u8; 16],
    pub(super) tokens: Vec<(u16, Value<'a>)>,
}

impl<'a> Head<'a> {
    /// `bytes` is what follows the length.
    pub(crate) fn decode(mut bytes: &'a [u8]) -> Result<Self, FrameError> {
        let bytes = &mut bytes;
        let mut head = Self {
            resource_type: u16::from_le_bytes(array(bytes)?),
            operation: u16::from_le_bytes(array(bytes)?),
            activity_id: array(bytes)?,
            tokens: Vec::new(),
        };
        while !bytes.is_empty() {
            let [low, high, token_type] = array(bytes)?;
            let value = match token_type {
                0x00 => Value::Number(number(bytes, 1)?),
                0x01 => Value::Number(number(bytes, 2)?),
                0x02 | 0x03 | 0x0d => Value::Number(number(bytes, 4)?),
                0x04 | 0x05 | 0x0e => Value::Number(number(bytes, 8)?),
                0x06 => Value::Bytes(take(bytes, 16)?),
                0x07 | 0x0a => Value::Bytes(with_length(bytes, 1)?),
                0x08 | 0x0b => Value::Bytes(with_length(bytes, 2)?),
                0x09 | 0x0c => Value::Bytes(with_length(bytes, 4)?),
                unknown => return Err(FrameError::UnknownType(unknown)),
            };
            head.tokens.push((u16::from_le_bytes([low, high]), value));
        }
        Ok(head)
    }

    pub(super) fn number(&self, id: u16) -> Option<u64> {
        self.tokens.iter().find_map(|&token| match token {
            (found, Value::Number(number)) if found == id => Some(number),
            _ => None,
        })
    }

    /// An empty value counts as absent.
    pub(super) fn bytes(&self, id: u16) -> Option<&'a [u8]> {
        self.tokens.iter().find_map(|&token| match token {
            (found, Value::Bytes(bytes)) if found == id && !bytes.is_empty() => Some(bytes),
            _ => None,
        })
    }
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], FrameError> {
    bytes.split_off(..count).ok_or(FrameError::Truncated)
}

fn array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], FrameError> {
    (take(bytes, N)?.try_into()).map_err(|_| FrameError::Truncated)
}

fn number(bytes: &mut &[u8], width: usize) -> Result<u64, FrameError> {
    let digits = take(bytes, width)?.iter();
    Ok(digits.rfold(0, |high, &low| high << 8 | u64::from(low)))
}

fn with_length<'a>(bytes: &mut &'a [u8], width: usize) -> Result<&'a [u8], FrameError> {
    let length = usize::try_from(number(bytes, width)?).map_err(|_| FrameError::Truncated)?;
    take(bytes, length)
}

/// A response's head under construction. Clients read each token by the type that they expect.
pub(super) struct HeadWriter(Vec<u8>);

impl HeadWriter {
    pub(super) fn new(status: u16, activity_id: [u8; 16]) -> Self {
        let mut bytes = Vec::with_capacity(256);
        bytes.put_u32_le(status.into());
        bytes.put_slice(&activity_id);
        Self(bytes)
    }

    pub(super) fn flag(&mut self, id: u16, value: bool) {
        self.token(id, 0x00).put_u8(value.into());
    }

    pub(super) fn count(&mut self, id: u16, value: u32) {
        self.token(id, 0x02).put_u32_le(value);
    }

    pub(super) fn lsn(&mut self, id: u16, value: u64) {
        self.token(id, 0x05).put_u64_le(value);
    }

    pub(super) fn double(&mut self, id: u16, value: f64) {
        self.token(id, 0x0e).put_f64_le(value);
    }

    pub(super) fn short_text(&mut self, id: u16, text: &'static str) {
        let length = u8::try_from(text.len()).unwrap_or_else(|_| unreachable!("{text} is short"));
        self.token(id, 0x07).put_u8(length);
        self.0.put_slice(text.as_bytes());
    }

    /// Text of 64 KiB or more has no token. Only a query's index metrics can grow so long.
    pub(super) fn text(&mut self, id: u16, text: &[u8]) {
        if let Ok(length) = u16::try_from(text.len()) {
            self.token(id, 0x08).put_u16_le(length);
            self.0.put_slice(text);
        }
    }

    /// The head, and after it the length of the `payload`, unless that is empty.
    pub(super) fn finish(self, payload: &[u8]) -> Vec<u8> {
        let length = |bytes: usize| {
            u32::try_from(bytes).unwrap_or_else(|_| unreachable!("answers are far below 4 GiB"))
        };
        let mut bytes = Vec::with_capacity(self.0.len() + 2 * LENGTH_BYTES);
        bytes.put_u32_le(length(LENGTH_BYTES + self.0.len()));
        bytes.put_slice(&self.0);
        if !payload.is_empty() {
            bytes.put_u32_le(length(payload.len()));
        }
        bytes
    }

    fn token(&mut self, id: u16, token_type: u8) -> &mut Vec<u8> {
        self.0.put_u16_le(id);
        self.0.put_u8(token_type);
        &mut self.0
    }
}
