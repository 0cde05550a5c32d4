//! Work that goes on beside a measurement.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::process;

/// The bytes of a mebibyte.
pub const MIB: f64 = (1 << 20) as f64;

/// Calls `step` on another thread, again and again, for as long as `work` runs.
pub fn beside<T>(
    mut step: impl FnMut() -> Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let other = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                step()?;
            }
            anyhow::Ok(())
        });
        let result = work();
        is_done.store(true, Relaxed);
        other.join().map_err(|_| anyhow!("a thread panicked"))??;
        result
    })
}

/// Runs `work`, and also returns the largest heap seen meanwhile.
pub fn with_peak_heap_mib<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let mut peak_bytes = 0;
    let sample = || {
        peak_bytes = process::heap_bytes()?.max(peak_bytes);
        thread::sleep(Duration::from_millis(10));
        Ok(())
    };
    let value = beside(sample, work)?;
    Ok((value, peak_bytes as f64 / MIB))
}
