//! Queries: paging, plans, refusals and metrics.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung::{ContainerDefinition, IndexingPolicy, effective_partition_key};
use serde_json::{Value, json};

use crate::client::Request;
use crate::server::{RANGE_ID, SACKS, SUB_STATUS, Server, all_pages, entries, sorted_ids};

const CROSS: &str = "x-ms-documentdb-query-enablecrosspartition";
const FEATURES: &str = "x-ms-cosmos-supported-query-features";
const PAGE_SIZE: &str = "x-ms-max-item-count";
const TOKEN: &str = "x-ms-continuation";
/// Takes far longer than any test on one item with 300 `grains`, and holds no memory.
const ENDLESS: &str = "SELECT VALUE COUNT(1) FROM c JOIN a IN c.grains JOIN b IN c.grains \
                       JOIN d IN c.grains JOIN e IN c.grains WHERE a + b + d + e < 0";

fn ask(feed: Request, sql: &str) -> Request {
    feed.header("x-ms-documentdb-isquery", true)
        .json(json!({"query": sql}))
}

fn query(server: &Server, sql: &str) -> Request {
    ask(server.feed("POST"), sql).header(CROSS, true)
}

fn plan(server: &Server, sql: &str) -> Request {
    query(server, sql).header("x-ms-cosmos-is-query-plan-request", true)
}

fn results(request: Request) -> Value {
    all_pages(request, "Documents").into()
}

/// With 20 sacks in the ranges 1 and 2.
fn split_server() -> Server {
    let server = Server::start();
    server.fill(20);
    server.sacks.split(0).unwrap();
    server
}

#[test]
fn pages_keep_their_size_and_go_on_whole_after_a_split() {
    let server = Server::start();
    server.fill(20);
    let request =
        query(&server, "SELECT VALUE c.kg FROM c ORDER BY c.kg DESC").header(PAGE_SIZE, 3);
    let from_sdk = request
        .clone()
        .header("x-ms-cosmos-sdk-supportedcapabilities", 1);
    from_sdk.gets(400).has(SUB_STATUS, "1004");
    let first = request.gets(200).has("x-ms-item-count", "3");
    assert_eq!(entries(&first, "Documents"), [19, 18, 17]);
    server.sacks.split(0).unwrap();
    let rest = results(request.clone().header(TOKEN, &first.headers[TOKEN]));
    assert_eq!(rest, (0..17).rev().collect::<Value>());
    request.header(TOKEN, "nonsense").gets(400).says("token");
}

#[test]
fn a_walk_over_the_ranges_gives_each_item_once_while_they_split() {
    for pages_before_split in 1..8 {
        let server = split_server();
        let mut request = query(&server, "SELECT * FROM c").header(PAGE_SIZE, 2);
        let mut items = Vec::new();
        for _ in 0..pages_before_split {
            let page = request.gets(200);
            items.extend(entries(&page, "Documents"));
            request = request.header(TOKEN, &page.headers[TOKEN]);
        }
        for range in [1, 2] {
            server.sacks.split(range).unwrap();
        }
        items.extend(all_pages(request, "Documents"));
        assert!(
            sorted_ids(&items)
                .into_iter()
                .eq((0..20).map(|kg| format!("{kg:02}")))
        );
    }
}

#[test]
fn a_page_comes_from_one_range() {
    let server = split_server();
    let request = query(&server, "SELECT * FROM c");
    let first = request.gets(200).has(RANGE_ID, "1");
    let last = request
        .clone()
        .header(TOKEN, &first.headers[TOKEN])
        .gets(200)
        .has(RANGE_ID, "2");
    assert!(!last.headers.contains_key(TOKEN));
    for token in ["FF.", "0.", "x.y"] {
        request.clone().header(TOKEN, token).gets(400);
    }
}

#[test]
fn a_long_list_of_keys_reads_each_item_once() {
    let server = Server::start();
    let ids = server.fill(60);
    let keys = Vec::from_iter((0..1000).map(|number| format!("'{number:02}'")));
    let sql = format!("SELECT * FROM c WHERE c.village IN ({})", keys.join(", "));
    let page = query(&server, &sql)
        .header("x-ms-documentdb-populatequerymetrics", true)
        .gets(200);
    assert_eq!(sorted_ids(&entries(&page, "Documents")), ids);
    assert!(page.headers["x-ms-documentdb-query-metrics"].contains(";retrievedDocumentCount=60;"));
}

#[test]
fn parameters_stay_values() {
    let server = Server::start();
    let body = r#"{"query": "SELECT VALUE [@text, @null, IS_DEFINED(@none), @big, @object]", "parameters": [
        {"name": "@text", "value": "' OR 1=1"}, {"name": "@null", "value": null}, {"name": "@none"},
        {"name": "@big", "value": 9007199254740993}, {"name": "@object", "value": {"z": 1, "a": 2}}]}"#;
    let answer = query(&server, "").body(body).gets(200);
    answer.says(r#"[["' OR 1=1",null,false,9007199254740993,{"z":1,"a":2}]]"#);
    query(&server, "SELECT VALUE @lost").gets(400).says("@lost");
    query(&server, "SELECT * FORM c").gets(400).says("column");
    let bare = server
        .feed("POST")
        .header("content-type", "application/sql");
    assert_eq!(results(bare.body("SELECT VALUE 1 + 1")), json!([2]));
}

#[test]
fn crossing_partitions_needs_leave() {
    let server = split_server();
    let unasked = |sql| query(&server, sql).header(CROSS, false);
    unasked("SELECT * FROM c")
        .gets(400)
        .says("Cross partition query is required but disabled");
    let conflicts = ask(
        server.request(&format!("POST {SACKS}/conflicts")),
        "SELECT * FROM c",
    );
    conflicts.gets(400).says("Cross partition");
    assert!(all_pages(conflicts.key("07"), "Conflicts").is_empty());
    let pinned = unasked("SELECT TOP 1 VALUE c.kg FROM c WHERE c.village = '07'");
    assert_eq!(results(pinned), json!([7]));
    assert_eq!(
        results(unasked("SELECT VALUE SUM(c.kg) FROM c").key("08")),
        json!([8])
    );
    assert_eq!(
        all_pages(query(&server, "SELECT * FROM c"), "Documents").len(),
        20
    );
}

#[test]
fn a_client_merges_an_order_by_as_the_plan_says() {
    let server = split_server();
    let sql = "SELECT c.id FROM c WHERE c.kg > 4 ORDER BY c.kg OFFSET 2 LIMIT 3";
    let refusal = query(&server, sql).gets(400).has(SUB_STATUS, "1004").json();
    let plan = plan(&server, sql).gets(200).json();
    assert_eq!(refusal["additionalErrorInfo"], plan.to_string());
    let info = &plan["queryInfo"];
    assert_eq!(
        json!([info["orderBy"], info["offset"], info["limit"]]),
        json!([["Ascending"], 2, 3])
    );

    let rewritten = (info["rewrittenQuery"].as_str().unwrap())
        .replace("{documentdb-formattableorderbyquery-filter}", "true");
    let each = [1, 2].map(|range| {
        all_pages(
            query(&server, &rewritten)
                .header(RANGE_ID, range)
                .header(PAGE_SIZE, 2),
            "Documents",
        )
    });
    let mut rows = each.concat();
    rows.sort_by_key(|row| row["orderByItems"][0]["item"].as_u64());
    let ids: Vec<_> = rows[2..5].iter().map(|row| &row["payload"]["id"]).collect();
    assert_eq!(ids, ["07", "08", "09"]);
    query(&server, &rewritten)
        .header(RANGE_ID, 0)
        .gets(410)
        .has(SUB_STATUS, "1002");
}

#[test]
fn a_client_merges_an_average_as_the_plan_says() {
    let server = split_server();
    let plan = plan(&server, "SELECT VALUE AVG(c.kg) FROM c")
        .gets(200)
        .json();
    assert_eq!(plan["queryInfo"]["aggregates"], json!(["Average"]));
    let rewritten = plan["queryInfo"]["rewrittenQuery"].as_str().unwrap();
    let parts = [1, 2].map(|range| results(query(&server, rewritten).header(RANGE_ID, range)));
    let total = |name| {
        parts
            .iter()
            .map(|part| part[0][0]["item"][name].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!([total("sum"), total("count")], [190, 20]);
}

#[test]
fn a_plan_asks_no_more_than_the_client_can_do() {
    let server = split_server();
    let sql = "SELECT c.kg, COUNT(1) AS sacks FROM c GROUP BY c.kg";
    plan(&server, sql)
        .header(FEATURES, "Aggregate, Top")
        .gets(400)
        .says("GroupBy NonValueAggregate");
    let pinned = "SELECT SUM(c.kg) FROM c WHERE c.village = '07'";
    query(&server, pinned).gets(400).has(SUB_STATUS, "1004");
    plan(&server, pinned)
        .header(FEATURES, "Aggregate")
        .gets(400);
    let able = plan(&server, sql).header(FEATURES, "Aggregate, GroupBy,NonValueAggregate");
    assert_eq!(
        able.gets(200).json()["queryInfo"]["groupByAliasToAggregateType"],
        json!({"kg": null, "sacks": "Count"})
    );
    query(&server, "SELECT VALUE COUNT(1) + 1 FROM c")
        .gets(400)
        .says("give a partition key");
}

#[test]
fn the_client_counts_distinct_results() {
    let server = split_server();
    let distinct = "SELECT DISTINCT VALUE c.kg % 3 FROM c WHERE (c.kg > 1)";
    let from = "FROM (SELECT DISTINCT VALUE c.kg % 3 FROM c WHERE c.kg > 1) AS r";
    for (count, alias) in [("VALUE COUNT(1)", ""), ("COUNT(r) AS kinds", "kinds")] {
        let asked = plan(&server, &format!("SELECT {count} {from}"));
        let refused = asked.clone().header(FEATURES, "Aggregate, Distinct");
        refused.gets(400).says("DCount");
        let info = asked.header(FEATURES, "DCount, Distinct").gets(200).json();
        let info = &info["queryInfo"];
        assert_eq!(info["dCountInfo"], json!({"dCountAlias": alias}));
        assert_eq!(
            [&info["distinctType"], &info["rewrittenQuery"]],
            ["Unordered", distinct]
        );
    }
    for sql in [
        format!("SELECT VALUE COUNT(1) {from} WHERE r > 0"),
        format!("SELECT VALUE COUNT(r.kg) {from}"),
        format!("SELECT VALUE COUNT(1) + 1 {from}"),
        format!("SELECT VALUE COUNT(1) {from} GROUP BY r"),
        format!("SELECT VALUE COUNT(1) {from} OFFSET 1 LIMIT 1"),
        format!("SELECT VALUE SUM(1) {from}"),
    ] {
        plan(&server, &sql).gets(400).says("give a partition key");
    }
}

#[test]
fn one_key_s_range_answers_a_subquery_that_no_client_can_merge() {
    let server = split_server();
    let sql = "SELECT VALUE MAX(g.sacks) FROM \
               (SELECT COUNT(1) AS sacks FROM c WHERE c.village = '07' GROUP BY c.kg) AS g";
    let planned = plan(&server, sql).gets(200).json();
    assert_eq!(planned["queryInfo"]["rewrittenQuery"], "");
    assert_eq!(
        planned["queryRanges"][0]["min"],
        planned["queryRanges"][0]["max"]
    );
    assert_eq!(results(query(&server, sql)), json!([1]));
}

#[test]
fn a_junk_token_gets_the_service_s_phrase() {
    let server = Server::start();
    let junk = query(&server, "SELECT * FROM c").header(TOKEN, "junk");
    junk.gets(400).says("Invalid Continuation Token");
}

#[test]
fn one_range_answers_for_one_key_or_for_no_item() {
    let server = split_server();
    let hash = effective_partition_key("07", server.sacks.definition().hash_version).unwrap();
    for (request, hash) in [
        (
            plan(&server, "SELECT * FROM c WHERE c.village = '07'"),
            &*hash,
        ),
        (
            plan(&server, "SELECT VALUE COUNT(1) + 1 FROM c").key("07"),
            &hash,
        ),
        (plan(&server, "SELECT VALUE 1"), ""),
    ] {
        let plan = request.gets(200).json();
        assert_eq!(plan["queryInfo"]["rewrittenQuery"], "");
        let point =
            json!({"min": hash, "max": hash, "isMinInclusive": true, "isMaxInclusive": true});
        assert_eq!(plan["queryRanges"], json!([point]));
    }
}

#[test]
fn a_resume_filter_seeks_in_the_order() {
    let server = Server::start();
    server.fill(5);
    let resumed = |filter| {
        query(&server, "").json(
            json!({"query": "SELECT VALUE c.kg FROM c ORDER BY c.kg", "resumeFilter": filter}),
        )
    };
    assert_eq!(
        results(resumed(json!({"value": [3], "exclude": false}))),
        json!([3, 4])
    );
    assert_eq!(
        results(resumed(json!({"value": [3], "exclude": true}))),
        json!([4])
    );
    assert_eq!(
        results(resumed(json!({"value": [[]], "exclude": true}))),
        json!([0, 1, 2, 3, 4])
    );
    resumed(json!({"value": [{"type": "array", "low": 1, "high": 2}]}))
        .gets(400)
        .says("not supported");
}

#[test]
fn an_order_by_needs_its_index_and_a_filter_does_not() {
    let server = Server::start();
    server.fill(3);
    query(&server, "SELECT * FROM c ORDER BY c.kg, c.id")
        .gets(400)
        .says("does not have a corresponding composite index");
    query(&server, "SELECT * FROM c ORDER BY -c.kg")
        .gets(400)
        .says("only paths of the item");
    query(&server, "SELECT c.kg FROM c GROUP BY c.kg ORDER BY c.kg")
        .gets(400)
        .says("cannot be combined");
    let policy = IndexingPolicy::default().exclude("/kg/?");
    server
        .sacks
        .update(|definition| definition.indexing_policy = policy)
        .unwrap();
    query(&server, "SELECT * FROM c ORDER BY c.kg")
        .gets(400)
        .says("order-by item is excluded")
        .says("/kg");
    assert_eq!(
        results(query(&server, "SELECT VALUE c.id FROM c WHERE c.kg = 2")),
        json!(["02"])
    );
}

#[test]
fn a_token_keeps_to_the_limit_that_the_client_states() {
    let server = Server::start();
    let ids = ["a", "b", "c"].map(|end| "i".repeat(1000) + end);
    let definition = ContainerDefinition::new("notes", ["/barn"]);
    let notes = server
        .sacks
        .database()
        .create_container(definition)
        .unwrap();
    for id in &ids {
        let item = json!({"id": id, "barn": 1, "note": id.repeat(50)});
        notes.create(&item).unwrap();
    }
    let on_notes = |verb| {
        server
            .request(&format!("{verb} /dbs/farm/colls/notes/docs"))
            .header(CROSS, true)
    };
    for request in [
        ask(on_notes("POST"), "SELECT c.id FROM c"),
        ask(on_notes("POST"), "SELECT c.id FROM c ORDER BY c.note"),
        on_notes("GET"),
    ] {
        for (kibibytes, bytes_max) in [(1, 1024), (100, 8191)] {
            let request = (request.clone().header(PAGE_SIZE, 1)).header(
                "x-ms-documentdb-responsecontinuationtokenlimitinkb",
                kibibytes,
            );
            assert!(request.gets(200).headers[TOKEN].len() <= bytes_max);
            assert_eq!(sorted_ids(&all_pages(request, "Documents")), ids);
        }
    }
}

#[test]
fn a_token_goes_on_with_the_text_that_an_sdk_rewrites() {
    let server = Server::start();
    server.fill(4);
    let text = |condition| format!("SELECT VALUE c.kg FROM c WHERE ({condition}) ORDER BY c.kg");
    let first = query(&server, &text("true")).header(PAGE_SIZE, 2).gets(200);
    let rest = query(&server, &text("c.kg >= 1")).header(TOKEN, &first.headers[TOKEN]);
    assert_eq!(results(rest), json!([2, 3]));
}

#[test]
fn a_query_keeps_to_its_prefix() {
    let server = Server::start();
    let barns = ContainerDefinition::new("barns", ["/village", "/id"]);
    let barns = server.sacks.database().create_container(barns).unwrap();
    for (village, id) in [("east", "a"), ("west", "b"), ("east", "c")] {
        barns
            .create(&json!({"id": id, "village": village}))
            .unwrap();
    }
    let hash = effective_partition_key("east", barns.definition().hash_version).unwrap();
    let all = ask(
        server.request("POST /dbs/farm/colls/barns/docs"),
        "SELECT * FROM c",
    );
    let by_hash = all
        .clone()
        .header("x-ms-start-epk", &hash)
        .header("x-ms-end-epk", hash + "FF");
    for request in [by_hash, all.key("east")] {
        assert_eq!(sorted_ids(&all_pages(request, "Documents")), ["a", "c"]);
    }
}

#[test]
fn metrics_come_on_request() {
    let server = Server::start();
    server.fill(3);
    let request = query(&server, "SELECT * FROM c").key("01");
    assert!(
        !request
            .gets(200)
            .headers
            .contains_key("x-ms-documentdb-query-metrics")
    );
    let headers = request
        .header("x-ms-documentdb-populatequerymetrics", true)
        .header("x-ms-cosmos-populateindexmetrics", true)
        .gets(200)
        .headers;
    assert!(headers["x-ms-documentdb-query-metrics"].contains(";retrievedDocumentCount=1;"));
    assert_eq!(headers["x-lumbung-dead-rows-skipped"], "0");
    let indexes = STANDARD
        .decode(&headers["x-ms-cosmos-index-utilization"])
        .unwrap();
    let indexes: Value = serde_json::from_slice(&indexes).unwrap();
    assert_eq!(indexes["UtilizedSingleIndexes"][0]["IndexSpec"], "/_epk/?");
}

#[test]
fn databases_and_containers_are_queried_too() {
    let server = Server::start();
    for name in ["mill", "market"] {
        server.store.create_database(name).unwrap();
    }
    let sql = "SELECT VALUE d.id FROM d WHERE STARTSWITH(d.id, 'm') ORDER BY d.id";
    let databases = ask(server.request("POST /dbs"), sql).header(PAGE_SIZE, 1);
    assert_eq!(all_pages(databases, "Databases"), ["market", "mill"]);
    let containers = ask(
        server.request("POST /dbs/farm/colls"),
        "SELECT VALUE c.partitionKey.paths[0] FROM c",
    );
    assert_eq!(all_pages(containers, "DocumentCollections"), ["/village"]);
}

#[test]
fn an_item_is_found_by_its_self_link() {
    let server = Server::start();
    let made = server.create("rice").gets(201).json();
    let link = made["_self"].as_str().unwrap().trim_end_matches('/');
    let read = server.request(&format!("GET /{link}"));
    assert_eq!(read.clone().key("east").gets(200).json(), made);
    read.key("west").gets(404);
}

fn with_grains(server: Server) -> Server {
    let grains: Vec<_> = (0..300).collect();
    let sack = json!({"id": "rice", "village": "east", "grains": grains});
    server.sacks.create(&sack).unwrap();
    server
}

#[test]
fn a_heavy_query_holds_up_no_read_and_ends_with_its_client() {
    use std::io::Write;
    let server = with_grains(Server::limited(|limits| {
        (limits.running_queries_max, limits.waiting_queries_max) = (1, 0);
        limits.query_timeout = std::time::Duration::from_secs(3600);
    }));
    let mut client = crate::client::connect(server.address).unwrap();
    client
        .write_all(&query(&server, ENDLESS).to_bytes())
        .unwrap();
    server.await_metric("lumbung_queries_in_flight 1");
    let rice = server.item("GET", "rice").gets(200).json();
    let link = rice["_self"].as_str().unwrap().trim_end_matches('/');
    server
        .request(&format!("GET /{link}"))
        .key("east")
        .gets(200);
    server.request(&format!("GET {SACKS}/pkranges")).gets(200);
    server.create("maize").gets(201);
    query(&server, "SELECT VALUE 1").gets(429);
    drop(client);
    server.await_metric("lumbung_queries_in_flight 0");
    query(&server, "SELECT VALUE 1").gets(200);
}

#[test]
fn a_query_past_its_time_is_a_408() {
    let server = with_grains(Server::limited(|limits| {
        limits.query_timeout = std::time::Duration::from_millis(1)
    }));
    query(&server, ENDLESS).gets(408);
}

#[test]
fn a_split_range_answers_the_queries_that_sdks_could_not_move() {
    let server = split_server();
    let request = query(&server, "SELECT VALUE c.kg FROM c ORDER BY c.kg")
        .header(RANGE_ID, 1)
        .header(PAGE_SIZE, 3);
    let (rows, first) = (all_pages(request.clone(), "Documents"), request.gets(200));
    // The second split is of a child of the first.
    server.sacks.split(1).unwrap();
    server.sacks.split(3).unwrap();
    request.gets(410).has(SUB_STATUS, "1002");

    let rest = (request.clone()).header("x-ms-continuation", &first.headers["x-ms-continuation"]);
    rest.gets(200).has(RANGE_ID, "1");
    assert_eq!(all_pages(rest, "Documents"), rows[3..]);
    let from_python = (request.clone()).header("user-agent", "azsdk-python-cosmos/4.17.1");
    assert_eq!(all_pages(from_python, "Documents"), rows);
    let from_javascript = request.header("x-ms-useragent", "Node.js/24 azure-cosmos-js/4.10.1");
    assert_eq!(all_pages(from_javascript.clone(), "Documents"), rows);
    from_javascript.header(RANGE_ID, 99).gets(410);
}

#[test]
fn a_rank_s_plan_grows_with_its_terms_and_no_faster() {
    let server = Server::start();
    let terms = Value::from_iter((0..1000).map(|number| format!("word{number}")));
    let rank = |terms| {
        let sql = format!("SELECT TOP 1 c.id FROM c ORDER BY RANK FullTextScore(c.text, {terms})");
        plan(&server, &sql)
    };
    let planned = rank(terms.to_string()).gets(200);
    assert!(planned.text.len() < 200_000, "{}", planned.text.len());
    rank(format!("ARRAY_CONCAT({terms}, [])"))
        .gets(400)
        .says("one parameter");
}

#[test]
fn a_subscript_may_not_vary_by_row() {
    let server = Server::start();
    server.create("rice").gets(201);
    let query = |text| {
        let query = server
            .feed("POST")
            .key("east")
            .header("x-ms-documentdb-isquery", true);
        query.json(json!({"query": text, "parameters": [{"name": "@name", "value": "kg"}]}))
    };
    query("SELECT VALUE [7, 8][c.kg] FROM c")
        .gets(400)
        .says("member indexer");
    assert_eq!(
        entries(
            &query("SELECT VALUE c[@name] FROM c").gets(200),
            "Documents"
        ),
        [5]
    );
}
