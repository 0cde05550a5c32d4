//! A server of your own on a cluster: `POST /NAME` counts, and `GET /NAME` reads the count.
//!
//! ```sh
//! lumbung cluster init s3://data/counters
//! LUMBUNG_KEY=... counter s3://data/counters http://10.0.0.9:2379 cache 10.0.0.1:8082 10.0.0.1:8080
//! ```

use std::convert::Infallible;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use lumbung::{ContainerDefinition, Store};
use lumbung_cluster::{Cluster, Need, Node, NodeOptions, Refusal, ShardId};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const SERVICE: &str = "counter";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1)).try_into();
    let [url, etcd, cache, advertise, listen]: [String; 5] =
        arguments.or(Err("give URL, ETCD, CACHE, ADVERTISE and LISTEN"))?;
    let peers = TcpListener::bind(&advertise).await?;
    let options = NodeOptions::new(
        cache,
        vec![etcd],
        advertise,
        std::env::var("LUMBUNG_KEY")?.into(),
    );
    let node = Node::start(
        &Cluster::new(lumbung_cluster::bucket(&url)?),
        options,
        peers,
    )
    .await?;

    // Other nodes' requests go where a client's do.
    let own = node.clone();
    node.serve(SERVICE, move |request| respond(own.clone(), request));
    let clients = TcpListener::bind(listen).await?;
    while let Ok((stream, _)) = clients.accept().await {
        let node = node.clone();
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let response = respond(node.clone(), request.map(|_| Bytes::new()));
            async { Ok::<_, Infallible>(response.await.map(Full::new)) }
        });
        let http = hyper::server::conn::http1::Builder::new();
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
    node.stop().await;
    Ok(())
}

async fn respond(node: Node, request: Request<Bytes>) -> Response<Bytes> {
    let (name, step) = (
        request.uri().path().trim_matches('/'),
        request.method() == Method::POST,
    );
    let work = async |store| {
        let name = name.to_owned();
        match tokio::task::spawn_blocking(move || count(&store, &name, step)).await {
            Ok(Ok(count)) => reply(StatusCode::OK, count),
            Ok(Err(error)) if error.status() < 500 => reply(StatusCode::BAD_REQUEST, error),
            Ok(Err(error)) => reply(StatusCode::INTERNAL_SERVER_ERROR, error),
            Err(panic) => reply(StatusCode::INTERNAL_SERVER_ERROR, panic),
        }
    };
    let need = if step { Need::Write } else { Need::STRONG };
    match node
        .answer((SERVICE, ShardId::CATALOG), (&request).into(), need, work)
        .await
    {
        Ok(response) => response,
        Err(unknown @ Refusal::Unknown(_)) => reply(StatusCode::REQUEST_TIMEOUT, unknown),
        Err(refusal) => reply(StatusCode::SERVICE_UNAVAILABLE, refusal),
    }
}

fn count(store: &Store, name: &str, step: bool) -> lumbung::Result<u64> {
    let count_of = |item: Option<Value>| {
        item.and_then(|item| item.get("count")?.as_u64())
            .unwrap_or(0)
    };
    if !step {
        let Ok(counters) = store.container("app", "counters") else {
            return Ok(0);
        };
        return Ok(count_of(counters.read_as(name, name)?));
    }
    let counters = (store.ensure_database("app")?)
        .ensure_container(ContainerDefinition::new("counters", ["/id"]))?;
    let counted = counters.transaction(name, |partition| {
        let count = count_of(partition.read_as(name)?) + 1;
        partition
            .upsert(&json!({"id": name, "count": count}))
            .map(|_| count)
    });
    Ok(counted?.value)
}

fn reply(status: StatusCode, text: impl ToString) -> Response<Bytes> {
    let mut response = Response::new(text.to_string().into());
    *response.status_mut() = status;
    response
}
