use lumbung::Store;
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const HEAVY: &str = "SELECT * FROM c WHERE c.kg >= @kg";

/// With 40 sacks in `sample.json`, of which 30 are in the barn `big`.
fn sandbox() -> Sandbox {
    let sack = |number: usize| {
        let barn = if number < 30 {
            "big".into()
        } else {
            number.to_string()
        };
        let note = "x".repeat(number * 100);
        json!({"id": number.to_string(), "barn": barn, "kg": number, "tags": [1, 2, 3], "note": note})
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "sample.json",
        Value::from_iter((0..40).map(sack)).to_string(),
    );
    sandbox
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn charge(ran: &Ran) -> f64 {
    ran.noted("charge").trim_end_matches(" RU").parse().unwrap()
}

#[test]
fn the_import_and_the_queries_are_then_charged_what_was_predicted() {
    let sandbox = sandbox();
    let design = "--partition-key /barn --unique-key /kg --physical-partitions 3";
    let cost = format!("cost sample.json {design} --query '{HEAVY}' --param @kg=25 --json");
    let whole = sandbox.ok(&cost).value();
    let paged = sandbox.ok(&format!("{cost} --page-size 4")).value();
    let import = sandbox.ok(&format!("import data farm/sacks sample.json {design}"));
    assert_eq!(number(&whole["importCharge"]), charge(&import));

    let query = sandbox.ok(&format!("query data farm/sacks '{HEAVY}' --param @kg=25"));
    assert_eq!(number(&whole["queries"][0]["charge"]), charge(&query));
    assert_eq!(whole["queries"][0]["results"], query.ids().len());

    let store = Store::open(sandbox.path("data")).unwrap();
    let sacks = store.container("farm", "sacks").unwrap();
    let heavy = || sacks.query(HEAVY).parameter("@kg", 25);
    let pages = std::iter::successors(heavy().page(None, 4).ok(), |page| {
        Some(heavy().page(Some(page.token.as_ref()?), 4).unwrap())
    });
    let pages: lumbung::Charge = pages.map(|page| page.charge).sum();
    assert!(pages.units() > charge(&query));
    assert_eq!(paged["queries"][0]["charge"], json!(pages));
}

#[test]
fn each_operation_is_priced_as_its_command_is_charged() {
    let (sandbox, change) = (Sandbox::new(), r#"[{"op":"incr","path":"/kg","value":1}]"#);
    let sack = |kg| json!({"id": "a", "kg": kg, "note": "x".repeat(5000)});
    let cost = format!("cost - --partition-key /id --change '{change}' --json");
    let estimate = sandbox.pipe(&cost, sack(1).to_string()).exits(0).value();
    sandbox.ok("create data a/b --partition-key /id");
    let commands = [
        format!("put data a/b '{}'", sack(1)),
        "get data a/b a --key a".into(),
        format!("put data a/b '{}'", sack(2)),
        format!("patch data a/b a --key a '{change}'"),
        "delete data a/b a --key a".into(),
    ];
    for (place, command) in commands.iter().enumerate() {
        let price = &estimate["operations"][place];
        assert_eq!(
            number(&price["charge"]),
            charge(&sandbox.ok(command)),
            "{price}"
        );
    }
}

#[test]
fn the_throughput_covers_the_busiest_physical_partition() {
    let sandbox = Sandbox::new();
    let cost = |flags: &str| {
        let command = format!("cost - --partition-key /barn {flags}");
        sandbox.pipe(&command, r#"{"id":"a","barn":1}"#).exits(0)
    };
    // A read of a small item costs 1.
    cost("--rate read=400 --rate read=50").prints("450.00 RU/s; --throughput 500 covers");
    cost("--rate read=450 --physical-partitions 4").prints("--throughput 1800 covers");
    cost("--rate read=7000").prints("run this again with --throughput 7000");
    cost("--rate read=2e6").prints("more than a container can have");
    cost("").prints("needed: give --rate");

    let estimate = cost("--rate read=10 --query '2.5/s SELECT * FROM c' --json").value();
    let expected = 10.0 + 2.5 * number(&estimate["queries"][0]["charge"]);
    assert!((number(&estimate["unitsPerSecond"]) - expected).abs() < 0.01);
}

#[test]
fn skew_and_the_costliest_indexes_are_shown() {
    let sandbox = sandbox();
    let cost = "cost sample.json --partition-key /barn --query 'SELECT * FROM c WHERE c.kg = 1'";
    let estimate = sandbox.ok(&format!("{cost} --json")).value();
    assert_eq!(estimate["logicalPartitions"], 11);
    assert_eq!(estimate["largestLogicalPartitions"][0]["items"], 30);
    let indexes = estimate["costliestIndexes"].as_array().unwrap();
    assert_eq!(
        indexes[0],
        json!({"index": "/tags/[]", "charge": 0.6, "isQueried": false})
    );
    assert!(indexes.contains(&json!({"index": "/kg", "charge": 0.2, "isQueried": true})));

    let none = r#"--indexing-policy '{"indexingMode":"none","automatic":false}'"#;
    let bare = sandbox.ok(&format!("{cost} {none} --json")).value();
    let create = |estimate: &Value| number(&estimate["operations"][0]["charge"]);
    let saved = create(&estimate) - create(&bare);
    assert!((saved - number(&estimate["indexCharge"])).abs() < 0.011);
    sandbox
        .ok(&format!("{cost} {none}"))
        .prints("/kg is not indexed")
        .prints(r#"["big"]"#);
}

#[test]
fn mistakes_are_named_and_the_scratch_store_is_removed() {
    let sandbox = sandbox();
    let cost =
        |flags: &str| sandbox.run(&format!("cost sample.json --partition-key /barn {flags}"));
    cost("--rate scan=1").exits(2).says("the operations are");
    cost("--rate read=-1").exits(2).says("a rate is");
    cost("--query 'NaN/s SELECT 1'").exits(2).says("a rate is");
    cost("--param @who=ayu").exits(2).says("needs quotes");
    cost("--query 'SELECT 1' --query 'SELEC 1'")
        .exits(1)
        .says("query 2");
    cost(r#"--change '[{"op":"remove","path":"/x"}]'"#)
        .exits(1)
        .says("applies to no item");
    cost("--unique-key /tags")
        .exits(1)
        .says("rejected 29 items")
        .prints("sample: 11 items");
    sandbox.run("cost sample.json").exits(2);
    sandbox
        .pipe("cost - --partition-key /id", "[]")
        .exits(1)
        .says("no item to price");

    std::fs::create_dir(sandbox.path("scratch")).unwrap();
    let mut command = sandbox.command("cost sample.json --partition-key /barn");
    let output = command
        .env("TMPDIR", sandbox.path("scratch"))
        .output()
        .unwrap();
    assert!(output.status.success() && sandbox.files("scratch", "").is_empty());
}
