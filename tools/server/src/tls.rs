//! The certificate with which a listener speaks TLS.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pem::Pem;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::error::Error;
use crate::secret_file;

const CHAIN_FILE_NAME: &str = "certificate.pem";
const KEY_FILE_NAME: &str = "certificate.key";
const SELF_SIGNED_NAMES: [&str; 4] = ["localhost", "127.0.0.1", "::1", "host.docker.internal"];

/// A certificate chain with its private key.
#[derive(Clone)]
pub struct Certificate {
    pub(crate) acceptor: TlsAcceptor,
    chain: Vec<CertificateDer<'static>>,
    chain_path: PathBuf,
}

impl Certificate {
    /// Reads a chain, the server's own certificate first, and its private key from PEM files.
    pub fn load(chain_path: &Path, key_path: &Path) -> Result<Self, Error> {
        let chain: Vec<_> = CertificateDer::pem_file_iter(chain_path)
            .and_then(Iterator::collect)
            .map_err(|cause| Error::file(chain_path, cause))?;
        if chain.is_empty() {
            return Err(Error::file(
                chain_path,
                "it holds no certificate in PEM form",
            ));
        }
        let key = PrivateKeyDer::from_pem_file(key_path).map_err(|cause| {
            Error::file(
                key_path,
                format!("cannot read an unencrypted private key in PEM form: {cause}"),
            )
        })?;
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds in seconds"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_no_client_auth()
                    .with_single_cert(chain.clone(), key)
            })
            .map_err(|cause| {
                Error::file(
                    key_path,
                    format!(
                        "it is not a usable key of {}: {cause}",
                        chain_path.display()
                    ),
                )
            })?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            chain,
            chain_path: chain_path.into(),
        })
    }

    /// The self-signed certificate kept in the directory `dir`. The first call makes it, for the
    /// names of this machine's loopback. It does not expire, and can sign no other.
    pub fn load_or_create(dir: &Path) -> Result<Self, Error> {
        Self::load_or_create_for(dir, &[])
    }

    /// Like [`load_or_create`](Self::load_or_create), but also for these host names or addresses.
    /// A kept certificate that lacks one is replaced, and clients must then trust the new one.
    pub fn load_or_create_for(dir: &Path, names: &[&str]) -> Result<Self, Error> {
        if let Some(&name) = names
            .iter()
            .find(|name| ServerName::try_from(**name).is_err())
        {
            return Err(Error::InvalidName(name.into()));
        }
        let (chain_path, key_path) = (dir.join(CHAIN_FILE_NAME), dir.join(KEY_FILE_NAME));
        if secret_file::exists(&chain_path)? {
            let kept = Self::load(&chain_path, &key_path)?;
            if names.iter().all(|name| kept.is_for(name)) {
                return Ok(kept);
            }
            tracing::warn!(
                "replacing the certificate with one for the names now given; trust it anew"
            );
            // A crash must not leave it beside another's key.
            fs::remove_file(&chain_path).map_err(|cause| Error::file(&chain_path, cause))?;
        }
        let (chain, key) = self_signed(names).map_err(|cause| Error::file(&chain_path, cause))?;
        // The key first, so that a crash cannot leave a certificate without one.
        secret_file::write(dir, KEY_FILE_NAME, &key)?;
        secret_file::write(dir, CHAIN_FILE_NAME, &chain)?;
        Self::load(&chain_path, &key_path)
    }

    /// The file that holds the chain, which is what clients must trust.
    pub fn path(&self) -> &Path {
        &self.chain_path
    }

    /// The chain in PEM, without whatever else its file holds, such as the private key.
    pub fn to_pem(&self) -> String {
        let block = |certificate: &CertificateDer<'_>| Pem::new("CERTIFICATE", &**certificate);
        pem::encode_many(&Vec::from_iter(self.chain.iter().map(block)))
    }

    /// Whether it is valid for this host name or IP address.
    pub fn is_for(&self, name: &str) -> bool {
        let own = (self.chain.first()).and_then(|own| ParsedCertificate::try_from(own).ok());
        (own.zip(ServerName::try_from(name).ok()))
            .is_some_and(|(own, name)| verify_server_name(&own, &name).is_ok())
    }
}

/// The certificate and its key, in PEM.
fn self_signed(further_names: &[&str]) -> Result<(String, String), rcgen::Error> {
    let key = rcgen::KeyPair::generate()?;
    let names = SELF_SIGNED_NAMES.iter().chain(further_names);
    let mut parameters =
        rcgen::CertificateParams::new(Vec::from_iter(names.map(|&name| name.into())))?;
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, "Lumbung gateway");
    parameters.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
    Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
}
