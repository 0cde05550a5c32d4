//! Compares what a store shows with the model.

mod consumer;
mod contents;
mod ledger;
mod probe;

pub(crate) use consumer::{Consumer, Consumers};
pub(crate) use contents::{Contents, DATABASE, Times, check_items};
pub(crate) use ledger::Ledger;
pub(crate) use probe::{probe_index, probe_new_numbers, probe_unique_keys};

fn show(body: &[u8]) -> String {
    String::from_utf8_lossy(body).chars().take(100).collect()
}
