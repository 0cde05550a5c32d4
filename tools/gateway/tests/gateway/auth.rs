use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::client::KEY;
use crate::server::{SACKS, Server};

const OTHER_KEY: &str = "YW5vdGhlciBrZXksIG9mIG5vIGFjY291bnQ=";

#[test]
fn every_path_of_the_protocol_needs_the_key() {
    let server = Server::start();
    let feeds =
        ["docs", "pkranges", "conflicts", "sprocs"].map(|feed| format!("GET {SACKS}/{feed}"));
    let others = [
        "GET /",
        "GET /dbs",
        "GET /offers",
        "DELETE /dbs/farm",
        "GET /dbs/missing",
    ];
    for line in feeds.iter().map(String::as_str).chain(others) {
        let request = server.request(line);
        request
            .clone()
            .header("authorization", "")
            .gets(401)
            .says("no authorization header");
        let refusal = request
            .sign(OTHER_KEY, SystemTime::now())
            .gets(401)
            .says("check the account key");
        assert_eq!(refusal.json()["code"], "Unauthorized");
        assert!(!refusal.text.contains(KEY));
    }
    assert!(server.store.database("farm").is_ok());
}

#[test]
fn a_signature_fits_one_verb_path_and_date() {
    let server = Server::start();
    server.create("rice").gets(201);
    let read = server.item("GET", "rice");
    let earlier = httpdate::fmt_http_date(SystemTime::now() - Duration::from_secs(60));
    read.clone().header("x-ms-date", earlier).gets(401);
    for mut other in [
        server.item("DELETE", "rice"),
        server.item("GET", "Rice"),
        server.feed("GET"),
    ] {
        other.headers = read.headers.clone();
        other.gets(401);
    }
    read.gets(200);
}

#[test]
fn the_date_must_be_near_the_clock() {
    let server = Server::start();
    let (now, minute) = (SystemTime::now(), Duration::from_secs(60));
    for time in [now - 10 * minute, now + 10 * minute] {
        server.request("GET /dbs").sign(KEY, time).gets(200);
    }
    for time in [now - 20 * minute, now + 20 * minute] {
        server
            .request("GET /dbs")
            .sign(KEY, time)
            .gets(403)
            .says("set the client's clock");
    }
}

#[test]
fn a_malformed_token_changes_nothing() {
    let server = Server::start();
    let create = server.request("POST /dbs").json(json!({"id": "mill"}));
    for token in [
        "Bearer x",
        "type=master&ver=1.0&sig=",
        "type=master&ver=1.0&sig=%FF!",
        "type=aad&ver=1.0&sig=x",
    ] {
        create.clone().header("authorization", token).gets(401);
    }
    assert!(server.store.database("mill").is_err());
}
