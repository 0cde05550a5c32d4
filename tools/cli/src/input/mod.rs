//! Opens the files that users give, and reads small JSON documents whole.

pub(crate) mod container;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use lumbung::PatchOperation;
use lumbung_load::{VALUE_BYTES_MAX, decode};

/// Opens a file, or standard input for `-`, as UTF-8. `progress` counts the file's own bytes.
pub(crate) fn open(path: &Path, progress: &ProgressBar) -> Result<Box<dyn Read + Send>> {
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
