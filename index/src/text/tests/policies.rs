use serde_json::{Value, from_value, json, to_value};

use crate::text::*;

fn check(policy: Value, indexes: Value) -> Result<(), String> {
    let policy: Option<FullTextPolicy> = from_value(policy).map_err(|error| error.to_string())?;
    let indexes: Vec<FullTextIndex> = from_value(indexes).map_err(|error| error.to_string())?;
    check_policy(policy.as_ref(), &indexes)
}

fn fields(policy: &FullTextPolicy, indexed: &[&str]) -> Vec<TextField> {
    let indexes = Vec::from_iter(indexed.iter().copied().map(FullTextIndex::new));
    TextField::compile(Some(policy), &indexes)
}

#[test]
fn policies_come_back_as_they_came() {
    for json in [
        json!({"defaultLanguage": "en-US", "fullTextPaths": []}),
        json!({"fullTextPaths": [{"path": "/a"}, {"path": "/b/\"c d\"", "language": "pt-BR"}]}),
    ] {
        let policy: FullTextPolicy = from_value(json.clone()).unwrap();
        assert_eq!(to_value(policy).unwrap(), json);
        assert_eq!(check(json, json!([])), Ok(()));
    }
}

#[test]
fn nulls_and_settings_that_change_nothing_are_accepted() {
    for json in [
        json!({}),
        json!({"defaultLanguage": null, "fullTextPaths": null}),
    ] {
        assert_eq!(
            from_value::<FullTextPolicy>(json).unwrap(),
            FullTextPolicy::default()
        );
    }
    let json = json!({
        "package": "legacy",
        "defaultSpec": {"language": "de-DE", "stopWordListKind": "extended"},
        "fullTextPaths": [{"path": "/a", "tokenizer": "word", "addStopWords": []}],
    });
    let expected = FullTextPolicy::default()
        .default_language(Language::German)
        .path("/a");
    assert_eq!(from_value::<FullTextPolicy>(json).unwrap(), expected);
}

#[test]
fn faults_are_named() {
    let with = |entry: Value| json!({"fullTextPaths": [{"path": "/a"}, entry]});
    for (policy, expected) in [
        (
            with(json!({"path": "abstract"})),
            "the full-text policy contains an invalid path \"abstract\"",
        ),
        (with(json!({"path": "/b/*"})), "wildcards"),
        (with(json!({"path": "/b/[]/c"})), "array"),
        (with(json!({"path": ""})), "empty"),
        (with(json!({"path": "/\"a\""})), "twice"),
        (with(json!({})), "without a \"path\""),
        (
            with(json!({"path": "/b", "language": "x"})),
            "the full-text policy contains an unsupported language",
        ),
        (
            with(json!({"path": "/b", "filters": ["stem"]})),
            "\"filters\"",
        ),
        (
            with(json!({"path": "/b", "removeStopWords": ["a"]})),
            "removeStopWords",
        ),
        (json!({"defaultLanguage": "spa-SPA"}), "spa-SPA"),
        (
            json!({"defaultLanguage": "en-US", "defaultSpec": {"language": "fr-FR"}}),
            "two different",
        ),
        (json!({"package": "standard"}), "\"package\""),
        (json!({"colour": 1}), "colour"),
    ] {
        let error = check(policy, json!([])).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    for (indexes, expected) in [
        (json!([{"path": "/c"}]), "needs that path"),
        (json!([{"path": "a"}]), "invalid path"),
        (json!([{"path": "/a"}, {"path": "/a"}]), "twice"),
        (json!([{"not_path": "/a"}]), "not_path"),
    ] {
        let error = check(with(json!({"path": "/b"})), indexes).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn compiling_skips_faults_and_tells_fields_apart() {
    let policy = FullTextPolicy::default().default_language(Language::French);
    let policy = policy
        .path("/a/b")
        .path("bad")
        .path("/a/b")
        .path_in("/ab", Language::French);
    let [nested, flat] = fields(&policy, &["/ab", "/c"]).try_into().unwrap();
    assert_eq!(
        (nested.language, nested.is_indexed),
        (Language::French, false)
    );
    assert!(flat.is_indexed);
    assert_ne!(nested.fingerprint(), flat.fingerprint());
    let english = fields(&FullTextPolicy::default().path("/ab"), &["/ab"]);
    assert_ne!(english[0].fingerprint(), flat.fingerprint());
}

#[test]
fn only_an_unindexed_path_can_change_its_language() {
    let old = FullTextPolicy::default().path("/a");
    let new = old.clone().default_language(Language::Italian);
    let change = |before, after| check_change(&fields(&old, before), &fields(&new, after));
    assert!(
        change(&["/a"], &["/a"])
            .unwrap_err()
            .contains("drop the index")
    );
    assert_eq!(change(&[], &["/a"]).and(change(&["/a"], &[])), Ok(()));
}
