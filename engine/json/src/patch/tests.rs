use super::apply::increment;
use serde_json::json;

use super::{PatchOperation as Op, *};

fn patched(body: &str, operations: &[Op]) -> String {
    String::from_utf8(apply_patch(body.as_bytes(), operations).unwrap()).unwrap()
}

fn refusal(body: &str, operations: &[Op]) -> String {
    let error = apply_patch(body.as_bytes(), operations).unwrap_err();
    error.to_string()
}

#[test]
fn members_change_in_place_and_the_rest_keeps_its_bytes() {
    let body = r#"{"z":1.50,"\u0061":{},"m":"\/"}"#;
    for (operation, expected) in [
        (Op::add("/z", 2), r#"{"z":2,"\u0061":{},"m":"\/"}"#),
        (
            Op::set("/a/~01~1\"", ()),
            r#"{"z":1.50,"\u0061":{"~1/\"":null},"m":"\/"}"#,
        ),
        (
            Op::replace("/a", [1]),
            r#"{"z":1.50,"\u0061":[1],"m":"\/"}"#,
        ),
        (Op::remove("/z"), r#"{"\u0061":{},"m":"\/"}"#),
        (Op::remove("/a"), r#"{"z":1.50,"m":"\/"}"#),
        (
            Op::incr("/n", 3),
            r#"{"z":1.50,"\u0061":{},"m":"\/","n":3}"#,
        ),
        (Op::move_value("/z", "/m"), r#"{"\u0061":{},"m":1.50}"#),
        (Op::move_value("/z", "/z"), body),
    ] {
        assert_eq!(patched(body, &[operation]), expected);
    }
}

#[test]
fn array_positions_insert_overwrite_and_close_up() {
    for (operation, expected) in [
        (Op::add("/a/0", 9), "[9,1,2,3]"),
        (Op::add("/a/3", 9), "[1,2,3,9]"),
        (Op::add("/a/-", 9), "[1,2,3,9]"),
        (Op::set("/a/1", 9), "[1,9,3]"),
        (Op::set("/a/3", 9), "[1,2,3,9]"),
        (Op::remove("/a/0"), "[2,3]"),
        (Op::remove("/a/2"), "[1,2]"),
        (Op::incr("/a/1", -5), "[1,-3,3]"),
        (Op::move_value("/a/0", "/a/1"), "[2,1,3]"),
    ] {
        let body = patched(r#"{"a":[1,2,3]}"#, &[operation]);
        assert_eq!(body, format!(r#"{{"a":{expected}}}"#));
    }
}

#[test]
fn operations_from_json_apply_in_order_and_keep_their_text() {
    let json = r#"[
        {"op": "set", "path": "/a", "value": { "y": 0 , "z": 1.0, "b": [ ] }},
        {"op": "remove", "path": "/a/y"},
        {"op": "add", "path": "/a/b/0", "value": null},
        {"op": "increment", "path": "/n", "value": 2},
        {"op": "move", "from": "/n", "path": "/m"}
    ]"#;
    let operations: Vec<Op> = serde_json::from_str(json).unwrap();
    let body = patched("{}", &operations).replace(' ', "");
    assert_eq!(body, r#"{"a":{"z":1.0,"b":[null]},"m":2}"#);
    for (refused, cause) in [
        (json!({"op": "set", "path": "/a"}), "`value`"),
        (json!({"op": "move", "path": "/a"}), "`from`"),
        (json!({"op": "copy", "path": "/a", "from": "/b"}), "`copy`"),
        (json!({"op": "remove", "path": "/a", "if": 1}), "`if`"),
        (json!({"op": "remove", "path": "/a", "value": 1}), "`value`"),
        (
            json!({"op": "add", "path": "/a", "value": 1, "from": "/b"}),
            "`from`",
        ),
    ] {
        let message = serde_json::from_value::<Op>(refused)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn integers_add_exactly_or_not_at_all() {
    let sum = |current: &str, amount: serde_json::Value| {
        let sum = increment(Some(current.as_bytes()), amount.to_string().as_bytes());
        sum.map(|sum| String::from_utf8(sum).unwrap())
    };
    for (current, amount, expected) in [
        ("9007199254740992", json!(1), "9007199254740993"),
        ("9007199254740992", json!(1.0), "9007199254740993"),
        ("18446744073709551614", json!(1), "18446744073709551615"),
        ("1.25", json!(1), "2.25"),
        ("1e19", json!(1e19), "2e19"),
    ] {
        assert_eq!(sum(current, amount).unwrap(), expected);
    }
    for (current, amount) in [
        ("9223372036854775807", json!(1)),
        ("9223372036854775807", json!(1.0)),
        ("-9223372036854775808", json!(-1)),
        ("-9223372036854775808", json!(-1.0)),
        ("18446744073709551615", json!(1)),
        ("1e308", json!(1e308)),
    ] {
        assert!(sum(current, amount).unwrap_err().contains("overflows"));
    }
}

#[test]
fn a_refusal_names_the_operation_and_the_cause() {
    let body = r#"{"id":"x","a":[1],"o":{},"s":"1"}"#;
    for (operation, cause) in [
        (Op::set("", 1), "start the path"),
        (Op::set("/~2", 1), "'~0'"),
        (Op::set("/b/c", 1), "parent"),
        (Op::set("/s/c", 1), "parent"),
        (Op::set("/a/2", 1), "past the end"),
        (Op::set("/a/01", 1), "not an array position"),
        (Op::remove("/a/1"), "nothing to remove"),
        (Op::replace("/b", 1), "nothing to replace"),
        (Op::incr("/s", 1), "not a number"),
        (Op::incr("/b", f64::NAN), "finite"),
        (Op::move_value("/b", "/b"), "nothing to move"),
        (Op::move_value("/o", "/o/p"), "into itself"),
    ] {
        let message = refusal(body, &[Op::set("/ttl", 5), operation]);
        assert!(
            message.contains("operation 2") && message.contains(cause),
            "{message}"
        );
    }
    assert!(refusal(body, &[]).contains("1 to 10"));
    assert!(refusal(body, &vec![Op::incr("/n", 1); 11]).contains("1 to 10"));
    assert_eq!(patched("{}", &vec![Op::incr("/n", 1); 10]), r#"{"n":10}"#);
}
