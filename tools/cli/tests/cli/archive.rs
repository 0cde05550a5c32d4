//! The continuous backup, in a folder. `engine/cluster/trials/run` tries real services.

use jiff::Timestamp;
use serde_json::json;

use crate::client::{KEY, Request};
use crate::sandbox::{SACKS, Sandbox};
use crate::serve::{create, with_bags};
use crate::serving::{SERVE, Serving};

fn url(sandbox: &Sandbox) -> String {
    format!("'file://{}'", sandbox.path("bucket").display())
}

fn serve(sandbox: &Sandbox) -> Serving {
    let line = format!("{SERVE} --backup-to {} --retain 2d", url(sandbox));
    Serving::start(sandbox.command(&line).env("LUMBUNG_KEY", KEY))
}

#[test]
fn a_dropped_container_comes_back_from_the_moment_before() {
    let sandbox = with_bags();
    let (url, serving) = (url(&sandbox), serve(&sandbox));
    let rice = create(serving.address, "rice").gets(201).json();
    let before = Timestamp::now();
    Request::new(serving.address, "DELETE /dbs/farm/colls/bags").gets(204);
    let metrics = Request::new(serving.address, "GET /metrics").gets(200).text;
    assert!(metrics.contains("\nlumbung_backup_gaps_total 0\n"));
    serving.terminate().exits(0);

    (sandbox.ok(&format!("restore {url} then --at {before}")))
        .prints(&format!("restored: as of {before:.6}"));
    let restored = sandbox.ok("get then farm/bags rice --key rice");
    assert_eq!(restored.value(), rice);
    sandbox.ok(&format!("restore {url} last"));
    sandbox.run("export last farm/bags").exits(1);
    (sandbox.run(&format!(
        "serve then --listen 127.0.0.1:0 --backup-to {url}"
    )))
    .exits(1)
    .says("the backup of another store");
}

#[test]
fn a_write_without_the_backup_makes_a_gap_and_damage_is_named() {
    let sandbox = with_bags();
    let url = url(&sandbox);
    serve(&sandbox).terminate().exits(0);
    (sandbox.pipe("import data farm/bags -", r#"{"id": "rice"}"#)).exits(0);
    let in_gap = Timestamp::now();
    serve(&sandbox).terminate().exits(0).says("a gap");

    let history = sandbox.ok(&format!("restore {url} --list --json")).values();
    let states = Vec::from_iter(history.iter().map(|time| &time["restorable"]));
    assert_eq!(json!(states), json!([true, false, true]));
    (sandbox.run(&format!("restore {url} then --at {in_gap}")))
        .exits(1)
        .says("in a gap")
        .says(history[1]["until"].as_str().unwrap());
    sandbox.ok(&format!("restore {url} then"));
    assert_eq!(sandbox.ok("export then farm/bags").ids(), ["rice"]);

    sandbox.ok(&format!("verify {url}")).prints("1 table");
    // A URL has slashes on Windows too.
    let table = &sandbox.files("bucket/tables", "")[0].replace('\\', "/");
    sandbox.damage(table, 9);
    sandbox.run(&format!("verify {url}")).exits(1).prints(table);
}

#[test]
fn a_wrong_call_makes_nothing() {
    let sandbox = Sandbox::new();
    let url = url(&sandbox);
    (sandbox.run(&format!("{SERVE} --backup-to {url} --retain 5m")))
        .exits(2)
        .says("an hour or more");
    sandbox.run("restore monday data --at 5").exits(2);
    (sandbox.run(&format!("restore {url} data")))
        .exits(1)
        .says("there is no backup at");
    assert_eq!(sandbox.files("", ""), [""; 0]);
}

#[test]
fn a_restored_cluster_a_nodes_cache_or_a_bucket_is_not_taken_for_a_store() {
    let sandbox = Sandbox::new();
    let url = url(&sandbox);
    sandbox.ok(&format!("cluster init {url} --shards 2"));
    sandbox.ok(&format!("restore {url} then"));
    std::fs::create_dir_all(sandbox.path("cache/shard-0-00000000000000ab")).unwrap();
    for (dir, cause) in [
        ("then", "each shard"),
        ("cache", "--cluster"),
        ("cache/shard-0-00000000000000ab", "--cluster"),
        ("bucket", "take it as file://"),
    ] {
        for command in [
            format!("list {dir}"),
            format!("query {dir} farm/sacks 'SELECT * FROM c'"),
            format!("verify {dir}"),
            format!("restore {dir} new"),
            format!("salvage {dir} new"),
            format!("serve {dir} --listen 127.0.0.1:0"),
            format!("create {dir} farm/sacks --partition-key /id"),
            format!("cluster init {url} --from {dir}"),
        ] {
            sandbox.run(&command).exits(1).says(cause);
        }
        assert!(!sandbox.path(dir).join("MANIFEST").exists());
    }
    std::fs::create_dir_all(sandbox.path("own/shard-0-exports")).unwrap();
    sandbox.ok("create own farm/sacks --partition-key /id");
}

#[test]
fn a_cluster_has_each_moment_up_to_the_present_and_none_after() {
    let sandbox = Sandbox::new();
    let url = url(&sandbox);
    sandbox.ok(&format!("cluster init {url} --shards 2"));
    (sandbox.run(&format!("restore {url} then --at 2200-01-01T00:00:00Z")))
        .exits(1)
        .says("in the future");
    assert!(!sandbox.path("then").exists());
    sandbox.ok(&format!("restore {url} then --at {}", Timestamp::now()));
}

#[test]
fn a_container_is_copied_back_with_its_settings() {
    let sandbox = Sandbox::new();
    let settings = "--partition-key /village,/barn --unique-key /lot --sparse-unique-key /tag \
                    --default-ttl 900 --feed-retention 5 --autoscale 4000";
    (sandbox.pipe(&format!("import data farm/sacks - {settings}"), SACKS)).exits(0);
    sandbox.ok("backup data earlier");
    sandbox.ok("drop data farm/sacks --yes");

    let list = |dir| sandbox.ok(&format!("list {dir} farm/sacks --json"));
    sandbox.write("sacks.json", list("earlier").stdout);
    let items = sandbox.ok("export earlier farm/sacks").stdout;
    (sandbox.pipe("import data farm/sacks - --upsert", &items))
        .exits(1)
        .says("--definition");
    // The second time the container is there, as it is after an overwrite.
    for _ in 0..2 {
        let line = "import data farm/sacks - --definition sacks.json --upsert";
        sandbox.pipe(line, &items).exits(0).says("written: 3");
    }
    let [old, new] = ["earlier", "data"].map(|dir| {
        let mut listed = list(dir).value();
        let definition = listed["definition"].as_object_mut().unwrap();
        definition.retain(|name, _| !name.starts_with('_'));
        json!([listed["definition"], listed["throughput"]])
    });
    assert_eq!(old, new);
}
