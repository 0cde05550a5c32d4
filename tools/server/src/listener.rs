//! The loop that accepts connections.

use std::io::Cursor;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::activity::Activity;
use crate::pool::acquire;
use crate::server::Server;
use crate::tls::Certificate;

/// After a failed `accept`, which mostly means that file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The bytes of a connection, with TLS or without.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// An accepted connection, past its TLS handshake.
pub struct Connection {
    /// The server that accepted it.
    pub server: Arc<Server>,
    /// Its bytes.
    pub stream: Box<dyn Stream>,
    /// Turns true when the listener stops. The requests in flight should then finish, within
    /// [`Limits::transfer_timeout`](crate::Limits::transfer_timeout).
    pub is_stopping: watch::Receiver<bool>,
}

impl Connection {
    /// The next bytes, which stay to be read. `None` if the connection closes first, or is to.
    pub async fn peek<const N: usize>(mut self) -> Option<([u8; N], Self)> {
        let (mut bytes, activity) = ([0; N], Activity::default());
        tokio::select! {
            read = self.stream.read_exact(&mut bytes) => read.ok()?,
            () = activity.until_closing(&self.server.limits, &mut self.is_stopping) => return None,
        };
        let (reader, writer) = io::split(self.stream);
        self.stream = Box::new(io::join(Cursor::new(bytes).chain(reader), writer));
        Some((bytes, self))
    }
}

impl Server {
    /// Calls `serve` for each connection, in a task of its own, until `stop` ends. Then it waits
    /// for those tasks. With a `certificate`, connections use TLS.
    pub async fn listen<F: Future<Output = ()> + Send>(
        self: &Arc<Self>,
        listener: TcpListener,
        certificate: Option<Certificate>,
        stop: impl Future<Output = ()>,
        serve: impl Fn(Connection) -> F + Clone + Send + 'static,
    ) {
        let tls = certificate.map(|certificate| certificate.acceptor);
        let (stopping, is_stopping) = watch::channel(false);
        let (mut tasks, mut stop) = (JoinSet::new(), pin!(stop));
        loop {
            let accept = async {
                (
                    acquire(self.connections.clone()).await,
                    accept(&listener).await,
                )
            };
            let (permit, stream) = tokio::select! {
                () = &mut stop => break,
                Some(_) = tasks.join_next() => continue,
                accepted = accept => accepted,
            };
            let handshake = self
                .clone()
                .handshake(stream, tls.clone(), is_stopping.clone());
            let (serve, open) = (serve.clone(), self.metrics.connections.clone());
            tasks.spawn(async move {
                open.inc();
                if let Some(connection) = handshake.await {
                    serve(connection).await;
                }
                open.dec();
                drop(permit);
            });
        }
        drop(listener);
        stopping.send_replace(true);
        while tasks.join_next().await.is_some() {}
    }

    /// `None` if the client fails the TLS handshake, or the listener stops first.
    async fn handshake(
        self: Arc<Self>,
        stream: TcpStream,
        tls: Option<TlsAcceptor>,
        mut is_stopping: watch::Receiver<bool>,
    ) -> Option<Connection> {
        // It fails only on a connection that is already broken, which the first read will show.
        _ = stream.set_nodelay(true);
        let stream: Box<dyn Stream> = match tls {
            None => Box::new(stream),
            Some(tls) => tokio::select! {
                secured = timeout(self.limits.transfer_timeout, tls.accept(stream)) => Box::new(secured.ok()?.ok()?),
                _ = is_stopping.wait_for(|&is_stopping| is_stopping) => return None,
            },
        };
        Some(Connection {
            server: self,
            stream,
            is_stopping,
        })
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(cause) => tracing::warn!(%cause, "cannot accept a connection"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}
