//! The public handle.

use std::sync::Arc;

use lumbung::Store;
use lumbung_server::{AccountKey, Certificate, Credentials, Limits, Server};
use tokio::net::TcpListener;

use crate::account::Account;
use crate::upload::Uploads;
use crate::{cluster, transport};

/// A server for one store. It speaks HTTP/1.1 and HTTP/2 on one port, with or without TLS, and
/// with TLS also the SDKs' direct mode.
#[must_use]
pub struct Gateway {
    host: Host,
    credentials: Credentials,
}

enum Host {
    Own(Store, Limits),
    Shared(Arc<Server>),
}

impl Gateway {
    /// A gateway that serves `store`, in plain HTTP, to those who sign with `key`.
    pub fn new(store: Store, key: AccountKey) -> Self {
        Self {
            host: Host::Own(store, Limits::default()),
            credentials: Credentials::new(key),
        }
    }

    /// A gateway for the store of `server`, whose limits, pools and metrics it shares with the
    /// other protocols there.
    pub fn sharing(server: Arc<Server>, credentials: Credentials) -> Self {
        let host = Host::Shared(server);
        Self { host, credentials }
    }

    /// Also serves those who sign with `key`, but lets them only read, and see no permission.
    pub fn read_only_key(mut self, key: AccountKey) -> Self {
        self.credentials.read_only_key = Some(key);
        self
    }

    /// Serves HTTPS instead.
    pub fn tls(mut self, certificate: Certificate) -> Self {
        self.credentials.certificate = Some(certificate);
        self
    }

    /// Sets other bounds than the default ones. A shared server keeps its own.
    pub fn limits(mut self, limits: Limits) -> Self {
        if let Host::Own(_, own) = &mut self.host {
            *own = limits;
        }
        self
    }

    /// Serves until `stop` ends, and then lets the requests in flight finish, for at most
    /// [`Limits::transfer_timeout`]. The store stays open.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let server = match self.host {
            Host::Own(store, limits) => Server::new(store, limits),
            Host::Shared(server) => server,
        };
        let certificate = self.credentials.certificate;
        let is_on_ipv4 = listener.local_addr().is_ok_and(|address| address.is_ipv4());
        let is_for_loopback = |certificate: &Certificate| certificate.is_for("127.0.0.1");
        let account = Arc::new(Account {
            server: server.clone(),
            key: self.credentials.key,
            read_only_key: self.credentials.read_only_key,
            certificate_pem: certificate.as_ref().map(Certificate::to_pem),
            serves_ipv4_loopback: is_on_ipv4 && certificate.as_ref().is_some_and(is_for_loopback),
            uploads: Uploads::default(),
        });
        let own = account.clone();
        server.serve_forwarded(cluster::PROTOCOL, move |request| {
            transport::http::respond(own.clone(), request)
        });
        let serve = move |connection| transport::serve(account.clone(), connection);
        server.listen(listener, certificate, stop, serve).await;
    }
}
