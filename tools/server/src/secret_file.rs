//! Files that only their owner can read.

use std::io;
use std::path::Path;

use lumbung_lsm::{Disk, SystemDisk};

use crate::error::Error;

/// Writes the file `name` in `dir` whole or not at all, making the directory if need be.
pub(crate) fn write(dir: &Path, name: &str, text: &str) -> Result<(), Error> {
    let path = dir.join(name);
    let attempt = || -> io::Result<()> {
        let dir = SystemDisk.resolve(dir)?;
        create_dir_all(&dir)?;
        // The store's disk makes a file private from its first moment, on every platform.
        let draft = tempfile::Builder::new().make_in(&dir, |path| SystemDisk.create(path))?;
        let (file, draft) = draft.into_parts();
        let written = file.write_at(0, text.as_bytes()).and_then(|()| file.sync());
        // Windows neither renames nor removes it while it is open.
        drop(file);
        written?;
        SystemDisk.rename(&draft, &path)?;
        SystemDisk.sync_dir(&dir)
    };
    attempt().map_err(|cause| Error::file(&path, cause))
}

fn create_dir_all(dir: &Path) -> io::Result<()> {
    if dir.is_dir() {
        return Ok(());
    }
    dir.parent().map_or(Ok(()), create_dir_all)?;
    match SystemDisk.create_dir(dir) {
        Err(_) if dir.is_dir() => Ok(()),
        created => created,
    }
}

/// Whether there is a file at `path`. Not being able to tell is an error, so none is overwritten.
pub(crate) fn exists(path: &Path) -> Result<bool, Error> {
    path.try_exists().map_err(|cause| Error::file(path, cause))
}
