//! The public handle.

use std::sync::Arc;

use lumbung_server::{AccountKey, Certificate, Server, http};
use tokio::net::TcpListener;

use crate::auth::Account;
use crate::{cluster, exchange};

/// The Table API for one store, over HTTP/1.1 and HTTP/2, with or without TLS.
#[must_use]
pub struct TableService {
    server: Arc<Server>,
    key: AccountKey,
    read_only_key: Option<AccountKey>,
    certificate: Option<Certificate>,
}

impl TableService {
    /// Serves the store of `server`, in plain HTTP, to those who sign with `key`. It shares the
    /// server's limits, pools and metrics with the other protocols there.
    pub fn new(server: Arc<Server>, key: AccountKey) -> Self {
        Self {
            server,
            key,
            read_only_key: None,
            certificate: None,
        }
    }

    /// Also serves those who sign with `key`, but lets them only read.
    pub fn read_only_key(self, key: AccountKey) -> Self {
        Self {
            read_only_key: Some(key),
            ..self
        }
    }

    /// Serves HTTPS instead.
    pub fn tls(self, certificate: Certificate) -> Self {
        Self {
            certificate: Some(certificate),
            ..self
        }
    }

    /// Serves until `stop` ends, and then lets the requests in flight finish, for at most
    /// [`Limits::transfer_timeout`](crate::Limits::transfer_timeout). The store stays open.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let has_tls = self.certificate.is_some();
        let account = Arc::new(Account::new(self.key, self.read_only_key, has_tls));
        if let Some(node) = self.server.node() {
            let (server, account) = (self.server.clone(), account.clone());
            node.serve(cluster::PROTOCOL, move |request| {
                exchange::respond(server.clone(), account.clone(), request)
            });
        }
        let serve = move |connection: lumbung_server::Connection| {
            let (server, account) = (connection.server.clone(), account.clone());
            http::serve(connection, move |request| {
                exchange::respond(server.clone(), account.clone(), request)
            })
        };
        (self.server.listen(listener, self.certificate, stop, serve)).await;
    }
}
