//! Binary JSON, in which the Rust SDK sends items. The input is a request's body.

use lumbung_gateway::fuzzing;
use serde::de::IgnoredAny;

pub fn seeds() -> Vec<Vec<u8>> {
    let bodies: [&[u8]; 3] = [
        b"\x80\xED\x15\x02\x82id\x81a\x81z\xE5\x0B\x03\x01\xCC\0\0\0\0\0\0\x04\xC0\xD0",
        b"\x80\xE3\x0A\0\xC9\x00\x80\xC1\x02\0\xC3\xA9\xE0\xD2",
        b"\x80\xE9\x81a\xE1\xCB\0\0\0\0\0\0\0\x80",
    ];
    assert!(
        bodies
            .iter()
            .all(|body| fuzzing::binary_json(body).is_some())
    );
    bodies.map(Vec::from).into()
}

pub fn run(input: &[u8]) {
    if let Some(text) = fuzzing::binary_json(input) {
        serde_json::from_str::<IgnoredAny>(str::from_utf8(&text).unwrap()).unwrap();
    }
}
