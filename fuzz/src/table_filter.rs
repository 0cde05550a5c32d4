//! The Table API's `$filter`. The input is its text.

use std::sync::LazyLock;

use lumbung_table::fuzzing::Table;

use crate::samples::ENTITIES;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&ENTITIES));

pub fn seeds() -> Vec<Vec<u8>> {
    let filters = [
        "PartitionKey eq '0' and (RowKey gt '1' or not (a le 2.5))",
        "a ne 9007199254740993L or -1e3 lt b and b lt 7",
        "a ge X'00ff' or b eq guid'3bd67b28-2155-4caf-b492-207172d4f183'",
        "Timestamp gt datetime'2026-03-01T10:00:00.5+07:00' and not id",
        "not (b lt datetime'2030-01-01') and a ge 'it''s' or false",
    ];
    assert!(filters.iter().all(|filter| TABLE.query(filter)));
    filters.map(Vec::from).into()
}

pub fn run(input: &[u8]) {
    if let Ok(text) = str::from_utf8(input) {
        TABLE.query(text);
    }
}
