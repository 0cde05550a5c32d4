//! Vector, full-text and hybrid search.

use lumbung::*;
use serde_json::{Value, json};

use crate::support::{Bench, assert_fails};

const DIMENSIONS: usize = 6;
const WORDS: [&str; 12] = [
    "rice", "barn", "barns", "flooded", "field", "the", "harvest", "dry", "drying", "mill", "of",
    "bicycle",
];

fn with_policies(name: &str, function: DistanceFunction) -> ContainerDefinition {
    ContainerDefinition::new(name, ["/k", "/sub"])
        .default_ttl(DefaultTtl::PerItem)
        .vector_embedding(VectorEmbedding::new("/v", DIMENSIONS as _).distance_function(function))
        .full_text_policy(FullTextPolicy::default().path("/text"))
}

fn indexes(kind: VectorIndexKind) -> IndexingPolicy {
    let policy = IndexingPolicy::default().exclude("/plain/?");
    policy
        .vector_index(VectorIndex::new("/v", kind))
        .full_text_index("/text")
}

fn grains(function: DistanceFunction) -> (Bench, Container) {
    let bench = Bench::new();
    let container =
        bench.create(with_policies("c", function).indexing_policy(indexes(VectorIndexKind::Flat)));
    (bench, container)
}

fn put(container: &Container, id: &str, mut members: Value) {
    (members["id"], members["k"], members["sub"]) = (id.into(), 0.into(), 0.into());
    container.upsert(&members).unwrap();
}

fn ids(container: &Container, rest: &str) -> Vec<String> {
    let text = format!("SELECT TOP 10 VALUE c.id FROM c {rest}");
    container.query(&text).all().unwrap()
}

fn any_vector(random: &mut fastrand::Rng) -> Vec<i8> {
    // So few values that many distances tie.
    Vec::from_iter((0..DIMENSIONS).map(|_| random.i8(-1..=1)))
}

fn any_item(random: &mut fastrand::Rng) -> Value {
    let id = random.u32(..150);
    let mut item = json!({"id": id.to_string(), "k": id % 3, "sub": id % 2, "n": random.u8(..10), "plain": random.u8(..10)});
    if random.u8(..10) > 0 {
        item["v"] = any_vector(random).into();
    }
    if random.u8(..10) > 0 {
        let words = (0..random.usize(..9)).map(|_| random.choice(WORDS).unwrap());
        item["text"] = Vec::from_iter(words).join(" ").into();
    }
    if random.u8(..4) == 0 {
        item["ttl"] = random.u8(1..20).into();
    }
    item
}

fn any_query(random: &mut fastrand::Rng) -> String {
    let terms = [
        "'rice'",
        "'barn', 'dries'",
        "'flooded field'",
        "['mill', 'the']",
        r#"{"term": "bycycle", "distance": 2}"#,
    ];
    let text = format!("FullTextScore(c.text, {})", random.choice(terms).unwrap());
    let vector = format!("VectorDistance(c.v, {:?})", any_vector(random));
    let order = [
        vector.clone(),
        format!("RANK {text}"),
        format!("RANK RRF({text}, {vector}, [2, 1])"),
    ];
    let filters = [
        "true",
        "c.n < 3",
        "c.plain = 1",
        "c.k = 1 AND c.sub = 0",
        "FullTextContains(c.text, 'barn') AND c.n > 1",
        "NOT FullTextContainsAny(c.text, 'rice', 'dry harvest')",
        "FullTextContainsAll(c.text, 'rice', 'mill') OR c.n = 0",
    ];
    let rows = format!(
        "VALUE [c.id, {vector}] FROM c WHERE {}",
        random.choice(filters).unwrap()
    );
    let (order, limit) = (random.choice(order).unwrap(), random.usize(1..30));
    format!(
        "SELECT {rows} ORDER BY {order} OFFSET {} LIMIT {limit}",
        random.usize(..3)
    )
}

#[test]
fn an_indexed_search_gives_what_a_scan_does_whatever_has_happened_to_the_store() {
    use DistanceFunction::*;
    for (seed, function) in (0..).zip([Cosine, DotProduct, Euclidean]) {
        let (mut bench, _) = grains(function);
        bench.create(
            with_policies("scanned", function)
                .indexing_policy(IndexingPolicy::default().exclude("/*")),
        );
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..14 {
            let both = ["c", "scanned"].map(|name| bench.store.container("db", name).unwrap());
            for _ in 0..40 {
                let (item, deletes) = (any_item(&mut random), random.u8(..6) == 0);
                let key = (item["k"].as_i64().unwrap(), item["sub"].as_i64().unwrap());
                for container in &both {
                    match deletes {
                        true => drop(container.delete(key, item["id"].as_str().unwrap())),
                        false => drop(container.upsert(&item).unwrap()),
                    }
                }
            }
            for _ in 0..8 {
                let query = any_query(&mut random);
                let scope = random
                    .choice([Scope::All, Scope::All, Scope::key(1), Scope::key((2, 0))])
                    .unwrap();
                let [indexed, scanned] = (both.each_ref()).map(|one| {
                    one.query(&query)
                        .scope(scope.clone())
                        .all::<Value>()
                        .unwrap()
                });
                assert_eq!(indexed, scanned, "{query} in {scope:?}");
            }
            match round % 7 {
                1 | 2 | 5 => bench.store.flush().unwrap(),
                3 => (both[0].split(both[0].physical_partitions().unwrap()[0].id)).unwrap(),
                4 => bench = bench.after_power_cut(),
                6 => bench.store.compact().unwrap(),
                _ => {}
            }
            bench.pass_seconds(3);
        }
        assert!(bench.store.verify().unwrap().is_sound());
    }
}

#[test]
fn each_distance_function_puts_the_nearest_first_and_leaves_out_items_without_a_vector() {
    use DistanceFunction::*;
    for (function, expected) in [
        (Cosine, json!([["short", 1], ["long", 0.6]])),
        (DotProduct, json!([["long", 6], ["short", 1]])),
        (Euclidean, json!([["short", 1.5], ["long", 17f64.sqrt()]])),
    ] {
        let (_bench, container) = grains(function);
        put(&container, "short", json!({"v": [0.5, 0, 0, 0, 0, 0]}));
        put(&container, "long", json!({"v": [3, 4, 0, 0, 0, 0]}));
        put(&container, "none", json!({"v": null}));
        for top in ["TOP 5", ""] {
            let text = format!(
                "SELECT {top} VALUE [c.id, VectorDistance(c.v, @v)] FROM c ORDER BY VectorDistance(@v, c.v)"
            );
            let found = container
                .query(&text)
                .parameter("@v", [2, 0, 0, 0, 0, 0])
                .all::<(String, f64)>()
                .unwrap();
            let expected: Vec<(String, f64)> = serde_json::from_value(expected.clone()).unwrap();
            assert_eq!(found.len(), 2);
            for (found, expected) in found.iter().zip(expected) {
                assert!(
                    found.0 == expected.0 && (found.1 - expected.1).abs() < 1e-6,
                    "{found:?}"
                );
            }
        }
    }
}

#[test]
fn text_is_matched_by_stems_phrases_and_edits_and_ranked_by_bm25() {
    let (_bench, container) = grains(DistanceFunction::Cosine);
    put(
        &container,
        "twice",
        json!({"text": "Red bicycles, red barns"}),
    );
    put(&container, "short", json!({"text": "A red bicycle"}));
    put(
        &container,
        "long",
        json!({"text": "The bicycle stood beside a red granary wall"}),
    );
    put(&container, "other", json!({"text": "Wet rice"}));
    let matching = |test: &str| ids(&container, &format!("WHERE {test} ORDER BY c.id"));
    assert_eq!(
        matching("FullTextContains(c.text, 'red bicycle')"),
        ["short", "twice"]
    );
    assert_eq!(
        matching("FullTextContainsAll(c.text, 'BARN', 'red')"),
        ["twice"]
    );
    assert_eq!(
        matching("FullTextContainsAny(c.text, 'barn', 'rice')"),
        ["other", "twice"]
    );
    assert_eq!(
        matching(r#"FullTextContains(c.text, {"term": "granery", "distance": 1})"#),
        ["long"]
    );
    assert_eq!(matching("NOT FullTextContains(c.text, 'red')"), ["other"]);
    assert_eq!(
        ids(&container, "ORDER BY RANK FullTextScore(c.text, 'red')"),
        ["twice", "short", "long", "other"]
    );

    let totals = "SELECT VALUE [COUNT(1), SUM(_FullTextWordCount(c.text)), COUNTIF(FullTextContains(c.text, 'red'))] FROM c";
    let [indexed, scanned] = ["", " WHERE LENGTH(c.id) > 0"].map(|filter| {
        container
            .query(&format!("{totals}{filter}"))
            .page(None, 1)
            .unwrap()
    });
    assert_eq!(
        indexed.results[0].parse::<Value>().unwrap(),
        scanned.results[0].parse::<Value>().unwrap()
    );
    assert_eq!(indexed.metrics.items_read, 0);
}

#[test]
fn a_fusion_weighs_the_ranks_of_its_scores() {
    let (_bench, container) = grains(DistanceFunction::Euclidean);
    put(
        &container,
        "near",
        json!({"v": [1, 0, 0, 0, 0, 0], "text": "maize"}),
    );
    put(
        &container,
        "both",
        json!({"v": [2, 0, 0, 0, 0, 0], "text": "rice paddy"}),
    );
    put(
        &container,
        "apt",
        json!({"v": [3, 0, 0, 0, 0, 0], "text": "rice"}),
    );
    let fused = |weights| {
        let scores = "VectorDistance(c.v, [0, 0, 0, 0, 0, 0]), FullTextScore(c.text, 'rice')";
        ids(
            &container,
            &format!("ORDER BY RANK RRF({scores}, {weights})"),
        )
    };
    assert_eq!(fused("[3, 1]"), ["near", "both", "apt"]);
    assert_eq!(fused("[1, 3]"), ["apt", "both", "near"]);
    assert_eq!(fused("[-1, 0]"), ["apt", "both", "near"]);
}

#[test]
fn a_search_reads_only_its_results_also_once_its_index_was_added_to_a_live_container() {
    let bench = Bench::new();
    let container = bench.create(ContainerDefinition::new("c", ["/k", "/sub"]));
    for number in 0..200 {
        put(
            &container,
            &number.to_string(),
            json!({"v": [number, 1, 0, 0, 0, 0], "text": "rice ".repeat(number + 1)}),
        );
    }
    put(&container, "misfit", json!({"v": [1, 2]}));
    bench.store.flush().unwrap();
    let wanted = with_policies("c", DistanceFunction::Euclidean)
        .indexing_policy(indexes(VectorIndexKind::DiskAnn));
    container.database().ensure_container(wanted).unwrap();
    let search = |order| {
        let text = format!("SELECT TOP 2 VALUE c.id FROM c WHERE c.id != '199' ORDER BY {order}");
        let mut rows = container.query(&text).run().unwrap();
        (rows.parse_all::<String>().unwrap(), rows.metrics())
    };
    let orders = [
        "VectorDistance(c.v, [300, 0, 0, 0, 0, 0])",
        "RANK FullTextScore(c.text, 'rice')",
    ];
    let before = orders.map(search);
    bench.idle();
    for ((order, (early, _)), index) in orders
        .into_iter()
        .zip(before)
        .zip(["/v (vector)", "/text (full-text)"])
    {
        let (late, metrics) = search(order);
        assert_eq!((&early, metrics.items_read), (&late, 2));
        assert_eq!(late, ["198", "197"]);
        assert!(metrics.indexes.contains(&index.into()), "{metrics:?}");
    }
}

#[test]
fn a_search_for_ids_gives_and_costs_the_same_without_unpacking_items() {
    let bench = Bench::new();
    let definition = with_policies("c", DistanceFunction::Euclidean).default_ttl(DefaultTtl::Off);
    let container = bench.create(definition.indexing_policy(indexes(VectorIndexKind::Flat)));
    for number in 0..60 {
        let item = json!({"v": [number % 7, 0, 0, 0, 0, 0], "n": number % 2, "plain": number % 3, "text": "rice ".repeat(5 * number)});
        put(&container, &format!("\"é{number}"), item);
        if number == 40 {
            bench.store.flush().unwrap();
        }
    }
    let vector = "VectorDistance(c.v, [3, 0, 0, 0, 0, 0])";
    for order in [vector, "RANK FullTextScore(c.text, 'rice')"] {
        for (filter, is_indexed) in [("true", true), ("c.n = 1", true), ("c.plain = 1", false)] {
            let [narrow, wide] = ["0", "c.k"].map(|zero| {
                let rest = format!("FROM c WHERE {filter} ORDER BY {order}");
                let text = format!("SELECT TOP 15 VALUE [c.id, {zero}, {vector}] {rest}");
                let mut rows = container.query(&text).run().unwrap();
                let results = rows.parse_all::<Value>().unwrap();
                ((results, rows.charge()), rows.metrics().bytes_read)
            });
            assert_eq!(narrow.0, wide.0);
            assert_eq!(narrow.1 < wide.1, is_indexed && order == vector);
        }
    }
}

#[test]
fn pages_of_a_search_follow_one_another_though_writes_change_the_scores() {
    let (_bench, container) = grains(DistanceFunction::Euclidean);
    for number in 0..12 {
        put(
            &container,
            &number.to_string(),
            json!({"v": [number, 0, 0, 0, 0, 0], "text": "rice ".repeat(12 - number)}),
        );
    }
    let (vector, text) = (
        "VectorDistance(c.v, [0, 0, 0, 0, 0, 0])",
        "FullTextScore(c.text, 'rice')",
    );
    for order in [
        vector.into(),
        format!("RANK {text}"),
        format!("RANK RRF({vector}, {text})"),
    ] {
        for writes in [false, true] {
            let query = format!("SELECT VALUE c.id FROM c ORDER BY {order} OFFSET 1 LIMIT 8");
            let (mut found, mut token) = (Vec::new(), None);
            while found.is_empty() || token.is_some() {
                let page = container
                    .query(&query)
                    .page_as::<String>(token.as_deref(), 3)
                    .unwrap();
                found.extend(page.results);
                token = page.token;
                if writes {
                    put(
                        &container,
                        &format!("{order}{}", found.len()),
                        json!({"text": "maize"}),
                    );
                }
            }
            assert_eq!(found, ["1", "2", "3", "4", "5", "6", "7", "8"], "{order}");
        }
    }
    let unbounded = container
        .query(&format!("SELECT c.id FROM c ORDER BY RANK {text}"))
        .page(None, 3);
    assert_fails(unbounded, ErrorKind::InvalidInput, "add TOP or LIMIT");
}

#[test]
fn a_transaction_searches_its_own_writes() {
    let (_bench, container) = grains(DistanceFunction::Euclidean);
    put(
        &container,
        "gone",
        json!({"v": [0, 0, 0, 0, 0, 0], "text": "rice"}),
    );
    put(
        &container,
        "old",
        json!({"v": [2, 0, 0, 0, 0, 0], "text": "rice paddy"}),
    );
    let found = container.transaction((0, 0), |transaction| {
        transaction.delete("gone")?;
        transaction.create(
            &json!({"id": "new", "k": 0, "sub": 0, "v": [1, 0, 0, 0, 0, 0], "text": "rice"}),
        )?;
        let order = "RRF(VectorDistance(c.v, [0, 0, 0, 0, 0, 0]), FullTextScore(c.text, 'rice'))";
        transaction
            .query(&format!(
                "SELECT TOP 5 VALUE c.id FROM c ORDER BY RANK {order}"
            ))
            .all::<String>()
    });
    assert_eq!(found.unwrap().value, ["new", "old"]);
}

#[test]
fn what_does_not_fit_is_named() {
    let (bench, container) = grains(DistanceFunction::Cosine);
    put(&container, "a", json!({"v": [1, 0, 0, 0, 0, 0]}));
    let short = |strict| {
        let query = container.query("SELECT TOP 1 * FROM c ORDER BY VectorDistance(c.v, [1])");
        query.strict(strict).all::<Value>()
    };
    assert_fails(short(false), ErrorKind::InvalidInput, "it has 1 dimensions");
    assert!(short(true).unwrap().is_empty());
    for vector in [json!([1, 2]), json!("rice"), json!([1, 2, 3, 4, 5, "6"])] {
        let item = json!({"id": "b", "k": 0, "sub": 0, "v": vector});
        assert_fails(container.create(&item), ErrorKind::InvalidInput, "/v");
        let patch = [PatchOperation::set("/v", &vector)];
        assert_fails(
            container.patch((0, 0), "a", patch),
            ErrorKind::InvalidInput,
            "/v",
        );
    }
    for (rest, cause) in [
        (
            "ORDER BY VectorDistance(c.v, [1, 2])",
            "it has 2 dimensions",
        ),
        (
            "WHERE VectorDistance(c.v, [1, 2]) > 0",
            "it has 2 dimensions",
        ),
        (
            "ORDER BY VectorDistance(c.w, [1]) DESC",
            "leave out ASC and DESC",
        ),
        (
            "ORDER BY VectorDistance(c.w, [1], false, {'metric': 1})",
            "\"metric\"",
        ),
        (
            "ORDER BY RANK c.n + ABS(1)",
            "needs FullTextScore or VectorDistance",
        ),
        ("ORDER BY RANK FullTextScore(c.text, 7)", "term is a string"),
        (
            "ORDER BY RANK RRF(FullTextScore(c.a, 'x'), FullTextScore(c.b, 'x'), [1])",
            "array of 2 numbers",
        ),
        (
            "WHERE FullTextScore(c.text, 'rice') > 1",
            "only follow ORDER BY RANK",
        ),
    ] {
        let query = format!("SELECT TOP 1 c.id FROM c {rest}");
        assert_fails(
            container.query(&query).all::<Value>(),
            ErrorKind::InvalidInput,
            cause,
        );
    }
    let database = bench.container().database();
    let unembedded = ContainerDefinition::new("d", ["/k"]).indexing_policy(
        IndexingPolicy::default().vector_index(VectorIndex::new("/w", VectorIndexKind::Flat)),
    );
    assert_fails(
        database.create_container(unembedded),
        ErrorKind::InvalidInput,
        "/w",
    );
    let computed = with_policies("d", DistanceFunction::Cosine)
        .computed_property("v", "SELECT VALUE 1 FROM c");
    assert_fails(
        database.create_container(computed),
        ErrorKind::InvalidInput,
        "/v is a computed",
    );
}

#[test]
fn a_later_page_goes_on_though_nearer_items_have_come() {
    let (_bench, container) = grains(DistanceFunction::Euclidean);
    let put_at = |id: String, x: i32| put(&container, &id, json!({"v": [x, 0, 0, 0, 0, 0]}));
    (1..20).for_each(|x| put_at(x.to_string(), x));
    let query = "SELECT TOP 6 VALUE c.id FROM c ORDER BY VectorDistance(c.v, [0, 0, 0, 0, 0, 0])";
    let first = container.query(query).page_as::<String>(None, 3).unwrap();
    (0..9).for_each(|number| put_at(format!("nearer {number}"), 0));
    let second = container
        .query(query)
        .page_as::<String>(first.token.as_deref(), 3);
    assert_eq!(second.unwrap().results, ["4", "5", "6"]);
}

#[test]
fn postings_count_against_memory_once_for_each_distinct_term() {
    let (_bench, container) = grains(DistanceFunction::Cosine);
    let words = Vec::from_iter((0..200).map(|number| format!("w{number}")));
    for number in 0..300 {
        put(
            &container,
            &number.to_string(),
            json!({"text": words.join(" ")}),
        );
    }
    let search = |terms: &[String]| {
        let text = "SELECT TOP 1 VALUE c.id FROM c ORDER BY RANK FullTextScore(c.text, @terms)";
        let query = container.query(text).parameter("@terms", terms);
        query.memory_bytes(256 << 10).all::<String>()
    };
    assert_eq!(search(&vec!["w1".into(); 200]).unwrap(), ["299"]);
    assert_fails(
        search(&words),
        ErrorKind::InvalidInput,
        "fewer or rarer terms",
    );
}

#[test]
fn statistics_read_an_unindexed_path_once_and_a_prefix_not_at_all() {
    let (_bench, container) = grains(DistanceFunction::Cosine);
    for id in ["a", "b", "c"] {
        put(
            &container,
            id,
            json!({"text": "red rice", "title": "wet rice"}),
        );
    }
    for (path, items_read) in [("c.title", 3), ("c.text", 0)] {
        let hits =
            ["rice", "oats"].map(|term| format!("COUNTIF(FullTextContains({path}, '{term}'))"));
        let totals = format!(
            "SELECT VALUE [SUM(_FullTextWordCount({path})), {}] FROM c",
            hits.join(", ")
        );
        let page = container
            .query(&totals)
            .scope(Scope::key(0))
            .page(None, 1)
            .unwrap();
        assert_eq!(
            page.results[0].parse::<[f64; 3]>().unwrap(),
            [6.0, 3.0, 0.0]
        );
        assert_eq!(page.metrics.items_read, items_read, "{path}");
    }
}

#[test]
fn a_vector_from_a_subquery_is_not_compared_by_another_function() {
    let (_bench, container) = grains(DistanceFunction::Euclidean);
    put(&container, "near", json!({"v": [1, 0, 0, 0, 0, 0]}));
    put(&container, "far", json!({"v": [99, 99, 0, 0, 0, 0]}));
    let nearest = |options| {
        let query = format!(
            "SELECT TOP 1 VALUE x.id FROM (SELECT c.id, c.v FROM c) x
             ORDER BY VectorDistance(x.v, [1, 1, 0, 0, 0, 0]{options})"
        );
        container.query(&query).all::<String>()
    };
    assert_fails(nearest(""), ErrorKind::InvalidInput, "distanceFunction");
    let stated = nearest(", false, {distanceFunction: 'euclidean'}");
    assert_eq!(stated.unwrap(), ["near"]);
}

#[test]
fn the_name_of_a_distance_sorts_as_its_call_does() {
    use DistanceFunction::*;
    for function in [Cosine, DotProduct, Euclidean] {
        let (_bench, container) = grains(function);
        put(&container, "far", json!({"v": [-1, 3, 0, 0, 0, 0]}));
        put(&container, "near", json!({"v": [2, 0, 0, 0, 0, 0]}));
        put(&container, "none", json!({}));
        let call = "VectorDistance(c.v, [2, 0, 0, 0, 0, 0])";
        let query = |order: &str| {
            container.query(&format!(
                "SELECT TOP 5 c.id, {call} AS d FROM c ORDER BY {order}"
            ))
        };
        let found = |order: &str| query(order).all::<Value>().unwrap();
        let ids = Vec::from_iter(found("d").iter().map(|row| row["id"].clone()));
        assert_eq!(ids, ["near", "far"]);
        for order in ["d", "RANK d", "d, c.k", "c.k, d"] {
            assert_eq!(found(order), found(&order.replace('d', call)));
            let strict = query(order).strict(true).all::<Value>();
            assert_fails(strict, ErrorKind::InvalidInput, "ORDER BY");
        }
        let descending = query("d DESC").all::<Value>();
        assert_fails(
            descending,
            ErrorKind::InvalidInput,
            "leave out ASC and DESC",
        );
    }
}

#[test]
fn a_stop_word_among_other_terms_is_not_required() {
    let (_bench, container) = grains(DistanceFunction::Cosine);
    put(&container, "barn", json!({"text": "Two barns"}));
    put(&container, "rice", json!({"text": "The rice is drying"}));
    // Only the first has an index.
    for text in ["c.text", "LOWER(c.text)"] {
        let matching = |not: &str, terms: &str| {
            let test = format!("{not} FullTextContainsAll({text}, {terms})");
            ids(&container, &format!("WHERE {test} ORDER BY c.id"))
        };
        assert_eq!(matching("", "'the', 'rice', '?'"), ["rice"]);
        assert_eq!(matching("NOT", "'the', 'rice'"), ["barn"]);
        assert_eq!(matching("", "'the', 'two'"), [""; 0]);
    }
}

#[test]
fn the_metrics_name_the_index_that_gave_statistics_and_a_path_that_has_none() {
    let (_bench, container) = grains(DistanceFunction::Cosine);
    put(&container, "rice", json!({"text": "rice", "w": [1, 0]}));
    let page = |top: &str, order: &str| {
        let text = format!("SELECT {top} c.id FROM c ORDER BY {order}");
        container.query(&text).page(None, 10).unwrap()
    };
    let rank = "RANK FullTextScore(c.text, 'rice')";
    let indexes = page("", rank).metrics.indexes.clone();
    assert!(!indexes.is_empty() && indexes == page("TOP 1", rank).metrics.indexes);
    let outside_policy = page("TOP 1", "VectorDistance(c.w, [1, 0])");
    assert_eq!(outside_policy.results.len(), 1);
    assert_eq!(outside_policy.metrics.unindexed_paths, ["/w"]);
}
