//! Tells where the data explorer is.

use lumbung_gateway::{AccountKey, EXPLORER_PATH};

use crate::output::{Output, note};

/// With a `key` the link signs in, and so stays out of the log on standard error. A browser never
/// sends what follows the `#`.
pub(super) fn print_link(endpoint: &str, key: Option<&AccountKey>, out: &mut Output) {
    let page = format!(
        "data explorer: {}{EXPLORER_PATH}",
        endpoint.trim_end_matches('/')
    );
    let Some(key) = key else {
        return note(page);
    };
    // A script may have taken the connection string, and closed the pipe.
    _ = (out.line(format_args!("{page}#key={}", key.reveal()))).and_then(|()| out.flush());
}
