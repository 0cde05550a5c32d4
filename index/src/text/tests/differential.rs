//! Both kinds of index must say what the analyser says of each item.

use fastrand::Rng;
use lumbung_search::text::{Analyzer, Bm25, Statistics, Term};
use roaring::RoaringBitmap;
use serde_json::Value;

use super::samples::{index, terms, values};
use crate::Hit;
use crate::inverted::Error;
use crate::text::*;

/// For each row, its word count and the frequency of each term.
fn analyze(values: &[Value], terms: &[Term]) -> Vec<(u32, Vec<u32>)> {
    let mut analyzer = Analyzer::new(Language::English);
    let row = |value: &Value| {
        let document = analyzer.analyze(value.as_str().unwrap_or(""));
        let frequencies = terms.iter().map(|term| document.frequency(term));
        (document.word_count(), frequencies.collect())
    };
    values.iter().map(row).collect()
}

fn some_of(random: &mut Rng, rows: impl IntoIterator<Item = u32>) -> RoaringBitmap {
    let percent = random.choice([3, 40, 90, 100, 100]).unwrap();
    rows.into_iter()
        .filter(|_| random.u8(..100) < percent)
        .collect()
}

fn checked_matches(
    index: &impl TextIndex<Error = Error>,
    values: &[Value],
    terms: &[Term],
    live: &RoaringBitmap,
) -> Matches {
    let analyzed = analyze(values, terms);
    let rows_where = |test: &dyn Fn(usize) -> bool| {
        RoaringBitmap::from_iter((0..values.len() as u32).filter(|&row| test(row as usize)))
    };
    assert_eq!(
        index.text_rows().unwrap(),
        rows_where(&|row| values[row].is_string())
    );
    let mut expected = Statistics {
        documents: live.len(),
        words: live
            .iter()
            .map(|row| u64::from(analyzed[row as usize].0))
            .sum(),
        hits: Vec::new(),
    };
    for (number, term) in terms.iter().enumerate() {
        let rows = rows_where(&|row| analyzed[row].1[number] > 0);
        expected.hits.push(rows.intersection_len(live));
        let found = index.find(term).unwrap();
        assert!(found.postings_read >= rows.len());
        assert_eq!(found.rows, rows, "{term:?}");
    }
    let Ok(matches) = index.matches(terms, live, |_| go_on()).unwrap();
    assert_eq!(*matches.statistics(), expected);
    matches
}

#[test]
fn indexes_find_count_and_rank_as_the_analyser_does() {
    let mut searches_with_ties = 0;
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let terms = terms(random);
        let mut statistics = Statistics::default();
        let mut sources = Vec::new();
        for is_stored in [true, false, true] {
            let rows = random.u32(..90);
            let values = values(random, rows as usize);
            let (memory, live) = (index(&values), some_of(random, 0..rows));
            let matches = if is_stored {
                let section = memory.write(Some).unwrap();
                checked_matches(
                    &StoredIndex::open(&section[..]).unwrap(),
                    &values,
                    &terms,
                    &live,
                )
            } else {
                checked_matches(&memory, &values, &terms, &live)
            };
            statistics.add(matches.statistics());
            sources.push((matches, some_of(random, live), analyze(&values, &terms)));
        }

        let bm25 = Bm25::new(&statistics);
        let count = random.choice([0, 1, 3, 10, 10, usize::MAX]).unwrap();
        let (mut top, mut expected) = (TopRows::new(count), Vec::new());
        for (source, (matches, wanted, analyzed)) in sources.iter().enumerate() {
            let Ok(()) = matches.search(source, wanted, &bm25, &mut top, go_on);
            for row in wanted {
                let (word_count, frequencies) = analyzed[row as usize].clone();
                let score = bm25.score(word_count, frequencies);
                expected.extend((score > 0.0).then_some(Hit { source, row, score }));
            }
        }
        expected.sort_by(|a, b| b.score.total_cmp(&a.score));
        let least = expected.iter().take(count).next_back().map(|row| row.score);
        expected.retain(|row| least.is_some_and(|least| row.score >= least));
        searches_with_ties += usize::from(expected.len() > count);
        assert_eq!(top.finish(), expected, "seed {seed}");
    }
    assert!(searches_with_ties > 10);
}

pub(super) fn go_on() -> Result<(), std::convert::Infallible> {
    Ok(())
}
