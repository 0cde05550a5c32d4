use serde_json::{Value, json};

use crate::host::{Memory, exception};

fn numbers(count: u32) -> Memory {
    Memory::with((0..count).map(|n| json!({"id": format!("{n:03}"), "n": n, "tags": [n, [n]]})))
}

fn chain(steps: &str) -> Value {
    numbers(3)
        .run(&format!(
            "__.chain().{steps}.value((error, feed) => reply(error ? error.message : feed))"
        ))
        .unwrap()
}

#[test]
fn steps_apply_in_order() {
    assert_eq!(
        chain("filter(x => x.n > 0).map(x => x.n * 2)"),
        json!([2, 4])
    );
    assert_eq!(chain("pluck('missing')"), json!([]));
    assert_eq!(chain("pluck('tags').flatten()"), json!([0, 0, 1, 1, 2, 2]));
    assert_eq!(
        chain("pluck('tags').flatten(true)"),
        json!([0, [0], 1, [1], 2, [2]])
    );
    assert_eq!(
        chain("unwind(x => x.tags, (x, tag) => x.id + tag).filter(x => x < '001')"),
        json!(["0000", "0000"])
    );
    assert_eq!(
        chain("sortByDescending(x => x.n).pluck('n')"),
        json!([2, 1, 0])
    );
    assert_eq!(
        chain("sortBy(x => ['a', 5, null][x.n]).pluck('n')"),
        json!([2, 1, 0])
    );
    assert_eq!(
        chain("map(() => { throw new Error('mine'); })"),
        json!("mine")
    );
}

#[test]
fn a_filter_finds_an_item_far_past_the_first_hundred() {
    let find =
        "__.filter(x => x.n === 240, (error, feed, options) => reply([feed[0].id, options]))";
    assert_eq!(numbers(250).run(find), Ok(json!(["240", {}])));
}

#[test]
fn without_a_callback_the_result_goes_to_the_response() {
    assert_eq!(
        numbers(2).run("if (!__.pluck('n').isAccepted) throw 1"),
        Ok(json!("[0,1]"))
    );
}

#[test]
fn paging_misses_nothing_when_each_page_is_deleted() {
    for (sort, expected) in [
        ("", [1, 3, 5, 7, 9]),
        (".sortBy(x => x.n % 3)", [3, 9, 1, 7, 5]),
    ] {
        let seen = numbers(10).run(&format!(
            "var seen = []; reply(seen);
            (function next(continuation) {{
                __.chain().filter(x => x.n % 2){sort}.value({{ pageSize: 2, continuation }}, (error, feed, options) => {{
                    if (error || feed.length > 2) throw error;
                    for (const item of feed) {{ seen.push(item.n); __.deleteDocument(item._self); }}
                    if (options.continuation) next(options.continuation);
                }});
            }})();"
        ));
        assert_eq!(seen, Ok(json!(expected)));
    }
}

#[test]
fn wrong_chains_are_refused() {
    for call in [
        "filter()",
        "pluck('')",
        "chain().map(x => x, () => {})",
        "chain().sortBy(x => 1).sortBy(x => 2)",
        "sortBy(x => 1, { continuation: 'x' })",
    ] {
        assert_eq!(
            exception(numbers(1).run(&format!("__.{call}"))).number,
            Some(400),
            "{call}"
        );
    }
}
