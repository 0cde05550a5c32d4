//! What a query costs beside dead rows, under a scope, and with an OFFSET.

use lumbung::*;
use serde_json::{Value, json};

use crate::support::*;

fn ask(query: QueryBuilder<'_>) -> (Vec<Value>, QueryMetrics, Charge) {
    let mut rows = query.run().unwrap();
    (rows.parse_all().unwrap(), rows.metrics(), rows.charge())
}

fn job(n: u32) -> Value {
    json!({"id": n.to_string(), "k": "q", "n": n, "state": "open"})
}

const OLDEST: &str = "SELECT TOP 1 VALUE c.n FROM c ORDER BY c.n";

#[test]
fn a_few_live_rows_are_found_without_passing_the_dead() {
    for retention_minutes in [0, 10] {
        let bench = Bench::new();
        let container = bench.create(plain().feed_retention_minutes(retention_minutes));
        for n in 0..3000 {
            container.create(&job(n)).unwrap();
            if n >= 3 {
                container.delete("q", &(n - 3).to_string()).unwrap();
            }
            if n == 2000 {
                bench.store.flush().unwrap();
            }
        }
        for text in [
            OLDEST,
            "SELECT TOP 1 VALUE c.n FROM c WHERE c.state = 'open' ORDER BY c.n",
        ] {
            for scope in [Scope::All, Scope::key("q")] {
                let (rows, metrics, _) = ask(container.query(text).scope(scope));
                assert_eq!(rows, [2997]);
                assert_eq!((metrics.items_read, metrics.dead_rows_skipped), (3, 0));
            }
        }
    }
}

#[test]
fn dead_rows_that_queries_pass_are_reported_and_then_removed() {
    let bench = Bench::new();
    let container = bench.create(plain());
    for n in 0..3000 {
        container.create(&job(n)).unwrap();
    }
    // A live row of another key is passed over too, but is not dead.
    container
        .create(&json!({"id": "first", "k": "other", "n": -1}))
        .unwrap();
    bench.store.settle().unwrap();
    for n in 0..2000 {
        container.delete("q", &n.to_string()).unwrap();
    }
    let text = "SELECT TOP 1 VALUE c.n FROM c WHERE NOT IS_DEFINED(c.taken) ORDER BY c.n";
    let oldest = || ask(container.query(text).scope(Scope::key("q")));
    let (rows, metrics, charge) = oldest();
    assert_eq!(rows, [2000]);
    assert_eq!((metrics.items_read, metrics.dead_rows_skipped), (1, 2000));
    let (_, metrics, _) = ask(container.query("SELECT * FROM c WHERE c.n >= 1990 AND c.n < 2005"));
    assert_eq!((metrics.items_read, metrics.dead_rows_skipped), (5, 10));

    let is_clean = (0..5000).any(|_| {
        bench.idle();
        let again = oldest();
        assert_eq!((&again.0, again.2), (&rows, charge));
        again.1.dead_rows_skipped == 0
    });
    assert!(is_clean, "the dead rows were never removed");
}

#[test]
fn a_scope_uses_indexes_as_the_same_key_in_where_does() {
    let bench = Bench::new();
    let by_time = [("/t", Direction::Ascending), ("/n", Direction::Descending)];
    let definition = ContainerDefinition::new("c", ["/t", "/u"]);
    let policy = IndexingPolicy::default().composite(by_time);
    let container = bench.create(definition.indexing_policy(policy));
    let tenants = [json!("east"), json!(7), json!(null), json!(u64::MAX - 1)];
    for (n, tenant) in (0..400).zip(tenants.iter().cycle()) {
        let item = json!({"id": n.to_string(), "t": tenant, "u": n % 3, "n": n});
        container.create(&item).unwrap();
        if n == 300 {
            bench.store.flush().unwrap();
        }
    }
    for tenant in tenants {
        let scope = Scope::key(PartitionKey::from_json(&format!("[{tenant}]")).unwrap());
        for (select, filter, rest) in [
            ("TOP 2 VALUE c.n", "true", "ORDER BY c.n DESC"),
            ("VALUE c.n", "c.n < 8", ""),
            ("VALUE COUNT(1)", "true", ""),
            ("c.n", "true", "ORDER BY c.n OFFSET 90 LIMIT 2"),
        ] {
            let scoped = format!("SELECT {select} FROM c WHERE {filter} {rest}");
            let scoped = ask(container.query(&scoped).scope(scope.clone()));
            let text = format!("SELECT {select} FROM c WHERE c.t = {tenant} AND {filter} {rest}");
            assert_eq!(scoped, ask(container.query(&text)), "{text}");
            assert!(scoped.1.items_read <= 2, "{text}");
        }
    }
}

#[test]
fn an_offset_is_skipped_in_the_index() {
    let bench = Bench::new();
    let container = bench.create(
        plain()
            .physical_partitions(2)
            .default_ttl(DefaultTtl::PerItem),
    );
    let mut rng = fastrand::Rng::with_seed(1);
    for n in 0..3000 {
        let mut item = json!({
            "id": (n % 2500).to_string(), "k": n % 5, "g": rng.u8(..3), "n": n,
            "text": format!("{:03} sacks of rice for barn {}", rng.u8(..200), rng.u8(..)),
            "ttl": if n % 10 == 0 { 5 } else { -1 },
        });
        if rng.u8(..10) > 0 {
            item["x"] = rng.u32(..).into();
        }
        container.upsert(&item).unwrap();
        if n % 700 == 699 {
            bench.store.flush().unwrap();
        }
    }
    bench.pass_seconds(5);
    let mut asked = Vec::new();
    for (rest, items_read_max) in [
        ("c.n FROM c ORDER BY c.x", 3),
        ("VALUE c.x FROM c ORDER BY c.x", 3),
        ("VALUE c.x FROM c ORDER BY c.n", 20),
        ("c.n FROM c ORDER BY c.x DESC", 3),
        ("c.n FROM c ORDER BY c.n DESC", 3),
        ("c.n FROM c ORDER BY c.g", 3),
        ("c.n FROM c WHERE c.g > 0 AND c.n >= 10 ORDER BY c.n", 3),
        ("c.n FROM c ORDER BY c.text", 50),
    ] {
        let (all, ..) = ask(container.query(&format!("SELECT {rest}")));
        for offset in [1, 100, 777, 1400, all.len() - 1, all.len() + 5] {
            let text = format!("SELECT {rest} OFFSET {offset} LIMIT 3");
            let (rows, metrics, charge) = ask(container.query(&text));
            assert!(rows.iter().eq(all.iter().skip(offset).take(3)), "{text}");
            assert!(metrics.items_read <= items_read_max, "{text}: {metrics:?}");
            asked.push((text, rows, charge));
        }
    }
    // The same without any index, while the tables wait to be rebuilt, and afterwards.
    let policy = IndexingPolicy::default().exclude("/other/*");
    container
        .update(|definition| definition.indexing_policy = policy)
        .unwrap();
    for _ in 0..2 {
        for (text, rows, charge) in asked.iter().step_by(2) {
            let again = ask(container.query(text));
            assert_eq!((&again.0, again.2), (rows, *charge), "{text}");
        }
        bench.store.settle().unwrap();
    }
}

#[test]
fn items_of_another_kind_that_lack_the_sort_path_are_not_passed() {
    let bench = Bench::new();
    let container = bench.create(plain());
    for n in 0..2000 {
        let other = json!({"id": n.to_string(), "k": "q"});
        container
            .create(&if n % 20 == 7 { job(n) } else { other })
            .unwrap();
    }
    for _ in 0..2 {
        let text = "SELECT TOP 1 VALUE c.n FROM c WHERE c.state = 'open' ORDER BY c.n";
        let (rows, metrics, _) = ask(container.query(text));
        assert_eq!(rows, [7]);
        assert_eq!((metrics.items_read, metrics.index_entries_read), (1, 101));
        bench.store.flush().unwrap();
    }
}

#[test]
fn a_queue_with_a_backlog_passes_each_dead_row_once() {
    for (direction, sign) in [("ASC", 1), ("DESC", -1)] {
        let bench = Bench::new();
        let container = bench.create(plain());
        let text = format!("SELECT TOP 1 VALUE c.n FROM c ORDER BY c.n {direction}");
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut waiting, mut dead_rows) = (std::collections::BTreeSet::new(), 0);
        for step in 0..1500_i64 {
            // Some jobs are urgent, and belong among the dead rows.
            let n = if step % 97 == 96 {
                2 * rng.i64(0..step / 2) + 1
            } else {
                2 * step
            };
            container
                .upsert(&json!({"id": n.to_string(), "k": "q", "n": sign * n}))
                .unwrap();
            waiting.insert(n);
            if step == 700 {
                bench.store.flush().unwrap();
            }
            if step < 300 {
                continue;
            }
            // A query that began before the next delete still finds that job afterwards.
            let mut earlier = container.query(&text).run().unwrap();
            let oldest = waiting.pop_first().unwrap();
            container.delete("q", &oldest.to_string()).unwrap();
            if step % 200 == 0 {
                let (rows, ..) = ask(container.query(&text));
                assert_eq!(rows, [sign * waiting.first().unwrap()]);
            }
            assert_eq!(earlier.parse_all::<i64>().unwrap(), [sign * oldest]);
            dead_rows += earlier.metrics().dead_rows_skipped;
        }
        // Passing them all each time would come to 400,000.
        assert!(dead_rows < 20_000, "{dead_rows}");
    }
}

#[test]
fn a_queue_that_is_worked_in_transactions_passes_each_dead_row_once() {
    let bench = Bench::new();
    let container = bench.create(plain());
    for n in 0..600 {
        container
            .create(&json!({"id": n.to_string(), "k": "q", "n": n}))
            .unwrap();
    }
    let (text, mut dead_rows) = ("SELECT TOP 1 VALUE c.n FROM c ORDER BY c.n", 0);
    for oldest in 0..600 {
        let before = bench.store.snapshot().unwrap();
        let claim = |transaction: &mut Transaction<'_>| {
            let mut rows = transaction.query(text).run()?;
            assert_eq!(rows.parse_all::<i64>()?, [oldest]);
            dead_rows += rows.metrics().dead_rows_skipped;
            drop(rows);
            transaction.delete(&oldest.to_string()).map(drop)
        };
        container.transaction("q", claim).unwrap();
        if oldest % 100 == 99 {
            container
                .transaction("q", |transaction| transaction.query(text).first::<i64>())
                .unwrap();
            let earlier = before.query(&container, text).scope(Scope::key("q"));
            assert_eq!(earlier.first().unwrap(), Some(oldest));
        }
    }
    // Passing them all each time would come to 180,000.
    assert!(dead_rows < 5_000, "{dead_rows}");
}

#[test]
fn a_queue_whose_query_has_a_moving_bound_passes_each_dead_row_once() {
    for (test, direction, sign) in [("<=", "ASC", 1), (">=", "DESC", -1)] {
        let bench = Bench::new();
        let container = bench.create(plain());
        let text =
            format!("SELECT TOP 1 VALUE c.n FROM c WHERE c.n {test} @now ORDER BY c.n {direction}");
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut waiting, mut dead_rows) = (std::collections::BTreeSet::new(), 0);
        for step in 0..1000_i64 {
            // A few jobs belong among the dead rows, and a few queries end there.
            let n = if step % 97 == 96 {
                2 * rng.i64(0..step / 2) + 1
            } else {
                2 * step
            };
            let now = if step % 7 == 6 {
                rng.i64(0..step)
            } else {
                2 * step
            };
            let job = json!({"id": n.to_string(), "k": "q", "n": sign * n});
            container.upsert(&job).unwrap();
            waiting.insert(n);
            if step == 500 {
                bench.store.flush().unwrap();
            }
            if step < 200 {
                continue;
            }
            let query = container.query(&text).parameter("@now", sign * now);
            let mut rows = query.run().unwrap();
            let oldest = waiting.range(..=now).next().copied();
            let expected = Vec::from_iter(oldest.map(|n| sign * n));
            assert_eq!(rows.parse_all::<i64>().unwrap(), expected, "step {step}");
            dead_rows += rows.metrics().dead_rows_skipped;
            if let Some(oldest) = oldest {
                waiting.remove(&oldest);
                container.delete("q", &oldest.to_string()).unwrap();
            }
        }
        // Passing them all each time would come to 150,000.
        assert!(dead_rows < 20_000, "{dead_rows}");
    }
}
