use lumbung_script::{Error, LOG_BYTES_MAX, check_syntax, run_procedure};
use serde_json::json;

use crate::host::{Memory, exception, run};

#[test]
fn endless_loops_run_out_of_time() {
    for statements in [
        "for (;;);",
        "for (;;) try { for (;;); } catch (e) {} finally { continue; }",
        "for (;;) try { /(a+)+$/.test('a'.repeat(60) + 'b'); } catch (e) {}",
        "for (;;) new Promise(() => { for (;;); });",
        "(async () => { for (;;) try { await 1; } catch (e) {} })();",
        "(function f() { Promise.resolve().then(f, f); })();",
        "(function f() { try { f(); } finally { f(); } })();",
        "var text = 'a'.repeat(1e6); for (;;) text.indexOf('b');",
        "for (;;) 'a'.repeat(1e6);",
        "var list = new Array(1e5).fill(1); for (;;) list.indexOf(2);",
        "reply({ toJSON() { for (;;); } });",
        "throw { toJSON() { for (;;); } };",
    ] {
        let mut host = Memory::new();
        host.ticks_left.set(20);
        assert_eq!(host.run(statements), Err(Error::TimeLimit), "{statements}");
    }
}

/// Each is one step of the interpreter that would take many minutes.
#[test]
fn no_built_in_outruns_the_time() {
    for statements in [
        "'a'.repeat(2e6).indexOf('a'.repeat(1e6) + 'b');",
        "var looks = 0; [].reverse.call({ get length() { return looks++ && 2 ** 50; } });",
    ] {
        let mut host = Memory::new();
        host.ticks_left.set(40);
        let statements = format!("{statements} for (;;);");
        assert_eq!(host.run(&statements), Err(Error::TimeLimit), "{statements}");
    }
}

#[test]
fn memory_bombs_meet_the_heap_limit() {
    for statements in [
        "var all = []; for (;;) all.push(new ArrayBuffer(1e6));",
        "var all = [new ArrayBuffer(125e6)]; for (;;) try { all = { all }; } catch (e) {}",
        "var all = [new ArrayBuffer(125e6)]; for (;;) try { all.push(JSON.parse('[{},{}]')); } catch (e) {}",
        "try { new ArrayBuffer(1e9); } catch (e) {}",
        "var text = 'a'; for (;;) text += text;",
        "new Array(4e9).join('');",
        "[].concat(new Array(4e9));",
    ] {
        assert_eq!(run(statements), Err(Error::HeapLimit), "{statements}");
    }
}

#[test]
fn freed_memory_does_not_count() {
    assert_eq!(
        run("for (var i = 0; i < 300; i++) new ArrayBuffer(1e6); reply(i)"),
        Ok(json!(300))
    );
}

#[test]
fn deep_recursion_meets_the_stack_limit_on_a_small_thread() {
    let on_small_thread = std::thread::Builder::new().stack_size(2 << 20).spawn(|| {
        for statements in [
            "(function f() { f(); })();",
            "(function f() { [1].map(f); })();",
            "(async function f() { await f(); })();",
            "JSON.parse('['.repeat(1e5));",
            "var deep = []; for (var i = 0; i < 5e4; i++) deep = [deep]; reply(deep);",
        ] {
            assert_eq!(run(statements), Err(Error::StackLimit), "{statements}");
        }
        let nested = format!("function () {{ {} }}", "[".repeat(100_000));
        assert_eq!(check_syntax(&nested), Err(Error::StackLimit));
    });
    on_small_thread.unwrap().join().unwrap();
}

#[test]
fn a_script_can_recurse_through_the_deepest_item() {
    assert_eq!(
        run("reply((function f(n) { return n && 1 + f(n - 1); })(128))"),
        Ok(json!(128))
    );
}

#[test]
fn abort_is_final_even_when_caught() {
    let mut host = Memory::new();
    let result = host.run(
        "try { getContext().abort(new Error(412, 'no funds')); } catch (e) {}
        try { __.createDocument(link, {}); } catch (e) {}",
    );
    let Err(Error::Aborted(thrown)) = result else {
        panic!("{result:?}")
    };
    assert_eq!(
        (thrown.message.as_str(), thrown.number),
        ("Error: no funds", Some(412))
    );
    assert!(host.items.is_empty());
}

#[test]
fn a_response_past_the_limit_is_refused() {
    assert_eq!(run("reply('x'.repeat(5e6))"), Err(Error::ResponseLimit));
    assert_eq!(run("reply('é'.repeat(3e6))"), Err(Error::ResponseLimit));
    assert_eq!(
        run("var all = []; reply(all); all.push('x'.repeat(5e6))"),
        Err(Error::ResponseLimit)
    );
    assert_eq!(
        run("try { reply('x'.repeat(5e6)); } catch (e) { reply(e.number); }"),
        Ok(json!(413))
    );
}

#[test]
fn a_long_log_is_cut_between_characters() {
    let source = "function () { for (var i = 0; i < 100; i++) console.log('€'.repeat(100)); }";
    let log = run_procedure(&mut Memory::new(), source, "").unwrap().log;
    assert_eq!(log, "€".repeat(LOG_BYTES_MAX / 3));
}

#[test]
fn there_are_no_modules_and_no_system() {
    for name in ["os", "qjs:std", "./calls.js", "calls.js"] {
        let message = exception(run(&format!("import('{name}')"))).message;
        assert_eq!(message, "ReferenceError: scripts cannot import modules");
    }
    let present = "reply(['require', 'std', 'os', 'fetch', 'setTimeout', 'native'].filter(name => name in globalThis))";
    assert_eq!(run(present), Ok(json!([])));
}

#[test]
fn runs_share_no_state() {
    run("globalThis.left = Object.prototype.over = 1").unwrap();
    assert_eq!(
        run("reply(typeof left + typeof {}.over)"),
        Ok(json!("undefinedundefined"))
    );
}

#[test]
#[should_panic(expected = "panic")]
fn a_script_cannot_swallow_the_hosts_panic() {
    _ = run("try { __.queryDocuments(link, 'panic', () => {}); } catch (e) {}");
}
