//! The half of `engine/simulation/without-features` that is built without them.

use anyhow::{Context, Result, ensure};
use lumbung::{Container, ContainerDefinition, Json, Operation, Scope, Store};

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let (dir, backup) = (arguments.next().zip(arguments.next()))
        .context("give a store, and a directory for its backup")?;

    // Opening, changing the catalog and closing each write the manifest, which holds the scripts.
    let store = Store::open(&dir)?;
    ensure!(
        store.verify()?.is_sound(),
        "the full build's tables do not verify"
    );
    let sacks = store.container("mill", "sacks")?;
    let place = r#"{"type": "Point", "coordinates": [110, -7]}"#;
    sacks.create(Json(format!(
        r#"{{"id": "rice", "farm": "hill", "kg": 50, "taste": [1, 1], "place": {place}}}"#
    )))?;
    let misfit = sacks.create(Json(r#"{"id": "rye", "farm": "hill", "taste": [1]}"#));
    ensure!(misfit.is_err(), "a vector of the wrong length was written");
    sacks.delete("hill", "black rice")?;
    (sacks.database()).create_container(ContainerDefinition::new("barns", ["/farm"]))?;
    check_queries(&sacks)?;
    store.settle()?;
    check_queries(&sacks)?;

    lacks("paging", sacks.scan_page(Scope::All, None, 100))?;
    let if_rice = Operation::delete("rice").only_if("FROM c WHERE c.isRice");
    lacks("regex", sacks.execute(if_rice.key("hill")))?;
    let area = "SELECT VALUE ST_AREA(c.field) FROM c";
    let farms = ContainerDefinition::new("farms", ["/id"]).computed_property("area", area);
    lacks("spatial", sacks.database().create_container(farms))?;
    store.close()?;

    let store = Store::open(&dir)?;
    ensure!(store.back_up(backup)?.is_sound());
    Ok(store.close()?)
}

fn check_queries(sacks: &Container) -> Result<()> {
    for (feature, query) in [
        ("scripts", "SELECT VALUE udf.twice(c.kg) FROM c"),
        (
            "regex",
            "SELECT VALUE c.kg FROM c WHERE REGEXMATCH(c.id, 'rice')",
        ),
        (
            "regex",
            "SELECT VALUE COUNT(1) FROM c WHERE c.isRice = true",
        ),
        (
            "regex",
            "SELECT VALUE COUNT(1) FROM c WHERE NOT IS_DEFINED(c.isRice)",
        ),
        ("regex", "SELECT VALUE COUNT(1) FROM c GROUP BY c.isRice"),
        (
            "search",
            "SELECT VALUE VectorDistance(c.taste, [1, 0]) FROM c",
        ),
        ("spatial", "SELECT VALUE ST_AREA(c.place) FROM c"),
        (
            "spatial",
            "SELECT VALUE c.kg FROM c ORDER BY c.isPlaced, c.kg",
        ),
    ] {
        lacks(feature, sacks.query(query).all::<u32>()).context(query)?;
    }
    let heavy = sacks.query("SELECT VALUE c.grams FROM c WHERE c.grams > 15000");
    ensure!(heavy.all::<u32>()? == [50_000]);
    Ok(())
}

fn lacks<T>(feature: &str, result: lumbung::Result<T>) -> Result<()> {
    let error = result.err().context("it was not refused")?;
    ensure!(
        error.to_string().contains(&format!("`{feature}` feature")),
        error
    );
    Ok(())
}
