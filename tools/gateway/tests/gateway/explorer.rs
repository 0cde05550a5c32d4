//! The data explorer's files, and the resources that Lumbung adds for it.

use std::time::{Duration, SystemTime};

use lumbung::{ContainerDefinition, Json, Throughput};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::client::Request;
use crate::server::{SACKS, Server, entries};

const READ_ONLY_KEY: &str = "YSBzZWNvbmQgdGVzdCBrZXksIHdoaWNoIG9ubHkgcmVhZHM=";

fn with_read_only_key() -> Server {
    Server::start_with(|gateway| gateway.read_only_key(READ_ONLY_KEY.parse().unwrap()))
}

fn read_only(request: Request) -> Request {
    request.sign(READ_ONLY_KEY, SystemTime::now())
}

/// The path of a new upload.
fn begin_upload(server: &Server, container: &str, bytes: usize) -> String {
    let create = server.request(&format!("POST {container}/uploads"));
    let created = create.json(json!({"bytes": bytes})).gets(201).json();
    format!("{container}/uploads/{}", created["id"].as_str().unwrap())
}

fn part(server: &Server, upload: &str, offset: usize, bytes: &[u8]) -> Request {
    (server.request(&format!("POST {upload}")))
        .header("x-lumbung-offset", offset)
        .body(bytes)
}

fn await_status(server: &Server, upload: &str, is_reached: impl Fn(&Value) -> bool) -> Value {
    for _ in 0..6000 {
        let status = server.request(&format!("POST {upload}")).gets(200).json();
        if is_reached(&status) {
            return status;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("the upload hangs");
}

fn await_end(server: &Server, upload: &str) -> Value {
    await_status(server, upload, |status| status["state"] != "running")
}

#[test]
fn the_page_needs_no_key_and_other_sites_can_neither_frame_nor_call() {
    let server = Server::start();
    let keyless = |line| server.request(line).header("authorization", "");
    let page = keyless("GET /_explorer/index.html").gets(200);
    assert!(page.headers["content-security-policy"].contains("frame-ancestors 'none'"));
    (keyless("GET /_explorer").gets(302)).has("location", "/_explorer/index.html");
    keyless("GET /_explorer/../Cargo.toml").gets(404);
    for line in [
        "GET /activity",
        "GET /cluster",
        "GET /dbs/farm/colls/sacks/trees",
    ] {
        keyless(line).gets(401);
    }
    let preflight = keyless("OPTIONS /dbs").header("origin", "http://other.example");
    let headers = preflight.gets(405).headers;
    assert!(
        !headers
            .keys()
            .any(|name| name.starts_with("access-control"))
    );
}

#[test]
fn activity_lists_requests_but_no_polls_and_quotes_nothing_to_the_read_only_key() {
    let server = with_read_only_key();
    server.create("secret").gets(201);
    server.create("secret").gets(409);
    (server.request("GET /cluster").gets(404)).says("this server is not in a cluster");
    let changes = server.feed("GET").header("a-im", "Incremental Feed");
    changes.header("x-lumbung-poll", true).gets(200);
    let activity = server.request("GET /activity");
    activity.gets(200);
    let requests = entries(&activity.gets(200), "requests");
    let statuses = Vec::from_iter(requests.iter().map(|request| request["status"].clone()));
    assert_eq!(statuses, [409, 201]);
    assert_eq!(requests[1]["path"], format!("{SACKS}/docs"));
    assert!(requests[1]["charge"].as_f64().unwrap() > 5.0);
    assert!(requests[0]["cause"].as_str().unwrap().contains("secret"));

    let failures = read_only(activity.header("x-lumbung-only-failures", true)).gets(200);
    assert_eq!(entries(&failures, "requests").len(), 1);
    assert!(!failures.text.contains("secret"));
    (read_only(server.request("GET /")).gets(200)).has("x-lumbung-read-only", "true");
    read_only(server.request(&format!("POST {SACKS}/uploads"))).gets(403);
}

#[test]
fn trees_show_memtables_and_then_runs() {
    let server = Server::start();
    server.fill(50);
    let trees = server.request(&format!("GET {SACKS}/trees"));
    let before = entries(&trees.gets(200), "trees").remove(0);
    assert!(before["memtableBytes"].as_u64() > Some(0) && before["runs"] == json!([]));
    assert!(before["usage"]["charge"].as_f64().unwrap() > 250.0);
    server.sacks.compact().unwrap();
    let after = entries(&trees.gets(200), "trees").remove(0);
    assert_eq!(after["runs"][0]["tables"], 1);
    assert!(after["runs"][0]["rowBytes"].as_u64() > Some(0));
}

#[test]
fn a_query_over_several_ranges_is_merged_and_explained_on_request() {
    let server = Server::start();
    let mut definition = ContainerDefinition::new("wide", ["/id"]);
    definition.throughput = Some(Throughput::Manual(18_000));
    let wide = server
        .sacks
        .database()
        .create_container(definition)
        .unwrap();
    for kg in 0..20 {
        wide.create(Json(format!(r#"{{"id":"{kg}","kg":{kg}}}"#)))
            .unwrap();
    }
    let query = (server.request("POST /dbs/farm/colls/wide/docs"))
        .header("content-type", "application/sql")
        .header("x-ms-documentdb-query-enablecrosspartition", true)
        .body("SELECT TOP 3 VALUE c.kg FROM c ORDER BY c.kg DESC");
    query.gets(400);
    let answer = (query
        .header("x-lumbung-merge", true)
        .header("x-lumbung-explain", true))
    .gets(200);
    assert_eq!(entries(&answer, "Documents"), [19, 18, 17]);
    let explained = percent_decode_str(&answer.headers["x-lumbung-explain"]).decode_utf8_lossy();
    let explained: Value = serde_json::from_str(&explained).unwrap();
    assert_eq!(explained["indexes"], json!(["/kg"]));
    assert_eq!(explained["physicalPartitions"].as_array().unwrap().len(), 3);
}

#[test]
fn an_upload_joins_its_parts_wherever_they_are_cut() {
    let server = Server::start();
    let file = "{\"id\":7,\"village\":\"À\"}\n{broken}\n{\"village\":\"b\"}\n".as_bytes();
    // The second part begins like binary JSON.
    let cut = file.iter().position(|byte| *byte == 0x80).unwrap();
    let upload = begin_upload(&server, SACKS, file.len());
    part(&server, &upload, cut, &file[cut..]).gets(400);
    for _ in 0..2 {
        let status = part(&server, &upload, 0, &file[..cut]).gets(200).json();
        assert_eq!(status["takenBytes"], cut);
    }
    part(&server, &upload, cut, file).gets(400);
    part(&server, &upload, cut, &file[cut..]).gets(200);

    let status = await_end(&server, &upload);
    assert_eq!(status["state"], "done");
    let summary = &status["summary"];
    assert_eq!(
        [
            &summary["written"],
            &summary["rejected"],
            &summary["givenIds"]
        ],
        [2, 1, 1]
    );
    assert_eq!(status["rejections"][0]["position"], "line 2, column 1");
    assert!(server.sacks.read("À", "7").unwrap().is_some());
}

#[test]
fn a_stopped_upload_counts_exactly_what_it_wrote() {
    let server = Server::start();
    let mut definition = ContainerDefinition::new("slow", ["/id"]);
    definition.throughput = Some(Throughput::Manual(400));
    let slow = server
        .sacks
        .database()
        .create_container(definition)
        .unwrap();
    let file = "{}\n".repeat(50_000);
    let upload = begin_upload(&server, "/dbs/farm/colls/slow", file.len());
    part(&server, &upload, 0, file.as_bytes()).gets(200);
    await_status(&server, &upload, |status| {
        status["hasBeenThrottled"] == true
    });
    server.request(&format!("DELETE {upload}")).gets(200);
    let status = await_end(&server, &upload);
    assert_eq!(status["state"], "stopped");
    assert_eq!(
        status["summary"]["written"],
        slow.stats().unwrap().contents.items
    );
}

#[test]
fn uploads_are_few_at_a_time_and_a_wrong_file_fails() {
    let server = Server::start();
    let file = b"id,kg\n1,2\n";
    let uploads = [(); 4].map(|()| begin_upload(&server, SACKS, file.len()));
    let fifth = (server.request(&format!("POST {SACKS}/uploads"))).json(json!({"bytes": 0}));
    fifth.gets(429);
    part(&server, &uploads[0], 0, file).gets(200);
    let status = await_end(&server, &uploads[0]);
    assert_eq!(status["state"], "failed");
    assert!(status["error"].as_str().unwrap().contains("CSV"));
    fifth.gets(201);
}
