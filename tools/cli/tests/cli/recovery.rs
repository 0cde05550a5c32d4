//! `verify`, `backup`, `restore` and `salvage`.

use lumbung::{ContainerDefinition, Operation, Options, Scope, Store};
use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn a_backup_under_writes_holds_whole_transactions_without_a_gap() {
    let sandbox = Sandbox::new();
    let store = Options::new()
        .memory_bytes(256 << 10)
        .open(sandbox.path("data"))
        .unwrap();
    let definition = ContainerDefinition::new("sacks", ["/barn"]).unique_key(["/lot"]);
    let sacks = store
        .create_database("farm")
        .unwrap()
        .create_container(definition)
        .unwrap();
    let write_pair = |pair: u64| {
        let sack = |lot: u64| {
            Operation::create(
                &json!({"id": lot.to_string(), "barn": pair % 7, "lot": lot, "note": "x".repeat(500)}),
            )
        };
        sacks
            .batch(pair as u32 % 7, [sack(2 * pair), sack(2 * pair + 1)])
            .unwrap();
    };
    (0..50).for_each(write_pair);
    std::thread::scope(|scope| {
        let operator = scope.spawn(|| {
            [
                "verify data",
                "stats data",
                "dump wal data",
                "backup data backup",
            ]
            .map(|line| sandbox.ok(line))
        });
        (50..)
            .take_while(|_| !operator.is_finished())
            .for_each(write_pair);
    });

    let items = sandbox.ok("restore backup restored --json").value()["items"]
        .as_u64()
        .unwrap();
    assert!(items >= 100 && items.is_multiple_of(2), "{items}");
    let restored = Store::open(sandbox.path("restored")).unwrap();
    let scan = restored
        .container("farm", "sacks")
        .unwrap()
        .scan(Scope::All)
        .unwrap();
    let mut lots = Vec::from_iter(scan.map(|item| item.unwrap().id().parse::<u64>().unwrap()));
    lots.sort();
    assert_eq!(lots, Vec::from_iter(0..items));
}

#[test]
fn damage_is_found_salvaged_around_and_undone_by_a_restore() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok(r#"put data farm/sacks {"id":"rice","village":"east","barn":1,"kg":99}"#);
    sandbox.ok("backup data backup").prints("sound: 3 items");
    let expected = sandbox.ok("export data farm/sacks").stdout;
    let table = sandbox.files("data", ".table").pop().unwrap();
    sandbox.damage(&table, 5);

    sandbox
        .run("verify data")
        .exits(1)
        .prints(&format!("{table} at offset 0"))
        .says("lumbung salvage");
    let faults = &sandbox.run("verify data --json").exits(1).value()["faults"]["listed"];
    assert!(faults[0]["file"].as_str().unwrap().ends_with(&table));
    sandbox
        .run("backup data damaged")
        .exits(1)
        .says("its files were deleted");
    assert_eq!(sandbox.files("damaged", ""), [""; 0]);
    sandbox.run("restore data nothing").exits(1);
    assert!(!sandbox.path("nothing").exists());

    // The lost table held the newer rice, so the older one is back, and the report says so.
    let report = sandbox
        .run("salvage data rescued --json")
        .exits(1)
        .says("sound store");
    assert_eq!(report.values_of("loss").len(), 1);
    let doubts = Vec::from_iter(
        report
            .values_of("doubt")
            .iter()
            .map(|doubt| doubt["id"].clone()),
    );
    assert_eq!(doubts, ["rice"]);
    assert_eq!(
        report.values_of("summary")[0]["items"],
        json!({"farm/sacks": 3})
    );
    sandbox.ok("verify rescued");
    sandbox
        .run("salvage data again")
        .exits(1)
        .prints(r#"in doubt: farm/sacks ["east",1] "rice""#);

    sandbox.ok("restore backup restored");
    assert_eq!(sandbox.ok("export restored farm/sacks").stdout, expected);
}

#[test]
fn only_a_linked_backup_shares_bytes_with_its_store() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok("backup data copied");
    sandbox.ok("backup data linked --link");
    sandbox.ok("restore linked restored");
    sandbox.damage(&sandbox.files("data", ".table")[0], 5);
    sandbox.run("verify linked").exits(1);
    sandbox.ok("verify copied");
    sandbox.ok("verify restored");
}

#[test]
fn no_copy_overwrites_anything_or_comes_from_nowhere() {
    let sandbox = Sandbox::with_sacks();
    sandbox
        .ok("salvage data copy")
        .prints("kept: 3 items of farm/sacks");
    for command in ["backup", "restore", "salvage"] {
        sandbox
            .run(&format!("{command} copy data"))
            .exits(1)
            .says("is not empty");
        sandbox
            .run(&format!("{command} dta new"))
            .exits(1)
            .says("no store");
    }
    sandbox.run("verify dta").exits(1).says("no store");
    assert!(!sandbox.path("dta").exists() && !sandbox.path("new").exists());
}

#[test]
fn after_compact_a_deleted_item_is_in_no_table_and_no_backup() {
    let sandbox = Sandbox::new();
    let items = (0..20).map(|n| json!({"id": format!("sack-{n}"), "barn": n}).to_string());
    sandbox.write("sacks.jsonl", Vec::from_iter(items).join("\n"));
    sandbox.ok("import data farm/sacks sacks.jsonl --partition-key /barn");
    sandbox.ok("delete data farm/sacks sack-7 --key [7]");
    let rows = |dir| {
        sandbox
            .ok(&format!("dump table {dir} --id sack-7 --json"))
            .values_of("row")
    };
    assert_eq!(rows("data").len(), 2);
    sandbox.run("compact data farm/bins").exits(1).says("bins");
    sandbox
        .ok("compact data farm/sacks")
        .says("compacted farm/sacks: the store took ");
    sandbox.ok("backup data copy");
    assert!(rows("data").is_empty() && rows("copy").is_empty());
    assert_eq!(sandbox.ok("export data farm/sacks").ids().len(), 19);
}
