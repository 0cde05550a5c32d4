use lumbung::*;
use serde_json::{Value, json};

use crate::support::*;

fn bodies(container: &Container) -> Vec<Value> {
    let mut bodies: Vec<_> = container
        .scan(Scope::All)
        .unwrap()
        .map(|item| body(&item.unwrap()))
        .collect();
    bodies.sort_by_key(Value::to_string);
    bodies
}

#[test]
fn deleting_a_prefix_frees_its_values_spares_the_rest_and_goes_on_after_throttling() {
    let bench = Bench::new();
    let definition = ContainerDefinition::new("c", ["/tenant", "/user"])
        .unique_key(["/n"])
        .throughput(Throughput::Manual(400));
    let container = bench.create(definition);
    let create = |n: u32| {
        bench.pass_seconds(1);
        container.create(&json!({"id": n.to_string(), "tenant": n.min(1), "user": n % 2, "n": n}))
    };
    (0..251).for_each(|n| _ = create(n).unwrap());
    let mut job = container.delete_all(1).unwrap();
    let mut throttled = 0;
    while let Err(error) = job.run() {
        throttled += 1;
        bench.pass_seconds(error.retry_after().unwrap().as_secs() as i64 + 1);
    }
    assert!(throttled > 0 && job.run().unwrap() == 250);
    assert_eq!(ids(&bench.after_power_cut().container(), Scope::All), ["0"]);
    bench.pass_seconds(10);
    create(7).unwrap();
}

#[test]
fn a_copy_reports_each_item_that_the_target_refuses() {
    let bench = Bench::new();
    let (source, target) = (
        bench.create(plain()),
        bench.create(ContainerDefinition::new("new", ["/j"]).unique_key(["/u"])),
    );
    let items = [
        ("a", 1, json!(1), 1),
        ("a", 2, json!(1), 2),
        ("b", 1, json!(2), 1),
        ("c", 1, json!(2), 1),
        ("d", 1, json!([]), 1),
    ];
    items.iter().for_each(|(id, k, j, u)| {
        _ = source
            .create(&json!({"id": id, "k": k, "j": j, "u": u}))
            .unwrap()
    });
    // A second job finds the copies of the first.
    for written in [2, 0] {
        let mut refused = Vec::new();
        let copied = source
            .copy_to(&target)
            .unwrap()
            .run(|conflict| refused.push((conflict.item.id().to_owned(), conflict.error.status())));
        refused.sort();
        assert_eq!(
            (copied.unwrap(), refused),
            (
                written,
                vec![("a".into(), 409), ("c".into(), 409), ("d".into(), 400)]
            )
        );
    }
}

#[test]
fn a_copy_follows_deletes_moves_and_swaps_even_after_compaction() {
    for compacts in [false, true] {
        let bench = Bench::new();
        let (source, target) = (
            bench.create(plain()),
            bench.create(ContainerDefinition::new("new", ["/j"]).unique_key(["/u"])),
        );
        let put = |id, j, u| {
            _ = source
                .upsert(&json!({"id": id, "k": 1, "j": j, "u": u}))
                .unwrap()
        };
        [("gone", 0), ("moved", 1), ("left", 2), ("right", 3)]
            .into_iter()
            .for_each(|(id, u)| put(id, 1, u));
        let mut job = source.copy_to(&target).unwrap();
        job.run(|conflict| panic!("{conflict:?}")).unwrap();

        source.delete(1, "gone").unwrap();
        [
            ("moved", 2, 1),
            ("left", 1, 3),
            ("right", 1, 2),
            ("added", 1, 0),
        ]
        .into_iter()
        .for_each(|(id, j, u)| put(id, j, u));
        compacts.then(|| bench.store.settle().unwrap());
        job.run(|conflict| panic!("{conflict:?}")).unwrap();
        assert_eq!(bodies(&target), bodies(&source));
    }
}

#[test]
fn a_copy_catches_up_with_a_live_writer() {
    let (_dir, _store, source) = on_disk(
        Options::new()
            .durability(Durability::Relaxed)
            .memory_bytes(256 << 10),
        plain(),
    );
    let target = source
        .database()
        .create_container(ContainerDefinition::new("new", ["/j"]))
        .unwrap();
    let mut job = source.copy_to(&target).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for n in 0..2000 {
                source
                    .upsert(&json!({"id": (n % 300).to_string(), "k": 1, "j": n % 7}))
                    .unwrap();
                (n % 5 == 0).then(|| source.delete(1, &(n * 7 % 300).to_string()));
            }
        });
        while !writer.is_finished() {
            job.run(|conflict| panic!("{conflict:?}")).unwrap();
        }
    });
    job.run(|conflict| panic!("{conflict:?}")).unwrap();
    assert_eq!(bodies(&target), bodies(&source));
}
