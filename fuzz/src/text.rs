//! A table's full-text index. The input is the section, as it is once its checksums have passed.

use lumbung_index::inverted::RoaringBitmap;
use lumbung_index::text::{
    FullTextPolicy, Language, MemoryIndex, MergeInput, StoredIndex, TextField, TextIndex, TopRows,
    merge, merge_heap_bytes,
};
use lumbung_json::Node;
use lumbung_search::text::{Analyzer, Bm25};

const TEXTS: [&str; 4] = [
    "Red rice, black rice",
    "",
    "rice rice rice granary",
    "A café in Ubud",
];
const TERMS: [(&str, u8); 5] = [
    ("rice", 0),
    ("ubud", 0),
    ("rice rice", 0),
    ("cafe", 1),
    ("rad mice", 2),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let fields = TextField::compile(Some(&FullTextPolicy::default().path("/text")), &[]);
    let section = |rows: u32| {
        let mut index = MemoryIndex::new(&fields[0]);
        for (row, text) in (0..rows).zip(TEXTS.iter().cycle()) {
            let item = format!(r#"{{"text":"{text} n{}"}}"#, row % 7);
            index.add(row * 2, Node::new(item.as_bytes())).unwrap();
        }
        index.write(Some).unwrap()
    };
    [0, 4, 150].map(section).into()
}

/// Any answer will do, so long as it comes without a panic, a hang or a huge allocation.
pub fn run(input: &[u8]) {
    let Ok(index) = StoredIndex::open(input) else {
        return;
    };
    _ = (index.describe(), merge_heap_bytes(&index));
    let new_rows = &Vec::from_iter((0..100).map(Some));
    if let Ok(merged) = merge(&[MergeInput {
        index,
        first_row: 2,
        new_rows,
    }]) {
        StoredIndex::open(merged.as_slice())
            .unwrap()
            .describe()
            .unwrap();
    }
    let mut analyzer = Analyzer::new(Language::English);
    let terms = TERMS.map(|(text, distance)| analyzer.term(text, distance).unwrap());
    for term in &terms {
        _ = index.find(term);
    }
    for rows in [0..300, 4..9].map(RoaringBitmap::from_iter) {
        let go_on = || Ok::<_, std::convert::Infallible>(());
        if let Ok(Ok(matches)) = index.matches(&terms, &rows, |_| go_on()) {
            let mut top = TopRows::new(3);
            let Ok(()) =
                matches.search(0, &rows, &Bm25::new(matches.statistics()), &mut top, go_on);
            assert!(top.finish().iter().all(|best| rows.contains(best.row)));
        }
    }
}
