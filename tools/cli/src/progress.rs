//! What a long job shows while it runs, and how it waits when it is throttled.

use std::fmt::Display;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::note;

const BYTES_TEMPLATE: &str = "{wide_bar} {bytes} of {total_bytes}, {msg}, {eta} left";
const PLAIN_TEMPLATE: &str = "{spinner} {elapsed} {msg}";

/// A line on standard error that only a terminal shows.
pub(crate) struct Progress {
    pub(crate) bar: ProgressBar,
    has_been_throttled: bool,
}

impl Progress {
    /// Shows nothing until [`show`](Self::show) is called.
    pub(crate) fn new() -> Self {
        Self {
            bar: ProgressBar::hidden().with_finish(ProgressFinish::AndClear),
            has_been_throttled: false,
        }
    }

    /// Shows a bar if the job's length is known, and otherwise how long it has run.
    pub(crate) fn show(&self, activity: &'static str) {
        let is_known = self.bar.length().is_some_and(|length| length > 0);
        let template = if is_known {
            BYTES_TEMPLATE
        } else {
            PLAIN_TEMPLATE
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style);
        }
        self.bar.set_message(activity);
        self.bar
            .set_draw_target(indicatif::ProgressDrawTarget::stderr());
        self.bar.enable_steady_tick(Duration::from_millis(200));
    }

    /// Shows how long `job` has run, until it ends.
    pub(crate) fn during<T>(activity: &'static str, job: impl FnOnce() -> T) -> T {
        let progress = Self::new();
        progress.show(activity);
        let result = job();
        progress.bar.finish_and_clear();
        result
    }

    /// Prints a message above the line.
    pub(crate) fn note(&self, text: impl Display) {
        self.bar.suspend(|| note(text));
    }

    /// Makes the call until it is not throttled, waiting as long as the store says.
    pub(crate) fn retry<T>(
        &mut self,
        mut call: impl FnMut() -> lumbung::Result<T>,
    ) -> lumbung::Result<T> {
        loop {
            let result = call();
            match result.as_ref().err().and_then(lumbung::Error::retry_after) {
                Some(time) => self.wait(time),
                None => return result,
            }
        }
    }

    /// Waits out a throttling, and says so the first time.
    pub(crate) fn wait(&mut self, time: Duration) {
        if !std::mem::replace(&mut self.has_been_throttled, true) {
            self.note(
                "throttled: waiting for the throughput to allow more; `lumbung alter` can raise it",
            );
        }
        std::thread::sleep(time);
    }
}
