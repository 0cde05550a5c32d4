use fastrand::Rng;
use lumbung_json::Node;
use roaring::RoaringBitmap;

use super::*;
use crate::Hit;
use crate::inverted::Error;
use crate::vector::DistanceFunction::{self, Cosine, DotProduct, Euclidean};
use crate::vector::VectorDataType::{self, Float16, Float32, Int8, Uint8};
use crate::vector::{VectorEmbedding, VectorField, VectorIndex, VectorIndexKind};

const K: usize = 10;
const EXACT: SearchOptions = SearchOptions {
    is_brute_force: true,
    ..SearchOptions::DEFAULT
};

fn field(dimensions: u32, data_type: VectorDataType, function: DistanceFunction) -> VectorField {
    let embedding = VectorEmbedding::new("/v", dimensions).data_type(data_type);
    let index = VectorIndex::new("/v", VectorIndexKind::DiskAnn);
    VectorField::new(&embedding.distance_function(function), &[index]).unwrap()
}

/// Whole numbers that every data type holds, in 20 overlapping groups far from the origin.
fn clustered(count: usize, dimensions: usize, random: &mut Rng) -> Vec<Vec<f32>> {
    let vector = |_| {
        let mut group = Rng::with_seed(random.u64(..20));
        Vec::from_iter((0..dimensions).map(|_| f32::from(group.u8(80..100) + random.u8(..20))))
    };
    (0..count).map(vector).collect()
}

fn index_of(field: &VectorField, vectors: &[Vec<f32>]) -> MemoryIndex {
    let mut index = MemoryIndex::new(field.clone());
    for (row, vector) in (0..).zip(vectors) {
        let item = format!(r#"{{"v":{vector:?}}}"#);
        index.add(row, Node::new(item.as_bytes())).unwrap();
    }
    index
}

/// Two tables and a memtable, each with a third of the vectors.
struct Tree {
    field: VectorField,
    vectors: Vec<Vec<f32>>,
    sections: [Vec<u8>; 2],
    memtable: MemoryIndex,
}

impl Tree {
    fn new(field: VectorField, vectors: Vec<Vec<f32>>) -> Self {
        let mut thirds = vectors.chunks(vectors.len() / 3);
        let mut next = || index_of(&field, thirds.next().unwrap());
        Self {
            sections: [next(), next()].map(|index| index.write(Some).unwrap()),
            memtable: next(),
            field,
            vectors,
        }
    }

    /// Every `step`-th row of each source.
    fn rows(&self, step: usize) -> RoaringBitmap {
        (0..self.vectors.len() as u32 / 3).step_by(step).collect()
    }

    fn search(&self, query: &[f32], rows: &RoaringBitmap, options: SearchOptions) -> Found {
        let mut search = Search::new(&self.field, query, K, options).unwrap();
        let tables = (self.sections.each_ref()).map(|it| StoredIndex::open(&it[..]).unwrap());
        let source = |number| Source {
            number,
            index: &tables[number],
            rows,
        };
        search.tables(&[source(0), source(1)]).unwrap();
        let index = &self.memtable;
        search
            .memtable(Source {
                number: 2,
                index,
                rows,
            })
            .unwrap();
        search.finish()
    }

    fn brute_force(&self, query: &[f32], rows: &RoaringBitmap) -> Vec<Hit> {
        let function = self.field.distance_function;
        let mut hits = Vec::new();
        for (source, vectors) in self.vectors.chunks(self.vectors.len() / 3).enumerate() {
            for row in rows {
                let distance = function.distance(query, &vectors[row as usize]).unwrap();
                hits.push(Hit {
                    source,
                    row,
                    score: function.score(distance),
                });
            }
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let floor = hits[K.min(hits.len()) - 1].score;
        hits.retain(|hit| hit.score >= floor);
        hits
    }
}

#[test]
fn exact_search_equals_brute_force_with_all_ties() {
    let mut random = Rng::with_seed(1);
    for data_type in [Float32, Float16, Int8, Uint8] {
        for function in [Cosine, DotProduct, Euclidean] {
            let tree = Tree::new(
                field(2, data_type, function),
                clustered(390, 2, &mut random),
            );
            for rows in [1, 7, 100].map(|step| tree.rows(step)) {
                for query in [[100.0, 101.0], [0.0, 0.0]] {
                    let expected = tree.brute_force(&query, &rows);
                    assert_eq!(tree.search(&query, &rows, EXACT).hits, expected);
                }
            }
        }
    }
}

#[test]
fn approximate_search_finds_the_nearest_with_few_comparisons() {
    let mut random = Rng::with_seed(2);
    let options = SearchOptions::default();
    for (data_type, function) in [(Float16, Cosine), (Int8, DotProduct), (Uint8, Euclidean)] {
        let tree = Tree::new(
            field(130, data_type, function),
            clustered(9000, 130, &mut random),
        );
        for rows in [1, 2].map(|step| tree.rows(step)) {
            let (mut nearest, mut compared) = (0, 0);
            for query in clustered(10, 130, &mut random) {
                let found = tree.search(&query, &rows, options);
                assert!(found.hits.len() >= K);
                assert!(found.hits.iter().all(|hit| rows.contains(hit.row)));
                let expected = tree.brute_force(&query, &rows);
                nearest += found.hits[..K]
                    .iter()
                    .filter(|hit| expected.contains(hit))
                    .count();
                compared += found.vectors_compared;
            }
            assert!(nearest >= 95, "{function}: {nearest} of 100");
            assert!(compared < 3000, "{function}: {compared}");
        }
    }
}

#[test]
fn duplicates_zeros_and_extreme_sizes_are_found() {
    let mut random = Rng::with_seed(3);
    for function in [Cosine, DotProduct, Euclidean] {
        for scale in [0.0, 1e-25, 1.0, 1e9, 1e36] {
            let mut vectors = clustered(30, 3, &mut random);
            vectors.iter_mut().flatten().for_each(|it| *it *= scale);
            let repeated = vectors.iter().cycle().take(1560).cloned().collect();
            let tree = Tree::new(field(3, Float32, function), repeated);
            let rows = tree.rows(1);
            for query in [&vectors[0][..], &[1.0, -2.0, 3.0]] {
                let found = tree.search(query, &rows, SearchOptions::default());
                assert!(
                    found.hits == tree.brute_force(query, &rows),
                    "{function} {scale}"
                );
            }
        }
    }
}

#[test]
fn the_least_effort_still_gives_k_and_an_interrupt_stops_it() {
    let field = field(8, Float32, Euclidean);
    let section = index_of(&field, &clustered(1200, 8, &mut Rng::with_seed(4))).write(Some);
    let section = section.unwrap();
    let index = &StoredIndex::open(&section[..]).unwrap();
    let tables = [Source {
        number: 0,
        index,
        rows: &(100..1200).collect(),
    }];
    let options = SearchOptions {
        search_list_size_multiplier: 0.0,
        ..SearchOptions::default()
    };
    let search = |k| Search::new(&field, &[90.5; 8], k, options).unwrap();
    for k in [0, 1, 700, 1100, usize::MAX] {
        let mut search = search(k);
        search.tables(&tables).unwrap();
        assert!(search.finish().hits.len() >= k.min(1100));
    }
    let stopped = search(1).interrupt_when(&|| true).tables(&tables);
    assert_eq!(stopped, Err(SearchError::Interrupted));
}

#[test]
fn a_merge_gives_the_bytes_of_a_fresh_build() {
    let field = field(20, Float16, Cosine);
    let vectors = clustered(600, 20, &mut Rng::with_seed(5));
    let renumber = |row: u32| (!row.is_multiple_of(5)).then_some(2 * (600 - row));
    let new_rows = Vec::from_iter((0..600).map(renumber));
    let sections = [&vectors[..500], &vectors[500..]]
        .map(|part| index_of(&field, part).write(|row| Some(row + 3)).unwrap());
    let input = |number: usize, new_rows| MergeInput {
        index: StoredIndex::open(&sections[number][..]).unwrap(),
        first_row: 3,
        new_rows,
    };
    let merged = merge(&[input(1, &new_rows[500..]), input(0, &new_rows[..500])]).unwrap();
    assert!(merged == index_of(&field, &vectors).write(renumber).unwrap());
    assert_eq!(
        StoredIndex::open(&merged[..]).unwrap().to_string(),
        "480 vectors of 20 float16, by cosine, with codes in 7 clusters"
    );
    // Stored codes mean nothing under another rotation, and `verify` compares these bytes.
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&merged), 0x4c6d8670a262b317);
}

#[test]
fn a_section_has_the_documented_bytes() {
    let field = field(2, Int8, Euclidean);
    let mut index = MemoryIndex::new(field.clone());
    for (row, item) in (0..).zip([r#"{"v":[1,-1]}"#, r#"{"v":[1]}"#, r#"{"v":[2,3]}"#]) {
        index.add(row, Node::new(item.as_bytes())).unwrap();
    }
    let section = index.write(Some).unwrap();
    let hex = String::from_iter(section.iter().map(|byte| format!("{byte:02x}")));
    let page = include_str!("../../../../docs/formats/vector-index.md");
    let example = page.split("```").nth(1).unwrap().lines().skip(1);
    let documented = example.flat_map(|line| line.split("  ").next().unwrap().split(' '));
    assert_eq!(hex, String::from_iter(documented));
    let late = index.add(1, Node::new(b"{}"));
    assert_eq!(
        late,
        Err(Error::RowOutOfOrder {
            row: 1,
            previous: 2
        })
    );
}

#[test]
fn damage_gives_an_error_or_an_answer() {
    let field = field(1, Float16, Euclidean);
    let section = index_of(&field, &clustered(128, 1, &mut Rng::with_seed(6))).write(Some);
    let section = section.unwrap();
    for length in 0..section.len() {
        assert!(StoredIndex::open(&section[..length]).is_err());
    }
    let newer = StoredIndex::open(&[2][..]).unwrap_err();
    assert_eq!(newer, Error::UnknownVersion(2));

    let rows = [(0..1000).collect(), (0..100).collect()];
    let (mut answers, mut errors) = (0, 0);
    for at in 0..section.len() {
        let mut damaged = section.clone();
        damaged[at] ^= 0xFF;
        let Ok(index) = &StoredIndex::open(&damaged[..]) else {
            continue;
        };
        // Repeated, it has enough vectors for an approximate search.
        let tables = Vec::from_iter((0..9).map(|number| Source {
            number,
            index,
            rows: &rows[number % 2],
        }));
        let options = SearchOptions {
            search_list_size_multiplier: 0.2,
            ..SearchOptions::default()
        };
        let mut search = Search::new(&field, &[100.0], 1, options).unwrap();
        let new_rows = &[Some(1), None, Some(0)];
        let merged = merge(&[MergeInput {
            index: *index,
            first_row: 0,
            new_rows,
        }]);
        match search.tables(&tables).is_ok() && merged.is_ok() {
            true => answers += 1,
            false => errors += 1,
        }
    }
    assert!(answers > 0 && errors > 0);
}
