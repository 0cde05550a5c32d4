//! What this process has used, from Linux's `/proc`.

use anyhow::{Context, Result};

/// The bytes that its threads have sent towards the disk, by calls or through maps.
pub fn written_bytes() -> Result<u64> {
    counter("/proc/self/io", "write_bytes:")
}

/// Its resident memory that no file backs: the heap with the allocator's slack, and the stacks.
pub fn heap_bytes() -> Result<u64> {
    Ok(counter("/proc/self/status", "RssAnon:")? << 10)
}

/// The processor time of the threads that it has now.
pub fn cpu_seconds() -> Result<f64> {
    let mut nanos = 0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        nanos += counter(&format!("{}/schedstat", thread?.path().display()), "")?;
    }
    Ok(nanos as f64 / 1e9)
}

/// How many files it has open.
pub fn open_files() -> Result<usize> {
    Ok(std::fs::read_dir("/proc/self/fd")?.count())
}

fn counter(path: &str, label: &str) -> Result<u64> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let number = text
        .lines()
        .find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(number
        .with_context(|| format!("{path} has no {label}"))?
        .parse()?)
}
