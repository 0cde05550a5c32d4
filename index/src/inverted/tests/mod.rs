mod differential;
mod merges;
mod model;
mod policies;
mod sections;
mod walks;

use lumbung_json::{Direction, Node, Number, Path, Step, Token};

use super::*;

const EXTRAS: Extras<'static> = Extras {
    ts_seconds: 7,
    rid: "r",
    computed: None,
};

fn path(text: &str) -> Path {
    crate::policy_path::parse_path(text).unwrap()
}

/// The index of `bodies`, as rows 0, 1, 2 and so on.
fn index(policy: &IndexingPolicy, bodies: &[&str]) -> MemoryIndex {
    let mut columns = MemoryIndex::new(policy.compile().unwrap().into());
    for (row, body) in (0..).zip(bodies) {
        columns
            .add(row, Node::new(body.as_bytes()), EXTRAS)
            .unwrap();
    }
    columns
}

fn written(columns: &MemoryIndex) -> Vec<u8> {
    let mut bytes = Vec::new();
    columns.write(Some, &mut bytes).unwrap();
    bytes
}

fn groups(
    index: &impl InvertedIndex<Error = Error>,
    mut walk: OrderedScan,
) -> Result<Vec<Group>, Error> {
    std::iter::from_fn(|| index.next_group(&mut walk).transpose()).collect()
}
