use serde_json::json;

use super::*;
use Direction::{Ascending, Descending};

fn default() -> IndexingPolicy {
    IndexingPolicy::default()
}

#[test]
fn reads_and_writes_the_json_of_the_service() {
    let read = serde_json::from_value::<IndexingPolicy>;
    let service = json!({"indexingMode": "consistent", "automatic": true,
        "includedPaths": [{"path": "/*"}], "excludedPaths": [{"path": "/\"_etag\"/?"}]});
    assert_eq!(serde_json::to_value(default()).unwrap(), service);
    let old = json!({"indexingMode": "Consistent", "vectorIndexes": [],
        "includedPaths": [{"path": "/", "indexes": [{"kind": "Hash", "dataType": "Number"}]}]});
    for same in [service, old, json!({})] {
        assert_eq!(read(same).unwrap(), default());
    }
    assert_eq!(
        read(json!({"indexingMode": "NONE"})).unwrap(),
        IndexingPolicy::none()
    );
    let spatial = json!([{"path": "/place/*", "types": ["Point"]}]);
    let echoed = serde_json::to_value(read(json!({"spatialIndexes": spatial})).unwrap()).unwrap();
    assert_eq!(echoed["spatialIndexes"], spatial);
    for (refused, cause) in [
        (json!({"indexingMode": "lazy"}), "\"lazy\" is not supported"),
        (json!({"vectorIndexes": [{}]}), "`path`"),
        (json!({"fullTextIndexes": [{}]}), "`path`"),
        (json!({"excludePaths": []}), "`excludePaths`"),
        (
            json!({"includedPaths": [{"path": "/*", "order": 1}]}),
            "`order`",
        ),
        (
            json!({"includedPaths": [{"path": "/*", "indexes": [{"knd": 1}]}]}),
            "`knd`",
        ),
        (
            json!({"compositeIndexes": [[{"path": "/a", "ordre": 1}]]}),
            "`ordre`",
        ),
    ] {
        assert!(read(refused).unwrap_err().to_string().contains(cause));
    }
    let check = |index| {
        read(json!({"spatialIndexes": [index]}))
            .unwrap()
            .check_spatial_indexes()
    };
    let area = json!({"xmin": 0, "ymin": 0, "xmax": 1.5, "ymax": 1});
    assert_eq!(
        check(json!({"path": "/a/*", "types": ["Point"], "boundingBox": area})),
        Ok(())
    );
    for (refused, cause) in [
        (json!({"path": "/a/*", "type": ["Point"]}), "`type`"),
        (
            json!({"path": "/a/*", "boundingBox": {"zmin": 0}}),
            "`zmin`",
        ),
        (json!({"types": []}), "`path`"),
    ] {
        assert!(check(refused).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn invalid_policies_name_their_fault() {
    let including = |included_paths| IndexingPolicy {
        included_paths,
        ..default()
    };
    for (policy, cause) in [
        (
            including(vec!["/a/?".into()]),
            "among the included or the excluded",
        ),
        (default().include("/a"), "must end in"),
        (default().include("a/?"), "start with /"),
        (default().include("/*/a/?"), "double quotes"),
        (
            including(vec!["/_etag/?".into()]),
            "both included and excluded",
        ),
        (default().composite([("/a", Ascending)]), "2 to 8 paths"),
        (
            default().composite([("/a", Ascending), ("/b/?", Ascending)]),
            "end in a name",
        ),
        (
            default().composite([("/a", Ascending), ("/a", Descending)]),
            "twice",
        ),
        (including(vec!["/*".into(); 1501]), "more than 1500"),
    ] {
        assert!(
            policy.compile().unwrap_err().to_string().contains(cause),
            "{cause}"
        );
    }
}

#[test]
fn the_more_precise_rule_wins() {
    let policy = default()
        .exclude("/*")
        .include("/a/*")
        .exclude("/a/?")
        .exclude("/a/b/*");
    let policy = policy
        .include("/a/b/[]/c/?")
        .include("/_etag/?")
        .compile()
        .unwrap();
    for covered in ["/a/x", "/a/[]/y", "/a/b/[]/c", "/id", "/_ts", "/_rid"] {
        assert!(policy.covers(&path(covered)), "{covered}");
    }
    for left_out in [
        "/x",
        "/a",
        "/a/b",
        "/a/b/[]",
        "/a/b/[]/c/d",
        "/_etag",
        "/_self",
    ] {
        assert!(!policy.covers(&path(left_out)), "{left_out}");
    }
    assert!(
        !IndexingPolicy::none()
            .compile()
            .unwrap()
            .covers(&path("/id"))
    );
}

#[test]
fn order_by_needs_the_exact_composite() {
    let policy = default()
        .composite([("/a", Ascending), ("/b", Descending)])
        .compile()
        .unwrap();
    let serves = |a, b| policy.serves_order_by(&[(path("/a"), a), (path("/b"), b)]);
    assert!(serves(Ascending, Descending) && serves(Descending, Ascending));
    assert!(!serves(Ascending, Ascending));
    assert!(!policy.serves_order_by(&[(path("/b"), Descending), (path("/a"), Ascending)]));
    assert!(policy.serves_order_by(&[(path("/z"), Descending)]));
}

#[test]
fn only_a_change_of_meaning_changes_the_fingerprint() {
    let of = |policy: IndexingPolicy| policy.compile().unwrap().fingerprint();
    let (ab, ba) = (
        [("/a", Ascending), ("/b", Ascending)],
        [("/b", Ascending), ("/a", Ascending)],
    );
    assert_eq!(
        of(default()),
        of(default()
            .include("/a/b/?")
            .exclude("/id/?")
            .include(r#"/"_etag"/?"#))
    );
    assert_eq!(
        of(default().composite(ab).composite(ba)),
        of(default().composite(ba).composite(ab))
    );
    let excluding = ["/*", "/a/?", "/a/*", "/b/*", "/a/b/*"].map(|rule| default().exclude(rule));
    let others = [
        default(),
        IndexingPolicy::none(),
        default().composite(ab),
        default().composite(ba),
    ];
    let distinct: std::collections::BTreeSet<_> =
        excluding.into_iter().chain(others).map(of).collect();
    assert_eq!(distinct.len(), 9);
}

#[test]
fn computed_properties_are_indexed_only_by_name() {
    let definition = default()
        .include("/named/?")
        .composite([("/part", Ascending), ("/_ts", Ascending)]);
    let compile = |named, other| {
        definition
            .compile_with_computed([("named", named), ("other", other), ("part", "p")])
            .unwrap()
    };
    let policy = compile("n", "o");
    assert_eq!(policy.fingerprint(), compile("n", "changed").fingerprint());
    assert_ne!(policy.fingerprint(), compile("changed", "o").fingerprint());
    assert_eq!(
        ["named", "other", "part"].map(|name| policy.covers(&path(&format!("/{name}")))),
        [true, false, false]
    );
    assert_eq!(
        ["named", "other", "part"].map(|name| policy.needs_computed(name)),
        [true, false, true]
    );

    let open = std::ops::Bound::Unbounded;
    let both = Lookup::composite(
        &policy.composites()[0],
        &[Token::Number(Number::Int(3)), Token::Number(Number::Int(7))],
        open,
        open,
    );
    let mut columns = MemoryIndex::new(policy.into());
    let computed = Some(br#"{"named":2,"other":0,"part":3}"#.as_slice());
    columns
        .add(
            0,
            Node::new(br#"{"named":1}"#),
            Extras { computed, ..EXTRAS },
        )
        .unwrap();
    let named = |n| Lookup::equal(&path("/named"), Token::Number(Number::Int(n)));
    assert_eq!(
        [named(1), named(2), both].map(|lookup| columns.find(&lookup).unwrap().certain.len()),
        [0, 1, 1]
    );
}

#[test]
fn a_share_of_the_charge_names_only_the_start_of_a_long_path() {
    let item = format!(r#"{{"a":{{"{}":{{"b":1,"c":2}}}}}}"#, "n".repeat(300));
    let mut shares = Vec::new();
    (default().compile().unwrap()).count_terms_by_path(item.as_bytes(), |path, terms| {
        shares.push(format!("{path} {terms}"))
    });
    assert_eq!(shares, ["/a/... 1", "/a/... 1"]);
}

#[test]
fn a_member_that_a_computed_property_hides_is_not_charged() {
    let computed = [("c", "SELECT VALUE 1 FROM c")];
    let policy = (default().include("/c/*").compile_with_computed(computed)).unwrap();
    assert_eq!(policy.count_terms(br#"{"a":1,"c":2}"#), 1);
    assert!(!policy.indexes_every_leaf());
}

#[test]
fn charges_count_indexed_leaves_and_their_changes() {
    assert!(default().compile().unwrap().indexes_every_leaf());
    assert!(
        !default()
            .exclude("/x/y/?")
            .compile()
            .unwrap()
            .indexes_every_leaf()
    );
    let policy = default()
        .exclude("/x/*")
        .composite([("/a", Ascending), ("/x/y", Ascending)])
        .compile()
        .unwrap();
    let old = r#"{"a":1,"t":[1,2,2],"e":{},"x":{"y":1,"z":1}}"#;
    assert_eq!(policy.count_terms(old.as_bytes()), 6);
    let mut shares = Vec::new();
    policy.count_terms_by_path(old.as_bytes(), |path, terms| {
        shares.push(format!("{path} {terms}"))
    });
    assert_eq!(shares, ["/a 1", "/t/[] 3", "/e 1", "/a ASC, /x/y ASC 1"]);
    for (from, to, changed) in [
        (r#""a":1"#, r#""a":1.0"#, 0),
        (r#""a":1"#, r#""a":2"#, 2),
        (r#""a":1"#, r#""a":12"#, 2),
        (r#""a":1,"#, "", 2),
        (r#""z":1"#, r#""z":2"#, 0),
        (r#""y":1"#, r#""y":2"#, 1),
        ("[1,2,2]", "[2,1,2]", 0),
        ("[1,2,2]", "[3,2,4,5]", 3),
        (r#""e":{}"#, r#""f":{}"#, 2),
    ] {
        let padded = format!(r#"{},"pad":"{}"}}"#, &old[..old.len() - 1], "p".repeat(100));
        for old in [old, &padded] {
            assert_eq!(
                policy.changed_terms(old.as_bytes(), old.replace(from, to).as_bytes()),
                changed,
                "{to}"
            );
        }
    }
    assert_eq!(
        IndexingPolicy::none()
            .compile()
            .unwrap()
            .count_terms(old.as_bytes()),
        0
    );
}

#[test]
fn the_parts_of_a_policy_answer_its_lookups_and_keep_their_fingerprints() {
    let (ab, ba) = (
        [("/a", Ascending), ("/b", Ascending)],
        [("/b", Ascending), ("/a", Ascending)],
    );
    let fingerprints = |policy: IndexingPolicy| {
        Vec::from_iter(
            policy
                .compile()
                .unwrap()
                .parts()
                .iter()
                .map(|part| part.fingerprint()),
        )
    };
    let both = fingerprints(default().composite(ab).composite(ba));
    assert_eq!(
        fingerprints(default()),
        [default().compile().unwrap().fingerprint()]
    );
    assert_eq!(fingerprints(default()), both[..1]);
    assert_eq!(fingerprints(default().composite(ba)), [both[0], both[2]]);
    assert_eq!(
        fingerprints(default().exclude("/a/?").composite(ab))[1],
        both[1]
    );
    assert!(fingerprints(IndexingPolicy::none()).is_empty());

    let policy = default().composite(ab).composite(ba).compile().unwrap();
    let (x, open) = (Token::String("x"), std::ops::Bound::Unbounded);
    let leading = |composite| Lookup::composite(composite, &[x], open, open);
    let lookups = [Lookup::equal(&path("/a"), x)]
        .into_iter()
        .chain(policy.composites().iter().map(leading));
    for (lookup, row) in lookups.zip([0, 0, 1]) {
        let mut part = MemoryIndex::new(policy.parts()[lookup.part()].clone());
        for (row, body) in (0..).zip([br#"{"id":"i","a":"x"}"#, br#"{"id":"j","b":"x"}"#]) {
            part.add(row, Node::new(body), EXTRAS).unwrap();
        }
        let bytes = written(&part);
        let stored = StoredIndex::open(bytes.as_slice()).unwrap();
        assert_eq!(part.find(&lookup).unwrap().certain, [row].into());
        assert_eq!(stored.find(&lookup).unwrap().certain, [row].into());
        assert_eq!(part.policy().covers(&path("/id")), lookup.part() == 0);
    }
}
