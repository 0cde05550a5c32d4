//! Clients that send too much, or too slowly.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo};
use lumbung::ITEM_BYTES_MAX;
use serde_json::json;

use crate::client::{Answer, Request, connect};
use crate::server::{SACKS, Server};

const BRIEF: Duration = Duration::from_millis(50);

fn create_of_size(server: &Server, id: &str, bytes: usize) -> Request {
    let item = |grains: &str| json!({"id": id, "village": "east", "grains": grains});
    server
        .create(id)
        .json(item(&"x".repeat(bytes - item("").to_string().len())))
}

/// Sends all but the last byte.
fn stall(server: &Server, request: &Request) -> TcpStream {
    let mut stream = connect(server.address).unwrap();
    stream
        .write_all(request.to_bytes().split_last().unwrap().1)
        .unwrap();
    stream
}

#[test]
fn an_item_may_have_2_mib() {
    let server = Server::start();
    create_of_size(&server, "a", ITEM_BYTES_MAX).gets(201);
    for bytes in [ITEM_BYTES_MAX + 1, 2 * ITEM_BYTES_MAX] {
        assert_eq!(
            create_of_size(&server, "b", bytes).gets(413).json()["code"],
            "RequestEntityTooLarge"
        );
    }
}

#[test]
fn a_huge_body_is_refused_before_it_is_sent() {
    let server = Server::start();
    server
        .feed("POST")
        .key("east")
        .header("content-length", 1_u64 << 40)
        .gets(413);
}

#[test]
fn a_body_of_unstated_length_is_bounded_too() {
    let server = Server::start();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let mut request = server.create("rice").body(chunk.repeat(3) + "0\r\n\r\n");
    request.headers.remove("content-length");
    request.header("transfer-encoding", "chunked").gets(413);
}

#[test]
fn headers_are_bounded() {
    let server = Server::start();
    server
        .request("GET /dbs")
        .header("x-long", "x".repeat(60_000))
        .gets(200);
    // The server closes with bytes unread, so a reset may overtake its answer.
    let refused = server
        .request("GET /dbs")
        .header("x-long", "x".repeat(200_000))
        .try_send();
    assert_eq!(refused.map_or(431, |answer| answer.status), 431);
}

#[test]
fn slow_clients_hold_up_no_one() {
    let server = Server::start();
    let _in_headers: Vec<_> = (0..20)
        .map(|_| stall(&server, &server.request("GET /dbs")))
        .collect();
    let mut in_body = stall(&server, &server.create("rice"));
    server.create("maize").gets(201);
    server.item("GET", "maize").gets(200);
    in_body.write_all(b"}").unwrap();
    assert_eq!(Answer::read(in_body).unwrap().status, 201);
}

#[test]
fn a_body_that_stops_is_a_408() {
    let server = Server::limited(|limits| limits.transfer_timeout = BRIEF);
    assert_eq!(
        Answer::read(stall(&server, &server.create("rice")))
            .unwrap()
            .status,
        408
    );
    server.item("GET", "rice").gets(404);
}

#[test]
fn connections_without_a_request_are_closed_and_make_room() {
    let server = Server::limited(|limits| {
        (
            limits.idle_timeout,
            limits.transfer_timeout,
            limits.connections_max,
        ) = (10 * BRIEF, BRIEF, 2);
    });
    let idle = [
        connect(server.address).unwrap(),
        stall(&server, &server.request("GET /dbs")),
    ];
    server.request("GET /dbs").gets(200);
    for mut stream in idle {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn bodies_in_flight_share_one_budget() {
    let server = Server::limited(|limits| limits.bodies_bytes_max = 10_000);
    let mut slow = stall(&server, &create_of_size(&server, "slow", 8000));
    server.await_metric("lumbung_body_bytes 7999");
    let other = create_of_size(&server, "other", 8000);
    other.gets(429).has("x-ms-retry-after-ms", "100");
    server.item("GET", "other").gets(404);
    slow.write_all(b"}").unwrap();
    assert_eq!(Answer::read(slow).unwrap().status, 201);
    server.await_metric("lumbung_body_bytes 0");
    other.gets(201);
}

#[test]
fn a_long_transaction_holds_up_only_writes_to_its_key() {
    let server = &Server::start();
    server.create("rice").gets(201);
    thread::scope(|scope| {
        let ((release, released), (begin, begun)) = (mpsc::channel::<()>(), mpsc::channel());
        scope.spawn(move || {
            server.sacks.transaction("east", |_| {
                begin.send(()).unwrap();
                Ok::<_, lumbung::Error>(released.recv())
            })
        });
        begun.recv().unwrap();
        // More than there are threads for writes.
        let waiting: Vec<_> = (0..300)
            .map(|id| {
                let mut stream = connect(server.address).unwrap();
                stream
                    .write_all(&server.create(&id.to_string()).to_bytes())
                    .unwrap();
                if id % 50 == 49 {
                    server.await_metric(&format!("lumbung_writes_in_flight {}", id + 1));
                }
                stream
            })
            .collect();
        server.item("GET", "rice").gets(200);
        server
            .feed("POST")
            .key("west")
            .json(json!({"id": "rice", "village": "west"}))
            .gets(201);
        drop(release);
        for stream in waiting {
            assert_eq!(Answer::read(stream).unwrap().status, 201);
        }
    });
}

#[test]
fn answers_that_are_not_taken_share_one_budget() {
    let server = Server::limited(|limits| limits.answers_bytes_max = 10_000);
    server.create("rice").gets(201);
    create_of_size(&server, "big", 50_000).gets(201);
    server.await_metric("lumbung_answer_bytes 0");

    // With no window, an HTTP/2 client gets an answer's headers and none of its body.
    let read = server.item("GET", "big");
    let untaken = server.runtime.block_on(async {
        let stream = tokio::net::TcpStream::connect(server.address)
            .await
            .unwrap();
        let (mut sender, connection) =
            hyper::client::conn::http2::Builder::new(TokioExecutor::new())
                .initial_stream_window_size(0)
                .handshake(TokioIo::new(stream))
                .await
                .unwrap();
        tokio::spawn(connection);
        let mut request = hyper::Request::get(format!("http://{}{SACKS}/docs/big", server.address));
        for (name, value) in &read.headers {
            request = request.header(name, value);
        }
        let answer = sender.send_request(request.body(String::new()).unwrap());
        (answer.await.unwrap(), sender)
    });
    assert_eq!(untaken.0.status(), 200);
    read.gets(429).says("large answers");
    create_of_size(&server, "other", 50_000).gets(429);
    server.item("GET", "other").gets(404);
    server.item("GET", "rice").gets(200);
    drop(untaken);
    server.await_metric("lumbung_answer_bytes 0");
    read.gets(200);
}
