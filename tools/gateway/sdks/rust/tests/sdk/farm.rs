//! A server for each test, with a container that the test can split, or restart the server under.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, error};

use azure_data_cosmos::models::{ChangeFeedPolicy, ContainerProperties, ThroughputProperties};
use azure_data_cosmos::options::CreateContainerOptions;
use azure_data_cosmos::{AccountReference, ContainerClient, CosmosClient, RoutingStrategy};
use tempfile::TempDir;

pub type Result<T = ()> = std::result::Result<T, Box<dyn error::Error>>;

pub struct Server {
    process: Child,
    endpoint: String,
    key: String,
}

impl Server {
    pub fn start(dir: &TempDir, flags: &[&str]) -> Result<Self> {
        env::var("COSMOS_DISABLE_IMDS").map_err(|_| "use tools/gateway/sdks/run")?;
        let mut process = Command::new(env::var("LUMBUNG")?)
            .arg("serve")
            .arg(dir.path())
            .args(flags)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        let field = |name| {
            let value = line.split(';').find_map(|field| field.strip_prefix(name));
            value.map(String::from).ok_or("no connection string")
        };
        Ok(Self {
            endpoint: field("AccountEndpoint=")?,
            key: field("AccountKey=")?,
            process,
        })
    }

    pub fn account(&self) -> Result<AccountReference> {
        let (endpoint, key) = (self.endpoint.parse()?, self.key.clone());
        Ok(AccountReference::with_authentication_key(endpoint, key))
    }

    async fn connect(&self) -> Result<CosmosClient> {
        Ok(CosmosClient::builder()
            .build(self.account()?, routing())
            .await?)
    }

    fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The SDK asks for a region, and any will do.
pub fn routing() -> RoutingStrategy {
    RoutingStrategy::ProximityTo("East US".into())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Upset {
    Split,
    Restart,
}

pub struct Farm {
    pub sacks: ContainerClient,
    upsets: &'static [Upset],
    server: Server,
    dir: TempDir,
}

impl Farm {
    /// Runs `test` once for each thing that [`Self::upset`] can do.
    pub async fn across_upsets(test: impl AsyncFn(&mut Self) -> Result) -> Result {
        use Upset::{Restart, Split};
        for upsets in [&[Split][..], &[Restart], &[Split, Restart]] {
            println!("across {upsets:?}");
            test(&mut Self::start(upsets).await?).await?;
        }
        Ok(())
    }

    async fn start(upsets: &'static [Upset]) -> Result<Self> {
        let dir = TempDir::new()?;
        let server = Server::start(&dir, &["--listen", "127.0.0.1:0"])?;
        let client = server.connect().await?;
        client.create_database("farm", None).await?;
        let feed = ChangeFeedPolicy::default().with_retention_duration(Duration::from_mins(10));
        let definition = ContainerProperties::new("sacks", ("/village", "/farmer").into())
            .with_change_feed_policy(feed);
        let options =
            CreateContainerOptions::default().with_throughput(ThroughputProperties::manual(12_000));
        let farm = client.database_client("farm");
        farm.create_container(definition, Some(options)).await?;
        let sacks = farm.container_client("sacks", None).await?;
        assert_eq!(sacks.read_feed_ranges(None).await?.len(), 2);
        Ok(Self {
            sacks,
            upsets,
            server,
            dir,
        })
    }

    /// Changes the server behind the back of `sacks`, which keeps its connections and ranges.
    pub async fn upset(&mut self) -> Result {
        for upset in self.upsets {
            match upset {
                Upset::Split => self.split().await?,
                Upset::Restart => self.restart()?,
            }
        }
        Ok(())
    }

    async fn split(&self) -> Result {
        let open = async || -> Result<_> {
            let farm = self.server.connect().await?.database_client("farm");
            Ok(farm.container_client("sacks", None).await?)
        };
        let throughput = ThroughputProperties::manual(60_000);
        open()
            .await?
            .begin_replace_throughput(throughput, None)
            .await?
            .await?;
        assert!(open().await?.read_feed_ranges(None).await?.len() >= 6);
        Ok(())
    }

    fn restart(&mut self) -> Result {
        self.server.kill();
        let address = self.server.endpoint.split('/').nth(2).ok_or("no address")?;
        self.server = Server::start(&self.dir, &["--listen", address])?;
        Ok(())
    }
}
