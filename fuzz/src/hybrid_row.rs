//! HybridRow, in which the .NET SDK sends batches. The input is tried as a body, and as one row.

use lumbung_gateway::fuzzing;

/// A replace with a key, an item and three options.
const ROW: &[u8] = b"\x81\x70\x54\xE1\x7F\x57\x05\0\0\0\x02\0\0\0\
    \x05[\"a\"]\x01b\x02{}\x14\x08\x07Exclude\x14\x09\x01*\x03\x0C";

/// A segment's header, and a record with the row's right length and checksum.
fn body_of(row: &[u8]) -> Vec<u8> {
    let headers = b"\x81\xF0\xD8\xFF\x7F\x01\x0A\0\0\0\x81\xF1\xD8\xFF\x7F";
    let [length, checksum] = [row.len() as u32, crc32fast::hash(row)].map(u32::to_le_bytes);
    [&headers[..], &length, &checksum, row].concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    assert_eq!(fuzzing::hybrid_row(&body_of(ROW)), Some(1));
    vec![ROW.into(), body_of(ROW)]
}

pub fn run(input: &[u8]) {
    fuzzing::hybrid_row(input);
    assert!(matches!(
        fuzzing::hybrid_row(&body_of(input)),
        None | Some(1)
    ));
}
