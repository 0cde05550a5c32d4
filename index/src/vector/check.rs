//! The rules for new and changed vector policies. Clients look for the wording of these messages.

use std::ops::RangeInclusive;

use lumbung_json::excerpt;

use super::field::{VectorField, is_same_path};
use super::policy::{
    DIMENSIONS_MAX, VectorEmbedding, VectorIndex, VectorIndexKind, bad_dimensions,
};
use crate::policy_path::member_path;

const FLAT_DIMENSIONS_MAX: u32 = 505;
const QUANTIZATION_BYTES_MAX: u32 = 512;
const SEARCH_LIST_SIZES: RangeInclusive<i64> = 25..=500;
const EMBEDDINGS_MAX: usize = 100;

/// Says what is wrong with the vector policies of a new or replaced definition.
pub fn check_policy(embeddings: &[VectorEmbedding], indexes: &[VectorIndex]) -> Result<(), String> {
    if embeddings.len() > EMBEDDINGS_MAX {
        return Err(format!(
            "The Vector Embedding Policy has {} paths, and may have {EMBEDDINGS_MAX}.",
            embeddings.len()
        ));
    }
    embeddings.iter().try_for_each(check_embedding)?;
    check_distinct("Embedding", embeddings.iter().map(|entry| &entry.path))?;
    for index in indexes {
        let is_its = |embedding: &&VectorEmbedding| is_same_path(&embedding.path, &index.path);
        let Some(embedding) = embeddings.iter().find(is_its) else {
            return Err(format!(
                "The Vector Indexing Policy's path::{} not matching in Embedding's path. \
                 Add it to vectorEmbeddings.",
                excerpt(&index.path)
            ));
        };
        check_index(index, embedding.dimensions_or_default())?;
    }
    check_distinct("Indexing", indexes.iter().map(|entry| &entry.path))
}

/// Refuses a replacement that edits an embedding or an index. Either may be added or dropped.
pub fn check_change(
    old: (&[VectorEmbedding], &[VectorIndex]),
    new: (&[VectorEmbedding], &[VectorIndex]),
) -> Result<(), String> {
    let edited = |policy: &str, path: &str| {
        Err(format!(
            "Paths in existing {policy} policy cannot be modified in Collection Replace. \
             Drop {} first, and then add it anew.",
            excerpt(path)
        ))
    };
    for (old, new) in pairs(old.0, new.0) {
        // The compiled forms do not tell a default from the same value spelled out.
        if is_same_path(&old.path, &new.path)
            && VectorField::new(old, &[]) != VectorField::new(new, &[])
        {
            return edited("embedding", &new.path);
        }
    }
    for (old, new) in pairs(old.1, new.1) {
        let respelled = VectorIndex {
            path: new.path.clone(),
            ..old.clone()
        };
        if is_same_path(&old.path, &new.path) && respelled != *new {
            return edited("vector indexing", &new.path);
        }
    }
    Ok(())
}

fn pairs<'a, T>(old: &'a [T], new: &'a [T]) -> impl Iterator<Item = (&'a T, &'a T)> {
    (old.iter()).flat_map(move |old| new.iter().map(move |new| (old, new)))
}

fn check_distinct<'a>(policy: &str, paths: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = std::collections::BTreeSet::new();
    for path in paths {
        if !seen.insert(member_path(path)) {
            let path = excerpt(path);
            return Err(format!(
                "The Vector {policy} Policy has the path {path} twice."
            ));
        }
    }
    Ok(())
}

fn check_embedding(embedding: &VectorEmbedding) -> Result<(), String> {
    member_path(&embedding.path).map_err(|fault| {
        let path = excerpt(&embedding.path);
        format!("The Vector Embedding Policy has an invalid Path:{path}; {fault}.")
    })?;
    match embedding.dimensions_or_default() {
        1..=DIMENSIONS_MAX => Ok(()),
        count => Err(bad_dimensions(count.into())),
    }
}

fn check_index(index: &VectorIndex, dimensions: u32) -> Result<(), String> {
    if index.kind == VectorIndexKind::Flat && dimensions > FLAT_DIMENSIONS_MAX {
        return Err(format!(
            "The Vector Indexing Policy's path::{} has {dimensions} dimensions, and a flat index \
             takes {FLAT_DIMENSIONS_MAX}. Use quantizedFlat or diskANN.",
            excerpt(&index.path)
        ));
    }
    let byte_sizes = 1..=dimensions.min(QUANTIZATION_BYTES_MAX).into();
    check_range(
        "QuantizationByteSize",
        index.quantization_byte_size,
        byte_sizes,
    )?;
    check_range(
        "IndexingSearchListSize",
        index.indexing_search_list_size,
        SEARCH_LIST_SIZES,
    )?;
    match index.vector_index_shard_key.as_deref() {
        None | Some([]) => Ok(()),
        Some([path]) => member_path(path).map(drop).map_err(|fault| {
            let path = excerpt(path);
            format!("The Vector Indexing Policy has an invalid Shard Path: {path}. ({fault})")
        }),
        Some(paths) => Err(format!(
            "The number of shard paths defined in the Vector Indexing Policy: {} exceeds the \
             maximum: 1.",
            paths.len()
        )),
    }
}

fn check_range(name: &str, value: Option<i64>, range: RangeInclusive<i64>) -> Result<(), String> {
    match value {
        Some(value) if !range.contains(&value) => Err(format!(
            "The Vector Indexing Policy parameter {name} value :: {value} is out of range. \
             The allowed range is between {} and {}.",
            range.start(),
            range.end()
        )),
        _ => Ok(()),
    }
}
