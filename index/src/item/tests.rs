use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::{HashVersion, KeySchema, NESTING_MAX};

fn schema() -> KeySchema {
    let paths = |texts: &[&str]| Vec::from_iter(texts.iter().map(|t| KeyPath::parse(t).unwrap()));
    let unique_keys = vec![paths(&["/u"]).into(), paths(&["/u/v", "/id"]).into()];
    KeySchema::new(paths(&["/p/k", "/id"]), HashVersion::V2, unique_keys).unwrap()
}

fn parse(json: &str) -> ParsedItem<'_> {
    schema().parse(json.as_bytes()).unwrap()
}

fn with(members: &str) -> String {
    format!(r#"{{"id":"a",{members}}}"#)
}

#[test]
fn keys_are_found_through_escapes_and_nesting() {
    let item = parse(r#"{"x":{"id":1},"\u0069d":"\u00e9","p":{"k":-0.0},"u":{"v":[]}}"#);
    assert_eq!(item.id, "é");
    assert_eq!(item.partition_key, (0, "é").into());
    assert_eq!(item.unique_values[0].to_string(), r#"[{"v":[]}]"#);
    assert_eq!(item.unique_values[1].to_string(), r#"[[],"é"]"#);
    assert_eq!(item.leaves, 4);
    assert!(matches!(item.body, Cow::Borrowed(_)));
}

#[test]
fn a_path_that_meets_a_scalar_or_an_array_midway_is_missing() {
    for members in [r#""p":7"#, r#""p":[{"k":1}]"#, r#""P":{"k":1}"#] {
        let key = parse(&with(members)).partition_key;
        assert_eq!(key, (KeyValue::Missing, "a").into());
    }
}

#[test]
fn system_properties_and_whitespace_go_and_all_else_stays() {
    let expected = r#"{"s":"a \" \\","id":"a","n":{"_ts":1.50}}"#;
    for json in [
        r#"{"_ts":1,"_rid":[1,2],"s":"a \" \\","id":"a","_etag":{},"n":{"_ts":1.50},"_lsn":2}"#,
        r#" { "\u005fts" : 1 , "s" : "a \" \\" , "id":"a", "n" : { "_ts" : 1.50 } , "_self" : 2 } "#,
        &format!("\u{FEFF}{}\r\n", expected.replace(',', ",\r\n\t")),
    ] {
        let item = parse(json);
        assert_eq!(str::from_utf8(&item.body).unwrap(), expected);
        assert_eq!(item.leaves, 3);
    }
}

#[test]
fn ttl_is_minus_one_or_a_positive_whole_number() {
    let ttl = |value: &str| parse(&with(&format!(r#""ttl":{value}"#))).ttl;
    assert_eq!(parse(&with(r#""o":{"ttl":1}"#)).ttl, ItemTtl::Absent);
    assert_eq!(ttl("null"), ItemTtl::Null);
    assert_eq!(ttl("-1"), ItemTtl::Never);
    assert_eq!(ttl("20.0"), ItemTtl::Seconds(20));
    assert_eq!(ttl("2147483647"), ItemTtl::Seconds(2_147_483_647));
    assert_eq!(ttl("-2"), ItemTtl::Negative);
    for invalid in ["0", "1.5", "2147483648", "\"5\"", "[1]"] {
        assert_eq!(ttl(invalid), ItemTtl::Invalid, "{invalid}");
    }
}

#[test]
fn unique_values_compare_by_value() {
    let unique = |value: &str| {
        parse(&with(&format!(r#""u":{value}"#)))
            .unique_values
            .remove(0)
    };
    assert_eq!(unique("null"), parse(r#"{"id":"a"}"#).unique_values[0]);
    for (a, b) in [
        ("1", "1.0"),
        ("0", "-0.0"),
        ("1e19", "10000000000000000000"),
        (r#""é/\n""#, r#""\u00e9\/\u000A""#),
        (r#"{"a":[1],"b":2}"#, r#"{ "b":2e0, "\u0061":[1.0] }"#),
    ] {
        assert_eq!(unique(a), unique(b));
    }
    for (a, b) in [
        ("9007199254740992", "9007199254740993"),
        ("18446744073709551615", "18446744073709551616"),
        ("1", r#""1""#),
        (r#""Sari""#, r#""sari""#),
        ("[1,2]", "[2,1]"),
        (r#"["a","b"]"#, r#"["a\",\"b"]"#),
    ] {
        assert_ne!(unique(a), unique(b));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let many: String = (0..5000).map(|n| format!(r#""m{n}":0,"#)).collect();
    for (json, cause) in [
        (String::new(), "invalid JSON"),
        ("[]".into(), "an array"),
        ("{}".into(), "no \"id\""),
        (r#"{"ID":"a"}"#.into(), "case-sensitive"),
        (r#"{"id":7}"#.into(), "a number"),
        (r#"{"id":""}"#.into(), "0 bytes"),
        (r#"{"id":"a\/b"}"#.into(), "contains"),
        (json!({"id": "x".repeat(1024)}).to_string(), "1024 bytes"),
        (with(r#""a":1} {"#), "trailing"),
        (with(r#""a":NaN"#), "invalid JSON"),
        (with(r#""a":[1e309]"#), "too large for a double"),
        (
            with(&format!(r#""a":{}"#, "9".repeat(309))),
            "too large for a double",
        ),
        (with(r#""a":"\ud800""#), "surrogate"),
        (with(r#""\udc00":1"#), "surrogate"),
        (with(r#""a":[{"b":1,"\u0062":2}]"#), "\"b\" is repeated"),
        (
            with(&format!(r#"{many}"m4000":1"#)),
            "\"m4000\" is repeated",
        ),
        (with(r#""p":{"k":{}}"#), "an object at /p/k"),
    ] {
        let error = schema().parse(json.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!error.is_too_large());
    }
    let latin1 = schema().parse(b"{\"id\":\"a\",\"_ts\":\"\xE9\"}");
    assert_eq!(latin1, Err(Error::InvalidUtf8 { offset: 17 }));
}

#[test]
fn a_repeated_name_is_refused_in_an_object_of_any_size() {
    for count in 1..130 {
        let members: String = (0..count).map(|n| format!(r#""m{n}":0,"#)).collect();
        let json = with(&format!(r#"{members}"m0":1"#));
        let refusal = schema().parse(json.as_bytes());
        assert!(
            matches!(
                refusal,
                Err(Error::Json(lumbung_json::Error::RepeatedMember { .. }))
            ),
            "{count}"
        );
    }
}

#[test]
fn limits_are_reached_but_not_passed() {
    let nested = |n| with(&format!(r#""u":{}{}"#, "[".repeat(n), "]".repeat(n)));
    assert_eq!(parse(&nested(NESTING_MAX - 1)).leaves, 2);
    let deepest = nested(NESTING_MAX - 1);
    let held = schema().held_values(deepest.as_bytes()).unwrap();
    assert_eq!(held, parse(&deepest).unique_values);
    let too_deep = nested(NESTING_MAX);
    let refusal = schema().parse(too_deep.as_bytes());
    assert!(matches!(
        refusal,
        Err(Error::Json(lumbung_json::Error::NestedTooDeeply { .. }))
    ));

    let sized = |bytes: usize| with(&format!(r#""s":"{}""#, "x".repeat(bytes - 17)));
    assert_eq!(parse(&sized(ITEM_BYTES_MAX)).body.len(), ITEM_BYTES_MAX);
    let too_large = sized(ITEM_BYTES_MAX + 1);
    assert!(
        schema()
            .parse(too_large.as_bytes())
            .unwrap_err()
            .is_too_large()
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || {
        prop::collection::vec(
            prop::sample::select(&['a', ' ', '"', '\\', '\n', 'é', ','][..]),
            0..5,
        )
        .prop_map(String::from_iter)
    };
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<Option<bool>>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_layout_gives_the_same_item(value in any_json()) {
        let compact = json!({"id": "a", "u": value}).to_string();
        let pretty = format!("{:#}", json!({"_ts": value, "id": "a", "u": value}));
        let item = parse(&compact);
        prop_assert_eq!(&parse(&pretty), &item);
        prop_assert_eq!(&*item.body, compact.as_bytes());
        let unique: Value = serde_json::from_slice(item.unique_values[0].as_bytes()).unwrap();
        prop_assert_eq!(unique, json!([value]));
    }

    #[test]
    fn a_stored_body_holds_the_values_that_it_was_written_with(a in any_json(), b in any_json()) {
        for json in [
            format!(r#"{{"id":"a","u":{a},"x":{b}}}"#),
            format!(r#"{{"x":{{"u":{a}}},"\u0075":{{"w":{a},"v":{b},"z":1}},"id":"a"}}"#),
            format!(r#"{{"id":"a","u":{{"v":{a},"w":{b}}},"v":1}}"#),
            format!(r#"{{"u":[{{"v":{a}}}],"id":"a"}}"#),
            format!(r#"{{"v":{a},"id":"a"}}"#),
        ] {
            let item = parse(&json);
            prop_assert_eq!(schema().held_values(&item.body).unwrap(), item.unique_values);
        }
    }

    #[test]
    fn changed_text_is_accepted_only_if_it_is_still_json(value in any_json(), at: usize, byte: u8) {
        let mut json = json!({"id": "a", "u": value}).to_string().into_bytes();
        let at = at % json.len();
        json[at] = byte;
        if let Ok(item) = schema().parse(&json) {
            let read = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap();
            prop_assert_eq!(read(&item.body), read(&json));
        }
    }
}

#[test]
fn an_item_gives_the_same_index_by_its_outline_as_by_parsing() {
    use crate::inverted::{Extras, IndexingPolicy, MemoryIndex};
    let long = format!(r#"{{"id":"a","s":"{}"}}"#, "x".repeat(70_000));
    let items = [
        (
            r#"{"id":"a","e":{},"l":[],"":"","n":[-1.5e3,0,null,true,false,[[{"é":"ü,]}"}]]]}"#,
            true,
        ),
        (
            r#" { "_etag" : {"x":[1]} , "id" : "a" , "l" : [ 1 , { } ] , "_ts" : 5 } "#,
            true,
        ),
        (
            r#"{"skip":{"deep":[1,{"a":"b"}]},"id":"a","_etag":"\"1\""}"#,
            true,
        ),
        (r#"{"id":"a","s":"line\nbreak"}"#, false),
        (&long, false),
    ];
    let policy = r#"{"includedPaths":[{"path":"/*"}],"excludedPaths":[{"path":"/skip/*"}]}"#;
    let policy: IndexingPolicy = serde_json::from_str(policy).unwrap();
    let policy = std::sync::Arc::new(policy.compile().unwrap());
    for (json, has_outline) in items {
        let item = parse(json);
        assert_eq!(!item.outline.is_empty(), has_outline, "{json}");
        let section = |outline: &[u8]| {
            let (mut index, mut out) = (MemoryIndex::new(policy.clone()), Vec::new());
            let extras = Extras {
                ts_seconds: 1,
                rid: "r",
                computed: None,
            };
            index
                .add_outlined(0, Node::new(&item.body), outline, extras)
                .ok()?;
            index.write(Some, &mut out).ok().map(|()| out)
        };
        assert_eq!(section(&item.outline).unwrap(), section(&[]).unwrap());
        assert_eq!(section(&[&item.outline[..], &[1, 0]].concat()), None);
    }
}
