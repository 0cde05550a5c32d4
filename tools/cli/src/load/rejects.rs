//! The file that keeps rejected items, to be mended and imported again.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use crate::arguments::WrongCall;

const WRITE_FAILED: &str = "cannot write to the file of rejected items";

/// Keeps each item's text as it was given, followed by a line break. The default keeps nothing.
#[derive(Default)]
pub(crate) struct Rejects(Option<BufWriter<File>>);

impl Rejects {
    /// Empties the file at `path`, unless that is the `input`.
    pub(crate) fn create(path: Option<&Path>, input: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        if let Some(input) = input.filter(|_| path.is_file()) {
            let input = if input == "-" {
                Handle::stdin()
            } else {
                Handle::from_path(input)
            };
            ensure!(
                input.ok() != Some(Handle::from_path(path)?),
                WrongCall("--rejects would overwrite the input; name another file")
            );
        }
        let file =
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(Some(BufWriter::new(file))))
    }

    pub(crate) fn keep(&mut self, text: &[u8]) -> Result<()> {
        let Some(file) = &mut self.0 else {
            return Ok(());
        };
        file.write_all(text)
            .and_then(|()| file.write_all(b"\n"))
            .context(WRITE_FAILED)
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.0
            .map_or(Ok(()), |mut file| file.flush())
            .context(WRITE_FAILED)
    }
}
