//! Random items and terms over few words, so that phrases match and scores tie.

use fastrand::Rng;
use lumbung_json::Node;
use lumbung_search::text::{Analyzer, Term};
use serde_json::{Value, json};

use crate::text::*;

const WORDS: [&str; 14] = [
    "rice",
    "the",
    "Rices",
    "mice",
    "corn",
    "acorn",
    "\"barn\"",
    "granary",
    "granaries",
    "granite",
    "grand",
    "café",
    "ox",
    "米",
];

pub(super) fn field() -> TextField {
    let policy = FullTextPolicy::default().path("/a/text");
    TextField::compile(Some(&policy), &[]).remove(0)
}

fn text(random: &mut Rng, words: usize) -> String {
    let mut word = || WORDS[random.usize(..WORDS.len()).min(random.usize(..WORDS.len()))];
    Vec::from_iter((0..words).map(|_| word())).join(" ")
}

/// What each row has at the path.
pub(super) fn values(random: &mut Rng, rows: usize) -> Vec<Value> {
    let value = |_| match random.usize(..20) {
        0 => Value::Null,
        1 => json!(["rice"]),
        2 => text(random, 70).into(),
        words => text(random, words % 7).into(),
    };
    (0..rows).map(value).collect()
}

pub(super) fn terms(random: &mut Rng) -> Vec<Term> {
    let mut analyzer = Analyzer::new(Language::English);
    let count = random.usize(..6);
    let term = |_| {
        let words = random.choice([1, 1, 1, 2, 3]).unwrap();
        let distance = random.choice([0, 0, 0, 1, 2]).unwrap();
        analyzer.term(&text(random, words), distance).unwrap()
    };
    (0..count).map(term).collect()
}

pub(super) fn index(values: &[Value]) -> MemoryIndex {
    let mut index = MemoryIndex::new(&field());
    for (row, value) in (0..).zip(values) {
        let item = json!({"text": "corn", "a": {"text": value}}).to_string();
        index.add(row, Node::new(item.as_bytes())).unwrap();
    }
    index
}
