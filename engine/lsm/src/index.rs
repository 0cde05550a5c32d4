//! Named indexes. Each memtable and table has its own, over its own row numbers, so index entries
//! never enter the WAL or a tree.

use std::any::Any;

use lumbung_sstable::{Row, Section, SectionName, Table};
use serde::{Deserialize, Serialize};

/// What an index adds to a table.
pub type Sections = Vec<(SectionName, Vec<u8>)>;

/// Tells whether a table's index is the one that a definition asks for. A table that lacks one of
/// its definition's indexes is rewritten in the background, and its others stay in use meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexId {
    /// The name of its main section, which no other index of the definition has.
    pub name: SectionName,
    /// Changes with anything that changes what the index holds.
    pub fingerprint: u64,
}

/// One index of a definition.
pub trait Index: Send + Sync {
    /// Its name and fingerprint.
    fn id(&self) -> IndexId;

    /// An empty index in memory.
    fn builder(&self) -> Box<dyn IndexBuilder>;

    /// The sections that a builder would make of the rows that a compaction keeps, but from their
    /// tables' sections. There is at least one input. After an error the rows are indexed anew.
    fn merge(&self, inputs: &[MergeInput<'_>]) -> Result<Sections, String>;

    /// About how much memory it would take to merge all rows of this input, if that is worth counting.
    fn merge_heap_bytes(&self, _input: &MergeInput<'_>) -> u64 {
        0
    }
}

/// A table that has the index, and the rows that it gives to a compacted one.
pub struct MergeInput<'a> {
    pub(crate) table: &'a Table,
    /// The row that `new_rows` begins with.
    pub first_row: u32,
    /// The number of each row in the new table, or `None` if it is not indexed there.
    pub new_rows: &'a [Option<u32>],
}

impl<'a> MergeInput<'a> {
    /// One of the table's sections.
    pub fn section(&self, name: SectionName) -> Option<&'a Section> {
        self.table.section(name)
    }
}

/// An index in memory: a memtable's, or that of a table being written. Queries downcast it.
pub trait IndexBuilder: Any + Send + Sync {
    /// Adds a data row, or says what is wrong with its bytes. Numbers ascend.
    fn add(&mut self, number: u32, row: Row<'_>) -> Result<(), String>;

    /// The same with the row's [hint](crate::Transaction::hint), which may be empty. It only saves work.
    fn add_hinted(&mut self, number: u32, row: Row<'_>, _hint: &[u8]) -> Result<(), String> {
        self.add(number, row)
    }

    /// Whether a stored section says what `fresh` does. An older release may have encoded it otherwise.
    fn is_same(&self, _name: SectionName, stored: &[u8], fresh: &[u8]) -> bool {
        stored == fresh
    }

    /// The memory in use, and what [`sections`](Self::sections) will need if that is more than the rows take.
    fn heap_bytes(&self) -> usize;

    /// About what else [`sections`](Self::sections) will need.
    fn write_bytes(&self) -> usize {
        self.heap_bytes()
    }

    /// The sections for a table, in which each row has the number that `renumber` gives, if any.
    fn sections(&self, renumber: &dyn Fn(u32) -> Option<u32>) -> Result<Sections, String>;
}
