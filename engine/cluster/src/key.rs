//! The one secret that a cluster's nodes share, and what is derived from it.

use std::sync::Arc;

use lumbung::{Error, ErrorKind, Result};
use ring::hmac;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

const KEY_BYTES_MIN: usize = 16;
/// Every node has the same certificate, so its name says nothing.
const NODE_NAME: &str = "node.lumbung.invalid";
/// What comes before an Ed25519 seed in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = *b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(crate) struct ClusterKey(hmac::Key);

/// Both ends of mutual TLS, under a certificate that only a holder of the key can have.
pub(crate) struct Identity {
    pub(crate) client: Arc<ClientConfig>,
    pub(crate) server: Arc<ServerConfig>,
    pub(crate) name: ServerName<'static>,
}

impl ClusterKey {
    pub(crate) fn new(key: &[u8]) -> Result<Self> {
        if key.len() < KEY_BYTES_MIN {
            let message = format!("a cluster's key must have {KEY_BYTES_MIN} random bytes or more");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, key)))
    }

    fn derive(&self, purpose: &str) -> [u8; 32] {
        let mut derived = [0; 32];
        derived.copy_from_slice(hmac::sign(&self.0, purpose.as_bytes()).as_ref());
        derived
    }

    /// Two clusters with one key must not take each other's tokens.
    pub(crate) fn store_secret(&self, cluster_id: u64) -> [u8; 32] {
        self.derive(&format!("the secret of the stores of cluster {cluster_id}"))
    }

    /// Tells keys apart, and reveals nothing of one.
    pub(crate) fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.derive("the fingerprint of a cluster's key"))
    }

    pub(crate) fn identity(&self) -> Result<Identity> {
        let failed = |cause| format!("cannot make the node's certificate: {cause}");
        (self.make_identity()).map_err(|cause| Error::new(ErrorKind::Internal, failed(cause)))
    }

    fn make_identity(&self) -> std::result::Result<Identity, Box<dyn std::error::Error>> {
        let seed = self.derive("the private key of a cluster's nodes");
        let private = PrivatePkcs8KeyDer::from([&PKCS8_PREFIX[..], &seed].concat());
        let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&private, &rcgen::PKCS_ED25519)?;
        let certificate = rcgen::CertificateParams::new([NODE_NAME.into()])?.self_signed(&pair)?;
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone())?;
        let (roots, chain, provider) = (
            Arc::new(roots),
            vec![certificate.into()],
            Arc::new(crypto()),
        );
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(chain.clone(), private.clone_key().into())?;
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, private.into())?;
        Ok(Identity {
            client: client.into(),
            server: server.into(),
            name: NODE_NAME.try_into()?,
        })
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For the clients of the bucket and of etcd, which take the process's provider.
pub(crate) fn install_crypto() {
    // This fails only if the program has chosen one itself.
    _ = crypto().install_default();
}

#[cfg(test)]
mod tests {
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    async fn shake_hands(client: Arc<ClientConfig>, server: &Identity) -> [bool; 2] {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (connected, accepted) = tokio::join!(
            TlsConnector::from(client).connect(server.name.clone(), near),
            TlsAcceptor::from(server.server.clone()).accept(far)
        );
        [connected.is_ok(), accepted.is_ok()]
    }

    #[tokio::test]
    async fn only_holders_of_one_key_take_each_other() {
        let identity = |key: &[u8]| ClusterKey::new(key).unwrap().identity().unwrap();
        let (server, same, other) = (identity(&[1; 16]), identity(&[1; 16]), identity(&[2; 16]));
        assert_eq!(shake_hands(same.client.clone(), &server).await, [true; 2]);
        assert_eq!(shake_hands(other.client.clone(), &server).await, [false; 2]);

        let mut trusting = ClientConfig::clone(&same.client);
        trusting.client_auth_cert_resolver = other.client.client_auth_cert_resolver.clone();
        assert!(!shake_hands(trusting.into(), &server).await[1]);
    }
}
