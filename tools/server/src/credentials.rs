//! How a listener and its clients know each other.

use crate::key::AccountKey;
use crate::tls::Certificate;

/// The keys that a listener accepts, and the certificate that it shows.
#[derive(Clone)]
#[non_exhaustive]
pub struct Credentials {
    /// Those who sign with it may do anything.
    pub key: AccountKey,
    /// Those who sign with it may only read.
    pub read_only_key: Option<AccountKey>,
    /// Without one, the listener speaks no TLS.
    pub certificate: Option<Certificate>,
}

impl Credentials {
    /// One key, and no TLS.
    pub fn new(key: AccountKey) -> Self {
        Self {
            key,
            read_only_key: None,
            certificate: None,
        }
    }
}
