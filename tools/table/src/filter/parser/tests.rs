use super::*;
use crate::error::Code;
use crate::model::DateTime;

fn literal(text: &str) -> Value {
    match parse(&format!("a eq {text}")).unwrap() {
        Filter::Test(test) => test.literal,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_type_has_its_literal() {
    let guid = "3bd67b28-2155-4caf-b492-207172d4f183";
    for (text, value) in [
        ("'it''s ('''", Value::String("it's ('".into())),
        ("''", Value::String(String::new())),
        ("-7", Value::Int64(-7)),
        ("9223372036854775807L", Value::Int64(i64::MAX)),
        ("100000000000000000000", Value::Double(1e20)),
        ("2.5", Value::Double(2.5)),
        ("1e-3d", Value::Double(0.001)),
        ("false", Value::Boolean(false)),
        ("X'00fF'", Value::Binary(vec![0, 255])),
        ("binary''", Value::Binary(Vec::new())),
        (&format!("guid'{guid}'"), Value::Guid(guid.parse().unwrap())),
        (
            "datetime'0001-01-01T00:00:01Z'",
            Value::DateTime(DateTime::from_ticks(10_000_000).unwrap()),
        ),
    ] {
        assert_eq!(literal(text), value, "{text}");
    }
}

#[test]
fn other_spellings_mean_the_same() {
    for (text, plain) in [
        (
            "a eq 1 or b eq 2 and c eq 3",
            "a eq 1 or (b eq 2 and c eq 3)",
        ),
        ("not a eq 1 and b eq 2", "(not(a eq 1)) and (b eq 2)"),
        (
            "((a eq 1) and (b eq 2)) and c",
            "a eq 1 and b eq 2 and c eq true",
        ),
        ("5 lt a", "a gt 5"),
        ("\tguid eq'x'and X ne 1 ", "guid eq 'x' and X ne 1"),
        ("1 lt 1.5", ""),
        ("'1' eq 1", "false"),
    ] {
        assert_eq!(parse(text).unwrap(), parse(plain).unwrap(), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let long = vec!["a"; COMPARISONS_MAX + 1].join(" or ");
    for (text, cause) in [
        ("aaa bbb ccc", r#"an operator, or the end at "bbb ccc""#),
        ("a eq", "ends where it needs a property or a value"),
        ("(a eq 1", "a closing parenthesis"),
        ("a eq 'b", "closing quote"),
        ("a eq b", "a string needs single quotes"),
        ("a = 1", r#"at "= 1""#),
        ("a eq null", "not null"),
        ("5", "eq, ne"),
        ("a eq 9223372036854775808L", "a number in range"),
        ("a eq 1e999", "a number in range"),
        ("a eq X'abc'", "hex digits"),
        ("a eq datetime'yesterday'", "ISO 8601"),
        (&"(".repeat(100_000), "levels deep"),
        (&"not ".repeat(100_000), "levels deep"),
        (&long, "1024 comparisons"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!(error.code, Code::InvalidInput);
        assert!(error.message.contains(cause), "{}", error.message);
    }
    let function = parse("startswith(a, 'b')").unwrap_err();
    assert_eq!(function.code, Code::NotImplemented);
}
