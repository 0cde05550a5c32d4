//! Reads items from a stream of bytes.

mod brackets;
mod items;
#[cfg(test)]
mod tests;
mod window;
mod wrapper;

use std::io::{Cursor, Read};

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub(crate) use items::Items;
pub use items::{Entry, VALUE_BYTES_MAX};
pub use window::Position;
use window::Source;
pub(crate) use wrapper::members;

/// Undoes gzip and UTF-16. Invalid UTF-8 passes unchanged, so that its item is rejected.
pub fn decode(mut source: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
    const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
    let mut head = Vec::new();
    (&mut source).take(2).read_to_end(&mut head)?;
    let is_gzip = head == GZIP_MAGIC;
    let mut source: Source = Box::new(Cursor::new(head).chain(source));
    if is_gzip {
        source = Box::new(MultiGzDecoder::new(source));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoder = decoder.utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(source)))
}
