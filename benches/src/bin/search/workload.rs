//! Reads the passages and the questions. Each is a line of JSON, with its vector in a file beside it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub(crate) const DIMENSIONS: u32 = 384;

/// A passage or a question. A question's `tenth` and `thousandth` are the values that it filters by.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    id: String,
    pub(crate) text: String,
    pub(crate) tenth: u32,
    pub(crate) thousandth: u32,
    #[serde(skip_deserializing)]
    pub(crate) embedding: Vec<f32>,
}

pub(crate) fn read(folder: &Path, name: &str) -> Result<impl Iterator<Item = Result<Record>>> {
    let open = |extension| {
        let path = folder.join(name).with_extension(extension);
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()));
        file.map(BufReader::new)
    };
    let (lines, mut vectors) = (open("jsonl")?.lines(), open("f32")?);
    Ok(lines.map(move |line| {
        let mut elements = [[0; size_of::<f32>()]; DIMENSIONS as usize];
        vectors.read_exact(elements.as_flattened_mut())?;
        Ok(Record {
            embedding: elements.map(f32::from_le_bytes).into(),
            ..serde_json::from_str(&line?)?
        })
    }))
}
