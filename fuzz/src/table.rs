//! A table, within a whole store.

use crate::{repair, store};

const ENDING: &str = ".table";

pub fn seeds() -> Vec<Vec<u8>> {
    vec![store::seed(&store::file(ENDING), repair::table)]
}

pub fn run(input: &[u8]) {
    store::run_with(ENDING, input, repair::table);
}
