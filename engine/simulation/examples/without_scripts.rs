//! The half of `engine/simulation/without-scripts` that is built without the feature `scripts`.

use anyhow::{Context, Result, ensure};
use lumbung::{ContainerDefinition, Json, Store};

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let (dir, backup) = (arguments.next().zip(arguments.next()))
        .context("give a store, and a directory for its backup")?;

    // Opening, changing the catalog and closing each write the manifest, which holds the scripts.
    let store = Store::open(&dir)?;
    let sacks = store.container("mill", "sacks")?;
    sacks.create(Json(r#"{"id": "rice", "farm": "hill", "kg": 50}"#))?;
    (sacks.database()).create_container(ContainerDefinition::new("barns", ["/farm"]))?;
    let rows = sacks.query("SELECT VALUE udf.twice(c.kg) FROM c").run();
    let refusal = rows.and_then(|mut rows| rows.parse_all::<u32>()).err();
    ensure!(
        refusal.is_some_and(|error| error.to_string().contains("`scripts` feature")),
        "a query with a function must be refused, for lack of the feature"
    );
    store.close()?;

    let store = Store::open(&dir)?;
    _ = store.back_up(backup)?;
    Ok(store.close()?)
}
