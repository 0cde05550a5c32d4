use lumbung::{ContainerDefinition, Throughput};
use serde_json::json;

use crate::server::{SACKS, SUB_STATUS, Server, all_pages, sack, sorted_ids};

#[test]
fn an_item_lives_through_every_verb() {
    let server = Server::start();
    let made = server.create("rice").gets(201);
    server.create("rice").gets(409);
    let read = server
        .item("GET", "rice")
        .gets(200)
        .has("x-ms-request-charge", "1");
    assert_eq!(
        read.has("x-ms-alt-content-path", &SACKS[1..]).text,
        made.text
    );
    let etag = &made.headers["etag"];
    assert_eq!(
        server
            .item("GET", "rice")
            .header("if-none-match", etag)
            .gets(304)
            .text,
        ""
    );

    let replace = server
        .item("PUT", "rice")
        .header("if-match", etag)
        .json(sack("rice"));
    replace.gets(200);
    replace.gets(412);
    let patch = json!({"operations": [{"op": "incr", "path": "/kg", "value": 2}], "condition": "FROM c WHERE c.kg = 5"});
    let patch = server.item("PATCH", "rice").json(patch);
    assert_eq!(patch.gets(200).json()["kg"], 7);
    patch.gets(412);
    let bare = patch.json(json!([{"op": "set", "path": "/kg", "value": 8}]));
    assert_eq!(bare.gets(200).json()["kg"], 8);

    let upsert = server
        .create("rice")
        .header("x-ms-documentdb-is-upsert", "True");
    assert_eq!(
        upsert
            .clone()
            .header("prefer", "return=minimal")
            .gets(200)
            .text,
        ""
    );
    server.item("DELETE", "rice").gets(204);
    assert_eq!(
        server.item("GET", "rice").gets(404).json()["code"],
        "NotFound"
    );
    upsert.gets(201);
}

#[test]
fn the_session_token_moves_with_each_write() {
    let server = Server::start();
    let lsn = |id| {
        let token = &server.create(id).gets(201).headers["x-ms-session-token"];
        token.strip_prefix("0:-1#").unwrap().parse::<u64>().unwrap()
    };
    assert_eq!(lsn("rice") + 1, lsn("maize"));
}

#[test]
fn a_ttl_of_null_is_refused_as_the_service_does() {
    let server = Server::start();
    let (database, container) = (server.store.databases().remove(0), "sacks");
    let sacks = database.container(container).unwrap();
    (sacks.update(|definition| definition.default_ttl = lumbung::DefaultTtl::PerItem)).unwrap();
    let mut item = sack("rice");
    item["ttl"] = json!(null);
    server.create("rice").json(item).gets(400);
    server.create("rice").gets(201);
}

#[test]
fn a_ttl_below_minus_one_is_refused_even_while_ttl_is_off() {
    let server = Server::start();
    let mut item = sack("rice");
    item["ttl"] = json!(-10);
    server
        .create("rice")
        .json(item.clone())
        .gets(400)
        .says("ttl");
    server.sacks.create(&item).unwrap();
}

#[test]
fn a_question_mark_belongs_to_the_id_even_unescaped() {
    let server = Server::start();
    for id in ["rice", "rice?old"] {
        server.create(id).gets(201);
    }
    let escaped = String::from_utf8(server.item("GET", "rice?old").to_bytes()).unwrap();
    let mut stream = crate::client::connect(server.address).unwrap();
    std::io::Write::write_all(&mut stream, escaped.replacen("%3F", "?", 1).as_bytes()).unwrap();
    let answer = crate::client::Answer::read(stream).unwrap();
    assert_eq!(answer.json()["id"], "rice?old");
}

#[test]
fn bad_input_is_refused() {
    let server = Server::start();
    server
        .create("rice")
        .key("west")
        .gets(400)
        .has(SUB_STATUS, "1001");
    server
        .feed("POST")
        .json(sack("rice"))
        .gets(400)
        .says("PartitionKey value must be supplied");
    server
        .create("rice")
        .header("x-ms-documentdb-partitionkey", "east")
        .gets(400);
    for body in [
        &b""[..],
        b"[]",
        b"{\"id\":",
        b"{\"village\":\"east\"}",
        b"\xFF\xFE",
    ] {
        server.create("rice").body(body).gets(400);
    }
    server
        .feed("GET")
        .header("x-ms-continuation", "nonsense")
        .gets(400);
    server
        .feed("GET")
        .header("x-ms-max-item-count", -2)
        .gets(400);
    server.feed("PUT").gets(405);
    assert!(all_pages(server.feed("GET"), "Documents").is_empty());
}

#[test]
fn a_whole_partition_key_is_deleted() {
    let server = Server::start();
    let others = server.fill(5);
    server.create("rice").gets(201);
    server.create("maize").gets(201);
    server
        .request(&format!("POST {SACKS}/operations/partitionkeydelete"))
        .key("east")
        .gets(200);
    let list = server.feed("GET").header("x-ms-max-item-count", 2);
    assert_eq!(sorted_ids(&all_pages(list, "Documents")), others);
}

#[test]
fn a_spent_budget_is_a_429_that_says_when_to_return() {
    let server = Server::start();
    let mut definition = ContainerDefinition::new("small", ["/village"]);
    definition.throughput = Some(Throughput::Manual(400));
    server
        .sacks
        .database()
        .create_container(definition)
        .unwrap();
    let upsert = server
        .request("POST /dbs/farm/colls/small/docs")
        .header("x-ms-documentdb-is-upsert", "true");
    let upsert = upsert
        .key("east")
        .json(json!({"id": "rice", "village": "east", "grains": "x".repeat(1 << 20)}));
    let mut answers = (0..50).map(|_| upsert.try_send().unwrap());
    let refusal = answers
        .find(|answer| answer.status == 429)
        .unwrap()
        .has(SUB_STATUS, "3200");
    assert!(
        refusal.headers["x-ms-retry-after-ms"]
            .parse::<u64>()
            .unwrap()
            > 0
    );
    assert_eq!(refusal.json()["code"], "TooManyRequests");
    server.create("rice").gets(201);
}

#[test]
fn an_item_may_come_as_binary_json() {
    let server = Server::start();
    let create = |grains: &[u8]| {
        let members = [b"\x82id\x84rice\x87village\x84east\x86grains", grains].concat();
        let length = (members.len() as u32).to_le_bytes();
        (server.create("rice")).body([&b"\x80\xEC"[..], &length, &members].concat())
    };
    create(b"\x81\xFF").gets(400).says("not UTF-8 at byte 36");
    // Half a MiB of zeros, which take six bytes each as text.
    create(&[&b"\xC2\0\0\x08\0"[..], &vec![0; 1 << 19]].concat()).gets(413);
    create(b"\xE1\x07").gets(201);
    (server.item("GET", "rice").gets(200)).says(r#"{"id":"rice","village":"east","grains":[7],"#);
}

#[test]
fn an_object_at_the_key_path_needs_the_key_stated_as_missing() {
    let server = Server::start();
    let sack = json!({"id": "rice", "village": {"name": "east"}});
    let missing =
        |request: crate::client::Request| request.header("x-ms-documentdb-partitionkey", "[{}]");
    let create = server.feed("POST").json(sack.clone());
    create
        .clone()
        .key("east")
        .gets(400)
        .says("an object at /village");
    assert_eq!(server.sacks.create(&sack).unwrap_err().status(), 400);

    missing(create).gets(201);
    let patch = json!({"operations": [{"op": "add", "path": "/kg", "value": 2}]});
    let patched = missing(server.item("PATCH", "rice")).json(patch).gets(200);
    assert_eq!(patched.json()["village"], sack["village"]);
    assert!(server.store.verify().unwrap().is_sound());
}

#[test]
fn a_write_by_rid_spares_the_item_that_took_the_id_meanwhile() {
    let server = &Server::start();
    let rice = server.create("rice").gets(201).json();
    let link = rice["_self"].as_str().unwrap().trim_end_matches('/');
    std::thread::scope(|scope| {
        let make_anew = |transaction: &mut lumbung::Transaction<'_>| {
            scope.spawn(move || {
                server
                    .request(&format!("DELETE /{link}"))
                    .key("east")
                    .gets(404)
            });
            server.await_metric("lumbung_writes_in_flight 1");
            transaction.delete("rice")?;
            transaction.create(&json!({"id": "rice", "village": "east"}))
        };
        server.sacks.transaction("east", make_anew).unwrap();
    });
    server.item("GET", "rice").gets(200);
}
