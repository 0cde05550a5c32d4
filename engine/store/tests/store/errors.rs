//! What an error tells a program besides its text.

#![expect(clippy::disallowed_methods, reason = "the tests spoil real files")]

use std::error::Error as _;

use lumbung::*;

use crate::support::{Bench, on_disk, plain};

#[test]
fn a_failure_of_the_system_keeps_its_cause_and_its_file() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("file");
    std::fs::write(&file, "").unwrap();
    let error = Store::open(file.join("store")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.file().unwrap().starts_with(&file), "{error}");
    assert!(error.source().unwrap().is::<std::io::Error>());
}

#[test]
fn corruption_names_its_file_and_offset() {
    let (dir, store, container) = on_disk(Options::new(), plain());
    container.create(Json(r#"{"id": "1", "k": 1}"#)).unwrap();
    store.close().unwrap();
    let path = dir.path().join("store");
    let mut files = std::fs::read_dir(&path)
        .unwrap()
        .map(|file| file.unwrap().path());
    let table = files
        .find(|file| file.extension().is_some_and(|end| end == "table"))
        .unwrap();
    let mut bytes = std::fs::read(&table).unwrap();
    bytes[5] ^= 1;
    std::fs::write(&table, bytes).unwrap();

    let container = Store::open(&path).unwrap().container("db", "c").unwrap();
    let error = container.read(1, "1").unwrap_err();
    assert_eq!(
        (error.kind(), error.file(), error.offset()),
        (ErrorKind::Corrupt, Some(&*table), Some(0))
    );
}

#[test]
fn rules_that_programs_tell_apart_have_a_detail() {
    let bench = Bench::new();
    let unindexed = r#"{"id": "c", "partitionKey": {"paths": ["/k"]}, "indexingPolicy": {"excludedPaths": [{"path": "/*"}]}}"#;
    let container = bench.create(ContainerDefinition::from_json(unindexed).unwrap());
    let strictly = |query| container.query(query).strict(true).run().err().unwrap();
    let errors = [
        container.read(1, "a/b").unwrap_err(),
        bench.store.create_database("a/b").unwrap_err(),
        strictly("SELECT * FROM c ORDER BY c.a"),
        strictly("SELECT * FROM c ORDER BY c.a, c.b"),
        strictly("SELECT"),
    ];
    let expected = [
        Some(ErrorDetail::InvalidId),
        Some(ErrorDetail::InvalidName),
        Some(ErrorDetail::OrderByPathExcluded),
        Some(ErrorDetail::OrderByNeedsCompositeIndex),
        Some(ErrorDetail::InvalidQuery),
    ];
    assert_eq!(errors.map(|error| error.detail()), expected);
}
