use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn a_query_takes_parameters_and_a_key() {
    let sandbox = Sandbox::with_sacks();
    let query = "query data farm/sacks 'SELECT * FROM c WHERE c.kg > @kg' --param @kg=4";
    assert_eq!(sandbox.ok(query).says("charge: ").ids(), ["maize", "rice"]);
    assert_eq!(sandbox.ok(&format!("{query} --key east")).ids(), ["rice"]);
    let exact = "query data farm/sacks 'SELECT VALUE c.kg FROM c WHERE c.kg = @kg' --param @kg=";
    let found = sandbox.ok(&format!("{exact}130626743949531341"));
    assert_eq!(found.value(), json!(130_626_743_949_531_341_u64));
    assert_eq!(sandbox.ok(&format!("{exact}130626743949531342")).stdout, "");
}

#[test]
fn explain_tells_the_indexes_and_the_items_read() {
    let query =
        r#"query data farm/sacks 'SELECT * FROM c WHERE c.lot = "a" AND c.kg * 2 > 9' --explain"#;
    let ran = Sandbox::with_sacks().ok(query);
    assert_eq!(ran.ids(), ["rice"]);
    let noted = ["indexes", "items read", "results"].map(|label| ran.noted(label));
    assert_eq!(noted, ["/lot", "2", "1"]);
    assert_eq!(ran.noted("dead rows skipped"), "0");
    assert!(ran.noted("physical partition ids").parse::<u32>().is_ok());
}

#[test]
fn mistakes_in_a_query_are_explained() {
    let sandbox = Sandbox::with_sacks();
    let run = |rest: &str| sandbox.run(&format!("query data farm/sacks {rest}"));
    run("'SELECT * FORM c'").exits(1).says("line 1, column");
    run("'SELECT VALUE @lot'").exits(1).says("@lot");
    run("'SELECT VALUE @lot' --param @lot=a")
        .exits(2)
        .says("needs quotes");
    run("'SELECT VALUE @lot' --param lot=1")
        .exits(2)
        .says("@NAME=JSON");
}

#[test]
fn the_items_of_a_query_are_patched_or_deleted() {
    let sandbox = Sandbox::with_sacks();
    let lot = r#"query data farm/sacks 'SELECT * FROM c WHERE c.lot = @lot' --param @lot="a""#;
    let patch = |path| format!(r#"{lot} --patch [{{"op":"incr","path":"{path}","value":1}}]"#);
    assert_eq!(sandbox.ok(&patch("/moves")).noted("patched"), "2");
    let moved = "query data farm/sacks 'SELECT * FROM c WHERE c.moves = 1'";
    assert_eq!(sandbox.ok(moved).ids(), ["millet", "rice"]);
    let refused = sandbox.run(&patch("/lot")).exits(1).says("stopped at item");
    assert_eq!(refused.noted("patched"), "0");

    assert_eq!(sandbox.ok(&format!("{lot} --delete")).noted("deleted"), "2");
    assert_eq!(sandbox.ok("export data farm/sacks").ids(), ["maize"]);
    sandbox
        .run("query data farm/sacks 'SELECT c.id FROM c' --delete")
        .exits(1)
        .says("SELECT *");
}

#[test]
fn a_query_may_begin_with_a_comment_or_come_from_a_file() {
    let sandbox = Sandbox::with_sacks();
    let sql = "-- The lightest.\r\nSELECT TOP 1 * FROM c ORDER BY c.kg";
    sandbox.write("lightest.sql", format!("\u{feff}{sql}"));
    for argument in [&format!("'{sql}'"), "--file lightest.sql"] {
        let ran = sandbox.ok(&format!("query data farm/sacks --explain {argument}"));
        assert_eq!(ran.ids(), ["millet"]);
    }
    sandbox.run("query data farm/sacks").exits(2);
    let misspelt = sandbox.run("query data farm/sacks --explian");
    misspelt.exits(2).says("no such flag");
}

/// On Windows that thread has only 1 MiB.
#[test]
fn the_deepest_item_and_query_fit_the_main_threads_stack() {
    let nested = |open: &str, inner: &str, close: &str, depth| {
        [&open.repeat(depth), inner, &close.repeat(depth)].concat()
    };
    let (sandbox, deep) = (Sandbox::new(), nested("[", "", "]", 127));
    let item = format!(r#"{{"id":"1","deep":{deep}}}"#);
    sandbox
        .pipe("import data farm/deep - --partition-key /id", item)
        .exits(0);
    sandbox.ok("verify data");
    for (open, close) in [
        ("(", ")"),
        ("ABS(", ")"),
        ("{a: ", "}"),
        ("(SELECT VALUE ", ")"),
    ] {
        let run = |depth| {
            let value = nested(open, "c.deep", close, depth);
            sandbox.run(&format!(
                "query data farm/deep 'SELECT VALUE {value} FROM c'"
            ))
        };
        // An overflow has another exit code than a refusal.
        let depths = Vec::from_iter(1..256);
        let deepest = depths.partition_point(|depth| match run(*depth) {
            ran if ran.code == 0 => true,
            ran => ran.exits(1).says("levels").code == 0,
        });
        assert!((10..255).contains(&deepest), "{open} {deepest}");
    }
}
