use serde_json::value::RawValue;

use super::*;

const SEGMENT_HEADER: &[u8] = b"\x81\xF0\xD8\xFF\x7F\x01\x0A\0\0\0";
/// A replace under `["east"]`, with a directive, an etag and no wish for the item.
const REPLACE: &[u8] = b"\x81\x70\x54\xE1\x7F\x57\x05\0\0\0\x02\0\0\0\
    \x08[\"east\"]\x04rice\x02{}\x14\x08\x07Exclude\x14\x09\x03\"7\"\x03\x0C";
/// A read unless the etag fits.
const READ: &[u8] = b"\x81\x70\x54\xE1\x7F\x13\x02\0\0\0\x02\0\0\0\x04oats\x14\x0A\x03\"8\"";

fn stream(rows: &[&[u8]]) -> Vec<u8> {
    let mut stream = SEGMENT_HEADER.to_vec();
    for row in rows {
        stream.extend(b"\x81\xF1\xD8\xFF\x7F");
        stream.extend(u32::try_from(row.len()).unwrap().to_le_bytes());
        stream.extend(crc32fast::hash(row).to_le_bytes());
        stream.extend(*row);
    }
    stream
}

#[test]
fn rows_mean_what_their_json_does() {
    let json = r#"[
        {"operationType": "Replace", "partitionKey": "[\"east\"]", "id": "rice", "resourceBody": {},
         "ifMatch": "\"7\"", "minimalReturnPreference": true},
        {"operationType": "Read", "id": "oats", "ifNoneMatch": "\"8\""}]"#;
    let expected: Vec<WireOperation<'_>> = serde_json::from_str(json).unwrap();
    assert_eq!(decode(&stream(&[REPLACE, READ])), Ok(expected));
}

#[test]
fn a_cut_or_changed_stream_is_refused() {
    let whole = stream(&[REPLACE]);
    for place in SEGMENT_HEADER.len() + 1..whole.len() {
        assert_eq!(decode(&whole[..place]), Err(DecodeError::Malformed));
        let mut changed = whole.clone();
        changed[place] ^= 4;
        assert!(decode(&changed).is_err(), "byte {place}");
    }
}

#[test]
fn no_change_of_a_row_s_header_goes_unseen_and_none_of_the_rest_panics() {
    for (place, byte) in
        (0..REPLACE.len()).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
    {
        let mut row = REPLACE.to_vec();
        row[place] = byte;
        let stream = stream(&[&row]);
        let is_refused = decode(&stream).is_err();
        assert!(is_refused || place > 4 || row == REPLACE, "byte {place}");
    }
}

#[test]
fn answers_carry_an_item_or_a_message() {
    let created = Answer {
        status_code: 201,
        e_tag: Some("\"7\"".into()),
        resource_body: Some(RawValue::from_string("{}".into()).unwrap()),
        ..Answer::default()
    };
    let throttled = Answer {
        status_code: 429,
        sub_status_code: Some(3200),
        retry_after_milliseconds: Some(100),
        message: Some("wait".into()),
        ..Answer::default()
    };
    let rows: [&[u8]; 2] = [
        b"\x81\x71\x54\xE1\x7F\x0F\xC9\0\0\0\0\0\0\0\x03\"7\"\x02{}\x10\x06\0\0\0\0\0\0\0\0",
        b"\x81\x71\x54\xE1\x7F\x0B\xAD\x01\0\0\x80\x0C\0\0\x04wait\x0B\x05\x64\0\0\0\x10\x06\0\0\0\0\0\0\0\0",
    ];
    assert_eq!(encode(&[created, throttled]).unwrap(), stream(&rows));
}
