//! A port of the server, which is taken before the store opens, and listened on only afterwards.

use std::net::{Ipv4Addr, SocketAddr};
use std::{fmt, io};

use anyhow::{Result, anyhow};
use lumbung_gateway::Credentials;
use tokio::net::{TcpListener, TcpSocket};

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 1024;

pub(super) struct Port {
    socket: TcpSocket,
    address: SocketAddr,
    /// The flag that chose it.
    flag: &'static str,
}

/// A port that clients can connect to. It is displayed as its URL.
pub(super) struct Endpoint {
    pub(super) listener: TcpListener,
    pub(super) address: SocketAddr,
    pub(super) credentials: Credentials,
}

impl Port {
    pub(super) fn take(address: SocketAddr, flag: &'static str) -> Result<Self> {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // A restart need not wait for old connections to time out. Windows would let others take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket
            .bind(address)
            .map_err(|cause| cannot_listen(address, flag, &cause))?;
        Ok(Self {
            socket,
            address,
            flag,
        })
    }

    pub(super) fn listen(self) -> Result<TcpListener> {
        (self.socket.listen(BACKLOG))
            .map_err(|cause| cannot_listen(self.address, self.flag, &cause))
    }

    pub(super) fn open(self, credentials: Credentials) -> Result<Endpoint> {
        let listener = self.listen()?;
        Ok(Endpoint {
            address: listener.local_addr()?,
            listener,
            credentials,
        })
    }
}

fn cannot_listen(address: SocketAddr, flag: &str, cause: &io::Error) -> anyhow::Error {
    match cause.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "another program already listens on {address}; stop it, or choose another port with {flag}"
        ),
        _ => anyhow!("cannot listen on {address}: {cause}"),
    }
}

impl Endpoint {
    pub(super) fn scheme(&self) -> &'static str {
        match self.credentials.certificate {
            Some(_) => "https",
            None => "http",
        }
    }

    /// Where a client on this machine connects.
    pub(super) fn origin(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("{}://{address}", self.scheme())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.origin())
    }
}
