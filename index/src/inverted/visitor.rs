//! The JSON walk as the index needs it: each value with its path, and all elements of an array at one.

use lumbung_json::{Token, Visitor};

use super::path::ELEMENT;
use crate::policy_path::DEPTH_MAX;

pub(super) trait PathVisitor {
    /// The visitor's own name for a path.
    type At: Copy;

    /// Steps down from `parent`, or returns `None` to skip the value there.
    fn enter(&mut self, parent: Self::At, label: &[u8]) -> Option<Self::At>;

    /// An array or object comes before its contents. A leaf is a scalar, or one that has none.
    fn value(&mut self, at: Self::At, token: Token<'_>, is_leaf: bool);
}

pub(super) struct ByPath<'a, V>(pub(super) &'a mut V);

impl<V: PathVisitor> Visitor for ByPath<'_, V> {
    type At = V::At;
    /// The path of an object, or that of an array's elements unless they are skipped.
    type Open = Option<V::At>;
    const DEPTH_MAX: usize = DEPTH_MAX;

    #[inline]
    fn scalar(&mut self, at: V::At, token: Token<'_>) {
        self.0.value(at, token, true);
    }

    #[inline]
    fn open(&mut self, at: V::At, token: Token<'_>, is_empty: bool) -> Self::Open {
        self.0.value(at, token, is_empty);
        match token {
            Token::Array if !is_empty => self.0.enter(at, ELEMENT),
            _ => Some(at),
        }
    }

    #[inline]
    fn enter(&mut self, parent: &mut Self::Open, name: Option<&str>) -> Option<V::At> {
        match name {
            Some(name) => self.0.enter((*parent)?, name.as_bytes()),
            None => *parent,
        }
    }
}
