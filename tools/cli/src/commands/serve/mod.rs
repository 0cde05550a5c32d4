mod announce;
mod cluster;
mod keys;
mod port;
mod seed;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use lumbung::Options;
use lumbung_gateway::{AccountKey, Backend, Credentials, Gateway, Limits, Server};
use tokio::sync::oneshot;

use self::cluster::ClusterArgs;
use self::keys::KeyArgs;
use self::port::{Endpoint, Port};
use self::seed::Seed;
use self::tls::TlsArgs;
use crate::archive::BackupArgs;
use crate::output::{Output, note};
use crate::{stop_signal, store};

/// The store's subdirectory for the key and the certificate that `serve` makes.
const SECRETS_DIR: &str = "gateway";

/// Serve the store over Cosmos DB's protocols, for Microsoft's SDKs, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "\
Without a key, one is made and kept in DIR/gateway, and the connection string goes to standard
output, with a link that opens the data explorer signed in. GET /ready and GET /metrics need no
key. The .NET and Java SDKs need TLS.

Examples:
  lumbung serve data --tls
  lumbung serve --in-memory --emulator --seed tests/seed
  lumbung serve cache --cluster s3://data/shop --etcd http://10.0.0.9:2379 --advertise 10.0.0.1:8082")]
pub(crate) struct Args {
    /// The store's directory
    #[arg(required_unless_present = "in_memory")]
    dir: Option<PathBuf>,
    /// Serve a new store in memory, which is gone when the command ends
    #[arg(long, conflicts_with = "dir")]
    in_memory: bool,
    /// First make and fill each missing container of FOLDER/DATABASE/CONTAINER/, from its container.json and its other JSON files
    #[arg(long, value_name = "FOLDER")]
    seed: Option<PathBuf>,
    /// The IP address and port to listen on; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    listen: SocketAddr,
    /// Also serve the Table API, on this IP address and port
    #[arg(long, value_name = "ADDRESS")]
    table_listen: Option<SocketAddr>,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    tls: TlsArgs,
    /// Charge request units, but never refuse a request for lack of throughput
    #[arg(long)]
    no_throttle: bool,
    /// Log every request, and not only the refused ones
    #[arg(long)]
    pub(crate) log_requests: bool,
    #[command(flatten)]
    backup: BackupArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        tokio::runtime::Runtime::new()?.block_on(self.serve(out))
    }

    async fn serve(self, out: &mut Output) -> Result<()> {
        let addresses = self.table_listen.into_iter().chain([self.listen]);
        let (given_key, read_only_key) = (self.keys.key(addresses)?, self.keys.read_only_key()?);
        let given_certificate = self.tls.given()?;
        let seed = self.seed.as_deref().map(Seed::read).transpose()?;
        let stop = stop_signal::catch()?;
        // Before the store, so that a port that is taken leaves no new store behind.
        let port = Port::take(self.listen, "--listen")?;
        let table_port = (self.table_listen)
            .map(|address| Port::take(address, "--table-listen"))
            .transpose()?;

        let backend = self.open(given_key.as_ref()).await?;
        let server = Server::new(backend.clone(), Limits::default());
        seed.map_or(Ok(()), |seed| seed.load(&server.store()))?;

        let wants_tls = self.tls.wants_self_signed() || self.keys.emulator;
        // Clients need the certificate as a file, so a store in memory has a folder while it runs.
        let scratch = (self.in_memory && wants_tls)
            .then(tempfile::tempdir)
            .transpose()?;
        let secrets = match (&scratch, &self.dir) {
            (Some(scratch), _) => scratch.path().join(SECRETS_DIR),
            (None, Some(dir)) if server.node().is_some() => dir.join(SECRETS_DIR),
            (None, _) => server.store().path().join(SECRETS_DIR),
        };
        let certificate = match given_certificate {
            None if wants_tls => Some(self.tls.self_signed(&secrets)?),
            given => given,
        };
        let mut credentials = Credentials::new(match given_key {
            Some(key) => key,
            None if self.in_memory => AccountKey::generate()?,
            None => AccountKey::load_or_create(&secrets)?,
        });
        (credentials.read_only_key, credentials.certificate) = (read_only_key, certificate);

        // Only now, so that no client connects to a store that then fails to open.
        let gateway = port.open(credentials.clone())?;
        // With `--emulator` alone, tables are served in plain HTTP, as Microsoft's emulator has them.
        credentials
            .certificate
            .take_if(|_| !self.tls.is_asked_for());
        let tables = table_port.map(|port| port.open(credentials)).transpose()?;
        self.announce(out, &gateway, tables.as_ref())?;
        serve_until(stop, server, gateway, tables).await;
        match backend {
            Backend::Store(store) => store.close()?,
            Backend::Node(node) => node.stop().await,
        }
        tracing::info!("stopped");
        Ok(())
    }

    async fn open(&self, key: Option<&AccountKey>) -> Result<Backend> {
        let options = (self.backup).add_to(Options::new().throttling(!self.no_throttle))?;
        let Some(dir) = &self.dir else {
            return Ok(options.in_memory()?.into());
        };
        if let Some(node) = self.cluster.join(dir, &options, &self.backup, key).await? {
            return Ok(node.into());
        }
        store::check_is_no_other_folder(dir)?;
        Ok(options.open(dir)?.into())
    }

    fn announce(
        &self,
        out: &mut Output,
        gateway: &Endpoint,
        tables: Option<&Endpoint>,
    ) -> Result<()> {
        match self.keys.may_print_key() {
            true => announce::print_keys(out, gateway, tables)?,
            false => note(announce::explorer(gateway)),
        }
        if let Some(certificate) = &gateway.credentials.certificate {
            note(format_args!(
                "certificate: {}",
                certificate.path().display()
            ));
        }
        if let Some(tables) = tables {
            announce::note_serving(tables, "tables", "entities");
        }
        let name = self.dir.as_deref().unwrap_or("a store in memory".as_ref());
        announce::note_serving(gateway, name.display(), "items");
        Ok(())
    }
}

async fn serve_until(
    stop: impl Future<Output = ()>,
    server: Arc<Server>,
    gateway: Endpoint,
    tables: Option<Endpoint>,
) {
    let (running, stopped) = oneshot::channel::<()>();
    let stop = async {
        stop.await;
        drop(running);
    };
    let items = Gateway::sharing(server.clone(), gateway.credentials).serve(gateway.listener, stop);
    let entities = async {
        if let Some(tables) = tables {
            let stop = async { _ = stopped.await };
            lumbung_table::serve(server, tables.credentials, tables.listener, stop).await;
        }
    };
    tokio::join!(items, entities);
}
