//! The service on a scratch store, which has the table `sacks`.

use std::net::SocketAddr;

use lumbung::{Container, Store};
use lumbung_table::{Credentials, Limits};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use crate::client::{Answer, KEY, READ_ONLY_KEY, Request};

pub(crate) struct Server {
    address: SocketAddr,
    _runtime: Runtime,
    pub(crate) store: Store,
}

impl Server {
    pub(crate) fn start() -> Self {
        let server = Self::on(Store::in_memory().unwrap());
        server.create_table("sacks").expect(201);
        server
    }

    pub(crate) fn on(store: Store) -> Self {
        Self::with_limits(store, Limits::default())
    }

    pub(crate) fn with_limits(store: Store, limits: Limits) -> Self {
        let runtime = (Builder::new_multi_thread().worker_threads(1).enable_all())
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let server = lumbung_table::Server::new(store.clone(), limits);
        let mut credentials = Credentials::new(KEY.parse().unwrap());
        credentials.read_only_key = Some(READ_ONLY_KEY.parse().unwrap());
        let never = std::future::pending();
        runtime.spawn(lumbung_table::serve(server, credentials, listener, never));
        Self {
            address,
            _runtime: runtime,
            store,
        }
    }

    pub(crate) fn sacks(&self) -> Container {
        self.store.container("TablesDB", "sacks").unwrap()
    }

    pub(crate) fn request(&self, line: &str) -> Request {
        Request::new(self.address, line)
    }

    pub(crate) fn create_table(&self, name: &str) -> Request {
        self.request("POST /Tables")
            .body(json!({"TableName": name}))
    }

    /// A request to one sack, whose `keys` are like `east/7`.
    pub(crate) fn entity(&self, method: &str, keys: &str) -> Request {
        self.request(&format!("{method} {}", path_of(keys)))
    }

    pub(crate) fn insert(&self, keys: &str, properties: Value) -> Request {
        self.request("POST /sacks")
            .body(with_keys(keys, properties))
    }

    /// A sack's own properties.
    pub(crate) fn properties(&self, keys: &str) -> Value {
        let mut entity = self.entity("GET", keys).expect(200).json();
        let system = [
            "odata.metadata",
            "odata.etag",
            "PartitionKey",
            "RowKey",
            "Timestamp",
        ];
        for name in system {
            entity.as_object_mut().unwrap().remove(name).unwrap();
        }
        entity
    }

    pub(crate) fn query(&self, filter: &str) -> Request {
        self.request("GET /sacks()").option("$filter", filter)
    }

    /// A batch of operations, each a request line, headers and a body.
    pub(crate) fn batch(&self, operations: &[(String, &str, Value)]) -> Request {
        let parts = operations.iter().enumerate().map(|(place, (line, headers, body))| {
            format!(
                "--inner\r\nContent-Type: application/http\r\nContent-ID: {place}\r\n\r\n{line} HTTP/1.1\r\n{headers}\r\n{body}\r\n"
            )
        });
        let parts = String::from_iter(parts);
        (self.request("POST /$batch"))
            .header("content-type", "multipart/mixed; boundary=outer")
            .body(format!(
                "--outer\r\nContent-Type: multipart/mixed; boundary=\"inner\"\r\n\r\n{parts}--inner--\r\n--outer--\r\n"
            ))
    }
}

pub(crate) fn path_of(keys: &str) -> String {
    let (partition, row) = keys.split_once('/').unwrap();
    format!("/sacks(PartitionKey='{partition}',RowKey='{row}')")
}

pub(crate) fn with_keys(keys: &str, mut properties: Value) -> Value {
    let (partition, row) = keys.split_once('/').unwrap();
    (properties["PartitionKey"], properties["RowKey"]) = (partition.into(), row.into());
    properties
}

/// The answers within that to a batch.
pub(crate) fn parts(batch: Request) -> Vec<Answer> {
    let answer = batch.expect(202);
    let messages = answer.body.split("\r\n--changesetresponse_").skip(1);
    let messages = messages.filter_map(|part| part.find("HTTP/1.1").map(|at| &part[at..]));
    messages.map(Answer::parse).collect()
}

pub(crate) fn keys_of(page: &Answer) -> Vec<String> {
    let keys = |entity: &Value| {
        ["PartitionKey", "RowKey"]
            .map(|key| entity[key].as_str().unwrap())
            .join("/")
    };
    page.values().iter().map(keys).collect()
}

/// The request for the page after `page`, if there is one.
pub(crate) fn next_page(query: &Request, page: &Answer) -> Option<Request> {
    let partition = page.header("x-ms-continuation-nextpartitionkey")?;
    let row = page.header("x-ms-continuation-nextrowkey").unwrap();
    Some((query.clone().option("NextPartitionKey", partition)).option("NextRowKey", row))
}

/// The keys on each page.
pub(crate) fn pages(query: Request) -> Vec<Vec<String>> {
    let first = Some(query.clone().expect(200));
    let all = std::iter::successors(first, |page| Some(next_page(&query, page)?.expect(200)));
    all.map(|page| keys_of(&page)).collect()
}
