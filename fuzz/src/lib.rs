//! Fuzz targets for every reader of bytes from a disk or a caller. `README.md` says how to run them.
//!
//! Each target is a module with `run`, which panics on a wrong result, and `seeds`, which makes its
//! first inputs with the engine's own writers.

pub mod binary_json;
pub mod hybrid_row;
pub mod index;
pub mod item;
pub mod log;
pub mod manifest;
pub mod operations;
mod repair;
pub mod rntbd;
mod samples;
pub mod sql;
mod store;
pub mod table;
pub mod table_body;
pub mod table_filter;
pub mod text;
pub mod token;
pub mod vector;

use std::fs;
use std::path::Path;

/// Makes a module the fuzz target of a binary.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(
            init: $crate::plant(stringify!($name), $crate::$name::seeds()),
            |input: &[u8]| $crate::$name::run(input)
        );
    };
}

/// Writes a target's seeds into its corpus, so that they are always of the current formats.
pub fn plant(target: &str, seeds: Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}
