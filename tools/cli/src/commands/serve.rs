use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use lumbung::Options;
use lumbung_gateway::{AccountKey, Certificate, Gateway};
use tokio::net::TcpSocket;

use crate::archive::BackupArgs;
use crate::arguments::WrongCall;
use crate::output::{Output, note};
use crate::seed::Seed;
use crate::stop_signal;

/// The store's subdirectory for the key and the certificate that `serve` makes.
const SECRETS_DIR: &str = "gateway";
/// Microsoft publishes this key, and tests written for its emulator have it in their settings.
const EMULATOR_KEY: &str =
    "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67XIw/Jw==";
/// How many connections may wait to be accepted.
const BACKLOG: u32 = 1024;

/// Serve the store over Cosmos DB's protocols, for Microsoft's SDKs, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "\
Without a key, one is made and kept in DIR/gateway, and the connection string goes to standard
output. GET /ready and GET /metrics need no key. The .NET and Java SDKs need TLS.

Examples:
  lumbung serve data --tls
  lumbung serve --in-memory --emulator --seed tests/seed")]
pub(crate) struct Args {
    /// The store's directory
    #[arg(required_unless_present = "in_memory")]
    dir: Option<PathBuf>,
    /// Serve a new store in memory, which is gone when the command ends
    #[arg(long, conflicts_with = "dir")]
    in_memory: bool,
    /// First make and fill each missing container of FOLDER/DATABASE/CONTAINER/, from its container.json and its other files
    #[arg(long, value_name = "FOLDER")]
    seed: Option<PathBuf>,
    /// Stand in for Microsoft's emulator: HTTPS, with the key that everyone knows
    #[arg(long)]
    emulator: bool,
    /// Let --emulator listen beyond loopback, where whoever reaches the port can read and delete everything
    #[arg(long, requires = "emulator")]
    allow_remote: bool,
    /// The IP address and port to listen on; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    listen: SocketAddr,
    /// The account key; other users of the machine can see arguments, but not the variable
    #[arg(
        long,
        value_name = "BASE64",
        env = "LUMBUNG_KEY",
        hide_env_values = true
    )]
    key: Option<String>,
    /// A second key, with which clients can only read
    #[arg(
        long,
        value_name = "BASE64",
        env = "LUMBUNG_READ_ONLY_KEY",
        hide_env_values = true
    )]
    read_only_key: Option<String>,
    /// Serve HTTPS, with a self-signed certificate that is made once and kept in DIR/gateway
    #[arg(long)]
    tls: bool,
    /// The same, with this host name or IP address in the certificate too; repeat for more
    #[arg(long, value_name = "NAME", conflicts_with = "tls_certificate")]
    tls_name: Vec<String>,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The private key of that certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Charge request units, but never refuse a request for lack of throughput
    #[arg(long)]
    no_throttle: bool,
    /// Log every request, and not only the refused ones
    #[arg(long)]
    pub(crate) log_requests: bool,
    #[command(flatten)]
    backup: BackupArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        tokio::runtime::Runtime::new()?.block_on(self.serve(out))
    }

    async fn serve(self, out: &mut Output) -> Result<()> {
        ensure!(
            !self.emulator || self.key.is_none(),
            WrongCall("--emulator has its own key; leave out --key, and unset LUMBUNG_KEY")
        );
        ensure!(
            !self.emulator || self.allow_remote || self.listen.ip().to_canonical().is_loopback(),
            WrongCall(
                "everyone knows the emulator's key, so --emulator listens only on loopback; use --tls with a key of your own, or add --allow-remote"
            )
        );
        // The key is parsed here because clap would repeat a mistyped one in its message.
        let given_key = (self
            .key
            .as_deref()
            .or(self.emulator.then_some(EMULATOR_KEY))
            .map(str::parse::<AccountKey>)
            .transpose())
        .context(WrongCall("mend --key or LUMBUNG_KEY"))?;
        let read_only_key = (self
            .read_only_key
            .as_deref()
            .map(str::parse::<AccountKey>)
            .transpose())
        .context(WrongCall("mend --read-only-key or LUMBUNG_READ_ONLY_KEY"))?;
        let given_certificate = (self.tls_certificate.as_ref().zip(self.tls_key.as_ref()))
            .map(|(chain, key)| Certificate::load(chain, key))
            .transpose()?;
        let seed = self.seed.as_deref().map(Seed::read).transpose()?;
        let stop = stop_signal::catch()?;
        // Before the store, so that a port that is taken leaves no new store behind.
        let socket = self.bind()?;
        let options = (self.backup).add_to(Options::new().throttling(!self.no_throttle))?;
        let store = match &self.dir {
            Some(dir) => options.open(dir)?,
            None => options.in_memory()?,
        };
        seed.map_or(Ok(()), |seed| seed.load(&store))?;
        let wants_tls = self.tls || self.emulator || !self.tls_name.is_empty();
        // Clients need the certificate as a file, so a store in memory has a folder while it runs.
        let scratch = (self.in_memory && wants_tls)
            .then(tempfile::tempdir)
            .transpose()?;
        let secrets = match &scratch {
            Some(scratch) => scratch.path().join(SECRETS_DIR),
            None => store.path().join(SECRETS_DIR),
        };
        let certificate = match given_certificate {
            None if wants_tls => {
                let names = Vec::from_iter(self.tls_name.iter().map(String::as_str));
                Some(Certificate::load_or_create_for(&secrets, &names)?)
            }
            given => given,
        };
        // Only now, so that no client connects to a store that then fails to open.
        let listener = socket
            .listen(BACKLOG)
            .map_err(|cause| self.cannot_listen(&cause))?;
        let address = listener.local_addr()?;
        let endpoint = endpoint(address, certificate.is_some());
        let key = match given_key {
            Some(key) => key,
            None if self.in_memory => AccountKey::generate()?,
            None => AccountKey::load_or_create(&secrets)?,
        };
        if self.key.is_none() {
            let key = key.reveal();
            out.line(format_args!("AccountEndpoint={endpoint};AccountKey={key};"))?;
            out.flush()?;
        }
        let mut gateway = Gateway::new(store.clone(), key);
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
        gateway.serve(listener, stop).await;
        store.close()?;
        tracing::info!("stopped");
        Ok(())
    }

    fn bind(&self) -> Result<TcpSocket> {
        let socket = match self.listen {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // A restart need not wait for old connections to time out. Windows would let others take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        (socket.bind(self.listen)).map_err(|cause| self.cannot_listen(&cause))?;
        Ok(socket)
    }

    fn cannot_listen(&self, cause: &io::Error) -> anyhow::Error {
        match cause.kind() {
            io::ErrorKind::AddrInUse => anyhow!(
                "another program already listens on {}; stop it, or choose another port with --listen",
                self.listen
            ),
            _ => anyhow!("cannot listen on {}: {cause}", self.listen),
        }
    }
}

/// Where a client on this machine connects.
fn endpoint(mut address: SocketAddr, has_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{}://{address}/", if has_tls { "https" } else { "http" })
}
