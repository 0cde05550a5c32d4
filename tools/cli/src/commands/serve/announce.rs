//! Tells users and their scripts where the server is.

use std::fmt::Display;

use anyhow::Result;
use lumbung_gateway::EXPLORER_PATH;
use lumbung_table::DEFAULT_ACCOUNT_NAME;

use super::port::Endpoint;
use crate::output::{Output, note};

/// Prints what holds the key: the connection strings, and a link that signs in to the data explorer.
pub(super) fn print_keys(
    out: &mut Output,
    gateway: &Endpoint,
    tables: Option<&Endpoint>,
) -> Result<()> {
    let key = gateway.credentials.key.reveal();
    out.line(format_args!("AccountEndpoint={gateway};AccountKey={key};"))?;
    if let Some(tables) = tables {
        out.line(format_args!(
            "DefaultEndpointsProtocol={};AccountName={DEFAULT_ACCOUNT_NAME};AccountKey={key};TableEndpoint={tables};",
            tables.scheme()
        ))?;
    }
    // A browser never sends what follows the `#`.
    out.line(format_args!("{}#key={key}", explorer(gateway)))?;
    // In one write, since a script may take the first line and close the pipe.
    out.flush()
}

/// The line that tells where the data explorer is.
pub(super) fn explorer(gateway: &Endpoint) -> String {
    format!("data explorer: {}{EXPLORER_PATH}", gateway.origin())
}

/// Says that `what` is served there, and warns if its `data` can be overheard.
pub(super) fn note_serving(endpoint: &Endpoint, what: impl Display, data: &str) {
    if endpoint.credentials.certificate.is_none() && !endpoint.address.ip().is_loopback() {
        note(format_args!(
            "warning: {data} cross the network unencrypted; add --tls"
        ));
    }
    note(format_args!("serving {what} at {endpoint}"));
}
