//! Serves the protocol on a listener.

use std::sync::Arc;

use lumbung_server::{Credentials, Server, http};
use tokio::net::TcpListener;

use crate::auth::Account;
use crate::{cluster, exchange};

/// Serves the store of `server` over HTTP/1.1 and HTTP/2, under the limits, pools and metrics that
/// its other protocols have.
///
/// Once `stop` ends, it lets the requests in flight finish, for at most
/// [`Limits::transfer_timeout`](crate::Limits::transfer_timeout). The store stays open.
pub async fn serve(
    server: Arc<Server>,
    credentials: Credentials,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) {
    let certificate = credentials.certificate.clone();
    let (shared, account) = (server.clone(), Arc::new(Account::new(credentials)));
    let respond = move |request| exchange::respond(shared.clone(), account.clone(), request);
    server.serve_forwarded(cluster::PROTOCOL, respond.clone());
    let serve = move |connection| http::serve(connection, respond.clone());
    server.listen(listener, certificate, stop, serve).await;
}
