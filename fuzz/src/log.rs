//! A segment of the log, within a whole store.

use crate::{repair, store};

const ENDING: &str = ".log";

pub fn seeds() -> Vec<Vec<u8>> {
    vec![store::seed(&store::file(ENDING), repair::log)]
}

pub fn run(input: &[u8]) {
    store::run_with(ENDING, input, repair::log);
}
