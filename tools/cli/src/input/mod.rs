//! Reading the files that users give: items as a stream, and small JSON documents whole.

mod brackets;
pub(crate) mod container;
pub(crate) mod edit;
mod items;
#[cfg(test)]
mod tests;
mod window;
mod wrapper;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;
use lumbung::PatchOperation;

use items::VALUE_BYTES_MAX;
pub(crate) use items::{Entry, Items};
use window::Source;
pub(crate) use wrapper::members;

/// Opens a file, or standard input for `-`, as UTF-8. `progress` counts the file's own bytes.
pub(crate) fn open(path: &Path, progress: &ProgressBar) -> Result<Source> {
    let open = || {
        if path == "-" {
            return decode(progress.wrap_read(io::stdin()));
        }
        let file = File::open(path)?;
        progress.set_length(file.metadata()?.len());
        decode(progress.wrap_read(file))
    };
    open().with_context(|| format!("cannot read {}", name(path)))
}

/// What messages call the input.
pub(crate) fn name(path: &Path) -> String {
    if path == "-" {
        return "standard input".into();
    }
    path.display().to_string()
}

/// Reads a short text whole, from a file or from standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut source = open(path, &ProgressBar::hidden())?.take(VALUE_BYTES_MAX as u64 + 1);
    let context = || format!("cannot read {}", name(path));
    source.read_to_end(&mut bytes).with_context(context)?;
    ensure!(
        bytes.len() <= VALUE_BYTES_MAX,
        "{} is over the limit of {VALUE_BYTES_MAX} bytes",
        name(path)
    );
    String::from_utf8(bytes).with_context(context)
}

/// Takes an argument that is JSON itself, or else names a file of JSON.
pub(crate) fn json_or_file(argument: &str) -> Result<String> {
    if argument.trim_start().starts_with(['{', '[']) {
        return Ok(argument.into());
    }
    read_text(Path::new(argument))
}

/// Takes an argument that is a patch, or else names a file with one.
pub(crate) fn patch(argument: &str) -> Result<Vec<PatchOperation>> {
    serde_json::from_str(&json_or_file(argument)?)
        .context(r#"a patch is an array such as [{"op":"set","path":"/kg","value":2}]"#)
}

/// Undoes gzip and UTF-16. Invalid UTF-8 passes unchanged, so that its item is rejected.
fn decode(mut source: impl Read + Send + 'static) -> Result<Source> {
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
