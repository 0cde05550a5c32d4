//! Serves a [`lumbung::Store`] over the protocols of Azure Cosmos DB, so that Microsoft's
//! SDKs work against it unmodified.
//!
//! This crate knows the store only through its public API, as any other server would.
//! `docs/gateway.md` is the manual.
//!
//! ```
//! use lumbung_gateway::{AccountKey, Gateway};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! let store = lumbung::Store::open(dir.path())?;
//! let key = AccountKey::load_or_create(&dir.path().join("gateway"))?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let stop = async {};
//! Gateway::new(store, key).serve(listener, stop).await;
//! # Ok(())
//! # }
//! ```
//!
//! Connections, TLS, admission and metrics are [`lumbung_server`]'s. A request then passes through
//! these modules in turn:
//!
//! | Module | Job |
//! |---|---|
//! | `transport` | the two framings: HTTP, and RNTBD for direct mode |
//! | `exchange` | takes each request through the steps below |
//! | `request` | one resource, one action and their headers |
//! | `cluster` | in a cluster, the shard and the node that it runs on |
//! | `attempt` | one run of it on one store |
//! | `auth` | the one place that decides whether a request may run |
//! | `resources` | one module for each thing that the protocol addresses |
//! | `reply`, `api_error` | the service's headers, status codes and error bodies |
//!
//! `quirks` lists what is done for particular SDKs, and `upload` loads the data explorer's files.

mod account;
mod api_error;
mod attempt;
mod auth;
mod cluster;
mod exchange;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gateway;
mod quirks;
mod reply;
mod request;
mod resources;
mod transport;
mod upload;

pub use gateway::Gateway;
pub use lumbung_explorer::PAGE_PATH as EXPLORER_PATH;
pub use lumbung_server::{AccountKey, Backend, Certificate, Credentials, Error, Limits, Server};
