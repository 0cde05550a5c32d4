//! The variables that say how to reach a bucket, some of which are secret.

use std::collections::BTreeMap;

/// What Azure's command line calls them, and what `object_store` does.
const ALIASES: [(&str, &str); 2] = [
    ("azure_storage_account", "azure_storage_account_name"),
    ("azure_storage_key", "azure_storage_account_key"),
];
const SECRET_WORDS: [&str; 3] = ["key", "secret", "token"];
/// Anything shorter is no secret, and hiding it would garble messages.
const SECRET_BYTES_MIN: usize = 8;

/// Those that are not empty, by their names in lower case.
pub(super) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(super) fn new(
        all: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let named = all.into_iter().map(|(name, value)| {
            let name = name.into().to_ascii_lowercase();
            let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
            (alias.map_or(name, |(_, own)| (*own).into()), value.into())
        });
        let is_wanted = |(name, value): &(String, String)| {
            !value.is_empty() && (name.starts_with("aws_") || name.starts_with("azure_"))
        };
        Self(named.filter(is_wanted).collect())
    }

    /// Those that begin with `prefix`, and are a setting of the type `K`.
    pub(super) fn settings<K: std::str::FromStr>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = (K, &str)> {
        let own = (self.0.iter()).filter(move |(name, _)| name.starts_with(prefix));
        own.filter_map(|(name, value)| Some((name.parse().ok()?, value.as_str())))
    }

    /// `message` without credentials. A service that refuses a request may quote it.
    pub(super) fn redact(&self, message: &str) -> String {
        let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word));
        let secrets = self.0.iter().filter(|(name, _)| is_secret(name));
        // The parts of a shared access signature can be quoted singly.
        let parts = secrets.flat_map(|(_, value)| value.split('&'));
        let parts = parts.map(|part| part.strip_prefix("sig=").unwrap_or(part));
        (parts.filter(|part| part.len() >= SECRET_BYTES_MIN))
            .fold(message.into(), |text, part| text.replace(part, "[hidden]"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_each_credential_and_keeps_the_rest() {
        let variables = Variables::new([
            ("AWS_SESSION_TOKEN", "a-long-token"),
            ("AWS_REGION", "eu-west-1"),
            ("AZURE_STORAGE_SAS_TOKEN", "sp=rw&sig=a-signature"),
        ]);
        assert_eq!(
            variables.redact("a-long-token and a-signature are refused in eu-west-1"),
            "[hidden] and [hidden] are refused in eu-west-1"
        );
    }
}
