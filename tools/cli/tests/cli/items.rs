use crate::sandbox::Sandbox;

const RICE: &str = r#"data farm/sacks rice --key ["east",1]"#;

#[test]
fn an_item_is_put_read_patched_and_deleted_with_its_charges() {
    let sandbox = Sandbox::with_sacks();
    sandbox
        .ok(r#"put data farm/sacks {"id":"rice","village":"east","barn":1,"kg":4}"#)
        .says("charge: ");
    let read = sandbox.ok(&format!("get {RICE}")).says("charge: 1.00 RU");
    assert_eq!(read.value()["kg"], 4);
    let patched = sandbox.ok(&format!(
        r#"patch {RICE} [{{"op":"incr","path":"/kg","value":2}}]"#
    ));
    assert_eq!(patched.value()["kg"], 6);
    sandbox.ok(&format!("delete {RICE}"));
    sandbox
        .run(&format!("get {RICE}"))
        .exits(1)
        .says("charge: 1.00 RU");
    sandbox.run(&format!("delete {RICE}")).exits(1);
}

#[test]
fn put_gives_an_item_its_id_and_checks_the_id_and_key() {
    let (sandbox, put) = (Sandbox::with_sacks(), format!("put {RICE}"));
    assert_eq!(
        sandbox
            .pipe(&put, r#"{"village":"east","barn":1}"#)
            .exits(0)
            .ids(),
        ["rice"]
    );
    sandbox
        .pipe(&put, r#"{"id":"rye","village":"east","barn":1}"#)
        .exits(1)
        .says("not \"rice\"");
    sandbox
        .pipe(&put, r#"{"village":"west","barn":1}"#)
        .exits(1)
        .says("partition key");
    sandbox.write("item.json", "\u{FEFF}{\"id\": \"rye\"}\r\n");
    assert_eq!(
        sandbox.ok("put data farm/sacks item.json --create").ids(),
        ["rye"]
    );
    sandbox
        .run("put data farm/sacks item.json --create")
        .exits(1);
}

#[test]
fn conditions_guard_writes() {
    let (sandbox, item) = (Sandbox::with_sacks(), r#"{"village":"east","barn":1}"#);
    let etag = sandbox.ok(&format!("get {RICE}")).value()["_etag"].clone();
    let if_match = format!("--if-match {}", etag.as_str().unwrap().trim_matches('"'));
    sandbox
        .pipe(&format!("put {RICE} {if_match}"), item)
        .exits(0);
    sandbox.run(&format!("delete {RICE} {if_match}")).exits(1);
    let patch = r#"[{"op":"set","path":"/kg","value":1}]"#;
    sandbox
        .pipe(
            &format!("patch {RICE} --only-if 'FROM c WHERE c.barn = 2'"),
            patch,
        )
        .exits(1);
    sandbox.ok(&format!("delete {RICE}"));
    sandbox
        .pipe(&format!("put {RICE} {if_match}"), item)
        .exits(1);
}

#[test]
fn a_prefix_is_exported_and_deleted_only_on_request() {
    let sandbox = Sandbox::with_sacks();
    assert_eq!(
        sandbox.ok("export data farm/sacks --key east").ids(),
        ["millet", "rice"]
    );
    sandbox.run("delete data farm/sacks --key east").exits(2);
    sandbox
        .ok("delete data farm/sacks --key east --all")
        .says("deleted: 2");
    assert_eq!(sandbox.ok("export data farm/sacks").ids(), ["maize"]);
}

#[test]
fn a_number_given_as_plain_text_gets_a_hint() {
    let sandbox = Sandbox::new();
    sandbox
        .pipe(
            "import data a/b - --partition-key /n",
            r#"{"id":"1","n":-7}"#,
        )
        .exits(0);
    sandbox
        .run("get data a/b 1 --key -7")
        .exits(1)
        .says("--key '[-7]'");
    sandbox.ok("export data a/b --key -7").says("--key '[-7]'");
    sandbox.ok("get data a/b 1 --key [-7]");
}
