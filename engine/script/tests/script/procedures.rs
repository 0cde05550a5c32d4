use lumbung_script::{Error, Output, run_procedure};
use serde_json::json;

use crate::host::{Memory, exception, run};

fn output(source: &str, arguments: &str) -> Result<Output, Error> {
    run_procedure(&mut Memory::new(), source, arguments)
}

#[test]
fn arguments_are_an_array_or_one_value() {
    let echo = "function (...all) { __.response.setBody(all); }";
    for (arguments, body) in [
        ("", "[]"),
        ("[[1],\"é\",null]", "[[1],\"é\",null]"),
        (r#"{"a":1}"#, r#"[{"a":1}]"#),
    ] {
        assert_eq!(output(echo, arguments).unwrap().body.unwrap(), body);
    }
    assert!(matches!(output(echo, "[1,"), Err(Error::Input(_))));
}

#[test]
fn the_body_is_set_read_and_appended_to() {
    assert_eq!(output("function () { return 1; }", "").unwrap().body, None);
    assert_eq!(
        run("reply(1); reply(getContext().getResponse().getBody() + 1)"),
        Ok(json!(2))
    );
    assert_eq!(
        run("for (var i = 0; i < 4; i++) __.response.appendValue('Body', i)"),
        Ok(json!("0123"))
    );
    assert_eq!(
        exception(run("__.response.setValue('other', 1)")).number,
        Some(400)
    );
}

#[test]
fn the_log_fills_in_its_marks() {
    let source = "function () { console.log('%s is %s%%.', 'x', 1); console.log(2, 3); }";
    assert_eq!(output(source, "").unwrap().log, "x is 1%.2 3");
}

#[test]
fn items_are_written_and_read_by_either_link() {
    let mut host = Memory::new();
    let body = host.run(
        "__.createDocument(link, { id: 'a', n: 1 }, function (error, a) {
            a.n++;
            __.replaceDocument(a._self, a, { etag: a._etag });
            __.upsertDocument(__.getAltLink(), '{\"id\":\"b\"}');
            __.deleteDocument(__.getAltLink() + '/docs/b');
            __.readDocument(__.getAltLink() + '/docs/a', {}, (error, a) => reply(a.n));
        });",
    );
    assert_eq!(body, Ok(json!(2)));
    assert_eq!(host.items.keys().collect::<Vec<_>>(), ["a"]);
}

#[test]
fn a_missing_id_is_generated_without_touching_the_scripts_object() {
    let body = run(
        "var item = {}; __.createDocument(link, item, (error, made) => reply([item, made.id]))",
    );
    assert_eq!(body, Ok(json!([{}, "generated0"])));
    let disabled = run("__.createDocument(link, {}, { disableAutomaticIdGeneration: true })");
    assert_eq!(exception(disabled).number, Some(400));
}

#[test]
fn a_failed_call_goes_to_its_callback_or_else_ends_the_run() {
    let mut host = Memory::with([json!({"id": "a"})]);
    let numbers = host.run(
        "var seen = [], note = (error) => seen.push(error.number), docs = __.getAltLink() + '/docs/';
        __.createDocument(link, { id: 'a' }, note);
        __.readDocument(docs + 'b', note);
        __.upsertDocument(link, { id: 'a' }, { etag: 'stale' }, note);
        __.replaceDocument(docs + 'a', { id: 'a' }, { etag: 'stale' }, note);
        __.deleteDocument(docs + 'a', { etag: 'stale' }, note);
        reply(seen);",
    );
    assert_eq!(numbers, Ok(json!([409, 404, 412, 412, 412])));
    let unheard = host.run("try { __.createDocument(link, { id: 'a' }); } catch (error) {}");
    assert_eq!(exception(unheard).number, Some(409));
}

#[test]
fn a_read_with_the_current_etag_is_not_modified() {
    let read = "__.readDocument(link + 'docs/ra', { ifNoneMatch: '1' }, (...all) => reply(all))";
    assert_eq!(
        Memory::with([json!({"id": "a"})]).run(read),
        Ok(json!([null, null, {"notModified": true}]))
    );
}

#[test]
fn wrong_calls_throw_at_once() {
    for call in [
        "createDocument('dbs/shop/colls/other', {})",
        "readDocument('dbs/shop/colls/orders2/docs/a')",
        "readDocument(link + 'docs/a/attachments/b')",
        "deleteDocument(undefined)",
        "createDocument(link, 7)",
        "createDocument(link, {}, 'options')",
        "readDocuments(link, { pageSize: -2 })",
        "queryDocuments(link, {})",
        "readAttachments(link)",
    ] {
        assert_eq!(
            run(&format!(
                "try {{ __.{call}; }} catch (e) {{ reply(e.number); }}"
            )),
            Ok(json!(400)),
            "{call}"
        );
    }
}

#[test]
fn a_query_passes_on_its_parameters_and_paging() {
    let body = run(
        "var query = { query: 'Q', parameters: [{ name: '@a', value: 1 }] };
        __.queryDocuments(link, query, { pageSize: 7, continuation: 't' }, (error, ...rest) => reply(rest))",
    );
    assert_eq!(
        body,
        Ok(json!([["Q", [{"name": "@a", "value": 1}], 7], {"continuation": "after t"}]))
    );
    assert_eq!(
        run("__.queryDocuments(link, 'Q', (error, feed) => reply(feed))"),
        Ok(json!(["Q", [], 100]))
    );
}

#[test]
fn callbacks_run_in_order_after_their_caller_with_promise_jobs_between() {
    let order = run("var seen = []; reply(seen);
        __.readDocuments(link, () => { seen.push(2); Promise.resolve().then(() => seen.push(3)); });
        __.readDocuments(link, () => seen.push(4));
        seen.push(1);");
    assert_eq!(order, Ok(json!([1, 2, 3, 4])));
}

#[test]
fn a_long_chain_of_callbacks_does_not_grow_the_stack() {
    let chain = "(function next(n) { n < 5000 ? __.readDocuments(link, () => next(n + 1)) : reply(n); })(0)";
    assert_eq!(run(chain), Ok(json!(5000)));
}

#[test]
fn a_bulk_import_stops_when_refused_and_reports_what_it_wrote() {
    let import = "(function next(n) {
        if (!__.createDocument(link, { id: 'i' + n }, () => next(n + 1))) reply(n);
    })(0)";
    let (mut short_of_bytes, short_of_time) = (Memory::new(), Memory::new());
    short_of_bytes.write_bytes = 500;
    short_of_time.ticks_left.set(2000);
    for mut host in [short_of_bytes, short_of_time] {
        assert_eq!(host.run(import), Ok(json!(host.items.len())));
        assert!(host.items.len() > 20);
    }
}

#[test]
fn no_call_is_accepted_after_a_refusal() {
    let mut host = Memory::new();
    host.write_bytes = 20;
    let calls = "reply([__.createDocument(link, { id: 'x'.repeat(20) }), __.createDocument(link, { id: 'a' })])";
    assert_eq!(host.run(calls), Ok(json!([false, false])));
    assert!(host.items.is_empty());
}

#[test]
fn async_functions_are_awaited() {
    let source = "async function () {
        const made = await new Promise((resolve) => __.createDocument(__.getSelfLink(), {}, (e, item) => resolve(item)));
        try { await Promise.reject(1); } catch (error) { __.response.setBody(made.id); }
    }";
    assert_eq!(output(source, "").unwrap().body.unwrap(), "\"generated0\"");
    assert_eq!(
        output("async function () { await new Promise(() => {}); }", ""),
        Err(Error::Unsettled)
    );
}

#[test]
fn the_first_unhandled_rejection_fails_the_run() {
    assert_eq!(
        exception(run("Promise.reject('first'); Promise.reject('second')")).message,
        "first"
    );
    assert_eq!(
        exception(output("async function () { await 1; throw 'late'; }", "")).message,
        "late"
    );
    let handled_later = "var p = Promise.reject(1); __.readDocuments(link, () => p.catch(reply))";
    assert_eq!(run(handled_later), Ok(json!(1)));
}

#[test]
fn an_exception_keeps_its_message_number_and_line() {
    let thrown = exception(output(
        "// note\nfunction () {\n throw new Error(ErrorCodes.Conflict, 'taken');\n}",
        "",
    ));
    assert_eq!(
        (thrown.message.as_str(), thrown.number, thrown.line),
        ("Error: taken", Some(409), Some(3))
    );
    assert_eq!(exception(run("throw { a: 1 }")).message, r#"{"a":1}"#);
    assert!(
        exception(run("throw { get a() { throw 1; } }"))
            .message
            .contains("cannot be shown")
    );
    let subclass = "class Mine extends Error {} reply([new Mine('m') instanceof Mine, new TypeError() instanceof Error])";
    assert_eq!(run(subclass), Ok(json!([true, true])));
}

#[test]
fn numbers_pass_through_doubles_unless_the_item_stays_text() {
    let mut host = Memory::new();
    host.run(
        r#"__.createDocument(link, '{"id":"a","n":9007199254740993}', (e, a) => __.createDocument(link, { id: 'b', n: a.n }))"#,
    )
    .unwrap();
    assert_eq!(host.items["a"]["n"], 9_007_199_254_740_993_u64);
    assert_eq!(host.items["b"]["n"], 9_007_199_254_740_992_u64);
}
