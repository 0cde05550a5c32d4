//! What any network protocol for a [`lumbung::Store`] needs: listeners, TLS, admission control,
//! metrics, the request log and health. It knows no protocol's paths, headers or status codes.
//!
//! A protocol gives [`Server::listen`] a function that serves one [`Connection`]. One that is built
//! on HTTP passes the connection on to [`http::serve`]. Listeners of one [`Server`] share its
//! limits, pools and metrics.
//!
//! ```
//! use lumbung_server::{Connection, Limits, Server};
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//! use tokio::net::{TcpListener, TcpStream};
//!
//! /// A whole protocol: it tells each caller how many databases there are.
//! async fn count_databases(mut connection: Connection) {
//!     let count = connection.server.store().databases().len();
//!     _ = connection.stream.write_u64(count as u64).await;
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! let server = Server::new(lumbung::Store::open(dir.path())?, Limits::default());
//! server.store().create_database("mill")?;
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! let mut client = TcpStream::connect(listener.local_addr()?).await?;
//! let stop = async { assert_eq!(client.read_u64().await.unwrap(), 1) };
//! server.listen(listener, None, stop, count_databases).await;
//! # Ok(())
//! # }
//! ```

mod activity;
mod admission;
mod backend;
mod cancel;
mod credentials;
mod date;
mod error;
mod history;
pub mod http;
mod key;
mod limits;
mod listener;
mod metrics;
mod pool;
mod request_log;
mod response_budget;
mod route;
mod secret_file;
mod server;
mod tls;

pub use activity::{Activity, InFlight};
pub use admission::{Admission, Body};
pub use backend::Backend;
pub use cancel::CancelOnDrop;
pub use credentials::Credentials;
pub use date::{DateError, check_date};
pub use error::{Error, RequestError};
pub use history::{History, Load, PastRequest};
pub use key::AccountKey;
pub use limits::{DISCARDED_BYTES_MAX, HEADER_BYTES_MAX, Limits, STREAMS_MAX};
pub use listener::{Connection, Stream};
pub use pool::BoundedPool;
pub use request_log::{Failure, RequestRecord};
pub use response_budget::ResponseBudget;
pub use server::Server;
pub use tls::Certificate;
