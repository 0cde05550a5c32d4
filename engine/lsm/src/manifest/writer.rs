//! Commits edits to the manifest.

use lumbung_wal::File;

use super::format::{HEADER_BYTES, encode_edit, encode_header};
use super::{Edit, Layout};
use crate::disk::{Dir, FileName, OpenFile};
use crate::{Error, Result};

/// The file is written anew once it is this many times as long as it began.
const GROWTH_MAX: u64 = 4;

/// The open manifest. After an error, the file may hold the edit or not; it must not be used again.
pub(crate) struct Manifest {
    dir: Dir,
    file: OpenFile,
    committed_bytes: u64,
    rewrite_at_bytes: u64,
    rewrite_bytes_min: u64,
    layout: Layout,
}

impl Manifest {
    /// Atomically replaces any manifest in `dir` by one that holds `layout`.
    pub(crate) fn create(dir: &Dir, layout: Layout, rewrite_bytes_min: u64) -> Result<Self> {
        let (file, committed_bytes) = write_whole(dir, &layout)?;
        let rewrite_at_bytes = rewrite_bytes_min.max(committed_bytes * GROWTH_MAX);
        Ok(Self {
            dir: dir.clone(),
            file,
            committed_bytes,
            rewrite_at_bytes,
            rewrite_bytes_min,
            layout,
        })
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn commit(&mut self, edit: Edit) -> Result<()> {
        let bytes = encode_edit(&edit)?;
        self.layout
            .apply(edit)
            .ok_or_else(|| Error::Internal("an edit names an unknown keyspace".into()))?;
        if self.committed_bytes >= self.rewrite_at_bytes {
            (self.file, self.committed_bytes) = write_whole(&self.dir, &self.layout)?;
            self.rewrite_at_bytes = self
                .rewrite_bytes_min
                .max(self.committed_bytes * GROWTH_MAX);
            return Ok(());
        }
        self.file.write_at(self.committed_bytes, &bytes)?;
        // Sync the edit first, or a crash can leave a header that vouches for missing bytes.
        self.file.sync()?;
        self.committed_bytes += bytes.len() as u64;
        self.file
            .write_at(0, &encode_header(self.committed_bytes))?;
        self.file.sync()
    }
}

fn write_whole(dir: &Dir, layout: &Layout) -> Result<(OpenFile, u64)> {
    let edit = encode_edit(&layout.to_edit())?;
    let length = (HEADER_BYTES + edit.len()) as u64;
    dir.remove(FileName::NewManifest)?;
    let file = dir.create(FileName::NewManifest)?;
    file.write_at(0, &[encode_header(length), edit].concat())?;
    file.sync()?;
    dir.rename(FileName::NewManifest, FileName::Manifest)?;
    dir.sync()?;
    Ok((dir.open(FileName::Manifest)?, length))
}
