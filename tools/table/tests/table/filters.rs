//! Random filters against a model that shares no code with the server.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::server::{Server, pages};

/// A value: its type and JSON, its literal, its kind, and its rank among the values of that kind.
type Sample = (
    &'static str,
    &'static str,
    Option<&'static str>,
    &'static str,
    Option<u8>,
);

#[rustfmt::skip]
const SAMPLES: [Sample; 24] = [
    ("Double", r#""NaN""#, None, "number", None),
    ("Double", r#""-Infinity""#, None, "number", Some(0)),
    ("Int32", "-1", Some("-1"), "number", Some(1)),
    ("Double", "-0.0", Some("0.0"), "number", Some(2)),
    ("Int64", r#""0""#, Some("0L"), "number", Some(2)),
    ("Double", "0.5", Some("0.5"), "number", Some(3)),
    ("Double", "9007199254740992.0", Some("9007199254740992.0"), "number", Some(4)),
    ("Int64", r#""9007199254740993""#, Some("9007199254740993L"), "number", Some(5)),
    ("Double", r#""Infinity""#, None, "number", Some(6)),
    ("String", r#""""#, Some("''"), "text", Some(0)),
    ("String", r#""AA==""#, Some("'AA=='"), "text", Some(1)),
    ("String", r#""Infinity""#, Some("'Infinity'"), "text", Some(2)),
    ("String", r#""so much of this is alike: 1""#, Some("'so much of this is alike: 1'"), "text", Some(3)),
    ("String", r#""so much of this is alike: 2""#, Some("'so much of this is alike: 2'"), "text", Some(4)),
    ("Boolean", "false", Some("false"), "truth", Some(0)),
    ("Boolean", "true", Some("true"), "truth", Some(1)),
    ("Binary", r#""AA==""#, Some("X'00'"), "bytes", Some(0)),
    ("Binary", r#""0A==""#, Some("X'd0'"), "bytes", Some(1)),
    ("Binary", r#""/w==""#, Some("X'ff'"), "bytes", Some(2)),
    ("DateTime", r#""0100-01-01T00:00:00Z""#, Some("datetime'0100-01-01T00:00:00Z'"), "time", Some(0)),
    ("DateTime", r#""2026-01-01T07:00:00+07:00""#, Some("datetime'2026-01-01T00:00:00Z'"), "time", Some(1)),
    ("DateTime", r#""2026-01-01T00:00:00.0000001Z""#, Some("datetime'2026-01-01T00:00:00.0000001Z'"), "time", Some(2)),
    ("Guid", r#""9FFFFFFF-0000-0000-0000-000000000000""#, Some("guid'9fffffff-0000-0000-0000-000000000000'"), "guid", Some(0)),
    ("Guid", r#""a0000000-0000-0000-0000-000000000000""#, Some("guid'A0000000-0000-0000-0000-000000000000'"), "guid", Some(1)),
];
const PROPERTIES: [&str; 2] = ["a", "id"];
const ROWS: [&str; 6] = ["1", "10", "1-", "2", "r", "rr"];
const OPERATORS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

struct Entity {
    timestamp: String,
    properties: [Option<Sample>; 2],
}

type Model = BTreeMap<(String, String), Entity>;

fn pick<T: Clone>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())].clone()
}

/// The last two are longer than a composite index keeps.
fn partitions() -> [String; 4] {
    [
        "e".into(),
        "east".into(),
        "w".repeat(300) + "1",
        "w".repeat(300) + "2",
    ]
}

fn holds<T: Ord>(left: T, operator: &str, right: T) -> bool {
    match operator {
        "eq" => left == right,
        "ne" => left != right,
        "lt" => left < right,
        "le" => left <= right,
        "gt" => left > right,
        _ => left >= right,
    }
}

/// A filter, and whether each entity of the model passes it.
fn random_filter(random: &mut Rng, model: &Model, depth: u8) -> (String, Vec<bool>) {
    let operator = pick(random, &OPERATORS);
    match random.u8(..if depth == 0 { 7 } else { 16 }) {
        0 => {
            let (key, operator) = (pick(random, &partitions()), pick(random, &["eq", operator]));
            let passes = model.keys().map(|(own, _)| holds(own, operator, &key));
            (format!("PartitionKey {operator} '{key}'"), passes.collect())
        }
        1 => {
            let key = pick(random, &ROWS);
            let passes = model.keys().map(|(_, own)| holds(&**own, operator, key));
            (format!("RowKey {operator} '{key}'"), passes.collect())
        }
        2 => {
            let time = &pick(random, &Vec::from_iter(model.values())).timestamp;
            let passes = model
                .values()
                .map(|own| holds(&own.timestamp, operator, time));
            (
                format!("Timestamp {operator} datetime'{time}'"),
                passes.collect(),
            )
        }
        3..7 => {
            let literals = Vec::from_iter(SAMPLES.into_iter().filter(|sample| sample.2.is_some()));
            let ((.., literal, kind, rank), place) = (pick(random, &literals), random.usize(..2));
            let passes = model.values().map(|entity| match entity.properties[place] {
                Some((.., own_kind, None)) => own_kind == kind && operator == "ne",
                Some((.., own_kind, own)) => own_kind == kind && holds(own, operator, rank),
                None => false,
            });
            (
                format!("{} {operator} {}", PROPERTIES[place], literal.unwrap()),
                passes.collect(),
            )
        }
        7..10 => {
            let (inner, passes) = random_filter(random, model, depth - 1);
            (
                format!("not ({inner})"),
                passes.iter().map(|passes| !passes).collect(),
            )
        }
        choice => {
            let [left, right] = [(); 2].map(|()| random_filter(random, model, depth - 1));
            let word = if choice < 13 { "and" } else { "or" };
            let passes = left
                .1
                .into_iter()
                .zip(right.1)
                .map(|(left, right)| match word {
                    "and" => left && right,
                    _ => left || right,
                });
            (
                format!("({}) {word} ({})", left.0, right.0),
                passes.collect(),
            )
        }
    }
}

fn write_at_random(server: &Server, random: &mut Rng, model: &mut Model) {
    let key = (pick(random, &partitions()), pick(random, &ROWS).to_owned());
    let keys = format!("{}/{}", key.0, key.1);
    if random.u8(..4) == 0 && model.remove(&key).is_some() {
        server
            .entity("DELETE", &keys)
            .header("if-match", "*")
            .expect(204);
        return;
    }
    let properties = [(); 2].map(|()| (random.u8(..5) > 0).then(|| pick(random, &SAMPLES)));
    let mut body = json!({});
    for (name, (edm_type, json, ..)) in
        (PROPERTIES.into_iter().zip(properties)).filter_map(|(name, sample)| Some((name, sample?)))
    {
        body[name] = serde_json::from_str::<Value>(json).unwrap();
        body[format!("{name}@odata.type")] = format!("Edm.{edm_type}").into();
    }
    let written = server.entity("PUT", &keys).body(body).expect(204);
    let timestamp = written
        .etag()
        .split('\'')
        .nth(1)
        .unwrap()
        .replace("%3A", ":");
    model.insert(
        key,
        Entity {
            timestamp,
            properties,
        },
    );
}

#[test]
fn every_filter_finds_what_the_model_does_in_the_order_of_the_keys() {
    let (server, mut random, mut model) = (Server::start(), Rng::with_seed(22), Model::new());
    for round in 0..6 {
        (0..30).for_each(|_| write_at_random(&server, &mut random, &mut model));
        if round % 2 == 1 {
            server.store.compact().unwrap();
        }
        for _ in 0..100 {
            let depth = random.u8(..4);
            let (filter, passes) = random_filter(&mut random, &model, depth);
            let wanted = model.keys().zip(passes).filter(|(_, passes)| *passes);
            let wanted = Vec::from_iter(wanted.map(|(key, _)| format!("{}/{}", key.0, key.1)));
            let top = pick(&mut random, &[3, 8, 1000]);
            let found = pages(server.query(&filter).option("$top", top));
            assert_eq!(found.concat(), wanted, "{filter}");
            assert_eq!(found.len(), wanted.len().div_ceil(top).max(1), "{filter}");
        }
    }
}

#[test]
fn each_range_of_rows_in_a_partition_is_exact() {
    let server = Server::start();
    for keys in ["e/2", "east/1", "east/2", "east/3", "f/2"] {
        server.insert(keys, json!({})).expect(201);
    }
    for (first, second) in OPERATORS
        .into_iter()
        .flat_map(|first| OPERATORS.map(|second| (first, second)))
    {
        for row in ["2", "3"] {
            let filter = format!(
                "RowKey {first} '2' and PartitionKey eq 'east' and RowKey {second} '{row}'"
            );
            let wanted = (["1", "2", "3"].into_iter())
                .filter(|own| holds(*own, first, "2") && holds(*own, second, row))
                .map(|own| format!("east/{own}"));
            let found = pages(server.query(&filter).option("$top", 1));
            assert_eq!(found.concat(), Vec::from_iter(wanted), "{filter}");
        }
    }
}

#[test]
fn the_deepest_and_the_longest_filter_run() {
    let server = Server::start();
    server.insert("east/1", json!({"a": 1})).expect(201);
    let deep = (0..56).fold("a ne 2".into(), |inner, _| {
        format!("a lt 0 or a gt 0 and ({inner})")
    });
    let long = Vec::from_iter((0..1024).map(|number| format!("a eq {number}"))).join(" or ");
    let too_long_a_key = format!("PartitionKey eq '{}'", "k".repeat(5000));
    for (filter, count) in [(deep, 1), (long, 1), (too_long_a_key, 0)] {
        assert_eq!(server.query(&filter).expect(200).values().len(), count);
    }
}
