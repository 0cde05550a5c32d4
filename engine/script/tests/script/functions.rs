use std::cell::Cell;
use std::time::Duration;

use lumbung_script::{Error, Udfs};

use crate::host::{exception, new_owner};

fn compile(sources: &[(&str, &str)]) -> Udfs {
    let ticks_left = Cell::new(400_u64);
    let time_left =
        move || Duration::from_millis(ticks_left.replace(ticks_left.get().saturating_sub(1)));
    Udfs::compile(new_owner(), sources.iter().copied(), time_left).unwrap()
}

#[test]
fn each_function_keeps_its_own_helpers() {
    let mut udfs = compile(&[
        (
            "a b",
            "function (x) { return helper(x); } function helper(x) { return [x.n]; }",
        ),
        (
            "c",
            "async function () { return helper(); } function helper() { return 'c'; }",
        ),
    ]);
    assert_eq!(
        udfs.call("a b", &[Some(r#"{"n":1}"#)]).unwrap().unwrap(),
        "[1]"
    );
    assert_eq!(udfs.call("c", &[]).unwrap().unwrap(), "\"c\"");
    assert_eq!(udfs.call("d", &[]), Err(Error::UnknownFunction("d".into())));
}

#[test]
fn undefined_goes_in_and_comes_out_as_none() {
    let mut udfs = compile(&[("f", "function (x) { if (x) throw 'called'; }")]);
    assert_eq!(udfs.call("f", &[Some("1"), None]), Ok(None));
    assert_eq!(exception(udfs.call("f", &[Some("1")])).message, "called");
    assert_eq!(udfs.call("f", &[Some("0")]), Ok(None));
}

#[test]
fn functions_have_no_context() {
    let mut udfs = compile(&[("f", "() => typeof getContext + typeof __")]);
    assert_eq!(
        udfs.call("f", &[]).unwrap().unwrap(),
        "\"undefinedundefined\""
    );
}

#[test]
fn functions_run_under_the_limits() {
    let mut udfs = compile(&[
        ("deep", "function f() { f(); }"),
        ("large", "() => 'x'.repeat(5e6)"),
        ("endless", "() => { for (;;); }"),
        ("fine", "() => 1"),
    ]);
    assert_eq!(udfs.call("deep", &[]), Err(Error::StackLimit));
    assert_eq!(udfs.call("large", &[]), Err(Error::ResponseLimit));
    assert_eq!(udfs.call("endless", &[]), Err(Error::TimeLimit));
    assert_eq!(udfs.call("fine", &[]), Err(Error::TimeLimit));
}
