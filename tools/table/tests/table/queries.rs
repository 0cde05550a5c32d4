//! Pages, projections and costs.

use std::time::Duration;

use lumbung::{Options, TestClock, Throughput};
use lumbung_table::Limits;
use serde_json::json;

use crate::server::{Server, keys_of, next_page, pages, parts, with_keys};

/// Inserts `rows` sacks into each partition, with `kg` counting up from 0.
fn fill(server: &Server, partitions: &[&str], rows: usize) {
    for (number, partition) in partitions.iter().enumerate() {
        let inserts = Vec::from_iter((0..rows).map(|row| {
            let entity = with_keys(
                &format!("{partition}/{row:03}"),
                json!({"kg": number * rows + row}),
            );
            (
                "POST /sacks".into(),
                "Prefer: return-no-content\r\n",
                entity,
            )
        }));
        for batch in inserts.chunks(100) {
            assert_eq!(parts(server.batch(batch)).len(), batch.len());
        }
    }
}

#[test]
fn a_token_is_a_place_among_the_keys_whatever_is_written_meanwhile() {
    let server = Server::start();
    fill(&server, &["west", "east"], 3);
    let query = server.query("kg ge 0").option("$top", 2);
    let first = query.clone().expect(200);
    assert_eq!(keys_of(&first), ["east/000", "east/001"]);

    server
        .entity("DELETE", "east/002")
        .header("if-match", "*")
        .expect(204);
    for keys in ["aaa/000", "north/000"] {
        server.insert(keys, json!({"kg": 1})).expect(201);
    }
    let sacks = server.sacks();
    sacks
        .split(sacks.physical_partitions().unwrap()[0].id)
        .unwrap();
    let second = next_page(&query, &first).unwrap().expect(200);
    assert_eq!(keys_of(&second), ["north/000", "west/000"]);
    let last = next_page(&query, &second).unwrap().expect(200);
    assert_eq!(keys_of(&last), ["west/001", "west/002"]);
    assert!(next_page(&query, &last).is_none());
}

#[test]
fn a_page_has_at_most_1000_entities_and_about_4_mib() {
    let server = Server::start();
    fill(&server, &["a", "b"], 501);
    let lengths = |query| Vec::from_iter(pages(query).iter().map(Vec::len));
    assert_eq!(lengths(server.query("").option("$top", 5000)), [1000, 2]);
    for row in 0..4 {
        (server.insert(&format!("large/{row}"), json!({"a": "x".repeat(1_500_000)})))
            .header("prefer", "return-no-content")
            .expect(204);
    }
    assert_eq!(lengths(server.query("PartitionKey ge 'large'")), [3, 1]);
}

#[test]
fn a_query_costs_by_what_it_finds_and_not_by_the_table() {
    let server = Server::start();
    fill(&server, &["a", "b", "c", "d"], 100);
    let all = server.query("").expect(200).charge();
    for (filter, count) in [
        ("kg eq 250", 1),
        ("kg ge 98 and kg lt 102.5", 5),
        ("not (kg gt 1)", 2),
        ("RowKey eq '007' or kg eq 0", 5),
        ("PartitionKey eq 'c' and RowKey gt '095'", 4),
    ] {
        let page = server.query(filter).expect(200);
        assert_eq!(page.values().len(), count, "{filter}");
        assert!(
            page.charge() < all / 4.0,
            "{filter}: {} of {all}",
            page.charge()
        );
    }
    assert!(server.query("").option("$top", 3).expect(200).charge() < all / 4.0);
}

#[test]
fn a_throttled_query_ends_its_page_early_and_goes_on_later() {
    let clock = TestClock::new();
    let store = Options::new().throttling(true).clock(&clock).in_memory();
    let server = Server::on(store.unwrap());
    server.create_table("sacks").expect(201);
    let wanted = Vec::from_iter((0..300).map(|row| format!("east/{row:03}")));
    for keys in &wanted {
        let (_, row) = keys.split_once('/').unwrap();
        let note = json!({"$t": 2, "$v": "x".repeat(4000)});
        (server
            .sacks()
            .create(&json!({"id": row, "$pk": "east", "note": note})))
        .unwrap();
    }
    let throughput = Some(Throughput::Manual(400));
    server
        .sacks()
        .update(|table| table.throughput = throughput)
        .unwrap();

    for filter in ["", "PartitionKey eq 'east'"] {
        clock.advance(Duration::from_secs(60));
        // This leaves too little of the second's budget for the page.
        let read = || server.sacks().read("east", "000").unwrap().charge.units();
        let mut spent = 0.0;
        while spent < 390.0 {
            spent += read();
        }
        let query = server
            .query(filter)
            .option("$select", "PartitionKey,RowKey");
        let (mut next, mut found) = (Some(query.clone()), Vec::new());
        while let Some(request) = next.clone() {
            let page = request.send();
            if page.status == 200 {
                found.push(keys_of(&page));
                next = next_page(&query, &page);
                continue;
            }
            page.failed(429, "TooManyRequests");
            let wait_millis = page.header("x-ms-retry-after-ms").unwrap().parse().unwrap();
            clock.advance(Duration::from_millis(wait_millis));
        }
        assert_eq!(found.concat(), wanted);
        assert!(found.len() > 1);
    }
}

#[test]
fn a_page_ends_at_the_query_timeout_and_the_next_goes_on_from_there() {
    const ROWS: usize = 3000;
    let server = Server::start();
    for row in 0..ROWS {
        let seal = json!({"$t": 5, "$v": if row % 10 == 0 { "Ag==" } else { "AA==" }});
        let item = json!({"id": format!("{row:04}"), "$pk": "east", "seal": seal});
        server.sacks().create(&item).unwrap();
    }
    // The index has no order of binary values, so this reads every entity, and finds too few to fill a page.
    let filter = "seal gt X'01'";
    let first_page = |timeout| {
        let mut limits = Limits::default();
        limits.query_timeout = timeout;
        let hasty = Server::with_limits(server.store.clone(), limits);
        hasty.query(filter).send()
    };
    first_page(Duration::ZERO).failed(408, "OperationTimedOut");

    // Timeouts run on the real clock, so this searches for one between the first entity and the last.
    let (query, mut timeout) = (server.query(filter), Duration::from_millis(10));
    let cut_short = (0..100).find_map(|_| {
        let page = first_page(timeout);
        timeout = timeout.mul_f64(if page.status == 408 { 1.5 } else { 0.5 });
        Some((next_page(&query, &page)?, page))
    });
    let (rest, first) = cut_short.expect("no page ended at its timeout");
    let found = [keys_of(&first), keys_of(&rest.expect(200))].concat();
    let wanted = (0..ROWS).step_by(10).map(|row| format!("east/{row:04}"));
    assert_eq!(found, Vec::from_iter(wanted));
}

#[test]
fn select_and_the_level_of_metadata_shape_an_entity() {
    let server = Server::start();
    let etag = (server
        .insert("east/1", json!({"kg": 2.5, "dry": true}))
        .expect(201)
        .etag())
    .to_owned();
    let shown = |level| {
        let query = server
            .query("")
            .option("$select", "kg, RowKey,lot,kg,odata.etag");
        let query = query.header("accept", format!("application/json;odata={level}metadata"));
        query.header("host", "mill").expect(200).json()
    };
    let mut entity = json!({"kg": 2.5, "RowKey": "1", "lot": null});
    assert_eq!(shown("no"), json!({"value": [entity]}));

    let metadata = "http://mill/$metadata#sacks";
    (entity["kg@odata.type"], entity["odata.etag"]) = ("Edm.Double".into(), etag.into());
    assert_eq!(
        shown("minimal"),
        json!({"odata.metadata": metadata, "value": [entity]})
    );

    let link = "sacks(PartitionKey='east',RowKey='1')";
    (entity["odata.type"], entity["odata.editLink"]) = ("lumbung.sacks".into(), link.into());
    entity["odata.id"] = format!("http://mill/{link}").into();
    assert_eq!(
        shown("full"),
        json!({"odata.metadata": metadata, "value": [entity]})
    );
}
