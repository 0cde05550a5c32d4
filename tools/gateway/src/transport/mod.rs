//! The two framings of a request, which share one port.

pub(crate) mod http;
pub(crate) mod rntbd;

use std::sync::Arc;

use lumbung_server::Connection;

use crate::account::Account;

pub(crate) async fn serve(account: Arc<Account>, connection: Connection) {
    if !account.has_tls() {
        return http::serve(account, connection).await;
    }
    match connection.peek().await {
        // RNTBD begins with a small length in four bytes, and HTTP with text.
        Some(([_, _, _, 0], connection)) => rntbd::serve(account, connection).await,
        Some((_, connection)) => http::serve(account, connection).await,
        None => {}
    }
}
