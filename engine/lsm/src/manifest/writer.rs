//! Commits edits to the manifest.

use super::format::{HEADER_BYTES, VERSION, encode_edit, encode_header};
use super::state::{Edit, ManifestState};
use crate::disk::{Dir, FileName, OpenFile};
use crate::error::{Error, Result};

/// The file is written anew once it is this many times as long as it began.
const GROWTH_MAX: u64 = 4;

/// The open manifest. An edit takes two steps, so that most failures leave nothing in doubt.
pub(crate) struct ManifestWriter {
    /// `None` in a cluster, whose manifest is the bucket's log.
    dir: Option<Dir>,
    /// `None` once closed, and while a rewrite has to be done again: either of two files may be the durable one.
    file: Option<OpenFile>,
    committed_bytes: u64,
    rewrite_at_bytes: u64,
    rewrite_bytes_min: u64,
    state: ManifestState,
}

/// An edit that lies behind the committed part of the file, where no reader looks.
pub(crate) struct StagedEdit {
    pub(crate) edit: Edit,
    bytes: u64,
}

impl ManifestWriter {
    /// Atomically replaces any manifest in `dir` by one that holds `state`.
    pub(crate) fn create(dir: &Dir, state: ManifestState, rewrite_bytes_min: u64) -> Result<Self> {
        let mut writer = Self {
            dir: Some(dir.clone()),
            rewrite_bytes_min,
            ..Self::without_file(state)
        };
        writer.rewrite().map(|()| writer)
    }

    /// One that only keeps the state.
    pub(crate) fn without_file(state: ManifestState) -> Self {
        Self {
            dir: None,
            file: None,
            committed_bytes: 0,
            rewrite_at_bytes: 0,
            rewrite_bytes_min: 0,
            state,
        }
    }

    pub(crate) fn state(&self) -> &ManifestState {
        &self.state
    }

    /// Fails if the manifest is no longer in the store's directory.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        self.file.iter().try_for_each(OpenFile::check_in_place)
    }

    /// Writes an edit without committing it. An error changes nothing that a reader would see.
    pub(crate) fn stage(&mut self, edit: Edit) -> Result<StagedEdit> {
        if self.dir.is_none() {
            return Ok(StagedEdit { edit, bytes: 0 });
        } else if self.file.is_none() || self.committed_bytes >= self.rewrite_at_bytes {
            match self.rewrite() {
                Err(error) if self.file.is_some() => {
                    tracing::warn!(%error, "the manifest could not be shortened, and goes on growing");
                    self.rewrite_at_bytes = self.committed_bytes + self.rewrite_bytes_min;
                }
                rewritten => rewritten?,
            }
        }
        let bytes = encode_edit(&edit)?;
        self.file()?.write_at(self.committed_bytes, &bytes)?;
        let bytes = bytes.len() as u64;
        Ok(StagedEdit { edit, bytes })
    }

    /// Commits the edit that was staged last. After an error the file may hold it or not, and this
    /// must not be used again.
    pub(crate) fn commit(&mut self, staged: &StagedEdit) -> Result<()> {
        (self.state.apply(&staged.edit)).map_err(|reason| Error::Internal(reason.into()))?;
        if self.dir.is_none() {
            return Ok(());
        }
        self.committed_bytes += staged.bytes;
        let file = self.file()?;
        // Sync the edit first, or a crash can leave a header that vouches for missing bytes.
        file.sync()?;
        file.write_at(0, &encode_header(VERSION, self.committed_bytes))?;
        file.sync()
    }

    /// Lets go of the file, for good.
    pub(crate) fn close(&mut self) {
        self.file = None;
    }

    fn file(&self) -> Result<&OpenFile> {
        (self.file.as_ref()).ok_or_else(|| Error::Internal("the manifest is not open".into()))
    }

    /// The new file holds the same state as the old, so it does not matter which a crash leaves.
    pub(crate) fn rewrite(&mut self) -> Result<()> {
        let Some(dir) = &self.dir else {
            return Ok(());
        };
        let edit = encode_edit(&self.state.to_edit())?;
        let length = (HEADER_BYTES + edit.len()) as u64;
        dir.remove(FileName::NewManifest)?;
        let bytes = [encode_header(VERSION, length), edit].concat();
        // What a failure leaves is removed at the next try, if not now.
        (dir.write_synced(FileName::NewManifest, &bytes))
            .inspect_err(|_| _ = dir.remove(FileName::NewManifest))?;
        // Closed first, since Windows does not replace an open file.
        self.file = None;
        dir.rename(FileName::NewManifest, FileName::Manifest)?;
        dir.sync()?;
        self.file = Some(dir.open(FileName::Manifest)?);
        self.committed_bytes = length;
        self.rewrite_at_bytes = self.rewrite_bytes_min.max(length * GROWTH_MAX);
        Ok(())
    }
}
