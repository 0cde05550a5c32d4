use lumbung::ErrorKind::*;
use lumbung::*;
use serde_json::json;

use crate::support::*;

#[test]
fn a_value_is_unique_within_its_logical_partition_and_by_case() {
    let container = Bench::new().create(plain().unique_key(["/email"]));
    let create =
        |id, company, email| container.create(&json!({"id": id, "k": company, "email": email}));
    create("1", "mill", "desk@example.org").unwrap();
    create("2", "bakery", "desk@example.org").unwrap();
    create("3", "mill", "Desk@example.org").unwrap();
    let error = assert_fails(create("4", "mill", "desk@example.org"), Conflict, "/email");
    let conflict = error.unique_conflict().unwrap();
    assert_eq!(
        (&conflict.paths[..], &*conflict.holder_id),
        (&["/email".to_owned()][..], "1")
    );
}

#[test]
fn a_composite_key_refuses_only_the_whole_combination() {
    let container = Bench::new().create(plain().unique_key(["/grain", "/grade", "/barn"]));
    let rows = [
        json!({"k": "hill", "grain": "rice", "grade": "fine", "barn": "east"}),
        json!({"k": "hill", "grain": "rice", "grade": "fine", "barn": "west"}),
        json!({"k": "vale", "grain": "rice", "grade": "fine", "barn": "west"}),
        json!({"k": "vale", "grain": "oats", "grade": "fine", "barn": "west"}),
        json!({"k": "coast", "grade": "fine", "barn": "north"}),
        json!({"k": "coast", "barn": "north"}),
    ];
    for round in ["first", "again"] {
        for (number, mut row) in rows.clone().into_iter().enumerate() {
            row["id"] = format!("{round} {number}").into();
            assert_eq!(container.create(&row).is_ok(), round == "first", "{row}");
        }
    }
}

#[test]
fn a_missing_value_is_null_and_so_is_a_name_in_another_case() {
    let container = Bench::new().create(plain().unique_key(["/address/zipcode"]));
    container
        .create(&json!({"id": "1", "k": 1, "address": {"ZipCode": 100}}))
        .unwrap();
    for address in [
        json!({"ZipCode": 200}),
        json!({"zipcode": null}),
        json!([{"zipcode": 300}]),
    ] {
        assert_fails(
            container.create(&json!({"id": "2", "k": 1, "address": address})),
            Conflict,
            "[null]",
        );
    }
}

#[test]
fn a_replace_or_a_delete_frees_the_value_short_or_long() {
    for length in [1, 500] {
        let bench = Bench::new();
        let container = bench.create(plain().unique_key(["/a"]).unique_key(["/b"]));
        let put = |id, a: &str, b| {
            container.upsert(&json!({"id": id, "k": 1, "a": a.repeat(length), "b": b}))
        };
        put("1", "x", 1).unwrap();
        put("1", "x", 1).unwrap();
        bench.store.settle().unwrap();
        assert_fails(put("2", "x", 2), Conflict, "/a");
        assert_fails(put("2", "y", 1), Conflict, "/b");
        put("1", "y", 1).unwrap();
        put("2", "x", 2).unwrap();
        container.delete(1, "1").unwrap();
        put("3", "y", 1).unwrap();
    }
}

#[test]
fn one_of_many_racing_threads_gets_the_value() {
    let (_dir, _store, container) = on_disk(Options::new(), plain().unique_key(["/seat"]));
    let start = std::sync::Barrier::new(16);
    let race = |thread: usize| {
        let won = (0..20).filter(|seat| {
            start.wait();
            let Err(error) =
                container.create(&json!({"id": format!("{seat}-{thread}"), "k": 1, "seat": seat}))
            else {
                return true;
            };
            // A loser is told only once the winner can be read.
            assert!(
                container
                    .read(1, &error.unique_conflict().unwrap().holder_id)
                    .unwrap()
                    .is_some()
            );
            false
        });
        won.count()
    };
    let wins: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16)
            .map(|thread| scope.spawn(move || race(thread)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert_eq!((wins, ids(&container, Scope::All).len()), (20, 20));
}
