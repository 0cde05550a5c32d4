//! The Table API, on a port of its own beside the gateway.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use lumbung_table::{AccountKey, Certificate, DEFAULT_ACCOUNT_NAME, Server, TableService};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::keys::KeyArgs;
use super::port::{self, Port};
use super::tls::TlsArgs;
use crate::output::{Output, note};

#[derive(clap::Args)]
pub(super) struct TableArgs {
    /// Also serve the Table API, on this IP address and port
    #[arg(long, value_name = "ADDRESS")]
    table_listen: Option<SocketAddr>,
}

/// The Table API before the store has opened. Without a port, it and all that follows do nothing.
pub(super) struct TablePort {
    port: Option<Port>,
    read_only_key: Option<AccountKey>,
    may_print_key: bool,
    /// `--emulator` alone does not set it, since Microsoft's serves tables in plain HTTP.
    wants_tls: bool,
}

pub(super) struct TableListener(Option<(TableService, TcpListener)>);

impl TableArgs {
    pub(super) fn take_port(&self, keys: &KeyArgs, tls: &TlsArgs) -> Result<TablePort> {
        let take = |address| {
            // The emulator's key is as dangerous on this address as on the gateway's.
            keys.key(address)?;
            Port::take(address, "--table-listen")
        };
        Ok(TablePort {
            port: self.table_listen.map(take).transpose()?,
            read_only_key: keys.read_only_key()?,
            may_print_key: keys.may_print_key(),
            wants_tls: tls.is_asked_for(),
        })
    }
}

impl TablePort {
    /// Listens, and says where.
    pub(super) fn listen(
        self,
        server: &Arc<Server>,
        key: &AccountKey,
        certificate: Option<&Certificate>,
        out: &mut Output,
    ) -> Result<TableListener> {
        let Some(port) = self.port else {
            return Ok(TableListener(None));
        };
        let listener = port.listen()?;
        let address = listener.local_addr()?;
        let certificate = certificate.filter(|_| self.wants_tls);
        let endpoint = port::endpoint(address, certificate.is_some());
        if self.may_print_key {
            let (protocol, _) = endpoint.split_once(':').unwrap_or_default();
            out.line(format_args!(
                "DefaultEndpointsProtocol={protocol};AccountName={DEFAULT_ACCOUNT_NAME};AccountKey={};TableEndpoint={endpoint};",
                key.reveal()
            ))?;
            out.flush()?;
        }
        let mut service = TableService::new(server.clone(), key.clone());
        if let Some(key) = self.read_only_key {
            service = service.read_only_key(key);
        }
        if let Some(certificate) = certificate {
            service = service.tls(certificate.clone());
        } else if !address.ip().is_loopback() {
            note("warning: entities cross the network unencrypted; add --tls");
        }
        note(format_args!("serving tables at {endpoint}"));
        Ok(TableListener(Some((service, listener))))
    }
}

impl TableListener {
    /// Gives `stop` back, and a future that serves until that has ended.
    pub(super) fn serve_until(
        self,
        stop: impl Future<Output = ()>,
    ) -> (impl Future<Output = ()>, impl Future<Output = ()>) {
        let (running, stopped) = oneshot::channel::<()>();
        let stop = async {
            stop.await;
            drop(running);
        };
        let serving = async {
            if let Some((service, listener)) = self.0 {
                service.serve(listener, async { _ = stopped.await }).await;
            }
        };
        (stop, serving)
    }
}
