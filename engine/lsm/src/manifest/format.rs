//! The manifest's bytes: a header that states the committed length, and checksummed edits.
//!
//! Everything within that length must be valid and everything behind it is ignored, so a damaged
//! or cut edit can never pass for the end of the file and bring back an older state.

use std::path::Path;

use bytes::Buf;

use super::{Edit, KeyspaceMeta, Layout};
use crate::disk::{Dir, FileName};
use crate::{Error, Result};

const MAGIC: [u8; 8] = *b"LUMB.MAN";
const VERSION: u32 = 1;
pub(crate) const HEADER_BYTES: usize = 24;
/// A reader can catch the header while the writer changes it, but hardly this many times.
const READ_ATTEMPTS: usize = 3;

pub(super) fn encode_header(committed_bytes: u64) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    out.extend(VERSION.to_le_bytes());
    out.extend(committed_bytes.to_le_bytes());
    out.extend(crc32fast::hash(&out).to_le_bytes());
    out
}

pub(super) fn encode_edit(edit: &Edit) -> Result<Vec<u8>> {
    let payload = postcard::to_stdvec(edit).map_err(|error| Error::Internal(error.to_string()))?;
    let length =
        u32::try_from(payload.len()).map_err(|error| Error::Internal(error.to_string()))?;
    let mut out = [&length.to_le_bytes()[..], &payload].concat();
    out.extend(crc32fast::hash(&out).to_le_bytes());
    Ok(out)
}

/// The committed part of a manifest's `file`.
pub(crate) fn committed<'a>(path: &Path, file: &'a [u8]) -> Result<&'a [u8]> {
    let damaged = |offset: usize, reason| Error::corrupt(path.to_owned(), offset as u64, reason);
    let cut = || damaged(file.len(), "the file is cut short");
    let header = file.get(..HEADER_BYTES).ok_or_else(cut)?;
    let mut fields = header
        .strip_prefix(&MAGIC)
        .ok_or_else(|| damaged(0, "this is not a manifest"))?;
    let (version, committed_bytes) = (fields.get_u32_le(), fields.get_u64_le());
    if version != VERSION {
        return Err(Error::UnknownVersion {
            path: path.to_owned(),
            version,
        });
    }
    if header != encode_header(committed_bytes) {
        return Err(damaged(0, "the header's checksum does not match"));
    }
    usize::try_from(committed_bytes)
        .ok()
        .and_then(|length| file.get(..length))
        .ok_or_else(cut)
}

/// Each edit with its offset, up to and including the first error.
pub(crate) fn edits<'a>(
    path: &'a Path,
    committed: &'a [u8],
) -> impl Iterator<Item = Result<(u64, Edit)>> + 'a {
    let mut rest = committed.get(HEADER_BYTES..).unwrap_or_default();
    std::iter::from_fn(move || {
        let offset = (committed.len() - rest.len()) as u64;
        let edit = (!rest.is_empty()).then(|| take_edit(&mut rest))?;
        if edit.is_err() {
            rest = &[];
        }
        Some(
            edit.map(|edit| (offset, edit))
                .map_err(|reason| Error::corrupt(path.to_owned(), offset, reason)),
        )
    })
}

pub(crate) fn take_edit(rest: &mut &[u8]) -> std::result::Result<Edit, &'static str> {
    const CUT: &str = "an edit runs past the end";
    let length = u32::from_le_bytes(*rest.first_chunk().ok_or(CUT)?) as usize;
    let covered = rest.split_off(..length.saturating_add(4)).ok_or(CUT)?;
    if rest.try_get_u32_le().map_err(|_| CUT)? != crc32fast::hash(covered) {
        return Err("an edit's checksum does not match");
    }
    postcard::from_bytes(covered.split_at(4).1).map_err(|_| "an edit is malformed")
}

/// The committed bytes of the store's manifest.
pub(crate) fn read(dir: &Dir) -> Result<Vec<u8>> {
    let path = dir.path(FileName::Manifest);
    let attempt = || {
        let mut file = dir.read(FileName::Manifest)?;
        file.truncate(committed(&path, &file)?.len());
        Ok(file)
    };
    (1..READ_ATTEMPTS).fold(attempt(), |result, _| match result {
        Err(Error::Corrupt { .. }) => attempt(),
        result => result,
    })
}

/// The sum of the edits in the `committed` bytes.
pub(crate) fn read_layout(dir: &Dir, committed: &[u8]) -> Result<Layout> {
    let path = dir.path(FileName::Manifest);
    let mut layout = None::<Layout>;
    for edit in edits(&path, committed) {
        let (offset, edit) = edit?;
        let unknown = || {
            Error::corrupt(
                path.clone(),
                offset,
                "an edit names a keyspace that does not exist",
            )
        };
        layout
            .get_or_insert_default()
            .apply(edit)
            .ok_or_else(unknown)?;
    }
    let whole = layout.filter(|layout| layout.keyspaces.values().all(KeyspaceMeta::is_tiled));
    whole.ok_or_else(|| {
        Error::corrupt(
            path,
            HEADER_BYTES as u64,
            "the edits do not add up to a whole store",
        )
    })
}
