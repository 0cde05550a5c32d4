//! Owned values: what queries compute with, and their way from and to text.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::number::Number;
use crate::path::Step;
use crate::walker::{Cursor, Position, Token, Visitor};

/// How deep a value may nest: an item's 128 levels, and as many again that a query adds.
pub const VALUE_DEPTH_MAX: usize = 256;

/// A JSON value, or undefined. Cloning copies no text and no elements.
///
/// `Ord` is the order of `ORDER BY`: the variants in the order below, strings by their UTF-8
/// bytes. `Eq` and `Hash` agree with it: `1` equals `1.0`, and member order does not count.
///
/// ```
/// use lumbung_json::Value;
///
/// let value = Value::from_json(br#"{"b": 1.0, "a": [18446744073709551615]}"#)?;
/// assert_eq!(value, Value::from_json(br#"{"a": [18446744073709551615], "b": 1}"#)?);
/// assert_eq!(value.to_string(), r#"{"b":1,"a":[18446744073709551615]}"#);
/// # Ok::<(), lumbung_json::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// A missing member, or the result of a wrongly typed operation.
    #[default]
    Undefined,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(Arc<str>),
    /// An array.
    Array(Array),
    /// An object.
    Object(Object),
}

impl Value {
    /// Whether this is anything but [`Value::Undefined`].
    #[inline]
    pub fn is_defined(&self) -> bool {
        !matches!(self, Self::Undefined)
    }

    /// Whether this is null, a boolean, a number or a string.
    #[inline]
    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Undefined | Self::Array(_) | Self::Object(_))
    }

    /// The boolean, if this is one.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self {
            Some(*truth)
        } else {
            None
        }
    }

    /// The number, if this is one.
    #[inline]
    pub fn as_number(&self) -> Option<Number> {
        if let Self::Number(number) = self {
            Some(*number)
        } else {
            None
        }
    }

    /// The string, if this is one.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// The elements, if this is an array.
    #[inline]
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(array) = self {
            Some(array)
        } else {
            None
        }
    }

    /// The object, if this is one.
    #[inline]
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self {
            Some(object)
        } else {
            None
        }
    }

    /// About how much memory the value takes, counting shared parts each time. Constant time.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.measure().bytes
    }

    /// Whether it holds no NaN and no infinity, at any depth. Constant time.
    #[inline]
    pub fn is_finite(&self) -> bool {
        self.measure().finite
    }

    /// The nearest double, if this is a number.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number().map(Number::as_f64)
    }

    /// The integer, if this is one that fits.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The count or position, if this is one.
    #[inline]
    pub fn as_usize(&self) -> Option<usize> {
        self.as_i64()?.try_into().ok()
    }

    /// Whether this is `true`.
    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// How many arrays and objects lie around its deepest scalar. Constant time.
    pub fn depth(&self) -> usize {
        self.measure().depth
    }

    /// The value without the contents of an array or object.
    #[inline]
    pub fn token(&self) -> Token<'_> {
        match self {
            Self::Undefined => Token::Undefined,
            Self::Null => Token::Null,
            Self::Bool(truth) => Token::Bool(*truth),
            Self::Number(number) => Token::Number(*number),
            Self::String(text) => Token::String(text),
            Self::Array(_) => Token::Array,
            Self::Object(_) => Token::Object,
        }
    }

    /// The step that `base[self]` takes, if this is a name or a position.
    pub fn to_step(&self) -> Option<Step> {
        match self {
            Self::String(name) => Some(Step::Member(Arc::clone(name))),
            _ => self.as_usize().map(Step::Element),
        }
    }

    /// What one step leads to. [`Step::AnyElement`] leads to no single value.
    pub fn step(&self, step: &Step) -> Option<&Self> {
        match step {
            Step::Member(name) => self.as_object()?.get(name),
            Step::Element(position) => self.as_array()?.get(*position),
            Step::AnyElement => None,
        }
    }

    /// The value that a path leads to, or undefined.
    pub fn at(&self, path: &[Step]) -> Self {
        let found = path.iter().try_fold(self, Self::step);
        found.map_or(Self::Undefined, Self::clone)
    }

    #[inline]
    fn measure(&self) -> Measure {
        let scalar = |heap_bytes: usize, finite| Measure {
            bytes: size_of::<Self>() + heap_bytes,
            depth: 0,
            finite,
        };
        match self {
            Self::Array(array) => array.measure(),
            Self::Object(object) => object.measure(),
            Self::String(text) => scalar(2 * size_of::<usize>() + text.len(), true),
            Self::Number(Number::Float(float)) => scalar(0, float.is_finite()),
            _ => scalar(0, true),
        }
    }

    /// The place of the value's type in the sort order.
    #[inline]
    pub fn rank(&self) -> u8 {
        match self {
            Self::Undefined => 0,
            Self::Null => 1,
            Self::Bool(_) => 2,
            Self::Number(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Number(a), Self::Number(b)) => a.cmp(b),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => a.iter().cmp(b.iter()),
            (Self::Object(a), Self::Object(b)) => a.compare(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

macro_rules! value_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

value_from! {
    bool => Value::Bool,
    Number => Value::Number,
    i32 => |int| Value::from(i64::from(int)),
    i64 => |int| Value::Number(Number::Int(int)),
    u64 => |int| Value::Number(Number::from_i128(i128::from(int))),
    usize => |int| Value::from(int as u64),
    f64 => |float| Value::Number(Number::Float(float)),
    &str => |text| Value::String(Arc::from(text)),
    String => |text| Value::String(Arc::from(text)),
}

/// Collects an array.
impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(elements: I) -> Self {
        Self::Array(elements.into_iter().collect())
    }
}

/// The size and depth of a value if none of its parts were shared. Each array and object keeps its
/// own, so that limits cost nothing to check.
#[derive(Clone, Copy, Debug)]
struct Measure {
    bytes: usize,
    depth: usize,
    /// Whether it is free of NaN and infinities.
    finite: bool,
}

impl Measure {
    const EMPTY: Self = Self {
        bytes: size_of::<Value>() + 64,
        depth: 1,
        finite: true,
    };

    fn holding(self, part: &Value, name_bytes: usize) -> Self {
        let part = part.measure();
        Self {
            bytes: self
                .bytes
                .saturating_add(part.bytes)
                .saturating_add(name_bytes),
            depth: self.depth.max(part.depth + 1),
            finite: self.finite && part.finite,
        }
    }
}

/// An array: a shared slice of defined values. Collecting one leaves undefined values out.
#[derive(Clone, Debug)]
pub struct Array(Arc<(Vec<Value>, Measure)>);

impl Array {
    fn measure(&self) -> Measure {
        self.0.1
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(elements: I) -> Self {
        let elements: Vec<_> = elements.into_iter().filter(Value::is_defined).collect();
        let measure = elements
            .iter()
            .fold(Measure::EMPTY, |sum, part| sum.holding(part, 0));
        Self(Arc::new((elements, measure)))
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.0
    }
}

type Member = (Arc<str>, Value);

/// An object: a shared slice of members in their order, which comparisons ignore.
///
/// Collecting one leaves undefined values out, and keeps the last of members with one name.
#[derive(Clone, Debug)]
pub struct Object(Arc<(Vec<Member>, Measure)>);

impl Object {
    /// The value of a member.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter()
            .find(|member| *member.0 == *name)
            .map(|member| &member.1)
    }

    /// Builds an object from members whose names are known to differ.
    pub fn from_unique(mut members: Vec<Member>) -> Self {
        members.retain(|member| member.1.is_defined());
        let measure = members.iter().fold(Measure::EMPTY, |sum, (name, value)| {
            sum.holding(value, size_of::<Arc<str>>() + name.len())
        });
        Self(Arc::new((members, measure)))
    }

    fn measure(&self) -> Measure {
        self.0.1
    }

    /// Its members, sorted by name.
    fn by_name(&self) -> Vec<&Member> {
        let mut members: Vec<_> = self.iter().collect();
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        members
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.len()
            .cmp(&other.len())
            .then_with(|| self.by_name().cmp(&other.by_name()))
    }
}

impl FromIterator<Member> for Object {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let mut members: Vec<_> = members.into_iter().collect();
        let mut seen = HashSet::with_capacity(members.len());
        for (name, value) in members.iter_mut().rev() {
            if !seen.insert(&**name) {
                *value = Value::Undefined;
            }
        }
        Self::from_unique(members)
    }
}

impl Deref for Object {
    type Target = [Member];

    fn deref(&self) -> &[Member] {
        &self.0.0
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
        match self {
            Self::Undefined | Self::Null => {}
            Self::Bool(truth) => truth.hash(state),
            Self::Number(number) => number.hash(state),
            Self::String(text) => text.hash(state),
            Self::Array(array) => array.deref().hash(state),
            Self::Object(object) => object.by_name().hash(state),
        }
    }
}

impl Value {
    /// Parses JSON text. Integers of up to 64 bits stay exact, and members keep their order.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let mut builder = Builder {
            value: Self::Undefined,
            names_may_repeat: true,
        };
        let mut cursor = Cursor::new(json, 0, Position::Outside);
        cursor.walk(&mut builder, (), 0)?;
        cursor.finish().map(|()| builder.value)
    }

    /// Appends compact JSON, the same text as `to_string` gives.
    ///
    /// Undefined, NaN and the infinities, which no query returns, are written as `null`.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(true) => out.extend_from_slice(b"true"),
            Self::Bool(false) => out.extend_from_slice(b"false"),
            Self::Number(number) if number.as_f64().is_finite() => {
                // Writing to a vector cannot fail.
                let _ = std::io::Write::write_fmt(out, format_args!("{number}"));
            }
            Self::Undefined | Self::Null | Self::Number(_) => out.extend_from_slice(b"null"),
            Self::String(text) => write_string(text, out),
            Self::Array(array) => write_list(*b"[]", array, out, Self::write_json),
            Self::Object(object) => write_list(*b"{}", object, out, |(name, value), out| {
                write_string(name, out);
                out.push(b':');
                value.write_json(out);
            }),
        }
    }
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    // Neither a string nor a vector can make serialising fail.
    let _ = serde_json::to_writer(out, text);
}

fn write_list<T>(
    [open, close]: [u8; 2],
    parts: &[T],
    out: &mut Vec<u8>,
    write: fn(&T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(part, out);
    }
    out.push(close);
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

/// The visitor that builds a value.
pub(crate) struct Builder {
    /// The value that ended last.
    pub(crate) value: Value,
    names_may_repeat: bool,
}

pub(crate) enum Unfinished {
    Array(Vec<Value>),
    Object(Vec<Member>),
}

impl Builder {
    pub(crate) fn of_unique_names() -> Self {
        Self {
            value: Value::Undefined,
            names_may_repeat: false,
        }
    }
}

impl Visitor for Builder {
    type At = ();
    type Open = Unfinished;
    const DEPTH_MAX: usize = VALUE_DEPTH_MAX;

    #[inline]
    fn scalar(&mut self, (): (), token: Token<'_>) {
        self.value = match token {
            Token::Null => Value::Null,
            Token::Bool(truth) => Value::Bool(truth),
            Token::Number(number) => Value::Number(number),
            Token::String(text) => text.into(),
            Token::Undefined | Token::Array | Token::Object => unreachable!("not a scalar"),
        };
    }

    #[inline(always)]
    fn decimal(&mut self, (): (), _: &[u8], value: f64) -> Option<()> {
        self.value = Value::Number(Number::Float(value));
        Some(())
    }

    fn open(&mut self, (): (), token: Token<'_>, _: bool) -> Unfinished {
        match token {
            Token::Array => Unfinished::Array(Vec::new()),
            _ => Unfinished::Object(Vec::new()),
        }
    }

    #[inline(always)]
    fn enter(&mut self, parent: &mut Unfinished, name: Option<&str>) -> Option<()> {
        if let (Unfinished::Object(members), Some(name)) = (parent, name) {
            members.push((name.into(), Value::Undefined));
        }
        Some(())
    }

    #[inline(always)]
    fn leave(&mut self, parent: &mut Unfinished, (): (), _: Range<usize>) {
        let value = std::mem::take(&mut self.value);
        match parent {
            Unfinished::Array(elements) => elements.push(value),
            Unfinished::Object(members) => match members.last_mut() {
                Some(member) => member.1 = value,
                None => unreachable!("a member is entered before it is left"),
            },
        }
    }

    fn close(&mut self, open: Unfinished, _: Range<usize>) -> Result<()> {
        self.value = match open {
            Unfinished::Array(elements) => elements.into_iter().collect(),
            Unfinished::Object(members) if self.names_may_repeat => {
                Value::Object(members.into_iter().collect())
            }
            Unfinished::Object(members) => Value::Object(Object::from_unique(members)),
        };
        Ok(())
    }
}

/// Fails only on a value that nests more than 256 levels deep.
impl TryFrom<&serde_json::Value> for Value {
    type Error = Error;

    fn try_from(json: &serde_json::Value) -> Result<Self> {
        convert(json, 0)
    }
}

fn convert(json: &serde_json::Value, depth: usize) -> Result<Value> {
    use serde_json::Value as Json;
    let inner = |json| convert(json, depth + 1);
    match json {
        Json::Array(_) | Json::Object(_) if depth == VALUE_DEPTH_MAX => {
            Err(Error::NestedTooDeeply {
                offset: 0,
                depth_max: VALUE_DEPTH_MAX,
            })
        }
        Json::Array(elements) => elements.iter().map(inner).collect(),
        Json::Object(object) => {
            let members = object
                .iter()
                .map(|(name, value)| Ok((name.as_str().into(), inner(value)?)));
            Ok(Value::Object(Object::from_unique(
                members.collect::<Result<_>>()?,
            )))
        }
        Json::String(text) => Ok(text.as_str().into()),
        scalar => Value::from_json(scalar.to_string().as_bytes()),
    }
}
