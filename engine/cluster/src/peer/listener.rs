//! The answering end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::{HANDSHAKE_TIMEOUT, PING_INTERVAL};

/// Strangers get no further than this, so they can hold no more connections.
const HANDSHAKES_MAX: usize = 64;
/// One connection carries the requests of all of a node's clients.
const STREAMS_MAX: u32 = 16_384;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Gives `answer` the requests of all who have the key. Dropping the future closes their connections.
pub(crate) async fn listen<F, B>(
    listener: TcpListener,
    tls: Arc<ServerConfig>,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) where
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let (mut connections, handshakes) = (JoinSet::new(), Arc::new(Semaphore::new(HANDSHAKES_MAX)));
    while let Ok(permit) = handshakes.clone().acquire_owned().await {
        while connections.try_join_next().is_some() {}
        let (stream, tls, answer) = (accept(&listener).await, tls.clone(), answer.clone());
        connections.spawn(async move {
            let secured = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(stream)).await;
            drop(permit);
            let Ok(Ok(stream)) = secured else { return };
            let service = service_fn(move |request| {
                let response = answer(request);
                async move { Ok::<_, Infallible>(response.await) }
            });
            _ = Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .keep_alive_interval(PING_INTERVAL)
                .max_concurrent_streams(STREAMS_MAX)
                // A node cancels all that it has forwarded when the writer changes.
                .max_pending_accept_reset_streams(STREAMS_MAX as usize)
                .serve_connection(TokioIo::new(stream), service)
                .await;
        });
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.set_nodelay(true).is_ok() => return stream,
            Ok(_) => {}
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
}
