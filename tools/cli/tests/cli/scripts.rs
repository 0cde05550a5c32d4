use serde_json::json;

use crate::sandbox::Sandbox;

const KEY: &str = r#"--key '["east",1]'"#;

#[test]
fn a_procedure_is_stored_run_and_deleted() {
    let sandbox = Sandbox::with_sacks();
    let source = "function (id) {\n\tconsole.log('adding');\n\t__.createDocument(__.getSelfLink(), {id, village: 'east', barn: 1}, (e, item) => { if (e) throw e; __.response.setBody(item); });\n}\n";
    sandbox
        .pipe("script put data farm/sacks procedure add -", source)
        .exits(0);
    assert_eq!(
        sandbox
            .ok("script get data farm/sacks procedure add")
            .stdout,
        source
    );
    assert_eq!(
        sandbox.ok("script list data farm/sacks").value()["kind"],
        "procedure"
    );

    sandbox
        .run(&format!("script run data farm/sacks add {KEY} -"))
        .exits(1)
        .says("arguments are empty");
    let run = format!(r#"script run data farm/sacks add {KEY} ["oats"]"#);
    let made = sandbox
        .ok(&run)
        .says("log: adding")
        .says("charge: ")
        .value();
    assert_eq!(
        sandbox
            .ok(&format!("get data farm/sacks oats {KEY}"))
            .value(),
        made
    );
    sandbox.run(&run).exits(1).says("already exists");
    sandbox.ok("script delete data farm/sacks procedure add");
    sandbox.run(&run).exits(1).says("no stored procedure");
}

#[test]
fn writes_name_triggers_and_queries_call_functions() {
    let sandbox = Sandbox::with_sacks();
    let stamp = "() => __.request.setBody({...__.request.getBody(), kg: 7})";
    sandbox
        .pipe("script put data farm/sacks trigger stamp -", stamp)
        .exits(2);
    sandbox
        .pipe("script put data farm/sacks udf stamp - --type pre", stamp)
        .exits(2);
    sandbox
        .pipe("script put data farm/sacks udf half -", "kg => kg /")
        .exits(1)
        .says("does not compile");
    sandbox
        .pipe("script put data farm/sacks udf half -", "kg => kg / 2")
        .exits(0);
    sandbox
        .pipe(
            "script put data farm/sacks trigger stamp - --type pre --operation upsert",
            stamp,
        )
        .exits(0);

    sandbox
        .ok(r#"put data farm/sacks {"id":"oats","village":"east","barn":1} --pre-trigger stamp"#);
    let halves = sandbox
        .ok(r#"query data farm/sacks 'SELECT VALUE udf.half(c.kg) FROM c WHERE c.id = "oats"'"#);
    assert_eq!(halves.value(), json!(3.5));
    sandbox
        .run(&format!(
            "delete data farm/sacks oats {KEY} --pre-trigger stamp"
        ))
        .exits(1)
        .says("cannot be a pre-trigger for delete");
}
