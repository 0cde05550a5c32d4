//! What format 2 has added to the store.

use super::*;

const YEAR_SECONDS: i64 = 365 * 24 * 3600;

/// Restores to `path` a store whose clock was once a year ahead. Returns a feed token of that store.
pub(super) fn ancestor(path: &Path, clock: &SimClock) -> Result<String> {
    let dir = TempDir::new().unwrap();
    let store = options(clock).open(&dir)?;
    let definition =
        ContainerDefinition::new("sessions", ["/id"]).default_ttl(DefaultTtl::Seconds(1000));
    let sessions = store
        .create_database("farm")?
        .create_container(definition)?;
    // Young by the right clock, but it is seen to expire by the wrong one.
    sessions.create(&json!({"id": "seen"}))?;
    // This is large, so that no compaction finds it worth reclaiming the other.
    sessions.create(&json!({"id": "lasting", "ttl": -1, "pad": "x".repeat(5000)}))?;
    let token = (sessions.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Now)?).token();
    store.close()?;

    for (id, seconds) in [("ahead", YEAR_SECONDS), ("back", -YEAR_SECONDS)] {
        clock.step_wall_seconds(seconds);
        let store = options(clock).open(&dir)?;
        let sessions = store.container("farm", "sessions")?;
        assert!(sessions.read("seen", "seen")?.is_none());
        sessions.create(&json!({"id": id}))?;
        store.close()?;
    }
    Directory::with_options(&dir, options(clock)).restore(path)?;
    Ok(token)
}

/// Adds the containers with search indexes, under a budget at which each fits into one table.
pub(super) fn searched(path: &Path, clock: &SimClock) -> Result<()> {
    let store = options(clock).memory_bytes(16 << 20).open(path)?;
    let farm = store.database("farm")?;
    plots(&farm)?;
    seeds(&farm)?;
    store.close()
}

/// Enough vectors in one table that a search goes by their codes.
fn plots(farm: &Database) -> Result<()> {
    let soil = VectorEmbedding::new("/soil", 4)
        .data_type(VectorDataType::Int8)
        .distance_function(DistanceFunction::Euclidean);
    let policy = (IndexingPolicy::default().exclude("/*"))
        .vector_index(VectorIndex::new("/soil", VectorIndexKind::DiskAnn));
    let definition = ContainerDefinition::new("plots", ["/k"]).vector_embedding(soil);
    let plots = farm.create_container(definition.indexing_policy(policy))?;
    let mut random = fastrand::Rng::with_seed(1);
    fill(
        &plots,
        1010,
        || json!({"soil": ([(); 4].map(|()| random.i8(..)))}),
    )
}

/// The other kinds of vector index, data types and distance functions, and text in two languages.
fn seeds(farm: &Database) -> Result<()> {
    use {DistanceFunction::*, VectorDataType::*, VectorIndexKind::*};
    let texts = FullTextPolicy::default()
        .path("/en")
        .path_in("/fr", Language::French);
    let mut definition = ContainerDefinition::new("seeds", ["/k"]).full_text_policy(texts);
    let mut policy = (IndexingPolicy::default().exclude("/*"))
        .full_text_index("/en")
        .full_text_index("/fr");
    for (path, data_type, function, kind) in [
        ("/flat", Float32, Cosine, Flat),
        ("/half", Float16, DotProduct, QuantizedFlat),
        ("/byte", Uint8, Cosine, DiskAnn),
    ] {
        let embedding = VectorEmbedding::new(path, 3).data_type(data_type);
        definition = definition.vector_embedding(embedding.distance_function(function));
        policy = policy.vector_index(VectorIndex::new(path, kind));
    }
    let seeds = farm.create_container(definition.indexing_policy(policy))?;

    let english = [
        "the", "flooded", "barns", "rice", "drying", "mill", "of", "field",
    ];
    let french = ["granges", "inondées", "riz", "séché", "moulin", "champs"];
    let mut random = fastrand::Rng::with_seed(2);
    fill(&seeds, 130, || {
        let [flat, half] = [(); 2].map(|()| [(); 3].map(|()| f32::from(random.i8(..)) / 2.0));
        let byte = [(); 3].map(|()| random.u8(..));
        let [en, fr] = [&english[..], &french].map(|words| {
            Vec::from_iter((0..random.usize(1..6)).map(|_| *random.choice(words).unwrap()))
                .join(" ")
        });
        json!({"flat": flat, "half": half, "byte": byte, "en": en, "fr": fr})
    })
}

/// Puts so many items into one table.
fn fill(container: &Container, count: u32, mut members: impl FnMut() -> Value) -> Result<()> {
    for id in 0..count {
        let mut item = members();
        (item["id"], item["k"]) = (id.to_string().into(), 0.into());
        container.create(&item)?;
    }
    container.compact()
}

/// Renamed, with a 64-bit partition key, sparse and added unique keys, arrays and long strings.
pub(super) fn members(farm: &Database) -> Result<Container> {
    let definition = ContainerDefinition::new("guests", ["/club"]).sparse_unique_key(["/phone"]);
    let guests = farm.create_container(definition)?;
    for n in 0..10 {
        let mut member = json!({
            "id": n.to_string(), "club": CLUB, "email": format!("{n}@mill.example"), "seat": n,
            "bags": [100 + n, 7, 7], "motto": format!("{}{}", "sow and reap ".repeat(60), n * 7 % 10),
        });
        if n % 2 == 0 {
            (member["phone"], member["card"]) = (n.into(), n.into());
        }
        guests.transaction(CLUB, |transaction| transaction.create(&member))?;
    }
    guests.add_unique_key(["/email"])?;
    guests.add_sparse_unique_key(["/card"])?;
    farm.rename_container("guests", "members")
}
