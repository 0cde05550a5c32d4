//! What all requests share.

use std::sync::Arc;

use lumbung_server::{AccountKey, Server};

use crate::upload::Uploads;

/// A served store as a Cosmos DB account.
pub(crate) struct Account {
    pub(crate) server: Arc<Server>,
    pub(crate) key: AccountKey,
    pub(crate) read_only_key: Option<AccountKey>,
    pub(crate) certificate_pem: Option<String>,
    /// Whether the listener is on IPv4, and the certificate is valid for 127.0.0.1.
    pub(crate) serves_ipv4_loopback: bool,
    pub(crate) uploads: Uploads,
}

impl Account {
    pub(crate) fn has_tls(&self) -> bool {
        self.certificate_pem.is_some()
    }
}
