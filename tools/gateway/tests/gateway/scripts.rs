//! Stored procedures, triggers and user-defined functions.

use lumbung::{Script, TriggerOperation, TriggerType};
use serde_json::json;

use crate::server::*;

const PRE_TRIGGER: &str = "x-ms-documentdb-pre-trigger-include";

#[test]
fn each_kind_is_created_listed_replaced_and_deleted() {
    let server = Server::start();
    for (word, list) in [
        ("sprocs", "StoredProcedures"),
        ("triggers", "Triggers"),
        ("udfs", "UserDefinedFunctions"),
    ] {
        let feed = |verb| server.request(&format!("{verb} {SACKS}/{word}"));
        let script = |body| match word {
            "triggers" => {
                json!({"id": "s", "body": body, "triggerType": "Pre", "triggerOperation": "All"})
            }
            _ => json!({"id": "s", "body": body}),
        };
        feed("POST")
            .json(script("function ("))
            .gets(400)
            .says("does not compile");
        let made = feed("POST").json(script("() => 1")).gets(201).json();
        feed("POST").json(script("() => 1")).gets(409);
        assert_eq!(
            entries(&feed("GET").gets(200), list),
            std::slice::from_ref(&made)
        );

        let link = made["_self"].as_str().unwrap().trim_end_matches('/');
        let replace = server
            .request(&format!("PUT /{link}"))
            .json(script("() => 2"));
        let replace = replace.header("if-match", made["_etag"].as_str().unwrap());
        replace.gets(200);
        replace.gets(412);
        let by_name = |verb| server.request(&format!("{verb} {SACKS}/{word}/s"));
        assert_eq!(by_name("GET").gets(200).json()["body"], "() => 2");
        by_name("DELETE").gets(204);
        by_name("GET").gets(404);
    }
}

#[test]
fn a_procedure_answers_with_its_body_log_and_error_number() {
    let server = Server::start();
    let source = "function (n) { if (!n) throw new Error(409, 'none'); console.log('é\\n'); __.response.setBody({n}); }";
    server
        .sacks
        .create_script(Script::procedure("p", source))
        .unwrap();
    let execute = server.request(&format!("POST {SACKS}/sprocs/p"));
    execute.gets(400).says("PartitionKey");
    let execute = execute.key("east");
    execute.gets(400).has(SUB_STATUS, "409").says("none");
    let answer = (execute
        .json(json!([3]))
        .header("x-ms-documentdb-script-enable-logging", true)
        .gets(200))
    .has("x-ms-documentdb-script-log-results", "%C3%A9%0A")
    .has("x-ms-request-charge", "2");
    assert_eq!(answer.json(), json!({"n": 3}));
}

#[test]
fn the_queries_of_scripts_are_as_strict_as_a_client_s() {
    let server = Server::start();
    let source = "() => __.queryDocuments(__.getSelfLink(), 'SELECT * FROM c ORDER BY c.kg + 1')";
    let trigger = Script::trigger("t", TriggerType::Pre, TriggerOperation::All, source);
    for script in [Script::procedure("p", source), trigger] {
        server.sacks.create_script(script).unwrap();
    }
    server.sacks.run_procedure("east", "p", &()).unwrap();
    for request in [
        (server.request(&format!("POST {SACKS}/sprocs/p"))).key("east"),
        server.create("rice").header(PRE_TRIGGER, "t"),
    ] {
        request.gets(400).says("ORDER BY");
    }
}

#[test]
fn a_write_never_goes_ahead_without_a_trigger_that_it_names() {
    let server = Server::start();
    let source = "() => __.request.setBody({...__.request.getBody(), kg: 9})";
    let trigger = Script::trigger("t", TriggerType::Pre, TriggerOperation::All, source);
    server.sacks.create_script(trigger).unwrap();
    assert_eq!(
        server
            .create("rice")
            .header(PRE_TRIGGER, "t")
            .gets(201)
            .json()["kg"],
        9
    );
    for request in [
        server
            .item("PATCH", "rice")
            .json(json!({"operations": [{"op": "set", "path": "/kg", "value": 1}]})),
        (server
            .feed("POST")
            .key("east")
            .header("x-ms-cosmos-is-batch-request", true))
        .json(json!([{"operationType": "Delete", "id": "rice"}])),
        server
            .request(&format!("POST {SACKS}/operations/partitionkeydelete"))
            .key("east"),
    ] {
        request.header(PRE_TRIGGER, "t").gets(400).says("triggers");
    }
    server
        .item("DELETE", "rice")
        .header(PRE_TRIGGER, "t,missing")
        .gets(400);
    assert_eq!(server.item("GET", "rice").gets(200).json()["kg"], 9);
}

#[test]
fn a_pre_trigger_sees_the_stored_item_s_link_and_on_a_delete_all_of_it() {
    let server = Server::start();
    let link = server.create("rice").gets(201).json()["_self"].clone();
    let source = format!(
        "() => {{ const sack = __.request.getBody();
                  if (sack._self !== {link} || sack.kg !== 5) throw new Error('another sack');
                  __.request.setBody(sack) }}"
    );
    let trigger = Script::trigger("t", TriggerType::Pre, TriggerOperation::All, source);
    server.sacks.create_script(trigger).unwrap();
    let guarded = |verb| server.item(verb, "rice").header(PRE_TRIGGER, "t");
    let mut sack = crate::server::sack("rice");
    guarded("PUT").json(sack.clone()).gets(200);
    sack["_self"] = "stale".into();
    let replaced = guarded("PUT").json(sack).gets(200);
    assert_eq!(replaced.text.matches("_self").count(), 1);
    guarded("DELETE").gets(204);
    guarded("DELETE").gets(404);
}

#[test]
fn procedures_that_wait_for_one_key_leave_threads_for_others() {
    let server = Server::limited(|limits| limits.running_scripts_max = 2);
    server
        .sacks
        .create_script(Script::procedure("p", "() => {}"))
        .unwrap();
    let execute = |key| server.request(&format!("POST {SACKS}/sprocs/p")).key(key);
    std::thread::scope(|scope| {
        let while_east_is_locked = |_: &mut lumbung::Transaction<'_>| {
            for request in [(); 4].map(|()| execute("east")) {
                scope.spawn(move || request.gets(200));
            }
            server.await_metric("lumbung_scripts_in_flight 4");
            (0..10).for_each(|_| drop(execute("west").gets(200)));
            Ok::<_, lumbung::Error>(())
        };
        server
            .sacks
            .transaction("east", while_east_is_locked)
            .unwrap();
    });
}
