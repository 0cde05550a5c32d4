//! Checks a section of version 1, which is read in place like today's but has no ranks.

use super::format::Version;
use super::merge::merge_as;
use super::search::InvertedIndex;
use super::stored::StoredIndex;
use crate::section::{Error, MergeInput};

/// Whether `stored` is the index of the same rows as `fresh`, which this release has written.
pub fn is_same_index(stored: &[u8], fresh: &[u8]) -> Result<bool, Error> {
    if stored.first() != Some(&(Version::V1 as u8)) {
        return Ok(stored == fresh);
    }
    let index = StoredIndex::open(fresh)?;
    let rows = index.rows()?.max().into_iter().flat_map(|last| 0..=last);
    let input = MergeInput {
        index,
        first_row: 0,
        new_rows: &Vec::from_iter(rows.map(Some)),
    };
    let mut older = Vec::new();
    merge_as(Version::V1, &[input], &mut older)?;
    Ok(stored == older)
}
