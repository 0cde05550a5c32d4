//! All that a store can be asked. Items are kept as text, so their spelling and order count too.

use lumbung::*;
use serde_json::{Map, Value, json};

use super::Format;
use crate::support::drain;

pub(super) const BY_WEIGHT: &str = "SELECT VALUE c.id FROM c ORDER BY c.kg";

/// Since format 2: a query of `farm/members` for each kind of position that a token can hold.
pub(super) const PAGED: [&str; 5] = [
    "SELECT VALUE c.id FROM c",
    "SELECT VALUE [c.id, n] FROM c JOIN n IN c.bags",
    "SELECT TOP 9 VALUE c.id FROM c ORDER BY c.email DESC",
    "SELECT c.email, COUNT(1) AS n FROM c GROUP BY c.email",
    // These values are too long for a token, which then holds anchors.
    "SELECT VALUE c.id FROM c ORDER BY c.motto",
];

/// Since format 2: a container of `farm`, one of its indexes, and clauses that need it.
pub(super) const SEARCHES: [(&str, &str, &str); 8] = [
    (
        "plots",
        "/soil (vector)",
        "ORDER BY VectorDistance(c.soil, [9, -40, 77, 3])",
    ),
    (
        "seeds",
        "/flat (vector)",
        "ORDER BY VectorDistance(c.flat, [0.5, -2, 1])",
    ),
    (
        "seeds",
        "/half (vector)",
        "ORDER BY VectorDistance(c.half, [3, 1, -2])",
    ),
    (
        "seeds",
        "/byte (vector)",
        "ORDER BY VectorDistance(c.byte, [200, 17, 90])",
    ),
    (
        "seeds",
        "/en (full-text)",
        "ORDER BY RANK FullTextScore(c.en, 'floods', 'barn')",
    ),
    (
        "seeds",
        "/fr (full-text)",
        "WHERE FullTextContains(c.fr, 'grange inondée')",
    ),
    ("members", "/email", "WHERE c.email = '3@mill.example'"),
    ("members", "/bags/[]", "WHERE ARRAY_CONTAINS(c.bags, 105)"),
];

/// A longer answer is kept as its digest, since format 2.
const KEPT_BYTES_MAX: usize = 3000;

pub(super) fn search(container: &Container, clauses: &str) -> (Vec<String>, QueryMetrics) {
    let text = format!("SELECT TOP 5 VALUE c.id FROM c {clauses}");
    let mut rows = container.query(text.as_str()).run().unwrap();
    (rows.parse_all().unwrap(), rows.metrics())
}

/// The form in which `answers` are kept.
pub(super) fn abridged(mut answers: Map<String, Value>) -> Map<String, Value> {
    for answer in answers.values_mut() {
        if answer.to_string().len() > KEPT_BYTES_MAX {
            *answer = digest(answer);
        }
    }
    answers
}

fn digest(answer: &Value) -> Value {
    let mut sorted = answer.clone();
    sorted.sort_all_objects();
    let digest = xxhash_rust::xxh3::xxh3_64(sorted.to_string().as_bytes());
    json!({"xxh3": format!("{digest:016x}")})
}

#[track_caller]
pub(super) fn require(answers: Map<String, Value>, kept: &Value) {
    assert!(answers.keys().eq(kept.as_object().unwrap().keys()));
    for (question, answer) in answers {
        let kept = &kept[&question];
        match kept.get("xxh3") {
            Some(_) => assert_eq!(digest(&answer), *kept, "{question}: {answer}"),
            None => assert_eq!(answer, *kept, "{question}"),
        }
    }
}

/// Each question for the store of this format, with its answer. `tokens` were given out earlier.
pub(super) fn of(format: Format, store: &Store, tokens: &Value) -> Map<String, Value> {
    let mut answers = of_any(store);
    answers.extend(since_1(store, tokens));
    if format.0 >= 2 {
        answers.extend(since_2(store, tokens));
    }
    answers
}

/// The catalog, the items and the feeds.
pub(super) fn of_any(store: &Store) -> Map<String, Value> {
    let mut answers = Map::new();
    for database in store.databases() {
        let records = Vec::from_iter(database.records().iter().map(|record| {
            let properties = record
                .properties_within(&database.system_properties(), "records", &[])
                .unwrap();
            json!([record.number(), properties.etag, record.value()])
        }));
        let answer = json!({"definition": database.to_json(), "offer": offer(database.offer()), "records": records});
        answers.insert(database.name().into(), answer);
        for container in database.containers() {
            for (question, answer) in of_container(&container) {
                let name = format!("{}/{} {question}", database.name(), container.name());
                answers.insert(name, answer);
            }
        }
    }
    answers
}

fn since_1(store: &Store, tokens: &Value) -> Map<String, Value> {
    let mut answers = Map::new();
    let sacks = store.container("farm", "sacks").unwrap();
    let token = |name| tokens[name].as_str().unwrap();
    for (name, mode) in [
        ("latest", FeedMode::LatestVersion),
        ("all", FeedMode::AllVersions),
    ] {
        let changes = changes(&sacks, mode, FeedStart::Token(token(name).into()));
        answers.insert(format!("from the token {name}"), changes);
    }
    let page = sacks
        .query(BY_WEIGHT)
        .page(Some(token("query")), 100)
        .unwrap();
    let rest = page.results.iter().map(Row::to_string).collect();
    answers.insert("from the token query".into(), rest);
    answers
}

fn since_2(store: &Store, tokens: &Value) -> Map<String, Value> {
    let mut answers = Map::new();
    let container = |name| store.container("farm", name).unwrap();
    for (name, _, clauses) in SEARCHES {
        answers.insert(clauses.into(), search(&container(name), clauses).0.into());
    }

    let members = container("members");
    for text in PAGED {
        let page = members.query(text).page(tokens[text].as_str(), 100);
        let rest = Vec::from_iter(page.unwrap().results.iter().map(Row::to_string));
        answers.insert(format!("from the token of {text}"), rest.into());
    }
    let page = members.scan_page(Scope::All, tokens["scan"].as_str(), 100);
    let rest = Vec::from_iter(page.unwrap().results.iter().map(|item| json!(item.id())));
    answers.insert("from the token scan".into(), rest.into());

    let start = FeedStart::Token(tokens["ancestor"].as_str().unwrap().into());
    let changes = changes(&container("sessions"), FeedMode::LatestVersion, start);
    answers.insert("from the token ancestor".into(), changes);

    let consumers = container("sacks").consumers().unwrap().into_iter();
    let consumers = consumers.map(|one| json!([one.name, one.mode, one.lsn, one.lag_changes]));
    answers.insert("consumers".into(), consumers.collect());
    answers
}

fn of_container(container: &Container) -> Vec<(&'static str, Value)> {
    let partitions = container
        .physical_partitions()
        .unwrap()
        .into_iter()
        .map(|partition| {
            let items = container.scan(Scope::Range(partition.range)).unwrap();
            let items = Vec::from_iter(items.map(|item| item.unwrap().to_string()));
            json!({"id": partition.id, "parents": partition.parents, "items": items})
        });
    let scripts = [ScriptKind::Procedure, ScriptKind::Trigger, ScriptKind::Udf]
        .into_iter()
        .flat_map(|kind| container.scripts(kind).unwrap());
    let feed = |mode| changes(container, mode, FeedStart::Beginning);
    let mut answers = vec![
        ("definition", container.to_json()),
        ("offer", offer(container.offer())),
        ("partitions", partitions.collect()),
        ("scripts", scripts.map(|script| script.to_json()).collect()),
        ("latest versions", feed(FeedMode::LatestVersion)),
    ];
    if container.definition().feed_retention_minutes > 0 {
        answers.push(("all versions", feed(FeedMode::AllVersions)));
    }
    answers
}

fn offer(offer: Option<Offer>) -> Value {
    json!(offer.map(|offer| json!({
        "manual": matches!(offer.throughput(), Throughput::Manual(_)),
        "units": offer.throughput().units_per_second(),
        "highest": offer.highest_units_per_second(),
    })))
}

fn changes(container: &Container, mode: FeedMode, start: FeedStart) -> Value {
    let changes = drain(
        &mut container.changes(mode, Scope::All, start).unwrap(),
        100,
    );
    let text = |change: &Change| String::from_utf8(change.to_json()).unwrap();
    changes.iter().map(text).collect()
}
