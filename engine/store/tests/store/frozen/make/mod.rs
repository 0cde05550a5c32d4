//! Writes the fixtures of a new format. A later format adds to this history, and takes nothing away.

mod backup;
mod since_1;
mod since_2;

use super::*;

/// The format that today's code writes. No check goes by this.
const WRITTEN: Format = Format(2);

#[test]
#[ignore = "writes the fixtures, which is done once for each format version"]
fn write_the_fixtures_of_a_new_format() {
    let folder = WRITTEN.folder();
    fs::create_dir(&folder).expect("a frozen format's fixtures are never replaced");
    let (dir, clock) = (TempDir::new().unwrap(), clock_at(START_SECONDS - 100));
    let ancestor_token = since_2::ancestor(dir.path(), &clock).unwrap();
    since_2::searched(dir.path(), &clock).unwrap();
    advance_to(&clock, START_SECONDS);
    let mut tokens = first_half(&options(&clock).open(&dir).unwrap()).unwrap();
    tokens["ancestor"] = ancestor_token.into();
    // An opening rewrites the manifest, which then has room for all the edits that follow.
    let store = options(&clock).open(&dir).unwrap();
    let _unfinished = second_half(&store, &clock).unwrap();
    let answers = answers::abridged(answers::of(WRITTEN, &store, &tokens));

    // The store is still open, so these are the files that a killed writer leaves.
    keep(
        &folder,
        dir.path(),
        &json!({"answers": answers, "tokens": tokens}),
    );
    backup::write(&folder.join("backup")).unwrap();
}

fn keep(folder: &Path, store: &Path, answers: &Value) {
    fs::write(folder.join("answers.json"), format!("{answers:#}\n")).unwrap();
    fs::create_dir(folder.join("store")).unwrap();
    copy_files(store, &folder.join("store"));
    // It holds nothing, and a writer grows it again.
    fs::write(folder.join("store/RESERVE"), []).unwrap();
}

fn advance_to(clock: &SimClock, seconds: u64) {
    clock.advance_micros(seconds * 1_000_000 - lumbung_lsm::Clock::wall_micros(clock));
}

/// Returns tokens from its end.
fn first_half(store: &Store) -> Result<Value> {
    let farm = store.database("farm")?;
    let members = since_2::members(&farm)?;
    let (sacks, logins) = (since_1::sacks(&farm)?, since_1::logins(&farm)?);
    since_1::permissions(&farm, &logins)?;
    since_1::odd(store)?;
    since_1::ledger(&farm)?;
    farm.create_container(ContainerDefinition::new("dropped", ["/id"]))?
        .create(&json!({"id": "1", "pad": "x".repeat(5000)}))?;
    farm.create_container(ContainerDefinition::new("empty", ["/id"]))?;
    let consumer = |name, mode| sacks.consumer(name, mode, FeedStart::Now);
    consumer("audit", FeedMode::AllVersions)?;
    consumer("retired", FeedMode::LatestVersion)?;
    consumer("billing", FeedMode::LatestVersion)?;
    store.flush()?;
    let token = |mode| Ok::<_, Error>(sacks.changes(mode, Scope::All, FeedStart::Now)?.token());
    let mut tokens = json!({
        "latest": token(FeedMode::LatestVersion)?,
        "all": token(FeedMode::AllVersions)?,
        "query": sacks.query(answers::BY_WEIGHT).page(None, 4)?.token,
        "scan": members.scan_page(Scope::All, None, 4)?.token,
    });
    for text in answers::PAGED {
        let page = members.query(text).token_bytes_max(768).page(None, 4)?;
        tokens[text] = page.value.token.unwrap().into();
    }
    store.close()?;
    Ok(tokens)
}

/// Returns a job that it leaves unfinished.
fn second_half(store: &Store, clock: &SimClock) -> Result<UniqueKeyJob> {
    let (farm, odd) = (store.database("farm")?, store.container("pool", "odd")?);
    let [sacks, logins, members, seeds, dropped] =
        ["sacks", "logins", "members", "seeds", "dropped"]
            .map(|name| farm.container(name).unwrap());
    let billing = sacks.consumer("billing", FeedMode::LatestVersion, FeedStart::Now)?;
    // The background compacts this away. `compact` would also rewrite the manifest.
    dropped.delete("1", "1")?;
    store.flush()?;
    clock.advance_seconds(120);
    while store.step()? {}

    // The children share the first table, and each gets another.
    sacks.split(0)?;
    farm.drop_container("dropped")?;
    sacks.create_script(Script::udf("brief", "n => n"))?;
    sacks.drop_script(ScriptKind::Udf, "brief")?;
    sacks.patch(("east", 0), "0", [PatchOperation::set("/label", "lot 100")])?;
    sacks.delete(("west", 1), "1")?;
    sacks.drop_consumer("retired")?;
    sacks.update(|definition| definition.throughput = Some(Throughput::Manual(500)))?;
    logins.update(|definition| definition.default_ttl = DefaultTtl::Seconds(3600))?;
    logins.create(&json!({"id": "desk", "user": "ayu"}))?;
    // Only their dead-row marks keep these out of the searches.
    for (name, _, clauses) in &answers::SEARCHES[..5] {
        let container = farm.container(name)?;
        container.delete(0, &answers::search(&container, clauses).0[0])?;
    }
    store.flush()?;

    // These stay in the log.
    advance_to(clock, END_SECONDS);
    sacks.batch(
        ("east", 0),
        [
            Operation::create(
                &json!({"id": "late", "village": "east", "barn": 0, "label": "late", "kg": 55}),
            ),
            Operation::patch("6", [PatchOperation::incr("/kg", 1)]),
        ],
    )?;
    store.transaction(|transaction| {
        let billed = transaction.consume(&billing, 1)?.len();
        let member = json!({"id": "0", "club": CLUB + 1, "email": "other", "billed": billed});
        transaction.on(&members, CLUB + 1)?.create(&member)?;
        transaction
            .on(&seeds, 0)?
            .create(&json!({"id": "late", "k": 0, "en": "a flooded barn"}))
    })?;
    sacks.delete(("west", 1), "7")?;
    sacks.replace(
        "3",
        &json!({"id": "renamed", "village": "east", "barn": 1, "label": "lot 3"}),
    )?;
    logins.create(&json!({"id": "phone", "user": "budi", "ttl": 500}))?;
    odd.create(&json!({"id": "keyless"}))?;
    odd.upsert(&json!({"id": "keyless", "twice": true}))?;
    // The log goes on in another segment.
    let fill = || odd.upsert(&json!({"id": "keyless", "twice": "again ".repeat(700)}));
    fill()?;
    while segments(&dump(&store.path())) < 2 {
        assert!(store.step()?);
    }
    fill()?;
    let mut unfinished = members.begin_unique_key("/seat", true)?.unwrap();
    unfinished.step(3)?;
    farm.rename_container("empty", "bare")?;
    Ok(unfinished)
}
