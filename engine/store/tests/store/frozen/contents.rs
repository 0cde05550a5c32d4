//! That the fixtures have each structure of the format pages, so that the other tests meet it.

use super::*;

const SYNC_MARK_BYTES: u64 = 25;

#[test]
fn the_store_has_every_structure() {
    for dir in Format::since(2).map(Format::copy) {
        let parts = dump(dir.path());
        let text = serde_json::to_string(&parts).unwrap();
        let lacking = Vec::from_iter(SHOWN.iter().filter(|shown| !text.contains(**shown)));
        assert!(lacking.is_empty(), "{lacking:?}");

        let has = |test: fn(&Part) -> bool| parts.iter().any(test);
        assert!(has(|part| matches!(
            part,
            Part::ListedTable {
                history_rows: 1..,
                ..
            }
        )));
        assert!(has(|part| matches!(
            part,
            Part::IndexedPath { terms: 17.., .. }
        )));
        assert!(has(
            |part| matches!(part, Part::IndexedPath { postings, rows, .. } if postings > rows)
        ));
        assert!(has(
            |part| matches!(part, Part::Block { bytes, plain_bytes, .. } if 2 * bytes < *plain_bytes)
        ));
        assert!(has(|part| matches!(
            part,
            Part::Transaction {
                container: None,
                bytes: 100..,
                ..
            }
        )));

        // The children of a split list the same table.
        let count = |test: fn(&&Part) -> bool| parts.iter().filter(test).count();
        let listed = count(|part| matches!(part, Part::ListedTable { .. }));
        assert!(listed > count(|part| matches!(part, Part::Table { .. })));

        let frames = Vec::from_iter(parts.iter().filter_map(|part| match part {
            Part::Transaction { offset, bytes, .. } => Some(*offset..offset + bytes),
            _ => None,
        }));
        // The log goes on behind a seal.
        assert!(
            segments(&parts) > 1 && frames.windows(2).any(|pair| pair[0].start > pair[1].start)
        );
        // A transaction is shown once for each container that it writes.
        assert!(frames.windows(2).any(|pair| pair[0] == pair[1]));
        assert!((frames.windows(2)).any(|pair| pair[0].end + SYNC_MARK_BYTES == pair[1].start));
    }
}

/// What the dumps show, in JSON.
const SHOWN: &[&str] = &[
    // The manifest's changes.
    "the clock steps back",
    "more dead rows",
    "flush tree",
    "compact tables",
    "drop tree",
    ": drop\"",
    "drop record",
    // Records and definitions.
    "activity/store",
    "sprocs",
    "triggers",
    "udfs",
    "permission",
    "\"sparse\":true",
    "\"beforeLsn\"",
    "\"hasProvisionalEntries\"",
    // Sections.
    "\"name\":\"rowmap\"",
    "\"name\":\"dicts\"",
    "\"name\":\"datarows\"",
    "\"name\":\"property\"",
    "\"name\":\"summary\"",
    "\"name\":\"+",
    "130 vectors of 3 float32, by cosine, without codes",
    "130 vectors of 3 float16, by dotproduct, with codes",
    "130 vectors of 3 uint8, by cosine, with codes",
    "1010 vectors of 4 int8, by euclidean, with codes",
    "stems",
    // Rows, of which the first two have expired only by a past default and a wrong clock.
    "\"id\":\"lapsed\",\"change\":\"create\"",
    "\"id\":\"seen\",\"change\":\"create\"",
    "\"change\":\"replace\"",
    "\"change\":\"delete\"",
    "\"change\":\"expire",
    "\"values\":\"#",
    "\"owner\":null",
    "\"consumer\":\"billing\"",
    "\"consumedLsn\":null",
    "\"partitionKey\":[1234567890123456790]",
];
