//! Partition key ranges, splits, and the change feed across them.

use lumbung::{ContainerDefinition, HashVersion, effective_partition_key};
use serde_json::{Value, json};

use crate::client::Request;
use crate::server::{RANGE_ID, SACKS, SUB_STATUS, Server, all_pages, entries, sorted_ids};

fn changes(server: &Server) -> Request {
    server.feed("GET").header("a-im", "Incremental feed")
}

#[test]
fn a_split_range_is_gone_and_its_children_take_over() {
    let server = Server::start();
    let ids = server.fill(20);
    let ranges = server
        .request(&format!("GET {SACKS}/pkranges"))
        .header("a-im", "Incremental Feed");
    let newer = ranges
        .clone()
        .header("if-none-match", &ranges.gets(200).headers["etag"]);
    newer.gets(304);
    let list = server
        .feed("GET")
        .header(RANGE_ID, 0)
        .header("x-ms-max-item-count", 3);
    let first = list.gets(200);

    server.sacks.split(0).unwrap();
    let rest = list.header("x-ms-continuation", &first.headers["x-ms-continuation"]);
    rest.gets(410).has(SUB_STATUS, "1002");
    let children = entries(&newer.gets(200), "PartitionKeyRanges");
    let [low, high] = &children[..] else {
        panic!("{children:?}")
    };
    assert_eq!([&low["minInclusive"], &high["maxExclusive"]], ["", "FF"]);
    assert_eq!(low["maxExclusive"], high["minInclusive"]);

    let mut items = entries(&first, "Documents");
    for child in &children {
        assert_eq!(child["parents"], json!(["0"]));
        items.extend(all_pages(
            rest.clone().header(RANGE_ID, child["id"].as_str().unwrap()),
            "Documents",
        ));
    }
    assert_eq!(sorted_ids(&items), ids);
}

#[test]
fn each_child_goes_on_with_its_parents_feed() {
    let server = Server::start();
    server.create("rice").gets(201);
    let first = changes(&server).header(RANGE_ID, 0).gets(200);
    let since = changes(&server).header("if-none-match", &first.headers["etag"]);
    since
        .clone()
        .header(RANGE_ID, 0)
        .gets(304)
        .has("etag", &first.headers["etag"]);
    let ids = server.fill(20);

    server.sacks.split(0).unwrap();
    since
        .clone()
        .header(RANGE_ID, 0)
        .gets(410)
        .has(SUB_STATUS, "1002");
    let pages = [1, 2].map(|child| {
        entries(
            &since.clone().header(RANGE_ID, child).gets(200),
            "Documents",
        )
    });
    assert_eq!(sorted_ids(&pages.concat()), ids);
}

#[test]
fn the_latest_versions_come_in_pages_and_in_envelopes_on_request() {
    let server = Server::start();
    server.fill(3);
    let feed = changes(&server).header("x-ms-max-item-count", 2);
    let first = feed.gets(200);
    let items = entries(&first, "Documents");
    assert_eq!(sorted_ids(&items), ["00", "01"]);
    assert_eq!(first.headers["etag"], format!("\"{}\"", items[1]["_lsn"]));
    let rest = feed
        .header("if-none-match", &first.headers["etag"])
        .header("x-ms-cosmos-changefeed-wire-format-version", "2021-09-15");
    let [last] = &entries(&rest.gets(200), "Documents")[..] else {
        panic!("not one change")
    };
    assert_eq!(
        [&last["current"]["id"], &last["metadata"]["operationType"]],
        ["02", "create"]
    );
}

#[test]
fn a_feed_starts_at_a_time() {
    let server = Server::start();
    server.fill(1);
    let since = |date| changes(&server).header("if-modified-since", date);
    since("Tue, 01 Nov 1994 08:12:31 GMT").gets(200);
    since("Fri, 31 Dec 9999 23:59:59 GMT").gets(304);
    since("yesterday").gets(400).says("If-Modified-Since");
    changes(&server)
        .header("if-none-match", "\"999999999\"")
        .gets(400)
        .says("another store");
}

#[test]
fn all_versions_start_from_now_and_show_deletes() {
    let server = Server::start();
    let feed = changes(&server).header("a-im", "Full-Fidelity Feed");
    feed.clone()
        .header("if-none-match", "*")
        .gets(400)
        .says("retention");
    server
        .sacks
        .update(|definition| definition.feed_retention_minutes = 10)
        .unwrap();
    feed.gets(400).says("only from now");
    let now = feed.clone().header("if-none-match", "*").gets(304);
    server.create("rice").gets(201);
    server.item("DELETE", "rice").gets(204);
    let page = entries(
        &feed.header("if-none-match", &now.headers["etag"]).gets(200),
        "Documents",
    );
    let kinds: Vec<_> = page
        .iter()
        .map(|change| &change["metadata"]["operationType"])
        .collect();
    assert_eq!(kinds, ["create", "delete"]);
}

#[test]
fn a_prefix_never_shows_another_tenant() {
    let server = Server::start();
    let barns = ContainerDefinition::new("barns", ["/village", "/id"]);
    let barns = server.sacks.database().create_container(barns).unwrap();
    for (village, id) in [
        ("east", "a"),
        ("west", "b"),
        ("east", "c"),
        ("eastern", "d"),
    ] {
        barns
            .create(&json!({"id": id, "village": village}))
            .unwrap();
    }
    let hash = effective_partition_key("east", HashVersion::V2).unwrap();
    let list = server.request("GET /dbs/farm/colls/barns/docs");
    let by_hash = list
        .clone()
        .header("x-ms-start-epk", &hash)
        .header("x-ms-end-epk", hash + "FF");
    for request in [by_hash.clone(), list.key("east")] {
        assert_eq!(
            sorted_ids(&all_pages(request.clone(), "Documents")),
            ["a", "c"]
        );
        let changes = request.header("a-im", "Incremental Feed").gets(200);
        assert_eq!(sorted_ids(&entries(&changes, "Documents")), ["a", "c"]);
    }
    assert_eq!(
        all_pages(by_hash.clone().key("west"), "Documents"),
        [] as [Value; 0]
    );
    by_hash.header("x-ms-end-epk", "not hex").gets(400);
}
