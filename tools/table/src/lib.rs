//! Serves a [`lumbung::Store`] over the Table API of Azure Cosmos DB, so that the SDKs for Azure
//! Tables work against it unmodified. Each table is a container of the database `TablesDB`.
//!
//! This crate knows the store only through its public API. `docs/table.md` is the manual.
//!
//! ```
//! use lumbung_table::{AccountKey, Credentials, Limits, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::new(lumbung::Store::in_memory()?, Limits::default());
//! let credentials = Credentials::new(AccountKey::generate()?);
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let stop = async {};
//! lumbung_table::serve(server, credentials, listener, stop).await;
//! # Ok(())
//! # }
//! ```
//!
//! Connections, TLS, admission and metrics are [`lumbung_server`]'s. Each of these modules imports
//! only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `service` | serves a listener |
//! | `exchange` | takes each request through the steps below |
//! | `cluster` | in a cluster, the shard and the node that it runs on |
//! | `operations` | what can be done to tables and entities |
//! | `auth` | what a key or a shared access signature grants |
//! | `request`, `reply`, `multipart` | addresses, options, headers and the framing of a batch |
//! | `layout` | a table as a container, an entity as an item, and a filter as a logical plan |
//! | `odata` | entities in the protocol's JSON |
//! | `filter` | the syntax and the meaning of `$filter` |
//! | `model` | entities and their typed values |
//! | `json`, `error` | flat JSON objects, and the service's error codes |

mod auth;
mod cluster;
mod error;
mod exchange;
mod filter;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod json;
mod layout;
mod model;
mod multipart;
mod odata;
mod operations;
mod reply;
mod request;
mod service;

pub use auth::DEFAULT_ACCOUNT_NAME;
pub use lumbung_server::{AccountKey, Certificate, Credentials, Limits, Server};
pub use service::serve;
