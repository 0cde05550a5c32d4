//! What a compaction gives the merge of any kind of index.

/// One input of a merge, and what becomes of its rows.
#[derive(Debug, Clone, Copy)]
pub struct MergeInput<'a, I> {
    /// The index of a table that is compacted.
    pub index: I,
    /// The row that `new_rows` begins with. Rows outside `new_rows` are dropped.
    pub first_row: u32,
    /// The number of each row in the output, or `None` to drop it. No number is given twice.
    pub new_rows: &'a [Option<u32>],
}
