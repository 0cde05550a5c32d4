//! Sends the engine's and the server's log to standard error.

use std::io;

use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

const WAITING_LINES_MAX: usize = 16 << 10;

pub(crate) fn for_command() {
    let log = fmt().with_writer(io::stderr).with_target(false);
    log.with_max_level(Level::WARN).without_time().init();
}

/// A server must not stall on a pipe that nobody reads, so lines wait in a queue, and are dropped
/// once that is full. Dropping the result writes the rest.
pub(crate) fn for_server(logs_requests: bool) -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(WAITING_LINES_MAX);
    let (writer, guard) = queue.finish(io::stderr());
    let requests = if logs_requests {
        Level::DEBUG
    } else {
        Level::INFO
    };
    let levels = Targets::new()
        .with_default(Level::INFO)
        .with_target("lumbung_server", requests);
    let lines = fmt::layer().with_writer(writer).with_target(false);
    tracing_subscriber::registry()
        .with(levels)
        .with(lines)
        .init();
    guard
}
