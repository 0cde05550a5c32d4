//! The Table API's bodies. The input is an entity, or a batch whose boundary is `b`.

use std::sync::LazyLock;

use lumbung_table::fuzzing::Table;

use crate::samples::ENTITIES;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&[]));

pub fn seeds() -> Vec<Vec<u8>> {
    let batch = format!(
        "--b\r\nContent-Type: multipart/mixed; boundary=c\r\n\r\n\
         --c\r\nContent-ID: 1\r\n\r\nPOST http://mill/sacks?$select=a&$top=1 HTTP/1.1\r\n\r\n{}\r\n\
         --c\r\n\r\nDELETE /mill/sacks(PartitionKey='a''b',RowKey='%C3%A9') HTTP/1.1\r\n\
         If-Match: W/\"datetime'2026-03-01T10%3A00%3A00.0000001Z'\"\r\n\r\n\r\n--c--\r\n--b--\r\n",
        ENTITIES[0]
    );
    assert_eq!(TABLE.batch(batch.as_bytes()), Some(2));
    let entities = ENTITIES.into_iter().map(Vec::from);
    entities.chain([batch.into()]).collect()
}

pub fn run(input: &[u8]) {
    TABLE.put(0, input);
    TABLE.batch(input);
}
