//! RNTBD, the framing of direct mode. The input is a request's head, after its length.

use lumbung_gateway::fuzzing;

pub fn seeds() -> Vec<Vec<u8>> {
    let common =
        b"\x4d\0\x02\x07\0\0\0\x05\0\x08\x06\x000:-1#9\x2b\0\x08\x05\0[\"a\"]\x04\0\x02\x64\0\0\0";
    let by_name = b"\x15\0\x08\x01\0d\x16\0\x08\x01\0c\x17\0\x08\x01\0i";
    let by_rid = b"\0\0\x0b\x08\0\x01\0\0\0\x81\0\0\0";
    let head =
        |operation, path: &[u8]| [&[3, 0, operation, 0], &[0; 16][..], common, path].concat();
    let heads = vec![head(0x03, by_name), head(0x0f, by_rid)];
    assert!(heads.iter().all(|head| fuzzing::rntbd(head).is_some()));
    heads
}

pub fn run(input: &[u8]) {
    if let Some((path, response)) = fuzzing::rntbd(input) {
        assert!(path.starts_with("/dbs") && !path.contains(char::is_control));
        assert_eq!(response[..4], (response.len() as u32).to_le_bytes());
    }
}
