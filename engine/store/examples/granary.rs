//! Keeps the stock of a farm in a temporary store.

use lumbung::{ContainerDefinition, FeedMode, FeedStart, PatchOperation, Scope, Store};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let store = Store::open(dir.path())?;
    let definition = ContainerDefinition::new("sacks", ["/farm"]).unique_key(["/label"]);
    let sacks = store
        .ensure_database("mill")?
        .ensure_container(definition)?;

    // Each write is on disk when it returns.
    sacks.create(&json!({"id": "1", "farm": "hill", "label": "red rice", "kg": 40}))?;
    sacks.create(&json!({"id": "2", "farm": "hill", "label": "maize", "kg": 15}))?;
    sacks.patch("hill", "2", [PatchOperation::incr("/kg", 10)])?;

    let heavy = sacks.query("SELECT c.label, c.kg FROM c WHERE c.kg > @kg ORDER BY c.kg");
    for row in heavy.parameter("@kg", 20).run()? {
        println!("{}", row?); // {"label":"maize","kg":25}, then the rice
    }

    let mut feed = sacks.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Beginning)?;
    let page = feed.next_page(100)?;
    println!("{} changed items, for {}", page.len(), page.charge);
    Ok(())
}
