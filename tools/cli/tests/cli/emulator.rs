//! What users of Microsoft's emulator expect of `serve`.

use std::fs;

use serde_json::json;

use crate::client::{KEY, Request};
use crate::sandbox::{Ran, Sandbox};
use crate::serving::{SERVE, Serving};

const SACKS: &str = "seed/farm/sacks";

fn serve(sandbox: &Sandbox, flags: &str) -> Serving {
    Serving::start(
        sandbox
            .command(&format!("{SERVE} {flags}"))
            .env("LUMBUNG_KEY", KEY),
    )
}

fn with_seed() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path(SACKS)).unwrap();
    let resource = json!({"id": "ignored", "partitionKey": {"paths": ["/id"]}});
    let definition = json!({"resource": resource, "options": {"throughput": 400}});
    sandbox.write(&format!("{SACKS}/container.json"), definition.to_string());
    sandbox.write(&format!("{SACKS}/1.json"), r#"[{"id": "rice"}, {"id": 7}]"#);
    sandbox.write(&format!("{SACKS}/2.jsonl"), r#"{"id": "oats"}"#);
    sandbox.write(&format!("{SACKS}/.DS_Store"), [0]);
    for other in [
        "README.md",
        "farm/sacks/Thumbs.db",
        "farm/sacks/container.json.bak",
    ] {
        sandbox.write(&format!("seed/{other}"), "{}");
    }
    sandbox
}

fn fail_to_seed(sandbox: &Sandbox) -> Ran {
    sandbox.run(&format!("{SERVE} --seed seed")).exits(1)
}

#[test]
fn the_published_key_stays_on_loopback() {
    let sandbox = Sandbox::new();
    sandbox
        .run("serve data --emulator --listen 0.0.0.0:0")
        .exits(2)
        .says("--allow-remote");
    sandbox
        .run(&format!("{SERVE} --emulator --key {KEY}"))
        .exits(2);
    assert!(!sandbox.path("data").exists());
    let mut command = sandbox.command(&format!("{SERVE} --emulator"));
    let printed = Serving::start(command.env_remove("LUMBUNG_KEY"))
        .terminate()
        .stdout;
    assert!(printed.starts_with("AccountEndpoint=https://") && printed.contains("=C2y6yDjf5/R+"));
}

#[test]
fn a_seed_is_loaded_once() {
    let sandbox = with_seed();
    let first = serve(&sandbox, "--seed seed");
    Request::new(first.address, "GET /offers")
        .gets(200)
        .says(r#""offerThroughput":400"#);
    Request::new(first.address, "DELETE /dbs/farm/colls/sacks/docs/rice")
        .key("rice")
        .gets(204);
    first
        .terminate()
        .says("seeded farm/sacks with 3 items")
        .says("numeric ids made text: 1");
    serve(&sandbox, "--seed seed")
        .terminate()
        .says("not seeded again");
    assert_eq!(sandbox.ok("export data farm/sacks").ids(), ["7", "oats"]);
}

#[test]
fn a_seed_that_fails_leaves_no_container() {
    let sandbox = with_seed();
    sandbox.write("seed/farm/loose.json", "[]");
    fail_to_seed(&sandbox).says("loose.json is out of place");
    assert!(!sandbox.path("data").exists());
    fs::remove_file(sandbox.path("seed/farm/loose.json")).unwrap();

    sandbox.write(&format!("{SACKS}/3.json"), r#"{"id": "rice"}"#);
    fail_to_seed(&sandbox)
        .says("rejected 1 item of")
        .says("3.json");
    assert!(!sandbox.ok("list data").stdout.contains("farm/"));
    sandbox.write(&format!("{SACKS}/3.json"), r#"{"id": "rye"}"#);
    serve(&sandbox, "--seed seed")
        .terminate()
        .says("with 4 items");
}

#[test]
fn the_log_has_causes_and_no_data() {
    for (flags, logs_all) in [("", false), ("--log-requests", true)] {
        let sandbox = Sandbox::new();
        sandbox.ok("create data farm/sacks --partition-key /village --unique-key /phone");
        let serving = serve(&sandbox, flags);
        let create = |id| {
            let item = json!({"id": id, "village": "secret place", "phone": "secret number"});
            let feed = Request::new(serving.address, "POST /dbs/farm/colls/sacks/docs");
            feed.key("secret place").json(item)
        };
        create("a").gets(201);
        let post = |path| {
            Request::new(
                serving.address,
                &format!("POST /dbs/farm/colls/sacks/{path}"),
            )
        };
        for (kind, body) in [
            ("sprocs", "(a) => { throw a }"),
            ("udfs", "(a) => { throw a }"),
        ] {
            post(kind).json(json!({"id": "f", "body": body})).gets(201);
        }
        post("sprocs/f")
            .key("a")
            .json(json!(["secret"]))
            .gets(400)
            .says("secret");
        let query = post("docs")
            .key("secret place")
            .header("x-ms-documentdb-isquery", true);
        for text in ["SELECT VALUE udf.f(c.phone) FROM c", "SELECT secret FROM c"] {
            query
                .clone()
                .json(json!({"query": text}))
                .gets(400)
                .says("secret");
        }
        let batch = post("docs")
            .key("a")
            .header("x-ms-cosmos-is-batch-request", true);
        batch
            .json(json!([{"operationType": "Delete", "id": "secret"}]))
            .gets(207);
        create("b").gets(409).says("secret number");
        Request::new(serving.address, "GET /dbs/a\nb").gets(404);
        let log = serving
            .terminate()
            .says("409 create /dbs/farm/colls/sacks/docs: unique key");
        let log = log.says("207 batch").says(r"404 read /dbs/a\nb").stderr;
        assert_eq!(log.contains("201 create"), logs_all);
        assert!(!log.contains("secret") && !log.contains("sig="), "{log}");
    }
}

#[test]
fn a_log_that_nobody_reads_stalls_no_request() {
    let sandbox = Sandbox::new();
    let serving = serve(&sandbox, "");
    let refused = Request::new(serving.address, &format!("GET /dbs/{}", "a".repeat(500)));
    for _ in 0..300 {
        refused.clone().header("authorization", "").gets(401);
    }
}
