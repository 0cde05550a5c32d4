//! One entity at a time.

use std::collections::BTreeSet;

use lumbung::{DefaultTtl, Json, PatchOperation, Store};
use serde_json::{Map, Value, json};

use crate::server::Server;

fn typed(edm_type: &str, value: Value) -> Value {
    json!({"a@odata.type": format!("Edm.{edm_type}"), "a": value})
}

#[test]
fn each_type_comes_back_exactly() {
    let server = Server::start();
    let same = |entity: Value| (entity.clone(), entity);
    for (sent, shown) in [
        same(json!({"a": "\"é\u{0}\\ 🌾", "b": true, "c": i32::MIN})),
        same(typed("Int64", json!("-9223372036854775808"))),
        same(typed("Int64", json!("9007199254740993"))),
        same(typed("Double", json!(5e-324))),
        same(typed("Double", json!(0.30000000000000004))),
        same(typed("Double", json!("NaN"))),
        same(typed("Double", json!("-Infinity"))),
        same(typed("Binary", json!("AP8="))),
        same(typed("Binary", json!(""))),
        same(typed("DateTime", json!("9999-12-31T23:59:59.9999999Z"))),
        same(typed("Guid", json!("3bd67b28-2155-4caf-b492-207172d4f183"))),
        (typed("Double", json!(3)), typed("Double", json!(3.0))),
        (
            typed("Double", json!("INF")),
            typed("Double", json!("Infinity")),
        ),
        (typed("Int64", json!(7)), typed("Int64", json!("7"))),
        (typed("Int32", json!("7")), json!({"a": 7})),
        (typed("Boolean", json!("False")), json!({"a": false})),
        (typed("String", json!(null)), json!({})),
        (json!({"a": 3_000_000_000_u64}), typed("Double", json!(3e9))),
    ] {
        server.entity("PUT", "east/1").body(sent).expect(204);
        assert_eq!(server.properties("east/1"), shown);
    }
    server
        .entity("PUT", "east/1")
        .body(r#"{"a": -0.0}"#)
        .expect(204);
    assert!(
        server
            .entity("GET", "east/1")
            .expect(200)
            .body
            .ends_with(r#""a":-0.0}"#)
    );
}

#[test]
fn a_malformed_entity_gets_the_services_code_and_changes_nothing() {
    let server = Server::start();
    let wide = |count| {
        Value::from(Map::from_iter(
            (0..count).map(|n| (format!("p{n}"), json!(n))),
        ))
    };
    for (body, code) in [
        ("".into(), "InvalidInput"),
        ("[]".into(), "InvalidInput"),
        ("{} {}".into(), "InvalidInput"),
        (format!(r#"{{"a":{}"#, "[".repeat(100_000)), "InvalidInput"),
        (r#"{"a": "\ud800"}"#.into(), "InvalidInput"),
        (r#"{"a": 1e999}"#.into(), "InvalidInput"),
        (r#"{"a": 9007199254740993}"#.into(), "InvalidInput"),
        (r#"{"a": {"b": 1}}"#.into(), "InvalidInput"),
        (r#"{"RowKey": "2"}"#.into(), "InvalidInput"),
        (r#"{"RowKey": 1}"#.into(), "InvalidInput"),
        (
            typed("Int32", json!(2_147_483_648_u32)).to_string(),
            "InvalidInput",
        ),
        (typed("Int64", json!("1.5")).to_string(), "InvalidInput"),
        (typed("Binary", json!("?")).to_string(), "InvalidInput"),
        (typed("Decimal", json!("1")).to_string(), "InvalidInput"),
        (
            r#"{"a": 1, "\u0061": 2}"#.into(),
            "DuplicatePropertiesSpecified",
        ),
        (r#"{"": 1}"#.into(), "PropertyNameInvalid"),
        (r#"{"1a": 1}"#.into(), "PropertyNameInvalid"),
        (
            json!({"n".repeat(256): 1}).to_string(),
            "PropertyNameTooLong",
        ),
        (wide(1025).to_string(), "TooManyProperties"),
        (wide(5000).to_string(), "TooManyProperties"),
    ] {
        server.entity("PUT", "east/1").body(body).fails(400, code);
    }
    for (keys, code) in [
        ("east/", "InvalidInput"),
        ("/1", "InvalidInput"),
        ("east/a#b", "OutOfRangeInput"),
        ("a\tb/1", "OutOfRangeInput"),
        (&format!("east/{}", "é".repeat(128)), "OutOfRangeInput"),
    ] {
        server.insert(keys, json!({})).fails(400, code);
    }
    (server.request("POST /sacks").body(r#"{"RowKey": "1"}"#)).fails(400, "PropertiesNeedValue");
    (server.insert("east/1", json!({"a": "x".repeat(2 << 20)}))).fails(413, "RequestBodyTooLarge");
    assert!(server.query("").expect(200).values().is_empty());

    server.insert("east/1", wide(1024)).expect(201);
    let merge = |body| server.entity("MERGE", "east/1").body(body);
    merge(json!({"more": 1})).fails(400, "TooManyProperties");
    merge(json!({"p1": "x".repeat(1 << 20)})).expect(204);
    merge(json!({"p2": "x".repeat(1 << 20)})).fails(400, "EntityTooLarge");
}

#[test]
fn writes_keep_to_their_conditions() {
    let server = Server::start();
    let write = |method, etag: &str| server.entity(method, "east/1").header("if-match", etag);
    for method in ["PUT", "MERGE", "DELETE"] {
        write(method, "*").body("{}").fails(404, "ResourceNotFound");
    }
    let first = server.insert("east/1", json!({"a": 1, "b": 1})).expect(201);
    server
        .insert("east/1", json!({}))
        .fails(409, "EntityAlreadyExists");

    let tunnelled = write("POST", first.etag()).header("x-http-method", "MERGE");
    let second = tunnelled
        .body(json!({"a": null, "b": "x", "c": 2}))
        .expect(204);
    assert_eq!(
        server.properties("east/1"),
        json!({"a": 1, "b": "x", "c": 2})
    );
    for (method, etag) in [
        ("PUT", first.etag()),
        ("PATCH", "junk"),
        ("DELETE", first.etag()),
    ] {
        write(method, etag)
            .body("{}")
            .fails(412, "UpdateConditionNotSatisfied");
    }
    server
        .entity("DELETE", "east/1")
        .fails(400, "MissingRequiredHeader");
    let only_if_new = server.entity("PUT", "east/1").header("if-none-match", "*");
    only_if_new.body("{}").fails(400, "UnsupportedHeader");

    let third = write("PUT", second.etag())
        .body(json!({"d": 3}))
        .expect(204);
    assert_eq!(server.properties("east/1"), json!({"d": 3}));
    assert!(third.charge() > 0.0);
    write("DELETE", third.etag()).expect(204);
    server
        .entity("GET", "east/1")
        .fails(404, "ResourceNotFound");
}

#[test]
fn rivals_lose_no_increment_and_no_merged_property() {
    let server = Server::start();
    server.insert("east/1", json!({"count": 0})).expect(201);
    let increment = || loop {
        let read = server.entity("GET", "east/1").expect(200);
        let count = read.json()["count"].as_i64().unwrap() + 1;
        let write = server
            .entity("MERGE", "east/1")
            .header("if-match", read.etag());
        match write.body(json!({"count": count})).send() {
            lost if lost.status == 412 => {}
            won => return won.etag().to_owned(),
        }
    };
    let rival = |number| {
        let server = &server;
        move || {
            Vec::from_iter((0..15).map(|step| {
                let own = json!({format!("p{number}_{step}"): true});
                server.entity("MERGE", "east/1").body(own).expect(204);
                increment()
            }))
        }
    };
    let etags = std::thread::scope(|scope| {
        let rivals = [0, 1, 2, 3].map(|number| scope.spawn(rival(number)));
        BTreeSet::from_iter(rivals.into_iter().flat_map(|rival| rival.join().unwrap()))
    });
    let entity = server.properties("east/1");
    assert_eq!((etags.len(), &entity["count"]), (60, &json!(60)));
    assert_eq!(entity.as_object().unwrap().len(), 61);
}

#[test]
fn an_etag_is_its_timestamp_and_outlives_compaction_and_restart() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::on(Store::open(dir.path()).unwrap());
    server.create_table("sacks").expect(201);
    let compacted = server.insert("east/1", json!({})).expect(201);
    server.store.compact().unwrap();
    let logged = server.insert("east/2", json!({})).expect(201);
    server.store.close().unwrap();
    server
        .entity("PUT", "east/3")
        .body("{}")
        .fails(503, "ServerBusy");

    let server = Server::on(Store::open(dir.path()).unwrap());
    for (keys, written) in [("east/1", compacted), ("east/2", logged)] {
        let bare = server
            .entity("GET", keys)
            .header("accept", "application/json;odata=nometadata");
        let time = bare.expect(200).json()["Timestamp"]
            .as_str()
            .unwrap()
            .replace(':', "%3A");
        assert_eq!(written.etag(), format!("W/\"datetime'{time}'\""));
    }
}

#[test]
fn names_that_mean_something_in_an_item_are_only_properties() {
    let server = Server::start();
    (server
        .sacks()
        .update(|table| table.default_ttl = DefaultTtl::Seconds(3600)))
    .unwrap();
    let entity =
        json!({"id": "x", "ttl": -5, "_ts": 1, "_etag": "e", "$pk": 2, "$$id": 3, "a@b": 4});
    server.insert("east/1", entity.clone()).expect(201);
    server
        .entity("MERGE", "east/1")
        .body(json!({"id": "x"}))
        .expect(204);
    assert_eq!(server.properties("east/1"), entity);
    let found = server
        .query("id eq 'x' and ttl eq -5 and _ts eq 1")
        .expect(200);
    assert_eq!(found.values().len(), 1);
}

#[test]
fn an_entity_is_an_item_that_other_apis_can_read_and_write() {
    let server = Server::start();
    let written = server.insert("east/1", json!({"kg": 40})).expect(201);
    let sacks = server.sacks();
    let stored = || {
        String::from_utf8(
            sacks
                .read("east", "1")
                .unwrap()
                .value
                .unwrap()
                .body()
                .into(),
        )
    };
    assert_eq!(
        stored().unwrap(),
        r#"{"id":"1","$pk":"east","$id":"1","kg":{"$t":16,"$v":40}}"#
    );

    let patch = [
        PatchOperation::incr("/kg/$v", 2),
        PatchOperation::incr("/plain", 7),
    ];
    sacks.patch("east", "1", patch).unwrap();
    let stale = server
        .entity("DELETE", "east/1")
        .header("if-match", written.etag());
    stale.fails(412, "UpdateConditionNotSatisfied");
    server
        .entity("MERGE", "east/1")
        .body(json!({"dry": true}))
        .expect(204);
    assert_eq!(server.properties("east/1"), json!({"kg": 42, "dry": true}));
    assert!(stored().unwrap().contains(r#""plain":7"#));

    (sacks.upsert(Json(
        r#"{"id": "1", "$pk": "east", "kg": {"$t": 16, "$v": "40"}}"#,
    )))
    .unwrap();
    let message = server.query("").fails(500, "InternalError");
    assert!(message.contains(r#""kg" is no typed value"#), "{message}");
    server
        .entity("DELETE", "east/1")
        .header("if-match", "*")
        .expect(204);
}
