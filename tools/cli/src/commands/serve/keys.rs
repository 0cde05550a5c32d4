//! Who may call the server.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use lumbung_gateway::AccountKey;

use crate::arguments::WrongCall;

/// Microsoft publishes this key, and tests written for its emulator have it in their settings.
const EMULATOR_KEY: &str =
    "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67XIw/Jw==";

#[derive(clap::Args)]
pub(super) struct KeyArgs {
    /// The account key; other users of the machine can see arguments, but not the variable
    #[arg(
        long,
        value_name = "BASE64",
        env = "LUMBUNG_KEY",
        hide_env_values = true
    )]
    key: Option<String>,
    /// A second key, with which clients can only read
    #[arg(
        long,
        value_name = "BASE64",
        env = "LUMBUNG_READ_ONLY_KEY",
        hide_env_values = true
    )]
    read_only_key: Option<String>,
    /// Stand in for Microsoft's emulator: HTTPS, with the key that everyone knows
    #[arg(long)]
    pub(super) emulator: bool,
    /// Let --emulator listen beyond loopback, where whoever reaches the port can read and delete everything
    #[arg(long, requires = "emulator")]
    allow_remote: bool,
}

impl KeyArgs {
    /// The key of a server that listens on `addresses`, unless one is to be made.
    pub(super) fn key(
        &self,
        mut addresses: impl Iterator<Item = SocketAddr>,
    ) -> Result<Option<AccountKey>> {
        if !self.emulator {
            return parse(self.key.as_deref(), "mend --key or LUMBUNG_KEY");
        }
        ensure!(
            self.key.is_none(),
            WrongCall("--emulator has its own key; leave out --key, and unset LUMBUNG_KEY")
        );
        ensure!(
            self.allow_remote || addresses.all(|address| address.ip().to_canonical().is_loopback()),
            WrongCall(
                "everyone knows the emulator's key, so --emulator listens only on loopback; use --tls with a key of your own, or add --allow-remote"
            )
        );
        Ok(Some(EMULATOR_KEY.parse()?))
    }

    pub(super) fn read_only_key(&self) -> Result<Option<AccountKey>> {
        parse(
            self.read_only_key.as_deref(),
            "mend --read-only-key or LUMBUNG_READ_ONLY_KEY",
        )
    }

    /// A key that the user has given is never printed.
    pub(super) fn may_print_key(&self) -> bool {
        self.key.is_none()
    }
}

/// Not left to clap, which would repeat a mistyped key in its message.
fn parse(key: Option<&str>, advice: &'static str) -> Result<Option<AccountKey>> {
    key.map(str::parse).transpose().context(WrongCall(advice))
}
