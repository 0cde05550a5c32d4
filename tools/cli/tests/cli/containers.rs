use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn every_flag_reaches_the_definition() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"create data a/b --partition-key /"x,y" --unique-key /u,/v --unique-key /w --hash-version 1
        --default-ttl -1 --feed-retention 5 --physical-partitions 3 --autoscale 2000"#);
    let listed = sandbox.ok("list data --json").value();
    let definition = &listed["definition"];
    assert_eq!(
        definition["partitionKey"],
        json!({"paths": ["/\"x,y\""], "kind": "Hash", "version": 1})
    );
    assert_eq!(
        definition["uniqueKeyPolicy"]["uniqueKeys"],
        json!([{"paths": ["/u", "/v"]}, {"paths": ["/w"]}])
    );
    assert_eq!(definition["defaultTtl"], -1);
    assert_eq!(definition["changeFeedPolicy"]["retentionDuration"], 5);
    assert_eq!(listed["throughput"], json!({"autoscale": 2000}));
    assert_eq!(listed["physicalPartitions"].as_array().unwrap().len(), 3);

    sandbox
        .pipe(
            "create data a/twin --definition - --default-ttl 9",
            definition.to_string(),
        )
        .exits(0);
    let twin = &sandbox.ok("list data a/twin --json").value()["definition"];
    assert_eq!(
        (&twin["id"], &twin["defaultTtl"]),
        (&json!("twin"), &json!(9))
    );
    assert_eq!(twin["uniqueKeyPolicy"], definition["uniqueKeyPolicy"]);
}

#[test]
fn a_wrong_definition_makes_no_store() {
    let sandbox = Sandbox::new();
    sandbox
        .run("create data a/b")
        .exits(2)
        .says("--partition-key");
    sandbox
        .run("create data a --partition-key /x")
        .exits(2)
        .says("DATABASE/CONTAINER");
    sandbox
        .run("create data a/b --partition-key x")
        .exits(1)
        .says("invalid path");
    sandbox
        .run("create data a/b --partition-key /x --throughput 50")
        .exits(1)
        .says("400");
    assert!(!sandbox.path("data").exists());
}

#[test]
fn alter_changes_only_what_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.ok("create data a/b --partition-key /x --default-ttl 60 --throughput 400");
    sandbox.ok(
        r#"alter data a/b --throughput 20000 --indexing-policy {"excludedPaths":[{"path":"/*"}]}"#,
    );
    let listed = sandbox.ok("list data --json").value();
    assert_eq!(listed["definition"]["defaultTtl"], 60);
    assert_eq!(
        listed["definition"]["indexingPolicy"]["excludedPaths"][0]["path"],
        "/*"
    );
    assert_eq!(listed["physicalPartitions"].as_array().unwrap().len(), 2);
    sandbox.ok("alter data a/b --default-ttl off");
    assert!(
        sandbox
            .ok("list data")
            .stdout
            .contains("20000 RU/s  /x             none         off")
    );
    sandbox.run("alter data a/b").exits(2);
}

#[test]
fn a_database_can_share_its_throughput() {
    let sandbox = Sandbox::new();
    sandbox.ok("create data pool --throughput 400");
    sandbox.ok("create data pool/a --partition-key /x");
    sandbox.ok("alter data pool --throughput 500");
    assert_eq!(
        sandbox.ok("list data pool --json").value()["sharedThroughput"],
        json!({"manual": 500})
    );
}

#[test]
fn a_database_that_holds_containers_is_dropped_only_on_request() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok("create data farm/other --partition-key /x");
    sandbox.ok("drop data farm/other");
    sandbox.run("drop data farm/ --all").exits(2);
    sandbox
        .run("drop data farm")
        .exits(1)
        .says("holds 1 container;");
    sandbox.ok("drop data farm --all");
    assert_eq!(sandbox.ok("list data --json").stdout, "");
}

#[test]
fn a_copy_reports_what_the_new_keys_refuse_and_can_be_repeated() {
    let sandbox = Sandbox::with_sacks();
    let copy =
        "copy data farm/sacks mill/lots --partition-key /village --unique-key /lot --rejects left";
    sandbox
        .run(copy)
        .exits(1)
        .says("written: 2")
        .says("rejected: 1")
        .says("/lot");
    sandbox.run(copy).exits(1).says("written: 0");
    sandbox
        .ok("import data mill/rest left --partition-key /id")
        .says("written: 1");
    sandbox
        .ok("copy data farm/sacks farm/twin")
        .says("written: 3");
    sandbox.ok(r#"get data farm/twin rice --key ["east",1]"#);
}

#[test]
fn a_split_keeps_every_item() {
    let sandbox = Sandbox::with_sacks();
    assert_eq!(sandbox.ok("split data farm/sacks").values().len(), 2);
    sandbox
        .run("split data farm/sacks 99")
        .exits(1)
        .says("no physical partition 99");
    assert_eq!(
        sandbox.ok("export data farm/sacks").ids(),
        ["maize", "millet", "rice"]
    );
}

#[test]
fn a_copy_carries_scripts_and_prunes_on_request() {
    let sandbox = Sandbox::with_sacks();
    sandbox
        .pipe(
            "script put data farm/sacks udf twice -",
            "function twice(n) { return 2 * n }",
        )
        .exits(0);
    let copy = "copy data farm/sacks farm/twin";
    sandbox.ok(copy);
    assert_eq!(
        sandbox
            .ok("query data farm/twin 'SELECT VALUE udf.twice(2)'")
            .value(),
        4
    );
    sandbox.ok("delete data farm/sacks --key east --all");
    sandbox
        .ok(copy)
        .says("holds 2 items that the source does not have");
    sandbox.ok(&format!("{copy} --prune")).says("pruned: 2");
    assert_eq!(sandbox.ok("export data farm/twin").ids(), ["maize"]);
}

#[test]
fn an_object_under_the_missing_key_survives_export_import_and_salvage() {
    let sandbox = Sandbox::with_sacks();
    let key = r#"--key ["east",{}]"#;
    sandbox.ok(&format!(
        r#"put data farm/sacks {key} {{"id":"oats","village":"east","barn":{{"n":1}}}}"#
    ));
    let exported = sandbox.ok("export data farm/sacks").stdout;
    let import = "import new farm/sacks - --partition-key /village,/barn --upsert";
    sandbox
        .pipe(import, &exported)
        .exits(1)
        .says(r#"--object-as-missing would put it in partition ["east",{}]"#);
    let imported = sandbox
        .pipe(&format!("{import} --object-as-missing"), &exported)
        .exits(0);
    assert_eq!(imported.noted("lacking the partition key"), "1");
    sandbox
        .pipe(
            "cost - --partition-key /village,/barn --object-as-missing",
            &exported,
        )
        .exits(0)
        .prints("4 items");
    sandbox.ok("salvage new saved");
    let item = sandbox
        .ok(&format!("get saved farm/sacks oats {key}"))
        .value();
    assert_eq!(item["barn"]["n"], 1);
    for (condition, count) in [("NOT IS_DEFINED(c.barn)", 0), ("c.barn.n = 1", 1)] {
        let query = format!(
            "query saved farm/sacks 'SELECT VALUE COUNT(1) FROM c WHERE c.village = \"east\" AND {condition}'"
        );
        assert_eq!(sandbox.ok(&query).value(), count);
    }
}

#[test]
fn a_unique_key_is_added_unless_items_break_it() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok(r#"put data farm/sacks '{"id":"rye","village":"east","barn":1,"lot":"a"}'"#);
    let alter = "alter data farm/sacks --add-unique-key /lot --default-ttl 60 --rename bags";
    let before = sandbox.ok("list data --json").stdout;
    let refused = sandbox
        .run(alter)
        .exits(1)
        .says(r#"items "rice" and "rye""#);
    assert_eq!(refused.ids(), ["rye"]);
    assert_eq!(sandbox.ok("list data --json").stdout, before);

    sandbox.ok(r#"delete data farm/sacks rye --key '["east",1]'"#);
    sandbox.ok(alter);
    sandbox.ok("alter data farm/bags --add-sparse-unique-key /tag --throughput 400");
    sandbox
        .ok("list data")
        .prints("/lot /tag (sparse)")
        .prints("400 RU/s");
    let put = |lot| {
        format!(r#"put data farm/bags '{{"id":"rye","village":"east","barn":1,"lot":"{lot}"}}'"#)
    };
    sandbox.run(&put("a")).exits(1).says("\"rice\" holds it");
    sandbox.ok(&put("b"));
    sandbox.ok("verify data");
    sandbox.run("alter data farm --rename ranch").exits(2);
}

#[test]
fn a_copy_with_other_keys_takes_the_old_name() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok("copy data farm/sacks farm/spare --partition-key /lot --sparse-unique-key /tag");
    sandbox
        .run("alter data farm/spare --rename sacks")
        .exits(1)
        .says("already exists");
    sandbox.ok("alter data farm/sacks --swap farm/spare");
    assert_eq!(
        sandbox.ok("export data farm/sacks --key a").ids(),
        ["millet", "rice"]
    );
    assert_eq!(
        sandbox.ok("export data farm/spare --key west").ids(),
        ["maize"]
    );
}

#[test]
fn a_definition_may_come_from_az_or_from_a_template() {
    let sandbox = Sandbox::new();
    let key = json!({"paths": ["/barn"], "version": null});
    let shown = json!({"name": "sacks", "options": null, "resource": {
        "id": "sacks", "rid": "AA==", "ts": 1.0, "etag": "e", "createMode": null, "partitionKey": key,
        "defaultTtl": 60, "indexingPolicy": {"spatialIndexes": null}}});
    let kind = "Microsoft.DocumentDB/databaseAccounts/sqlDatabases";
    let resource = json!({"type": format!("{kind}/containers"), "properties": {
        "resource": {"id": "[parameters('name')]", "partitionKey": key, "defaultTtl": 60},
        "options": {"autoscaleSettings": {"maxThroughput": 4000}}}});
    let template = json!({"resources": [{"type": kind}, resource]});
    for (name, json) in [
        ("shown", &shown),
        ("resource", &resource),
        ("template", &template),
    ] {
        sandbox.write("definition.json", json.to_string());
        sandbox.ok(&format!(
            "create data farm/{name} --definition definition.json"
        ));
    }
    sandbox.write(
        "two.json",
        json!({"resources": [resource, resource]}).to_string(),
    );
    let ambiguous = sandbox.run("create data farm/two --definition two.json");
    ambiguous.exits(1).says("2 containers");

    let store = lumbung::Store::open(sandbox.path("data")).unwrap();
    let autoscale = Some(lumbung::Throughput::Autoscale(4000));
    for (name, throughput) in [
        ("shown", None),
        ("resource", autoscale),
        ("template", autoscale),
    ] {
        let definition = store.container("farm", name).unwrap().definition();
        assert_eq!(definition.partition_key, ["/barn"]);
        assert_eq!(definition.default_ttl, lumbung::DefaultTtl::Seconds(60));
        assert_eq!(definition.throughput, throughput);
    }
}

#[test]
fn search_is_added_to_a_container_with_items() {
    let sandbox = Sandbox::with_sacks();
    sandbox.ok(r#"alter data farm/sacks
        --vector-embedding-policy {"vectorEmbeddings":[{"path":"/v","dimensions":2}]}
        --full-text-policy {"fullTextPaths":[{"path":"/lot"}]}
        --indexing-policy {"vectorIndexes":[{"path":"/v","type":"flat"}],"fullTextIndexes":[{"path":"/lot"}]}"#);
    sandbox.ok(r#"put data farm/sacks {"id":"oats","lot":"golden","v":[1,2]}"#);
    for (order, index) in [
        ("VectorDistance(c.v, [1, 1])", "/v"),
        (r#"RANK FullTextScore(c.lot, "golden")"#, "/lot"),
    ] {
        let query = format!("'SELECT TOP 1 * FROM c ORDER BY {order}' --explain");
        let ran = sandbox.ok(&format!("query data farm/sacks {query}"));
        assert_eq!(ran.ids(), ["oats"]);
        assert!(ran.noted("indexes").contains(index), "{ran:?}");
    }
}
