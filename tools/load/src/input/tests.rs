use std::io::{Cursor, Write};

use super::*;

/// Small, so that short texts cross the window's edge.
const LOOKAHEAD_BYTES: usize = 200;

/// Each item's text, `!` for a broken one, and the error that ended the input.
fn split_at(bytes: impl Into<Vec<u8>>, array_path: Option<&str>) -> Vec<String> {
    let source = decode(Cursor::new(bytes.into())).unwrap();
    let mut items = Items::with_lookahead(source, array_path, LOOKAHEAD_BYTES);
    let mut found = Vec::new();
    loop {
        match items.next() {
            Ok(Some(entry)) if entry.syntax_error.is_some() => found.push("!".into()),
            Ok(Some(entry)) => {
                let text = String::from_utf8_lossy(&entry.text);
                found.push(text.split_whitespace().collect());
            }
            Ok(None) => return found,
            Err(error) => return [found, vec![format!("{error:#}")]].concat(),
        }
    }
}

fn split(bytes: impl Into<Vec<u8>>) -> Vec<String> {
    split_at(bytes, None)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const A: &str = r#"{"id":"é}\"","n":[{"x":1}]}"#;
const B: &str = r#"{"id":"b"}"#;

#[test]
fn every_layout_and_encoding_gives_the_same_items() {
    for text in [
        format!("[{A},{B}]"),
        format!("[\r\n  {A},\r\n  {B},\r\n]\r\n"),
        format!("\n{A}\r\n\r\n{B}"),
        format!("{A}{B}"),
        format!("[{A}]\n\u{FEFF}[{B}]"),
        format!(r#"{{"_rid":"x","Documents":[{A},{B}],"_count":1}}"#),
        format!(r#"{{"Documents":[{A}],"_count":1}}{{"_count":1,"Documents":[{B}]}}"#),
    ] {
        let marked = format!("\u{FEFF}{text}");
        let little: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let (head, tail) = text.as_bytes().split_at(9);
        let members = [gzip(head), gzip(tail)].concat();
        for bytes in [gzip(&little), little, big, members, marked.into()] {
            assert_eq!(split(bytes), [A, B], "{text}");
        }
    }
}

#[test]
fn the_shortest_inputs_are_read() {
    assert_eq!(split(""), [""; 0]);
    assert_eq!(split("[]"), [""; 0]);
    assert_eq!(split("{}"), ["{}"]);
}

#[test]
fn a_file_in_another_compression_is_refused_whole() {
    let found = split(b"\xFD7zXZ\0\n{}\n");
    assert!(
        matches!(&found[..], [error] if error.contains("only with gzip")),
        "{found:?}"
    );
}

#[test]
fn invalid_utf8_reaches_the_store_unchanged() {
    let source = decode(Cursor::new(b"\xEF\xBB\xBF{\"id\":\"\xE9\"}")).unwrap();
    let entry = Items::new(source, None).next().unwrap().unwrap();
    assert_eq!(entry.text, b"{\"id\":\"\xE9\"}");
}

#[test]
fn an_item_cut_at_any_byte_costs_no_other_line() {
    let item = r#"{"id":"a\"b","n":[{"x":1},{"y":[2,true]}],"o":{"p":null}}"#;
    for cut in (1..item.len()).map(|end| &item[..end]) {
        for ending in ["\n", "\r\n", "\r"] {
            let lines = |lines: &[&str]| split(lines.join(ending));
            assert_eq!(lines(&[A, cut, B, B]), [A, "!", B, B], "{cut}");
            assert_eq!(lines(&[cut, B, B]), ["!", B, B], "{cut}");
            assert_eq!(lines(&[A, B, cut]), [A, B, "!"], "{cut}");
        }
        assert_stops(&format!("[\n{A},\n{cut}\n{B},\n{B}\n]"), "line 3, column 1");
    }
}

#[test]
fn cut_lines_that_read_as_one_deep_value_are_parsed_one_by_one() {
    let cut = "{\"id\":\"a\",\"n\":[1,\n";
    assert_eq!(split(cut.repeat(500)), ["!"; 500]);
    // Parsed together, the last three lines would pass for one item.
    assert_eq!(split(format!("{cut}{cut}{B}\n]}}")), ["!", "!", B, "!"]);
}

/// Checks that `A` is read, and then reading stops with the place of the broken value.
#[track_caller]
fn assert_stops(text: &str, place: &str) {
    let found = split(text);
    let stop = format!("stopped at the value that begins at {place}");
    assert!(
        matches!(&found[..], [a, error] if a == A && error.contains(&stop)),
        "{text}: {found:?}"
    );
}

#[test]
fn the_inner_objects_of_a_broken_item_are_not_items() {
    for broken in [
        r#"{"id":"x" "n":[{"x":1},{"x":2}]}"#,
        r#"{"id":NaN,"n":[{"x":1} {"x":2}]}"#,
        r#"{"id":"x",{"x":1},"y":2}"#,
        "{\n\"id\": NaN,\n\"n\": [\n{\"x\": 1}\n]\n}",
        "NaN",
    ] {
        assert_eq!(
            split(format!("[{A},{broken},{B}]")),
            [A, "!", B],
            "{broken}"
        );
        assert_eq!(
            split(format!("{A}\n{broken}\n{B}")),
            [A, "!", B],
            "{broken}"
        );
        assert_eq!(split(format!("{broken}\n{B}")), ["!", B], "{broken}");
    }
    assert_eq!(
        split(format!("{{\"id\":NaN,\"n\":[\n{B},\n{B}]}}{B}")),
        ["!", B]
    );
    for broken in [r#"{"id":"x"},"n":[{"x":1}]}"#, r#""id":"x","n":[{"x":1}]}"#] {
        assert_eq!(
            split(format!("{A}\n{broken}\n{B}")),
            [A, "!", B],
            "{broken}"
        );
    }
}

#[test]
fn reading_stops_where_the_end_of_a_broken_item_would_be_a_guess() {
    for broken in [
        r#"{"id":"x"},"n":[{"x":1}]}"#,
        r#"{"id":"x","#,
        "{\n    \"id\": \"x,\n    \"n\": [\n      {\"x\": 1}\n    ]\n  }",
        "{\n    \"o\": \"p\": 1},\n    \"n\": [\n      {\"x\": 1}\n    ]\n  }",
        "{\n    \"o\": 1},\n    \"n\": [\n      {\"x\": 1}\n    ]\n  }",
    ] {
        assert_stops(
            &format!("[\n  {A},\n  {broken},\n  {B}\n]"),
            "line 3, column 3",
        );
        if broken.contains('\n') {
            assert_stops(&format!("{A}\n{broken}\n{B}"), "line 2, column 1");
        }
    }
    // An item that lacks its opening brace cannot be told from one brace too many before it.
    let found = split(format!(r#"[{A},"id":"x","n":[{{"x":1}}]}},{B}]"#));
    assert!(
        matches!(&found[..], [error] if error.contains("line 1, column 2")),
        "{found:?}"
    );
}

#[test]
fn a_stray_line_does_not_cost_the_array_after_it() {
    for array in [format!("[{A},{B}]"), format!("[\n  {A},\n  {B}\n]")] {
        assert_eq!(split(format!("// sacks\n{array}")), ["!", A, B]);
        assert_eq!(split(format!("```json\n{array}\n```")), ["!", A, B, "!"]);
    }
}

#[test]
fn an_item_longer_than_the_window_is_skipped_alone() {
    let long = format!(r#"{{"id":"x","n":[{}{B}]}}"#, format!("{A},").repeat(50));
    assert_eq!(split(format!("[{A},{long},{B}]")), [A, "!", B]);
    assert_eq!(split(format!("{A}{long}{B}")), [A, "!", B]);
    assert_eq!(split(format!("{A}\n{}\n{B}", &long[..1000])), [A, "!", B]);
}

#[test]
fn an_envelope_may_be_longer_than_the_window() {
    let text = format!(r#"{{"Documents":[{}],"_count":1}}"#, [A; 50].join(","));
    assert_eq!(split(text), [A; 50]);
}

#[test]
fn an_item_with_documents_of_its_own_is_no_envelope() {
    let item = format!(r#"{{"Documents":[{B}],"id":"a"}}"#);
    assert_eq!(split(&*item), [item]);
}

#[test]
fn a_lone_wrapper_is_ambiguous_until_its_array_is_named() {
    for count in [1, 50] {
        let list = vec![A; count].join(",");
        let text = format!(r#"{{"errors":[],"data":{{"a/b":[{list}],"more":[{list}]}},"n":1}}"#);
        assert!(split(&*text)[0].contains(r#"--array "/data/a~1b""#));
        assert_eq!(split_at(&*text, Some("/data/a~1b")), vec![A; count]);
        assert_eq!(split_at(&*text, Some("data/more")), vec![A; count]);
        assert!(split_at(&*text, Some("/Data"))[0].contains("has no array"));
    }
    let item = format!(r#"{{"n":[{B}]}}"#);
    assert_eq!(split(format!("{item}\n{item}")), [&*item, &*item]);
}

#[test]
fn a_cut_file_gives_its_items_and_then_an_error() {
    let found = split(format!("[{A},{B},"));
    assert_eq!(found[..2], [A, B]);
    assert!(found[2].contains("cut short"));

    let packed = gzip(format!("{A}\n{B}\n").as_bytes());
    let found = split(&packed[..packed.len() - 4]);
    assert!(found.last().unwrap().contains("reading stopped"));
}

#[test]
fn a_syntax_error_has_its_place_in_the_file() {
    let text = format!("[\n  {B},\n  {{\"id\": NaN}}\n]");
    let mut items = Items::new(Box::new(Cursor::new(text)), None);
    items.next().unwrap();
    let entry = items.next().unwrap().unwrap();
    assert_eq!(entry.number, 2);
    assert_eq!(entry.position.to_string(), "line 3, column 3");
    assert!(
        entry
            .syntax_error
            .unwrap()
            .contains("at line 3, column 10: expected value, at 'NaN}'")
    );
}
