#![allow(
    clippy::disallowed_methods,
    reason = "these tests look at the real files"
)]

use lumbung::ErrorKind::*;
use lumbung::*;
use serde_json::json;

use crate::support::*;

#[test]
fn definitions_and_system_properties_outlive_a_crash() {
    let bench = Bench::new();
    let json = json!({
        "id": "c",
        "partitionKey": {"paths": ["/a", "/\"b/c\"", "/id"], "kind": "MultiHash", "version": 2},
        "uniqueKeyPolicy": {"uniqueKeys": [{"paths": ["/x", "/y/z"]}]},
        "defaultTtl": -1,
        "changeFeedPolicy": {"retentionDuration": 10},
        "computedProperties": [{"name": "lower", "query": "SELECT VALUE LOWER(c.x) FROM c"}],
        "conflictResolutionPolicy": {"mode": "LastWriterWins"},
    });
    let made = bench
        .create(
            ContainerDefinition::from_json(json.to_string())
                .unwrap()
                .physical_partitions(3),
        )
        .to_json();
    json.as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&made[name], value));
    let reopened = bench.after_power_cut().container();
    assert_eq!(
        (
            reopened.to_json(),
            reopened.physical_partitions().unwrap().len()
        ),
        (made.clone(), 3)
    );
    assert_eq!(
        ContainerDefinition::from_json(made.to_string()).unwrap(),
        reopened.definition()
    );
}

#[test]
fn a_bad_definition_names_its_cause() {
    let database = Bench::new().store.create_database("db").unwrap();
    let cases = [
        (ContainerDefinition::new("a/b", ["/k"]), "'/'"),
        (ContainerDefinition::new("", ["/k"]), "1 to 255"),
        (ContainerDefinition::new("c", ["k"]), "invalid path"),
        (ContainerDefinition::new("c", ["/a", "/b", "/c", "/d"]), "3"),
        (
            (0..11).fold(plain(), |definition, key| {
                definition.unique_key([format!("/u{key}")])
            }),
            "10",
        ),
        (plain().default_ttl(DefaultTtl::Seconds(0)), "default TTL"),
        (
            plain()
                .default_ttl(DefaultTtl::PerItem)
                .indexing_policy(IndexingPolicy::none()),
            "indexing mode none",
        ),
        (plain().physical_partitions(0), "physical partitions"),
    ];
    for (definition, cause) in cases {
        assert_fails(database.create_container(definition), InvalidInput, cause);
    }
    let misspelt = json!({"partitionKey": {"paths": ["/k"]}, "defaultTTL": 5}).to_string();
    assert_fails(
        ContainerDefinition::from_json(misspelt),
        InvalidInput,
        "\"defaultTTL\"",
    );
    assert!(database.containers().is_empty());
}

#[test]
fn keys_are_fixed_at_creation() {
    let container = Bench::new().create(plain().unique_key(["/u"]));
    assert_fails(
        container.update(|definition| definition.partition_key = vec!["/j".into()]),
        InvalidInput,
        "cannot be changed",
    );
    assert_fails(
        container.update(|definition| definition.unique_keys.clear()),
        InvalidInput,
        "unique keys",
    );
    assert_fails(
        container.database().ensure_container(plain()),
        Conflict,
        r#"unique key ["/u"], which the definition lacks"#,
    );
    assert_fails(
        container
            .database()
            .create_container(plain().unique_key(["/u"])),
        Conflict,
        "already exists",
    );
    container
        .database()
        .ensure_container(plain().unique_key(["/u"]))
        .unwrap();
}

#[test]
fn dropping_gives_the_space_back_and_ends_old_handles() {
    let bench = Bench::with(Options::new().memory_bytes(256 << 10));
    let old = bench.create(plain());
    for id in 0..500 {
        old.create(&json!({"id": id.to_string(), "k": id, "t": noise(id, 1000)}))
            .unwrap();
        bench.idle();
    }
    let full_bytes = bench.disk.used_bytes();
    bench.store.drop_database("db").unwrap();
    assert!(
        bench.disk.used_bytes() < full_bytes / 10,
        "{} of {full_bytes}",
        bench.disk.used_bytes()
    );

    let new = bench.create(plain());
    assert_ne!(new.system_properties().rid, old.system_properties().rid);
    assert_eq!(
        assert_fails(old.read(1, "1"), OwnerNotFound, "dropped").sub_status(),
        1003
    );
    assert_fails(
        old.database().create_container(plain()),
        OwnerNotFound,
        "dropped",
    );
    assert!(ids(&bench.after_power_cut().container(), Scope::All).is_empty());
}

#[test]
fn names_are_case_sensitive_and_never_paths() {
    let (dir, store, _) = on_disk(Options::new(), plain());
    for name in ["DB", "..", "MANIFEST"] {
        let container = store
            .create_database(name)
            .unwrap()
            .create_container(ContainerDefinition::new(name, ["/k"]))
            .unwrap();
        container.create(&json!({"id": ".."})).unwrap();
    }
    assert_eq!(
        store
            .databases()
            .iter()
            .map(Database::name)
            .collect::<Vec<_>>(),
        ["..", "DB", "MANIFEST", "db"]
    );
    store.settle().unwrap();
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn only_the_owner_may_read_a_store() {
    use std::os::unix::fs::PermissionsExt;

    let (_dir, store, container) = on_disk(Options::new(), plain());
    container.create(&json!({"id": "1"})).unwrap();
    store.settle().unwrap();
    let mode =
        |path: &std::path::Path| std::fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&store.path()), 0o700);
    assert!(
        std::fs::read_dir(store.path())
            .unwrap()
            .all(|file| mode(&file.unwrap().path()) == 0o600)
    );
}

#[test]
fn one_writer_has_the_store_until_its_last_handle_is_dropped() {
    let (dir, store, container) = on_disk(Options::new(), plain());
    let path = store.path();
    drop(store);
    container.create(&json!({"id": "a"})).unwrap();
    assert_fails(Store::open(&path), Locked, "already open");
    drop(container);
    assert!(std::fs::read_dir(&path).unwrap().all(|file| {
        !file
            .unwrap()
            .file_name()
            .to_string_lossy()
            .ends_with(".log")
    }));

    let store = Store::open(&path).unwrap();
    let container = store.container("db", "c").unwrap();
    assert_eq!(ids(&container, Scope::All), ["a"]);
    store.close().unwrap();
    assert_fails(container.read(1, "a"), Closed, "closed");
    assert_fails(
        Options::new()
            .access(Access::Write)
            .open(dir.path().join("typo")),
        NotFound,
        "no store",
    );
}

#[test]
fn a_reader_follows_the_writer_when_it_refreshes() {
    let (_dir, store, written) = on_disk(Options::new(), plain());
    written.create(&json!({"id": "a"})).unwrap();
    let reader = Options::new()
        .access(Access::Read)
        .open(store.path())
        .unwrap();
    let read = reader.container("db", "c").unwrap();
    written.create(&json!({"id": "b"})).unwrap();
    store.settle().unwrap();
    store.create_database("later").unwrap();
    assert_eq!(ids(&read, Scope::All), ["a"]);
    reader.refresh().unwrap();
    assert_eq!(
        (ids(&read, Scope::All).len(), reader.databases().len()),
        (2, 2)
    );
    assert_fails(read.create(&json!({"id": "c"})), ReadOnly, "read-only");
}
