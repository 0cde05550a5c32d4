//! The history of a small store with a continuous backup.

use super::*;

/// Three epochs: the second continues the first, and a gap lies before the third.
pub(super) fn write(folder: &Path) -> Result<()> {
    let (dir, clock) = (TempDir::new().unwrap(), clock_at(START_SECONDS));
    let bucket = SimBucket::new(&clock, 0);
    let archive = Archive::with_options(Arc::new(bucket.clone()), options(&clock));
    let open = || options(&clock).archive(&archive).open(&dir);
    let put = |store: &Store, id: &str, kg: u32| {
        clock.advance_seconds(1);
        let sack = json!({"id": id, "village": "east", "label": id, "kg": kg});
        store.container("farm", "sacks")?.upsert(&sack).map(drop)
    };
    let mut moments = Vec::new();
    let mut note_moment = |store: &Store| {
        let seconds = lumbung_lsm::Clock::wall_micros(&clock) / 1_000_000;
        moments.push(json!({"seconds": seconds, "answers": answers::of_any(store)}));
        clock.advance_seconds(1);
        store.sync_archive()
    };

    let store = open()?;
    store.sync_archive()?;
    let farm = store.create_database("farm")?;
    let sacks = farm
        .create_container(ContainerDefinition::new("sacks", ["/village"]).unique_key(["/label"]))?;
    let bills = farm.create_container(ContainerDefinition::new("bills", ["/id"]))?;
    put(&store, "rice", 1)?;
    note_moment(&store)?;
    store.flush()?;
    put(&store, "maize", 2)?;
    store.transaction(|transaction| {
        transaction.on(&sacks, "east")?.delete("rice")?;
        transaction.on(&bills, "1")?.create(&json!({"id": "1"}))
    })?;
    note_moment(&store)?;
    store.close()?;

    let store = open()?;
    store.sync_archive()?;
    put(&store, "maize", 3)?;
    store.database("farm")?.drop_container("bills")?;
    store.compact()?;
    note_moment(&store)?;
    store.close()?;

    clock.advance_seconds(10);
    let store = options(&clock).open(&dir)?;
    put(&store, "unshipped", 4)?;
    store.close()?;

    clock.advance_seconds(10);
    let store = open()?;
    store.sync_archive()?;
    put(&store, "millet", 5)?;
    note_moment(&store)?;
    store.close()?;

    fs::create_dir(folder).unwrap();
    keep(folder, dir.path(), &moments.into());
    bucket.save(&folder.join("bucket")).unwrap();
    Ok(())
}
