//! What the .NET SDK needs and the other SDKs do not.

use lumbung::ContainerDefinition;
use serde_json::json;

use crate::client::Request;
use crate::server::{Server, entries, sack};

fn changes(server: &Server) -> Request {
    server.feed("GET").header("a-im", "Incremental Feed")
}

/// A transactional batch in HybridRow that creates the sacks `ids`.
fn creates(server: &Server, ids: &[&str]) -> Request {
    let mut stream = b"\x81\xF0\xD8\xFF\x7F\x01\x0A\0\0\0".to_vec();
    for id in ids {
        let json = sack(id).to_string();
        let mut row = b"\x81\x70\x54\xE1\x7F\x43\0\0\0\0\x02\0\0\0".to_vec();
        row.push(json.len().try_into().unwrap());
        row.extend(json.bytes());
        stream.extend(b"\x81\xF1\xD8\xFF\x7F");
        stream.extend(u32::try_from(row.len()).unwrap().to_le_bytes());
        stream.extend(crc32fast::hash(&row).to_le_bytes());
        stream.extend(row);
    }
    let request = server.feed("POST").key("east").body(stream);
    request.header("x-ms-cosmos-is-batch-request", "True")
}

#[test]
fn a_batch_in_hybrid_row_is_answered_in_kind() {
    let server = Server::start();
    let created = creates(&server, &["rice", "oats"]).gets(200);
    (created.has("content-type", "application/octet-stream")).says(r#"{"id":"oats""#);
    creates(&server, &["maize", "rice"]).gets(207).says("rice");
    server.item("GET", "rice").gets(200);
    server.item("GET", "maize").gets(404);
}

#[test]
fn a_feed_starts_before_1970_and_counts_its_empty_page() {
    let server = Server::start();
    server.create("rice").gets(201);
    let since = |date| changes(&server).header("if-modified-since", date);
    since("in the year 0001").gets(400);
    let page = since("Mon, 01 Jan 0001 00:00:00 GMT").gets(200);
    assert_eq!(entries(&page, "Documents").len(), 1);
    let rest = changes(&server).header("if-none-match", &page.headers["etag"]);
    rest.gets(304).has("x-ms-item-count", "0");
}

#[test]
fn later_writes_to_other_containers_are_no_lag() {
    let server = Server::start();
    server.create("rice").gets(201);
    let definition = ContainerDefinition::new("barns", ["/id"]);
    let barns = server.sacks.database().create_container(definition);
    barns.unwrap().create(&json!({"id": "old"})).unwrap();
    let page = changes(&server).gets(200);
    let lsn = &entries(&page, "Documents")[0]["_lsn"];
    page.has("x-ms-session-token", &format!("0:-1#{lsn}"));
}

#[test]
fn the_account_allows_every_consistency_level() {
    let server = Server::start();
    let level = |agent| {
        let account = server.request("GET /").header("user-agent", agent);
        account.gets(200).json()["userConsistencyPolicy"]["defaultConsistencyLevel"].clone()
    };
    assert_eq!(level("cosmos-netstandard-sdk/3.61.0|1|X64"), "Strong");
    assert_eq!(level("azsdk-python-cosmos/4.17.1"), "Session");
}

#[test]
fn an_offer_states_its_least_throughput() {
    let server = Server::start();
    let barns = json!({"id": "barns", "partitionKey": {"paths": ["/id"]}});
    let created = server.request("POST /dbs/farm/colls").json(barns).gets(201);
    let offer = format!("GET /offers/{}", created.json()["_rid"].as_str().unwrap());
    (server.request(&offer).gets(200)).has("x-ms-cosmos-min-throughput", "400");
}

#[test]
fn the_estimator_counts_only_its_own_changes() {
    let server = Server::start();
    for id in ["a", "b", "c"] {
        server.create(id).gets(201);
        let other = json!({"id": id, "village": "west"});
        server.sacks.create(&other).unwrap();
    }
    let feed = server
        .feed("GET")
        .key("east")
        .header("a-im", "Incremental Feed");
    let page = feed.header("x-ms-max-item-count", 1).gets(200);
    let (_, newest) = page.headers["x-ms-session-token"].split_once('#').unwrap();
    let first = page.json()["Documents"][0]["_lsn"].as_u64().unwrap();
    assert_eq!(newest.parse::<u64>().unwrap() - first + 1, 3);
}
