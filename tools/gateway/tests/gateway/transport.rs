//! HTTP/2, TLS, the operator's paths and the clean stop.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lumbung_gateway::{AccountKey, Certificate};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::client::{Answer, KEY, connect};
use crate::server::Server;

/// The endpoint that the account advertises to an HTTP/2 client that calls `url`.
async fn advertised(
    server: &Server,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    url: &str,
) -> Value {
    let handshake =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let signed = server.request("GET /").headers;
    let request = (hyper::Request::get(url).header("authorization", &signed["authorization"]))
        .header("x-ms-date", &signed["x-ms-date"]);
    let response = sender
        .send_request(request.body(Empty::<Bytes>::new()).unwrap())
        .await
        .unwrap();
    let account: Value =
        serde_json::from_slice(&response.collect().await.unwrap().to_bytes()).unwrap();
    account["readableLocations"][0]["databaseAccountEndpoint"].clone()
}

#[test]
fn http2_needs_no_negotiation() {
    let server = Server::start();
    server.runtime.block_on(async {
        let stream = TcpStream::connect(server.address).await.unwrap();
        assert_eq!(
            advertised(&server, stream, "http://localhost:1/").await,
            "http://localhost:1/"
        );
    });
}

#[test]
fn one_lasting_certificate_serves_both_versions() {
    let dir = tempfile::tempdir().unwrap();
    let mut roots = RootCertStore::empty();
    let first = Certificate::load_or_create(dir.path()).unwrap();
    roots
        .add(CertificateDer::from_pem_file(first.path()).unwrap())
        .unwrap();
    #[expect(deprecated, reason = "the gateway's provider is the only one built")]
    let mut config = ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server =
        Server::start_with(|gateway| gateway.tls(Certificate::load_or_create(dir.path()).unwrap()));

    let session =
        ClientConnection::new(Arc::new(config.clone()), "127.0.0.1".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(session, connect(server.address).unwrap());
    stream
        .write_all(&server.request("GET /").to_bytes())
        .unwrap();
    Answer::read(stream).unwrap().says("https://127.0.0.1:");

    config.alpn_protocols = vec![b"h2".into()];
    server.runtime.block_on(async {
        let stream = TcpStream::connect(server.address).await.unwrap();
        let stream =
            TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), stream);
        assert_eq!(
            advertised(&server, stream.await.unwrap(), "https://localhost:1/").await,
            "https://localhost:1/"
        );
    });
}

#[test]
fn a_certificate_is_replaced_only_for_a_name_that_it_lacks() {
    let dir = tempfile::tempdir().unwrap();
    let pem = |names| Certificate::load_or_create_for(dir.path(), names).map(|made| made.to_pem());
    let (first, wider) = (pem(&[]).unwrap(), pem(&["mill", "10.0.0.7"]).unwrap());
    assert_ne!(first, wider);
    assert_eq!(pem(&["localhost", "MILL", "10.0.0.7"]).unwrap(), wider);
    assert!(
        pem(&["mill:8081"])
            .unwrap_err()
            .to_string()
            .contains("without a port")
    );
    assert_eq!(pem(&[]).unwrap(), wider);
}

#[test]
fn a_key_that_is_not_the_certificates_is_named() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [chain, _] = dirs
        .each_ref()
        .map(|dir| Certificate::load_or_create(dir.path()).unwrap());
    let error = Certificate::load(chain.path(), &dirs[1].path().join("certificate.key"))
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("certificate.key: it is not a usable key"),
        "{error}"
    );
}

#[test]
fn a_key_does_not_show_in_debug_output() {
    assert_eq!(
        format!("{:?}", KEY.parse::<AccountKey>().unwrap()),
        "AccountKey { .. }"
    );
}

#[test]
fn metrics_need_no_key_and_name_no_data() {
    let server = Server::start();
    server.create("rice").gets(201);
    server.create("rice").gets(409);
    let page = server
        .request("GET /metrics")
        .header("authorization", "")
        .gets(200);
    let page =
        page.says(r#"lumbung_requests_total{resource="items",action="create",status="409"} 1"#);
    let page = page.says(r#"lumbung_request_seconds_count{resource="items",action="create"} 2"#);
    assert!(
        ["farm", "sacks", "rice"]
            .iter()
            .all(|name| !page.text.contains(name))
    );
}

#[test]
fn metrics_keep_their_names() {
    let server = Server::start();
    server.create("rice").gets(201);
    let page = server.request("GET /metrics").gets(200).text;
    let types = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE lumbung_"));
    assert_eq!(
        types.collect::<Vec<_>>(),
        [
            "requests_total counter",
            "request_units_total counter",
            "request_seconds histogram",
            "connections gauge",
            "queries_in_flight gauge",
            "writes_in_flight gauge",
            "scripts_in_flight gauge",
            "answer_bytes gauge",
            "body_bytes gauge",
            "buffered_bytes gauge",
            "pinned_bytes gauge",
            "logged_bytes_total counter",
            "flushes_total counter",
            "flushed_bytes_total counter",
            "compactions_total counter",
            "compacted_bytes_total counter",
            "splits_total counter",
            "write_stalls_total counter",
            "write_slowed_seconds_total counter"
        ]
    );
}

#[test]
fn it_is_ready_while_the_store_takes_writes() {
    let server = Server::start();
    let ready = server.request("GET /ready").header("authorization", "");
    ready.gets(200);
    server.store.close().unwrap();
    ready.gets(503);
}

#[test]
fn a_stop_lets_requests_in_flight_finish() {
    let mut server = Server::start();
    let mut stream = connect(server.address).unwrap();
    stream
        .write_all(server.create("rice").to_bytes().split_last().unwrap().1)
        .unwrap();
    server.await_metric(&format!(
        "lumbung_body_bytes {}",
        crate::server::sack("rice").to_string().len() - 1
    ));
    server.running = None;
    while server.request("GET /ready").try_send().is_ok() {}
    stream.write_all(b"}").unwrap();
    assert_eq!(Answer::read(stream).unwrap().status, 201);
}
