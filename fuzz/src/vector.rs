//! A table's vector index. The input is the section, as it is once its checksums have passed.

use lumbung_index::inverted::RoaringBitmap;
use lumbung_index::vector::{
    DistanceFunction, MemoryIndex, MergeInput, Search, SearchOptions, Source, StoredIndex,
    VectorDataType, VectorEmbedding, VectorField, VectorIndex, VectorIndexKind, merge,
    merge_heap_bytes,
};
use lumbung_json::Node;

/// A section is searched as this many tables, which makes enough vectors for its codes to be used.
const COPIES: usize = 10;

fn fields() -> [VectorField; 3] {
    let indexes = [VectorIndex::new("/v", VectorIndexKind::DiskAnn)];
    [
        (VectorDataType::Float32, DistanceFunction::Cosine),
        (VectorDataType::Float16, DistanceFunction::DotProduct),
        (VectorDataType::Int8, DistanceFunction::Euclidean),
    ]
    .map(|(data_type, function)| {
        let embedding = VectorEmbedding::new("/v", 2).data_type(data_type);
        VectorField::new(&embedding.distance_function(function), &indexes).unwrap()
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let section = |field: &VectorField, rows: u32| {
        let mut index = MemoryIndex::new(field.clone());
        for row in 0..rows {
            let item = format!(r#"{{"v":[{},-{}]}}"#, row % 7, row % 31);
            index.add(row, Node::new(item.as_bytes())).unwrap();
        }
        index.write(Some).unwrap()
    };
    let sections = fields().map(|field| [3, 130].map(|rows| section(&field, rows)));
    sections.concat()
}

/// Any answer will do, so long as it comes without a panic, a hang or a huge allocation.
pub fn run(input: &[u8]) {
    let Ok(index) = StoredIndex::open(input) else {
        return;
    };
    _ = (index.to_string(), merge_heap_bytes(&index));
    let new_rows = &Vec::from_iter((0..128).map(Some));
    _ = merge(&[MergeInput {
        index,
        first_row: 1,
        new_rows,
    }]);
    let rows = [0..1000, 20..120].map(RoaringBitmap::from_iter);
    let tables = Vec::from_iter((0..COPIES).map(|number| Source {
        number,
        index: &index,
        rows: &rows[number % 2],
    }));
    for field in fields() {
        for is_brute_force in [false, true] {
            let options = SearchOptions {
                is_brute_force,
                ..SearchOptions::default()
            };
            let mut search = Search::new(&field, &[3.0, -8.0], 5, options).unwrap();
            _ = (search.tables(&tables), search.finish());
        }
    }
}
