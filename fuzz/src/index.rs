//! A table's property index. The input is the section, as it is once its checksums have passed.

use std::ops::Bound::{Excluded, Included};

use lumbung_index::property::{
    Columns, Direction, IndexingPolicy, Lookup, Path, PropertyIndex, Section, Value, Walk,
};

use crate::item::EXTRAS;
use crate::samples::ITEMS;

const PATHS_MAX: usize = 32;
const GROUPS_MAX: usize = 64;

pub fn seeds() -> Vec<Vec<u8>> {
    let composite = [
        ("/farm", Direction::Ascending),
        ("/kg", Direction::Descending),
    ];
    let policy = IndexingPolicy::default().composite(composite);
    let section = |rows: u32| {
        let mut columns = Columns::new(policy.compile().unwrap().into());
        for row in 0..rows {
            let numbered = format!(r#"{{"id":"n{row}","kg":{},"farm":"ubud"}}"#, row % 70);
            let item = ITEMS.get(row as usize).copied().unwrap_or(&numbered);
            columns.add(row, item.as_bytes(), EXTRAS).unwrap();
        }
        let mut bytes = Vec::new();
        columns.write(Some, &mut bytes).unwrap();
        bytes
    };
    [1, 4, 150].map(section).into()
}

/// Any answer will do, so long as it comes without a panic, a hang or a huge allocation.
pub fn run(input: &[u8]) {
    let Ok(section) = Section::open(input) else {
        return;
    };
    let mut paths = vec![Path::root().member("absent")];
    _ = section.list_paths(|path, _| {
        if paths.len() < PATHS_MAX {
            paths.push(path.clone());
        }
    });
    for path in &paths {
        let range = Lookup::range(path, Included(Value::Int(3)), Excluded(Value::Float(41.5)));
        let mut walks = [
            Walk::path(path, Direction::Ascending),
            Walk::path(path, Direction::Descending).starting_at(&[Value::Int(30)]),
            Walk::matching(&range, Direction::Descending),
        ];
        for walk in &mut walks {
            let groups = std::iter::from_fn(|| section.next_group(walk).ok()?);
            groups.take(GROUPS_MAX).for_each(drop);
        }
        let equal = Lookup::equal(path, Value::String("ubud"));
        for lookup in [
            range,
            equal,
            Lookup::prefix(path, "n1"),
            Lookup::defined(path),
        ] {
            _ = (section.find(&lookup), section.estimate(&lookup));
        }
    }
}
