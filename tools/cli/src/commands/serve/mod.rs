mod cluster;
mod explorer;
mod keys;
mod port;
mod seed;
mod table;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use lumbung::Options;
use lumbung_gateway::{AccountKey, Backend, Gateway, Limits, Server};

use self::cluster::ClusterArgs;
use self::keys::KeyArgs;
use self::port::Port;
use self::seed::Seed;
use self::table::TableArgs;
use self::tls::TlsArgs;
use crate::archive::BackupArgs;
use crate::output::{Output, note};
use crate::stop_signal;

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
    #[command(flatten)]
    table: TableArgs,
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
        let (given_key, read_only_key) = (self.keys.key(self.listen)?, self.keys.read_only_key()?);
        let given_certificate = self.tls.given()?;
        let seed = self.seed.as_deref().map(Seed::read).transpose()?;
        let stop = stop_signal::catch()?;
        // Before the store, so that a port that is taken leaves no new store behind.
        let port = Port::take(self.listen, "--listen")?;
        let table = self.table.take_port(&self.keys, &self.tls)?;
        let options = (self.backup).add_to(Options::new().throttling(!self.no_throttle))?;
        let place = (self.dir.as_deref(), &options);
        let node = (self.cluster.join(place, &self.backup, given_key.as_ref())).await?;
        let backend = match (node, &self.dir) {
            (Some(node), _) => Backend::Node(node),
            (None, Some(dir)) => {
                crate::store::check_holds_no_shards(dir)?;
                options.open(dir)?.into()
            }
            (None, None) => options.in_memory()?.into(),
        };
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
        // Only now, so that no client connects to a store that then fails to open.
        let listener = port.listen()?;
        let address = listener.local_addr()?;
        let endpoint = port::endpoint(address, certificate.is_some());
        let key = match given_key {
            Some(key) => key,
            None if self.in_memory => AccountKey::generate()?,
            None => AccountKey::load_or_create(&secrets)?,
        };
        if self.keys.may_print_key() {
            let key = key.reveal();
            out.line(format_args!("AccountEndpoint={endpoint};AccountKey={key};"))?;
            out.flush()?;
        }
        let table = table.listen(&server, &key, certificate.as_ref(), out)?;
        explorer::print_link(&endpoint, self.keys.may_print_key().then_some(&key), out);
        let mut gateway = Gateway::sharing(server, key);
        if let Some(key) = read_only_key {
            gateway = gateway.read_only_key(key);
        }
        if let Some(certificate) = certificate {
            note(format_args!(
                "certificate: {}",
                certificate.path().display()
            ));
            gateway = gateway.tls(certificate);
        } else if !address.ip().is_loopback() {
            note("warning: items cross the network unencrypted; add --tls");
        }
        let name = self.dir.as_deref().unwrap_or("a store in memory".as_ref());
        note(format_args!("serving {} at {endpoint}", name.display()));
        let (stop, table) = table.serve_until(stop);
        tokio::join!(gateway.serve(listener, stop), table);
        match backend {
            Backend::Store(store) => store.close()?,
            Backend::Node(node) => node.stop().await,
        }
        tracing::info!("stopped");
        Ok(())
    }
}
