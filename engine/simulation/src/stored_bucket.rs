//! A bucket's objects as files of the same names, for the fixtures that freeze a format.

#![expect(clippy::disallowed_methods, reason = "fixtures are real files")]

use std::path::Path;
use std::{fs, io};

use lumbung::archive::Bucket;

use crate::{SimBucket, SimClock};

impl SimBucket {
    /// A bucket with the files under `dir`, as if they had all been stored just now.
    pub fn load(dir: &Path, clock: &SimClock) -> io::Result<Self> {
        let bucket = Self::new(clock, 0);
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(dir.join(&folder))? {
                let entry = entry?;
                let name = format!("{folder}{}", entry.file_name().display());
                match entry.file_type()?.is_dir() {
                    true => folders.push(format!("{name}/")),
                    false => bucket.create(&name, fs::read(entry.path())?.into())?,
                }
            }
        }
        Ok(bucket)
    }

    /// Writes each object into `dir`, which must be new.
    pub fn save(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir(dir)?;
        (self.state().objects.iter()).try_for_each(|(name, (bytes, _))| {
            let path = dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::write(path, bytes)
        })
    }

    /// Raises the format version of each object whose name starts with `folder`, and returns how many there are.
    pub fn raise_versions(&self, folder: &str) -> usize {
        let mut count = 0;
        for (name, (bytes, _)) in &mut self.state().objects {
            let place = match name.contains("tables/") {
                true => bytes.len().saturating_sub(12),
                false => 8,
            };
            let mut raised = bytes.to_vec();
            if let Some(version) = raised.get_mut(place).filter(|_| name.starts_with(folder)) {
                *version = u8::MAX;
                *bytes = raised.into();
                count += 1;
            }
        }
        count
    }
}
