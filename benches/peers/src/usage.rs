//! What a store costs the disk.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// The length of all files under `dir`, except those whose names end in `log_suffix`.
pub fn disk_bytes(dir: &Path, log_suffix: &str) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            bytes += disk_bytes(&entry.path(), log_suffix)?;
        } else if !entry.file_name().to_string_lossy().ends_with(log_suffix) {
            bytes += entry.metadata()?.len();
        }
    }
    Ok(bytes)
}
