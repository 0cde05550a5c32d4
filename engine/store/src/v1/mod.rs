//! Reads what release 0.1.0 wrote and this one does not: its row keys and its continuation tokens.

mod rounded_keys;
mod token;

pub(crate) use rounded_keys::{
    has_rounded_items, own_entries, rounded, rounded_row_key, row_key_of,
};
pub(crate) use token::{Position, Token};
