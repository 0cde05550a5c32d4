//! Writing, merging and damaging sections.

use fastrand::Rng;
use lumbung_json::Node;
use lumbung_search::text::{Bm25, Term};
use roaring::RoaringBitmap;
use serde_json::{Value, json};

use super::samples::{field, index, terms, values};
use crate::inverted::Error;
use crate::text::*;

#[test]
fn a_merge_and_a_renumbered_write_equal_a_fresh_build() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let mut numbers = Vec::from_iter(0..150);
        random.shuffle(&mut numbers);
        let (mut all_kept, mut tables) = (vec![Value::Null; numbers.len()], Vec::new());
        for _ in 0..random.usize(1..4) {
            let rows = random.usize(..50);
            let values = values(random, rows);
            let first_row = random.usize(..=rows / 2);
            let mut new_rows = Vec::new();
            let mut kept = vec![Value::Null; all_kept.len()];
            for value in &values[first_row..random.usize(first_row..=rows)] {
                let new_row = numbers.pop().filter(|_| random.u8(..5) > 0);
                if let Some(row) = new_row {
                    kept[row as usize] = value.clone();
                    all_kept[row as usize] = value.clone();
                }
                new_rows.push(new_row);
            }
            let memory = index(&values);
            let renumber = |row| *new_rows.get((row as usize).checked_sub(first_row)?)?;
            assert_eq!(memory.write(renumber), index(&kept).write(Some));
            tables.push((memory.write(Some).unwrap(), first_row as u32, new_rows));
        }
        let inputs =
            Vec::from_iter(
                tables
                    .iter()
                    .map(|(section, first_row, new_rows)| MergeInput {
                        index: StoredIndex::open(&section[..]).unwrap(),
                        first_row: *first_row,
                        new_rows,
                    }),
            );
        assert_eq!(merge(&inputs), index(&all_kept).write(Some), "seed {seed}");
    }
}

#[test]
fn the_documented_example_is_what_is_written() {
    let section = index(&[json!("Rice, corn and rice"), json!(7), json!("rice")])
        .write(Some)
        .unwrap();
    let page = include_str!("../../../../docs/formats/full-text-index.md");
    let example = page.split("```").nth(1).unwrap().lines().skip(1);
    let digits = example.flat_map(|line| line.split('#').next().unwrap().split_whitespace());
    let documented = Vec::from_iter(digits.map(|byte| u8::from_str_radix(byte, 16).unwrap()));
    assert_eq!(section, documented, "{section:02x?}");
    let summary = StoredIndex::open(&section[..]).unwrap().describe().unwrap();
    assert_eq!(
        summary.to_string(),
        "texts: 2, words: 4, stems: 2, postings: 3"
    );
}

#[test]
fn misuse_is_refused() {
    let mut memory = index(&[json!("rice"), json!("corn")]);
    let (row, previous) = (1, 1);
    assert_eq!(
        memory.add(row, Node::new(b"{}")),
        Err(Error::RowOutOfOrder { row, previous })
    );
    assert!(matches!(memory.write(|_| Some(0)), Err(Error::Corrupt(_))));

    let mut other = field();
    other.language = Language::German;
    let mut sections = [memory, MemoryIndex::new(&other)].map(|index| index.write(Some).unwrap());
    let inputs = sections.each_ref().map(|section| MergeInput {
        index: StoredIndex::open(&section[..]).unwrap(),
        first_row: 0,
        new_rows: &[],
    });
    assert_eq!(merge(&inputs), Err(Error::MixedPolicies));
    sections[0][0] = 2;
    assert_eq!(
        StoredIndex::open(&sections[0][..]).err(),
        Some(Error::UnknownVersion(2))
    );
}

fn read_everything(section: &[u8], terms: &[Term]) -> Result<(), Error> {
    let index = StoredIndex::open(section)?;
    let rank = |rows: RoaringBitmap| {
        let go_on = super::differential::go_on;
        let Ok(matches) = index.matches(terms, &rows, |_| go_on())?;
        let Ok(()) = matches.search(
            0,
            &rows,
            &Bm25::new(matches.statistics()),
            &mut TopRows::new(3),
            go_on,
        );
        Ok(())
    };
    let new_rows = &Vec::from_iter((0..20).map(Some));
    let results = [
        rank((0..20).collect()),
        rank((5..9).collect()),
        terms.iter().try_for_each(|term| index.find(term).map(drop)),
        index.describe().map(drop),
        merge_heap_bytes(&index).map(drop),
        merge(&[MergeInput {
            index,
            first_row: 1,
            new_rows,
        }])
        .map(drop),
    ];
    results.into_iter().collect()
}

#[test]
fn damage_gives_an_error_or_an_answer() {
    let random = &mut Rng::with_seed(3);
    let section = index(&values(random, 20)).write(Some).unwrap();
    let terms = [(); 4].map(|()| terms(random)).concat();
    assert_eq!(read_everything(&section, &terms), Ok(()));
    let mut errors = 0;
    for position in 0..section.len() {
        assert!(read_everything(&section[..position], &terms).is_err());
        for mask in [0x01, 0x10, 0x80, 0xFF] {
            let mut damaged = section.clone();
            damaged[position] ^= mask;
            errors += usize::from(read_everything(&damaged, &terms).is_err());
        }
    }
    assert!(errors > section.len());
}
