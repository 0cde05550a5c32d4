//! The bounds on what clients can make a server hold or wait for.

use std::time::Duration;

/// The most that a request may have before its body.
pub const HEADER_BYTES_MAX: u32 = 64 << 10;
/// The most requests in flight on one connection.
pub const STREAMS_MAX: u32 = 128;
/// How much of a refused request's body is read and dropped, to keep its connection open.
pub const DISCARDED_BYTES_MAX: u64 = 16 << 20;

/// The bounds that depend on the machine and its clients.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections. More wait to be accepted. The default is 900. The server raises the
    /// process's soft limit on open files to hold them and 256 more, which are for the store, and
    /// takes fewer connections if the hard limit is lower.
    pub connections_max: usize,
    /// How long a connection may go without a request, to within a factor of two. The default
    /// is 60 seconds.
    pub idle_timeout: Duration,
    /// How long a TLS handshake or a request's body may take to arrive, and how long a closing
    /// connection may take to finish. The default is 10 seconds.
    pub transfer_timeout: Duration,
    /// The bodies of all requests in flight. Beyond it they are refused as busy. The default is 128 MiB.
    pub bodies_bytes_max: usize,
    /// The answers that clients have yet to take. Beyond it a request whose answer may pass
    /// 16 KiB is refused as busy. The default is 256 MiB.
    pub answers_bytes_max: usize,
    /// Queries, scans and feed pages that run at once. The default is two for each core.
    pub running_queries_max: usize,
    /// How many more may wait. Beyond it they are refused as busy. The default is 1,024.
    pub waiting_queries_max: usize,
    /// Stored procedures and writes with triggers that run at once, each in up to 128 MiB. The
    /// default is 16.
    pub running_scripts_max: usize,
    /// How long one page of a query may take. The default is 30 seconds.
    pub query_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections_max: 900,
            idle_timeout: Duration::from_secs(60),
            transfer_timeout: Duration::from_secs(10),
            bodies_bytes_max: 128 << 20,
            answers_bytes_max: 256 << 20,
            running_queries_max: 2 * std::thread::available_parallelism().map_or(1, usize::from),
            waiting_queries_max: 1024,
            running_scripts_max: 16,
            query_timeout: Duration::from_secs(30),
        }
    }
}
