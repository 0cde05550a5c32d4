//! The keys that requests are signed with, and the names that the account goes by.

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung_server::{AccountKey, Credentials};
use parking_lot::RwLock;

/// A name for the account. Clients may sign with any, but a shared access signature does not say
/// which it was made for, and is always tried with this one.
pub const DEFAULT_ACCOUNT_NAME: &str = "lumbung";

const NAME_BYTES_MAX: usize = 64;
const REMEMBERED_NAMES_MAX: usize = 16;

pub(crate) struct Account {
    credentials: Credentials,
    /// The names that holders of a key have signed with, the newest first.
    used_names: RwLock<VecDeque<String>>,
}

/// Which of the keys has made a signature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signer {
    Key,
    ReadOnlyKey,
}

impl Account {
    pub(crate) fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            used_names: RwLock::default(),
        }
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.credentials.certificate.is_some()
    }

    /// `signature` is in base64.
    pub(super) fn signer_of(&self, text: &str, signature: &str) -> Option<Signer> {
        let signature = STANDARD.decode(signature).ok()?;
        let has_signed = |key: &AccountKey| key.has_signed(text, &signature);
        // The read-only key is tried first, so that a key that is configured as both can only read.
        match self
            .credentials
            .read_only_key
            .as_ref()
            .is_some_and(has_signed)
        {
            true => Some(Signer::ReadOnlyKey),
            false => has_signed(&self.credentials.key).then_some(Signer::Key),
        }
    }

    pub(super) fn remember_name(&self, name: &str) {
        if !self.used_names.read().iter().any(|used| used == name) {
            let mut names = self.used_names.write();
            names.retain(|used| used != name);
            names.push_front(name.into());
            names.truncate(REMEMBERED_NAMES_MAX);
        }
    }

    pub(super) fn used_names(&self) -> Vec<String> {
        self.used_names.read().iter().cloned().collect()
    }
}

/// A name is signed beside paths and between line breaks, so it may hold neither.
pub(super) fn is_valid_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed)
}
