//! Queries that outgrow their memory.

use lumbung::*;
use serde_json::{Value, json};

use crate::support::*;

const LITTLE_BYTES: usize = 6000;
const QUERIES: [&str; 12] = [
    "SELECT * FROM c ORDER BY c.g DESC, c.n",
    "SELECT c.n, t FROM c JOIN t IN c.tags ORDER BY c.text",
    "SELECT c.n FROM c ORDER BY c.x, c.g OFFSET 300 LIMIT 200",
    "SELECT DISTINCT c.g, c.x FROM c ORDER BY c.g, c.x",
    "SELECT DISTINCT c.g, c.tags FROM c",
    "SELECT DISTINCT TOP 150 VALUE c.n % 400 FROM c",
    "SELECT c.n % 200 AS m, COUNT(1) AS n, SUM(c.n / 7) AS s, AVG(c.x) AS a, MIN(c.x) AS least, \
     MAX(c.text) AS most, COUNTIF(c.g > 1) AS i FROM c GROUP BY c.n % 200",
    "SELECT MAKELIST(c.n) AS list, MAKESET(c.g) AS kinds, SUM(1e300 / (c.n + 1)) AS s FROM c GROUP BY c.n % 90",
    "SELECT DISTINCT VALUE MAX(c.n) % 250 FROM c GROUP BY c.n % 300",
    "SELECT VALUE COUNT(1) FROM (SELECT DISTINCT c.n, c.g FROM c) d",
    "SELECT d.n FROM (SELECT MAX(c.n) AS n FROM c GROUP BY c.n % 500) d WHERE d.n % 2 = 0",
    "SELECT d.m, COUNT(1) AS n FROM (SELECT c.n % 70 AS m FROM c GROUP BY c.n) d GROUP BY d.m",
];

fn fill(container: &Container, count: u32) {
    let mut rng = fastrand::Rng::with_seed(7);
    let others = [
        json!(null),
        json!(1.5),
        json!(u64::MAX),
        json!([{"a": -3}]),
        json!("é"),
    ];
    for n in 0..count {
        let mut item = json!({
            "id": n.to_string(), "k": n % 5, "n": n, "g": rng.u8(..4), "tags": [rng.u8(..9), rng.u8(..9)],
            "text": format!("one more sack of rice for barn {}", rng.u16(..)),
        });
        if let Some(other) = others.get(rng.usize(..8)) {
            item["x"] = other.clone();
        }
        container.create(&item).unwrap();
    }
}

fn stream(query: QueryBuilder<'_>) -> Result<(Vec<String>, Charge)> {
    let mut rows = query.run()?;
    let texts = rows.by_ref().map(|row| Ok(row?.to_string()));
    Ok((texts.collect::<Result<_>>()?, rows.charge()))
}

fn pages<'a>(query: impl Fn() -> QueryBuilder<'a>) -> Vec<(Vec<String>, Charge)> {
    let (mut pages, mut token) = (Vec::new(), None);
    loop {
        let page = query().page(token.as_deref(), 260).unwrap();
        pages.push((
            page.results.iter().map(Row::to_string).collect(),
            page.charge,
        ));
        token = page.value.token;
        if token.is_none() {
            return pages;
        }
    }
}

#[test]
fn spilling_changes_no_result_and_no_charge() {
    let bench = Bench::new();
    let container = bench.create(plain().indexing_policy(IndexingPolicy::none()));
    fill(&container, 600);
    for text in QUERIES {
        let (roomy, tight) = (
            || container.query(text),
            || container.query(text).memory_bytes(LITTLE_BYTES),
        );
        let calls = bench.disk.calls();
        let expected = stream(roomy()).unwrap();
        assert_eq!(bench.disk.calls(), calls, "{text} spilled without need");
        assert_eq!(stream(tight()).unwrap(), expected, "{text}");
        assert!(bench.disk.calls() > calls, "{text} did not spill");
        assert_eq!(pages(tight), pages(roomy), "{text}");
    }
}

#[test]
fn a_transaction_spills_its_own_items_too() {
    let bench = Bench::new();
    let container = bench.create(plain());
    fill(&container, 200);
    let sorted = container.transaction(0, |transaction| {
        transaction.create(&json!({"id": "new", "k": 0, "n": 7}))?;
        let query = transaction.query("SELECT * FROM c ORDER BY c.n");
        query
            .memory_bytes(LITTLE_BYTES)
            .run()?
            .collect::<Result<Vec<_>>>()
    });
    let sorted = sorted.unwrap().value;
    let again = container
        .query("SELECT * FROM c WHERE c.k = 0 ORDER BY c.n")
        .run()
        .unwrap();
    let whole = |row: &Row| {
        (
            row.to_string(),
            row.item().unwrap().lsn(),
            row.item().unwrap().partition_key(),
        )
    };
    assert!(
        sorted
            .iter()
            .map(whole)
            .eq(again.map(|row| whole(&row.unwrap())))
    );
    assert_eq!(sorted.len(), 41);
}

#[test]
fn queries_share_one_pool_and_give_it_back() {
    let bench = Bench::with(Options::new().memory_bytes(4 << 20));
    let container = bench.create(plain());
    fill(&container, 900);
    bench.store.flush().unwrap();
    let start = || {
        let calls = bench.disk.calls();
        let mut rows = container.query(QUERIES[0]).run().unwrap();
        rows.next().unwrap().unwrap();
        (rows, bench.disk.calls() > calls)
    };
    container.scan(Scope::All).unwrap().for_each(drop);
    let (first, has_spilled) = start();
    assert!(!has_spilled);
    let (second, has_spilled) = start();
    assert!(has_spilled, "two sorts together passed the pool");
    assert!(
        first
            .map(|row| row.unwrap().to_json())
            .eq(second.map(|row| row.unwrap().to_json()))
    );
    assert!(!start().1);
}

#[test]
fn a_full_disk_fails_only_the_query_that_spills() {
    let bench = Bench::new();
    let container = bench.create(plain());
    fill(&container, 600);
    bench
        .disk
        .set_quota_bytes(Some(bench.disk.used_bytes() + 2000));
    for text in [QUERIES[0], QUERIES[4], QUERIES[7]] {
        let tight = container.query(text).memory_bytes(LITTLE_BYTES);
        assert_fails(stream(tight), ErrorKind::Io, "free some disk space");
        assert!(stream(container.query(text)).is_ok());
    }
    bench.disk.set_quota_bytes(None);
    container.create(&json!({"id": "after", "k": 0})).unwrap();
}

#[test]
#[expect(clippy::disallowed_methods, reason = "it looks at the real directory")]
fn a_reader_spills_to_files_without_names() {
    let (dir, store, container) = on_disk(Options::new().durability(Durability::Relaxed), plain());
    fill(&container, 300);
    let expected: Vec<Value> = container
        .query(QUERIES[0])
        .run()
        .unwrap()
        .parse_all()
        .unwrap();
    store.close().unwrap();
    let path = dir.path().join("store");
    let reader = Options::new().access(Access::Read).open(&path).unwrap();
    let files = || std::fs::read_dir(&path).unwrap().count();
    let before = files();
    let container = reader.container("db", "c").unwrap();
    let mut rows = container
        .query(QUERIES[0])
        .memory_bytes(LITTLE_BYTES)
        .run()
        .unwrap();
    let first: Value = rows.next().unwrap().unwrap().parse().unwrap();
    // On Windows a file has a name for as long as it is open.
    assert_eq!(files() > before, cfg!(windows));
    assert_eq!([vec![first], rows.parse_all().unwrap()].concat(), expected);
    assert_eq!(files(), before);
}
