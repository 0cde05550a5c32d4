mod differential;
mod model;
mod policies;
mod sections;

use super::*;

const EXTRAS: Extras<'static> = Extras {
    ts_seconds: 7,
    rid: "r",
    computed: None,
};

fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

/// The index of `bodies`, as rows 0, 1, 2 and so on.
fn index(policy: &IndexingPolicy, bodies: &[&str]) -> Columns {
    let mut columns = Columns::new(policy.compile().unwrap().into());
    for (row, body) in (0..).zip(bodies) {
        columns.add(row, body.as_bytes(), EXTRAS).unwrap();
    }
    columns
}

fn written(columns: &Columns) -> Vec<u8> {
    let mut bytes = Vec::new();
    columns.write(Some, &mut bytes).unwrap();
    bytes
}

fn groups(index: &impl PropertyIndex<Error = Error>, mut walk: Walk) -> Result<Vec<Group>, Error> {
    std::iter::from_fn(|| index.next_group(&mut walk).transpose()).collect()
}
