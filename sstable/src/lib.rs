//! An immutable, sorted table of rows: written to any [`std::io::Write`], read from [`bytes::Bytes`].
//!
//! A table holds blocks of rows, each value compressed alone against a dictionary, and then
//! sections: its own block index, Bloom filter and key hashes, and any that the caller attaches.
//! This crate knows nothing of files, of other tables, or of what a row's bytes mean.
//!
//! ```
//! use lumbung_sstable::{Cursor, Row, Table, TableWriter};
//!
//! let mut writer = TableWriter::new(Vec::new());
//! writer.add(Row { key: b"rice", lsn: 1, time_micros: 0, flags: 0, value: b"12 sacks" })?;
//! let (file, _) = writer.finish(&[])?;
//!
//! let table = Table::open(file.into())?;
//! let mut cursor = Cursor::new(&table);
//! cursor.seek(b"rice")?;
//! assert_eq!(cursor.unpack()?.value, b"12 sacks");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod block;
mod block_index;
mod block_reader;
mod block_writer;
mod bloom;
mod compressor;
mod cursor;
mod dictionary;
mod error;
mod footer;
mod frame;
mod lz4;
pub mod packed;
pub mod prefetch;
mod reader;
pub mod rescue;
mod row;
mod section;
#[cfg(test)]
mod tests;
mod training;
mod v1;
pub mod varint;
mod writer;

pub use block_index::{BlockHandle, key_prefix};
pub use block_reader::Block;
pub use bloom::KeyHash;
pub use cursor::Cursor;
pub use dictionary::DictionaryPool;
pub use error::Error;
pub use reader::Table;
pub use row::{Head, Row, Rows, Stored, shared_bytes};
pub use section::{Section, SectionName};
pub use writer::TableWriter;
