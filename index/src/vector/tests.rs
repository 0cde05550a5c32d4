use lumbung_json::Node;
use serde_json::{Value, from_value, json, to_value};

use super::*;

/// Parses and checks one embedding and one index, both at `/v`, with these further members.
fn check(mut embedding: Value, mut index: Value) -> Result<(), String> {
    for entry in [&mut embedding, &mut index] {
        let members = entry.as_object_mut().unwrap();
        members.entry("path").or_insert("/v".into());
    }
    let members = index.as_object_mut().unwrap();
    members.entry("type").or_insert("diskANN".into());
    let embedding = from_value(embedding).map_err(|error| error.to_string())?;
    let index = from_value(index).map_err(|error| error.to_string())?;
    check_policy(&[embedding], &[index])
}

#[test]
fn policies_are_given_back_as_they_came() {
    for given in [
        json!({"path": "/v"}),
        json!({"path": "/v", "dataType": "int8", "dimensions": 3, "distanceFunction": "cosine"}),
    ] {
        let embedding: VectorEmbedding = from_value(given.clone()).unwrap();
        assert_eq!(to_value(embedding).unwrap(), given);
    }
    let given = json!({
        "path": "/v", "type": "quantizedFlat", "quantizerType": "product",
        "quantizationByteSize": 8, "indexingSearchListSize": 50, "vectorIndexShardKey": ["/city"],
    });
    let index: VectorIndex = from_value(given.clone()).unwrap();
    assert_eq!(to_value(index).unwrap(), given);

    let nulls = json!({"dataType": null, "dimensions": null, "embeddingSource": null});
    assert_eq!(
        check(nulls, json!({"type": "DISKANN", "quantizerType": null})),
        Ok(())
    );
}

#[test]
fn a_bad_embedding_is_refused_by_its_fault() {
    for (embedding, phrase) in [
        (
            json!({"dataType": "float33"}),
            "Policy has an invalid DataType",
        ),
        (
            json!({"distanceFunction": "x"}),
            "has an invalid DistanceFunction:x",
        ),
        (
            json!({"dimensions": 8000}),
            "Dimensions:8000 which is more than",
        ),
        (
            json!({"dimensions": -1}),
            "Dimensions:-1 which is less than",
        ),
        (json!({"dimensions": 0}), "Dimensions:0 which is less than"),
        (json!({"path": "/a/[]/v"}), "must not lead through an array"),
        (json!({"path": "/v/*"}), "invalid Path:/v/*"),
        (
            json!({"embeddingSource": {}}),
            "embeddingSource is not supported",
        ),
        (json!({"size": 1}), "unknown field `size`"),
    ] {
        let message = check(embedding, json!({})).unwrap_err();
        assert!(message.contains(phrase), "{message}");
    }
    let twice = ["/v", "/\"v\""].map(|path| VectorEmbedding::new(path, 2));
    assert!(check_policy(&twice, &[]).unwrap_err().contains("twice"));
}

#[test]
fn a_bad_index_is_refused_by_its_fault() {
    for (index, phrase) in [
        (
            json!({"path": "/w"}),
            "path::/w not matching in Embedding's path.",
        ),
        (json!({"type": "notFlat"}), "Index Type::notFlat is invalid"),
        (json!({"type": "flat"}), "a flat index takes 505"),
        (json!({"quantizationByteSize": 513}), "between 1 and 512."),
        (json!({"indexingSearchListSize": 5}), "between 25 and 500."),
        (
            json!({"vectorIndexShardKey": ["a"]}),
            "invalid Shard Path: a.",
        ),
        (
            json!({"vectorIndexShardKey": ["/a", "/b"]}),
            "2 exceeds the maximum: 1.",
        ),
    ] {
        let message = check(json!({}), index).unwrap_err();
        assert!(message.contains(phrase), "{message}");
    }
}

#[test]
fn entries_can_be_added_or_dropped_but_not_edited() {
    let embeddings = [VectorEmbedding::new("/v", 1536)];
    let indexes = [VectorIndex::new("/v", VectorIndexKind::DiskAnn)];
    let old = (&embeddings[..], &indexes[..]);
    assert_eq!(check_change(old, (&[], &[])), Ok(()));
    assert_eq!(check_change((&[], &[]), old), Ok(()));
    let defaults = [from_value(json!({"path": "/v"})).unwrap()];
    assert_eq!(check_change(old, (&defaults, &indexes)), Ok(()));

    let shorter = check_change(old, (&[VectorEmbedding::new("/v", 3)], &indexes));
    assert!(shorter.unwrap_err().contains("existing embedding policy"));
    let flat = [VectorIndex::new("/v", VectorIndexKind::Flat)];
    let message = check_change(old, (&embeddings, &flat)).unwrap_err();
    assert!(message.contains("existing vector indexing policy"));
}

#[test]
fn a_field_reads_only_vectors_that_fit() {
    let field = VectorField::new(&VectorEmbedding::new("/a/v", 2), &[]).unwrap();
    let read = |item: &str| {
        let mut vector = Vec::new();
        let found = field.read(Node::new(item.as_bytes()), &mut vector);
        (found.map(|found| found.then_some(vector))).map_err(|error| error.to_string())
    };
    assert_eq!(read(r#"{"a":{"v":[1,2.5]}}"#), Ok(Some(vec![1.0, 2.5])));
    assert_eq!(read(r#"{"a":{"v":null}}"#), Ok(None));
    assert_eq!(read(r#"{"a":1}"#), Ok(None));
    assert_eq!(
        read(r#"{"a":{"v":"x"}}"#).unwrap_err(),
        "the vector at /a/v is invalid: it is not an array"
    );
    assert!(
        read(r#"{"a":{"v":[1]}}"#)
            .unwrap_err()
            .contains("has 1 dimensions")
    );
}
