//! The life of one connection.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Certificate, routes};
use crate::account::Account;
use crate::limits::{HEADER_BYTES_MAX, STREAMS_MAX};

/// What all connections share.
pub(super) struct Connections {
    account: Arc<Account>,
    certificate: Option<Certificate>,
    http: Builder<TokioExecutor>,
    routes: TowerToHyperService<Router>,
    is_stopping: watch::Receiver<bool>,
}

impl Connections {
    pub(super) fn new(
        account: Arc<Account>,
        certificate: Option<Certificate>,
        is_stopping: watch::Receiver<bool>,
    ) -> Self {
        let mut http = Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(HEADER_BYTES_MAX as usize);
        http.http2()
            .max_header_list_size(HEADER_BYTES_MAX)
            .max_concurrent_streams(STREAMS_MAX);
        let routes = TowerToHyperService::new(routes::router(account.clone()));
        Self {
            account,
            certificate,
            http,
            routes,
            is_stopping,
        }
    }

    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream) {
        _ = stream.set_nodelay(true);
        self.account.metrics.connections.fetch_add(1, Relaxed);
        match &self.certificate {
            None => self.serve_http(stream).await,
            Some(certificate) => {
                let handshake = timeout(
                    self.account.limits.transfer_timeout,
                    certificate.acceptor.accept(stream),
                );
                tokio::select! {
                    outcome = handshake => if let Ok(Ok(stream)) = outcome {
                        self.serve_http(stream).await;
                    },
                    () = self.stopped() => {}
                }
            }
        }
        self.account.metrics.connections.fetch_sub(1, Relaxed);
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let activity = Activity::default();
        let service = service_fn(|request| {
            let (in_flight, answer) = (activity.begin(), self.routes.call(request));
            async move {
                let _in_flight = in_flight;
                answer.await
            }
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let idle = async {
            loop {
                sleep(self.account.limits.idle_timeout).await;
                if activity.was_idle() {
                    break;
                }
            }
        };
        tokio::select! {
            _ = &mut connection => return,
            () = idle => {}
            () = self.stopped() => {}
        }
        connection.as_mut().graceful_shutdown();
        _ = timeout(self.account.limits.transfer_timeout, connection).await;
    }

    async fn stopped(&self) {
        _ = self
            .is_stopping
            .clone()
            .wait_for(|&is_stopping| is_stopping)
            .await;
    }
}

/// Tells whether a connection does anything. Bytes alone do not count, so one that trickles its
/// headers, or does not read its answer, is idle too.
#[derive(Default)]
struct Activity(Arc<AtomicBool>);

/// Each holds the flag, so the count of references tells how many there are.
struct InFlight(Arc<AtomicBool>);

impl Activity {
    fn begin(&self) -> InFlight {
        InFlight(self.0.clone())
    }

    /// Whether no request is in flight, and none has ended since the last call.
    fn was_idle(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && !self.0.swap(false, Relaxed)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
