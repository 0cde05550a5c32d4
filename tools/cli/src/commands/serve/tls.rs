//! The server's certificate.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lumbung_gateway::Certificate;

#[derive(clap::Args)]
pub(super) struct TlsArgs {
    /// Serve HTTPS, with a self-signed certificate that is made once and kept in DIR/gateway
    #[arg(long)]
    tls: bool,
    /// The same, with this host name or IP address in the certificate too; repeat for more
    #[arg(long, value_name = "NAME", conflicts_with = "tls_certificate")]
    tls_name: Vec<String>,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The private key of that certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

impl TlsArgs {
    pub(super) fn given(&self) -> Result<Option<Certificate>> {
        let files = self.tls_certificate.as_ref().zip(self.tls_key.as_ref());
        Ok(files
            .map(|(chain, key)| Certificate::load(chain, key))
            .transpose()?)
    }

    pub(super) fn wants_self_signed(&self) -> bool {
        self.tls || !self.tls_name.is_empty()
    }

    pub(super) fn is_asked_for(&self) -> bool {
        self.wants_self_signed() || self.tls_certificate.is_some()
    }

    pub(super) fn self_signed(&self, dir: &Path) -> Result<Certificate> {
        let names = Vec::from_iter(self.tls_name.iter().map(String::as_str));
        Ok(Certificate::load_or_create_for(dir, &names)?)
    }
}
