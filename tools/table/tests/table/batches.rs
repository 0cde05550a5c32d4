//! Writes of one partition, all or none.

use serde_json::{Value, json};

use crate::server::{Server, pages, parts, path_of, with_keys};

const ANY: &str = "If-Match: *\r\n";

fn insert(keys: &str) -> (String, &'static str, Value) {
    (
        "POST http://mill/lumbung/sacks".into(),
        "",
        with_keys(keys, json!({"a": 1})),
    )
}

fn on<'a>(method: &str, keys: &str, headers: &'a str) -> (String, &'a str, Value) {
    (
        format!("{method} {}", path_of(keys)),
        headers,
        json!({"b": 2}),
    )
}

#[test]
fn each_operation_is_answered_in_its_place_and_all_are_one_transaction() {
    let server = Server::start();
    let made = parts(server.batch(&["east/1", "east/2", "east/3"].map(insert)));
    assert_eq!(made[2].json()["RowKey"], "3");
    let (lsn, etag) = (
        server.store.lsn(),
        format!("If-Match: {}\r\n", made[0].etag()),
    );
    let answers = parts(server.batch(&[
        on("MERGE", "east/1", &etag),
        on("PUT", "east/2", ANY),
        on("DELETE", "east/3", ANY),
        on("POST", "east/4", "X-HTTP-Method: MERGE\r\n"),
    ]));
    assert_eq!(server.store.lsn(), lsn + 1);
    for (answer, place) in answers.iter().zip(["0", "1", "2", "3"]) {
        assert_eq!(
            (answer.status, answer.header("content-id")),
            (204, Some(place))
        );
    }
    assert_eq!(
        answers[0].etag(),
        server.entity("GET", "east/1").expect(200).etag()
    );
    assert_eq!(answers[2].header("etag"), None);
    assert_eq!(server.properties("east/1"), json!({"a": 1, "b": 2}));
    assert_eq!(server.properties("east/2"), json!({"b": 2}));
    assert_eq!(pages(server.query("")), [["east/1", "east/2", "east/4"]]);
}

#[test]
fn a_failed_operation_is_named_and_undoes_the_others() {
    let server = Server::start();
    server.insert("east/1", json!({})).expect(201);
    server.create_table("barns").expect(201);
    let elsewhere = ("POST /barns".into(), "", with_keys("east/3", json!({})));
    for (second, status, code) in [
        (insert("east/1"), 409, "EntityAlreadyExists"),
        (on("DELETE", "east/3", ANY), 404, "ResourceNotFound"),
        (
            on("PUT", "east/1", "If-Match: old\r\n"),
            412,
            "UpdateConditionNotSatisfied",
        ),
        (on("PUT", "east/2", ""), 400, "InvalidDuplicateRow"),
        (
            insert("west/3"),
            400,
            "CommandsInBatchActOnDifferentPartitions",
        ),
        (insert("east/"), 400, "InvalidInput"),
        (on("GET", "east/1", ""), 400, "InvalidInput"),
        (
            ("DELETE /Tables('sacks')".into(), "", json!({})),
            400,
            "InvalidInput",
        ),
        (elsewhere, 400, "InvalidInput"),
    ] {
        let [answer] = &parts(server.batch(&[insert("east/2"), second]))[..] else {
            panic!("{code} is not answered alone");
        };
        assert!(answer.failed(status, code).starts_with("1:"), "{answer:?}");
    }
    assert_eq!(pages(server.query("")), [["east/1"]]);
}

#[test]
fn a_malformed_or_overfull_batch_is_refused_whole() {
    let server = Server::start();
    let inserts = Vec::from_iter((0..101).map(|row| insert(&format!("east/{row}"))));
    let changeset = "--outer\r\nContent-Type: multipart/mixed; boundary=inner\r\n\r\n";
    let part = "--inner\r\n\r\nPUT /sacks(PartitionKey='a',RowKey='b') HTTP/1.1\r\n\r\n{}\r\n";
    let whole = format!("{changeset}{part}--inner--\r\n");
    for batch in [
        server.batch(&[]),
        server.batch(&inserts),
        server
            .batch(&inserts[..1])
            .header("content-type", "application/json"),
        server.batch(&[]).body(format!("{changeset}{part}")),
        server
            .batch(&[])
            .body(format!("{changeset}{part}--outer--")),
        server.batch(&[]).body(format!("{whole}{whole}--outer--")),
        server.batch(&[]).body(format!(
            "{changeset}--inner\r\n\r\njunk\r\n--inner--\r\n--outer--"
        )),
    ] {
        batch.fails(400, "InvalidInput");
    }
    assert!(server.query("").expect(200).values().is_empty());

    assert_eq!(parts(server.batch(&inserts[..100])).len(), 100);
    let bare_line_ends = format!("{whole}--outer--").replace('\r', "");
    assert_eq!(parts(server.batch(&[]).body(bare_line_ends))[0].status, 204);
}

#[test]
fn a_failed_batch_tells_what_its_table_was_charged() {
    let server = Server::start();
    server.insert("east/1", json!({})).expect(201);
    let charged = || {
        server.sacks().physical_partitions().unwrap()[0]
            .usage
            .charge
            .units()
    };
    let before = charged();
    let failed = server.batch(&[insert("east/2"), on("PUT", "east/1", "If-Match: old\r\n")]);
    let told = failed.expect(202).charge();
    assert!(
        told > 1.0 && (charged() - before - told).abs() < 0.001,
        "{told}"
    );
}
