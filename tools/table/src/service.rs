//! The public handle.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{Response, StatusCode};
use lumbung_server::{AccountKey, Certificate, Server, http};
use tokio::net::TcpListener;

/// The Table API for one store, over HTTP/1.1 and HTTP/2, with or without TLS.
#[must_use]
pub struct TableService {
    server: Arc<Server>,
    keys: Vec<AccountKey>,
    certificate: Option<Certificate>,
}

impl TableService {
    /// Serves the store of `server`, in plain HTTP, to those who sign with `key`.
    pub fn new(server: Arc<Server>, key: AccountKey) -> Self {
        Self {
            server,
            keys: vec![key],
            certificate: None,
        }
    }

    /// Also serves those who sign with `key`, but lets them only read.
    pub fn read_only_key(mut self, key: AccountKey) -> Self {
        self.keys.push(key);
        self
    }

    /// Serves HTTPS instead.
    pub fn tls(mut self, certificate: Certificate) -> Self {
        self.certificate = Some(certificate);
        self
    }

    /// Serves until `stop` ends, and then lets the requests in flight finish. The store stays open.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let refuse = |_| async {
            let mut response = Response::new(Bytes::from("no table operation is supported\n"));
            *response.status_mut() = StatusCode::NOT_IMPLEMENTED;
            response
        };
        let serve = move |connection| http::serve(connection, refuse);
        (self.server.listen(listener, self.certificate, stop, serve)).await;
    }
}
