use crate::sandbox::{SACKS, Sandbox};

const IMPORT: &str = "import data farm/sacks - --partition-key /village";

#[test]
fn items_come_back_byte_for_byte_in_another_process() {
    let exported = Sandbox::with_sacks().ok("export data farm/sacks --no-system-properties");
    let (mut lines, mut given): (Vec<_>, Vec<_>) = (
        exported.stdout.lines().collect(),
        SACKS.trim().lines().collect(),
    );
    lines.sort();
    given.sort();
    assert_eq!(lines, given);
}

#[test]
fn the_summary_counts_given_ids_and_missing_keys() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .pipe(
            IMPORT,
            r#"[{"village":"east"}, {}, {"id":"1","Village":"west"}]"#,
        )
        .exits(0);
    assert_eq!((ran.noted("written"), ran.noted("given ids")), ("3", "2"));
    ran.says("lacking the partition key: 2 (found /Village, which");
    assert_eq!(
        sandbox.ok("export data farm/sacks --key [{}]").ids().len(),
        2
    );
}

#[test]
fn each_rejection_has_its_place_and_reason_and_is_kept() {
    let sandbox = Sandbox::new();
    let bad: [&[u8]; 5] = [
        br#"{"id":"1","n":2}"#,
        br#"{"ID":"2"}"#,
        b"{\"id\":\"caf\xE9\"}",
        br#"{"id":"3","n":[1,"#,
        b"7",
    ];
    let bad = [&bad.join(&b'\n')[..], b"\n"].concat();
    let input = [
        b"{\"id\":\"1\"}\n",
        &bad[..bad.len() - 2],
        b"{\"id\":\"4\"}\n7",
    ]
    .concat();
    sandbox
        .pipe(&format!("{IMPORT} --rejects rejects"), input)
        .exits(1)
        .says("item 3 at line 3, column 1: the item has \"ID\" but no \"id\"")
        .says("item 4 at line 4, column 1: the text is not valid UTF-8")
        .says("item 5 at line 5, column 1: invalid JSON")
        .says("item 7 at line 7, column 1: an item must be a JSON object")
        .says("rejected: 5 (1 conflict)");
    assert_eq!(sandbox.ok("export data farm/sacks").ids(), ["1", "4"]);
    assert_eq!(std::fs::read(sandbox.path("rejects")).unwrap(), bad);
}

#[test]
fn the_first_duplicate_wins_and_with_upsert_the_last() {
    let sandbox = Sandbox::new();
    let padding = "x".repeat(2000);
    let input: String = (0..300)
        .map(|n| format!(r#"{{"id":"a","n":{n},"p":"{padding}"}}"#))
        .collect();
    sandbox.pipe(IMPORT, &input).exits(1).says("299 conflicts");
    assert_eq!(sandbox.ok("export data farm/sacks").value()["n"], 0);
    sandbox
        .pipe("import data farm/sacks - --upsert", &input)
        .exits(0);
    assert_eq!(sandbox.ok("export data farm/sacks").value()["n"], 299);
}

#[test]
fn an_item_at_the_size_limit_survives_export_and_one_past_it_is_rejected_alone() {
    let sandbox = Sandbox::new();
    let item = |id, bytes: usize| format!(r#"{{"id":"{id}","p":"{}"}}"#, " ".repeat(bytes - 17));
    let input = item("a", lumbung::ITEM_BYTES_MAX + 1) + &item("b", lumbung::ITEM_BYTES_MAX);
    sandbox
        .pipe(IMPORT, input)
        .exits(1)
        .says("over the limit")
        .says("written: 1");
    let exported = sandbox.ok("export data farm/sacks").stdout;
    sandbox
        .pipe("import data farm/again - --partition-key /id", exported)
        .exits(0);
    let again = sandbox.ok("export data farm/again --no-system-properties");
    assert!(again.stdout.trim() == item("b", lumbung::ITEM_BYTES_MAX));
}

#[test]
fn a_wrapper_makes_no_store_until_its_array_is_named() {
    let (sandbox, input) = (
        Sandbox::new(),
        r#"{"page":1,"sacks":[{"id":"1"},{"id":"2"}]}"#,
    );
    sandbox
        .pipe(IMPORT, input)
        .exits(1)
        .says("--array \"/sacks\"");
    assert!(!sandbox.path("data").exists());
    sandbox
        .pipe(&format!("{IMPORT} --array /sacks"), input)
        .exits(0)
        .says("written: 2");
}

#[test]
fn what_came_before_a_cut_is_kept_and_counted() {
    let sandbox = Sandbox::new();
    sandbox
        .pipe(IMPORT, r#"[{"id":"1"},"#)
        .exits(1)
        .says("written: 1")
        .says("cut short");
    assert_eq!(sandbox.ok("export data farm/sacks").ids(), ["1"]);
}

#[test]
fn an_empty_input_is_named() {
    Sandbox::new()
        .run(IMPORT)
        .exits(0)
        .says("standard input holds no items");
}

#[test]
fn flags_must_agree_with_a_container_that_exists() {
    let sandbox = Sandbox::new();
    sandbox.ok("create data farm/sacks --partition-key /village --unique-key /lot");
    sandbox.pipe(IMPORT, "[]").exits(0);
    sandbox
        .pipe(&format!("{IMPORT},/barn"), "[]")
        .exits(1)
        .says("another partitionKey");
    sandbox
        .pipe(&format!("{IMPORT} --default-ttl 5"), "[]")
        .exits(1)
        .says("another defaultTtl");
    sandbox
        .pipe(&format!("{IMPORT} --physical-partitions 4"), "[]")
        .exits(1)
        .says("another number of physical partitions");
}

#[test]
fn rejects_never_overwrite_the_input() {
    let sandbox = Sandbox::with_sacks();
    sandbox.write("in", SACKS);
    sandbox
        .run("import data farm/sacks in --rejects ./in")
        .exits(2);
    assert_eq!(std::fs::read_to_string(sandbox.path("in")).unwrap(), SACKS);
}

#[test]
fn a_throttled_import_or_copy_waits_and_says_so() {
    let sandbox = Sandbox::new();
    // Each item costs more than one second's budget.
    let terms = vec!["0"; 2100].join(",");
    let input: String = (0..3)
        .map(|id| format!(r#"{{"id":"{id}","terms":[{terms}]}}"#))
        .collect();
    sandbox
        .pipe(&format!("{IMPORT} --throughput 400"), input)
        .exits(0)
        .says("throttled")
        .says("written: 3");
    // The copy has the same throughput.
    sandbox
        .ok("copy data farm/sacks farm/bins --partition-key /id")
        .says("throttled")
        .says("written: 3");
}

#[test]
fn numbers_and_underscore_ids_become_ids() {
    let sandbox = Sandbox::new();
    let items = r#"{"kg": 1, "id" : 9007199254740993 } {"_id": "a"} {"_id": 7}
                   {"_id": {"$oid": "65f0"}} {"_id": "ignored", "id": "b"}"#;
    for _ in 0..2 {
        let ran = sandbox.pipe(&format!("{IMPORT} --upsert"), items).exits(0);
        let labels = ["numeric ids made text", "ids taken from _id", "given ids"];
        assert_eq!(labels.map(|label| ran.noted(label)), ["1", "3", "0"]);
    }
    let ids = sandbox.ok("export data farm/sacks").ids();
    assert_eq!(ids, ["65f0", "7", "9007199254740993", "a", "b"]);
    let unfit = sandbox.pipe(IMPORT, r#"{"_id": "sacks/1"} {"_id": ""}"#);
    assert_eq!(unfit.exits(0).noted("given ids"), "2");
}

#[test]
fn csv_is_named_and_makes_no_store() {
    let sandbox = Sandbox::new();
    for csv in ["id,kg\n1,40\n", "\"id\";\"kg\"\r\n\"1\";40", "id\tkg"] {
        sandbox.pipe(IMPORT, csv).exits(1).says("CSV");
    }
    assert!(!sandbox.path("data").exists());
    let ran = sandbox.pipe(IMPORT, "Sacks, by weight\n{\"id\": \"1\"}\n");
    assert_eq!(ran.exits(1).noted("written"), "1");
}

#[test]
fn a_second_import_shows_a_few_taken_ids_and_suggests_an_upsert() {
    let sandbox = Sandbox::new();
    let items = String::from_iter((0..30).map(|id| format!("{{\"id\": \"{id}\"}}\n")));
    let line = "import data farm/sacks - --partition-key /id --rejects rejected.json";
    sandbox.pipe(line, &items).exits(0);
    let again = (sandbox.pipe(line, items + "{\"id\": true}\n"))
        .exits(1)
        .says("rejected item 31 ")
        .says("rejected 31 items; add --upsert to write the 30 whose id is taken");
    assert_eq!(again.stderr.matches("rejected item ").count(), 11);
    let rejected = std::fs::read_to_string(sandbox.path("rejected.json")).unwrap();
    assert_eq!(rejected.lines().count(), 31);
}
