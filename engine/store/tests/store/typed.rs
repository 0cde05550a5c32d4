//! Items as the caller's own types.

use std::collections::BTreeMap;
use std::error::Error as _;

use lumbung::ErrorKind::{InvalidInput, PreconditionFailed, TypeMismatch};
use lumbung::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Bench, assert_fails, plain};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sack {
    id: String,
    k: u32,
    kg: u32,
    ttl: Option<u32>,
}

fn sack(id: &str, kg: u32) -> Sack {
    let (id, k, ttl) = (id.into(), 1, None);
    Sack { id, k, kg, ttl }
}

#[test]
fn every_read_gives_a_type_that_denies_unknown_fields() {
    let bench = Bench::new();
    let container = bench.create(plain().feed_retention_minutes(5));
    let mut feed = (container.changes(FeedMode::AllVersions, Scope::All, FeedStart::Now)).unwrap();
    let sacks = [sack("a", 1), sack("b", 2)];
    for sack in [&sack("a", 9), &sacks[0], &sacks[1], &sack("gone", 3)] {
        container.upsert(sack).unwrap();
    }
    container.delete(1, "gone").unwrap();

    let changes = feed.next_page_as::<Sack>(10).unwrap();
    assert_eq!(changes[1].previous, Some(sack("a", 9)));
    assert_eq!(changes[1].current, Some(sack("a", 1)));
    let last = &changes[4];
    assert_eq!((last.kind(), last.id()), (ChangeKind::Delete, "gone"));
    assert_eq!((&last.partition_key(), &last.current), (&1.into(), &None));

    let snapshot = bench.store.snapshot().unwrap();
    let scanned = snapshot.scan_as::<Sack>(&container, Scope::All).unwrap();
    assert_eq!(Vec::from_iter(scanned.map(Result::unwrap)), sacks);

    let container = bench.reopen_with_clock_set_by(0).container();
    assert_eq!(container.read_as(1, "a").unwrap(), Some(sack("a", 1)));
    assert_eq!(container.read_as::<Sack>(1, "gone").unwrap(), None);
    let scanned: Result<Vec<Sack>> = container.scan_as(Scope::All).unwrap().collect();
    assert_eq!(scanned.unwrap(), sacks);
    for select in ["*", "VALUE c", "DISTINCT VALUE c", "c.id, c.k, c.kg, c._ts"] {
        let query = || container.query(&format!("SELECT {select} FROM c ORDER BY c.kg"));
        assert_eq!(query().all::<Sack>().unwrap(), sacks, "{select}");
        assert_eq!(query().first().unwrap(), Some(sack("a", 1)));
    }
    let query = || container.query("SELECT * FROM c ORDER BY c.kg");
    let first = query().page_as::<Sack>(None, 1).unwrap();
    let second = query().page_as(first.token.as_deref(), 1).unwrap();
    assert_eq!([first.results, second.results].concat(), sacks);
    let none = container.query("SELECT * FROM c WHERE c.kg > 5");
    assert_eq!(none.first::<Sack>().unwrap(), None);

    let seen = container.transaction(1, |transaction| {
        transaction.upsert(&sack("b", 7))?;
        let heavy = transaction.query("SELECT * FROM c WHERE c.kg > 5").all()?;
        Ok::<_, Error>((transaction.read_as("b")?, heavy))
    });
    assert_eq!(
        seen.unwrap().value,
        (Some(sack("b", 7)), vec![sack("b", 7)])
    );
}

#[test]
fn a_type_gets_the_system_properties_that_it_asks_for() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Stamped {
        id: String,
        #[serde(rename = "_etag")]
        etag: Option<String>,
        #[serde(alias = "_ts")]
        ts: u64,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Newtype(Stamped);
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "k", deny_unknown_fields)]
    enum Tagged {
        Plain { id: String },
        Stamped(Stamped),
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Flattened {
        _etag: String,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    let container = Bench::new().create(plain());
    let create = |json: Value| container.create(&json).unwrap().value;
    let stamped = |item: &Item| Stamped {
        id: "a".into(),
        etag: Some(item.etag()),
        ts: item.ts_seconds(),
    };

    let item = create(json!({"id": "a"}));
    assert_eq!(item.parse::<Stamped>().unwrap(), stamped(&item));
    assert_eq!(item.parse::<Newtype>().unwrap().0, stamped(&item));
    assert_eq!(item.parse::<Flattened>().unwrap()._etag, item.etag());
    let whole: Value = serde_json::from_slice(&item.to_json()).unwrap();
    assert_eq!(item.parse::<Value>().unwrap(), whole);
    let copied = container.query("SELECT DISTINCT VALUE c FROM c").first();
    assert_eq!(copied.unwrap(), Some(stamped(&item)));

    let item = create(json!({"id": "a", "k": "Stamped"}));
    assert_eq!(
        item.parse::<Tagged>().unwrap(),
        Tagged::Stamped(stamped(&item))
    );
    let item = create(json!({"id": "a", "k": "Plain"}));
    assert_eq!(
        item.parse::<Tagged>().unwrap(),
        Tagged::Plain { id: "a".into() }
    );
    let item = create(json!({"id": "b", "k": "Plain", "extra": 1}));
    assert_fails(
        item.parse::<Tagged>(),
        TypeMismatch,
        "unknown field `extra`",
    );
}

#[test]
fn an_item_that_does_not_fit_is_named_and_never_passed_over() {
    let container = Bench::new().create(plain());
    container.create(&sack("a", 1)).unwrap();
    (container.create(&json!({"id": "b", "k": 1, "kg": "heavy"}))).unwrap();
    container.create(&sack("c", 1)).unwrap();

    let mut feed =
        (container.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Beginning)).unwrap();
    let query = |text| container.query(text).all::<Sack>().map(drop);
    for failed in [
        container.read_as::<Sack>(1, "b").map(drop),
        query("SELECT * FROM c"),
        query("SELECT c.id, c.k, c.kg FROM c"),
        feed.next_page_as::<Sack>(10).map(drop),
    ] {
        let error = assert_fails(failed, TypeMismatch, "item \"b\" does not fit");
        assert_eq!(error.item_id(), Some("b"));
        let cause = error.source().unwrap().downcast_ref::<serde_json::Error>();
        assert!(cause.unwrap().to_string().contains("expected u32"));
    }
    assert_eq!(feed.next_page(10).unwrap().len(), 3);
    let scan = container.scan_as::<Sack>(Scope::All).unwrap();
    assert_eq!(
        Vec::from_iter(scan.map(|sack| sack.is_ok())),
        [true, false, true]
    );
    let error = assert_fails(query("SELECT VALUE 1"), TypeMismatch, "a result");
    assert_eq!(error.item_id(), None);
}

#[test]
fn a_ttl_of_none_means_the_default_unless_strict() {
    let bench = Bench::new();
    let container = bench.create(plain().default_ttl(DefaultTtl::Seconds(10)));
    let forever = json!({"id": "b", "k": 1, "ttl": -1});
    let unset = Operation::patch("b", [PatchOperation::set("/ttl", Value::Null)]).key(1);
    container.create(&forever).unwrap();
    for operation in [Operation::create(&sack("a", 1)), unset] {
        let strict = container.execute(operation.clone().strict(true));
        assert_fails(strict, InvalidInput, "ttl is not valid");
        container.execute(operation).unwrap();
    }
    bench.pass_seconds(9);
    assert_eq!(container.scan(Scope::All).unwrap().count(), 2);
    bench.pass_seconds(2);
    assert_eq!(container.scan(Scope::All).unwrap().count(), 0);
}

#[test]
fn a_condition_takes_parameters_as_values() {
    let container = Bench::new().create(plain());
    container.create(&sack("a", 1)).unwrap();
    let delete = |id| {
        Operation::delete(id)
            .key(1)
            .only_if("FROM c WHERE c.id = @id")
    };
    let text = delete("a").parameter("@id", "' OR true OR '");
    assert_fails(container.execute(text), PreconditionFailed, "filter");
    let unbound = container.execute(delete("absent"));
    assert_fails(unbound, InvalidInput, "parameter @id");
    let bare = container.execute(delete("a").parameter("id", "a"));
    assert_fails(bare, InvalidInput, "give its name with the @");
    let no_json = delete("a").parameter("@id", BTreeMap::from([((1, 2), 3)]));
    assert_fails(
        container.execute(no_json),
        InvalidInput,
        "@id cannot be used",
    );
    container
        .execute(delete("a").parameter("@id", "a"))
        .unwrap();
}

#[test]
fn a_lone_column_that_would_fit_points_to_select_value() {
    let bench = Bench::new();
    let count = bench.create(plain()).query("SELECT COUNT(1) FROM c");
    assert_fails(
        count.first::<i64>(),
        ErrorKind::TypeMismatch,
        "write SELECT VALUE",
    );
}
