//! Reads a vector from JSON, and rounds it to its data type.

use half::f16;
use lexical_parse_float::FromLexical;
use lumbung_json::{Kind, Node, Token, Value, Visitor};

use super::types::VectorDataType;

/// Why a value is not a vector of some data type. Elements are counted from 0.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VectorError {
    /// The value has another type.
    #[error("it is not an array")]
    NotAnArray,
    /// This element has another type.
    #[error("element {0} is not a number")]
    NotANumber(usize),
    /// This element is too large or too small.
    #[error("element {0} is out of range for {1}")]
    OutOfRange(usize, VectorDataType),
    /// This element has a fraction, and the data type has none.
    #[error("element {0} is not an integer, as {1} requires")]
    NotAnInteger(usize, VectorDataType),
    /// The text is not JSON.
    #[error(transparent)]
    Json(#[from] lumbung_json::Error),
}

/// Replaces `out` with the elements of a JSON array, each rounded to `data_type`.
pub fn read_vector(
    json: Node<'_>,
    data_type: VectorDataType,
    out: &mut Vec<f32>,
) -> Result<(), VectorError> {
    out.clear();
    if json.kind() != Kind::Array {
        return Err(VectorError::NotAnArray);
    }
    let mut reader = Reader {
        data_type,
        out,
        fault: None,
    };
    let walked = json.walk(&mut reader, Place::Vector);
    reader.fault.map_or_else(|| Ok(walked.map(drop)?), Err)
}

/// Like [`read_vector`], and with the same bits, for a value that has been parsed.
pub fn vector_of(
    value: &Value,
    data_type: VectorDataType,
    out: &mut Vec<f32>,
) -> Result<(), VectorError> {
    out.clear();
    let elements = value.as_array().ok_or(VectorError::NotAnArray)?;
    out.reserve(elements.len());
    for element in elements {
        out.push(round(element.as_f64(), data_type, out.len())?);
    }
    Ok(())
}

#[inline(always)]
fn round(
    number: Option<f64>,
    data_type: VectorDataType,
    position: usize,
) -> Result<f32, VectorError> {
    let Some(number) = number else {
        return Err(VectorError::NotANumber(position));
    };
    let single = number as f32;
    let (rounded, range) = match data_type {
        VectorDataType::Float32 => (single, f32::MIN..=f32::MAX),
        VectorDataType::Float16 => (f16::from_f32(single).to_f32(), f32::MIN..=f32::MAX),
        _ if number.trunc() != number => {
            return Err(VectorError::NotAnInteger(position, data_type));
        }
        VectorDataType::Int8 => (single, i8::MIN.into()..=i8::MAX.into()),
        VectorDataType::Uint8 => (single, u8::MIN.into()..=u8::MAX.into()),
    };
    if !range.contains(&rounded) {
        return Err(VectorError::OutOfRange(position, data_type));
    }
    // The sum turns -0 into 0, which a `Value` does not always tell apart.
    Ok(rounded + 0.0)
}

struct Reader<'a> {
    data_type: VectorDataType,
    out: &'a mut Vec<f32>,
    /// The first one. Elements after it are skipped.
    fault: Option<VectorError>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Vector,
    Element,
}

impl Reader<'_> {
    #[inline(always)]
    fn push(&mut self, number: Option<f64>) {
        match round(number, self.data_type, self.out.len()) {
            Ok(element) => self.out.push(element),
            Err(fault) => self.fault = Some(fault),
        }
    }
}

impl Visitor for Reader<'_> {
    type At = Place;
    type Open = ();
    const DEPTH_MAX: usize = 2;

    fn scalar(&mut self, _: Place, _: Token<'_>) {
        self.push(None);
    }

    #[inline]
    fn number(&mut self, _: Place, digits: &[u8]) -> Option<()> {
        self.push(Some(f64::from_lexical(digits).ok()?));
        Some(())
    }

    #[inline(always)]
    fn decimal(&mut self, _: Place, _: &[u8], value: f64) -> Option<()> {
        self.push(Some(value));
        Some(())
    }

    fn open(&mut self, at: Place, _: Token<'_>, _: bool) {
        if at == Place::Element {
            self.push(None);
        }
    }

    #[inline]
    fn enter(&mut self, (): &mut (), _: Option<&str>) -> Option<Place> {
        self.fault.is_none().then_some(Place::Element)
    }
}
