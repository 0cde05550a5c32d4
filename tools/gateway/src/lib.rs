//! Serves a [`lumbung::Store`] over the REST protocol of Azure Cosmos DB, so that Microsoft's SDKs
//! work against it unmodified.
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
//! A request passes through these modules in turn:
//!
//! | Module | Job |
//! |---|---|
//! | `server` | connections, TLS, timeouts and the clean stop |
//! | `request` | turns HTTP into one resource and one action |
//! | `auth` | the one place that decides whether a request may run |
//! | `resources` | one module for each thing that the protocol addresses |
//! | `reply`, `refusal` | the service's headers, status codes and error bodies |

mod account;
mod auth;
mod error;
mod key;
mod lane;
mod limits;
mod metrics;
mod refusal;
mod reply;
mod request;
mod resources;
mod secret_file;
mod server;
mod turns;
mod unsent;

pub use error::Error;
pub use key::AccountKey;
pub use limits::Limits;
pub use server::{Certificate, Gateway};
