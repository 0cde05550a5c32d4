use lumbung_script::{Error, check_syntax, run_procedure};

use crate::host::Memory;

#[test]
fn every_form_of_a_function_is_accepted_and_runs() {
    for form in [
        "function(){SET}",
        "function main() {SET};",
        "function größe$() {SET} // the end",
        "\u{feff}// one\r\n/* function other() {} */ function /* none */ () {SET}\r\n",
        "function () { helper(); } function helper() {SET}",
        "function main() { helper(); };\nconst helper = () => {SET};",
        "function getSelfLink() { implicit = 1; SET }",
        "async function () {SET}",
        "(function () {SET});",
        "(a, b = (1)) => {SET}",
        "async a => SET",
    ] {
        let source = form.replace("SET", "__.response.setBody(1)");
        assert_eq!(check_syntax(&source), Ok(()), "{form}");
        assert_eq!(
            run_procedure(&mut Memory::new(), &source, "")
                .unwrap()
                .body
                .unwrap(),
            "1",
            "{form}"
        );
    }
}

#[test]
fn what_is_not_a_function_is_refused() {
    for source in [
        "",
        "42",
        "// only",
        "/* open",
        "for (;;);",
        "functional()",
        "class A {}",
        "function* () {}",
        "(1, 2)",
        "}); for (;;); ({",
    ] {
        assert_eq!(check_syntax(source), Err(Error::NotAFunction), "{source}");
    }
}

#[test]
fn nothing_runs_at_registration() {
    for source in [
        "function () {}}); for (;;); (function () {",
        "(function () { for (;;); })()",
        "function () {} /*",
        "function () {} return 1",
    ] {
        assert!(
            matches!(check_syntax(source), Err(Error::Syntax(_))),
            "{source}"
        );
    }
    assert_eq!(
        check_syntax("function () {}; throw new Error('ran')"),
        Ok(())
    );
}

#[test]
fn a_syntax_error_names_its_line() {
    let Err(Error::Syntax(thrown)) = check_syntax("// one\nfunction () {\n  var = 1;\n}") else {
        panic!("accepted");
    };
    assert_eq!(thrown.line, Some(3));
}
