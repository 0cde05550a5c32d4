use serde_json::{Value, json};

use crate::server::{SACKS, SUB_STATUS, Server, all_pages, entries, sorted_ids};

fn barns() -> Value {
    json!({"id": "barns", "partitionKey": {"paths": ["/village"], "version": 2}})
}

#[test]
fn the_account_advertises_the_endpoint_that_was_called() {
    let server = Server::start();
    let mapped = server.request("GET /").header("host", "localhost:49153");
    let endpoint =
        |account: Value| account["writableLocations"][0]["databaseAccountEndpoint"].clone();
    assert_eq!(endpoint(mapped.gets(200).json()), "http://localhost:49153/");
    let proxied = mapped.header("x-forwarded-proto", "https");
    assert_eq!(
        endpoint(proxied.gets(200).json()),
        "https://localhost:49153/"
    );
}

#[test]
fn databases_are_made_listed_and_dropped() {
    let server = Server::start();
    let create = server
        .request("POST /dbs")
        .json(json!({"id": "rice mill+é"}));
    let made = create.gets(201).json();
    assert_eq!(create.gets(409).json()["code"], "Conflict");
    assert_eq!(
        server.request("GET /dbs/rice mill+é").gets(200).json(),
        made
    );
    let list = server.request("GET /dbs").header("x-ms-max-item-count", 1);
    assert_eq!(
        sorted_ids(&all_pages(list, "Databases")),
        ["farm", "rice mill+é"]
    );

    let drop = server.request(&format!("DELETE /dbs/{}", made["_rid"].as_str().unwrap()));
    drop.clone().header("if-match", "\"stale\"").gets(412);
    drop.gets(204);
    drop.gets(404);
    server
        .request("GET /dbs/rice mill+é/colls")
        .gets(404)
        .has(SUB_STATUS, "1003");
}

#[test]
fn a_container_changes_but_for_its_keys() {
    let server = Server::start();
    let made = server
        .request("POST /dbs/farm/colls")
        .json(barns())
        .gets(201);
    let (mut changed, replace) = (made.json(), server.request("PUT /dbs/farm/colls/barns"));
    changed["defaultTtl"] = 60.into();
    let conditional = replace
        .clone()
        .header("if-match", &made.headers["etag"])
        .json(changed.clone());
    assert_eq!(conditional.gets(200).json()["defaultTtl"], 60);
    conditional.gets(412);
    changed["partitionKey"]["paths"] = json!(["/barn"]);
    replace.json(changed).gets(400);
}

#[test]
fn a_client_learns_that_its_container_was_made_anew() {
    let server = Server::start();
    let create = server.request("POST /dbs/farm/colls").json(barns());
    let rid = create.gets(201).json()["_rid"].clone();
    let list = server.request("GET /dbs/farm/colls/barns/docs");
    let list = list.header("x-ms-cosmos-intended-collection-rid", rid.as_str().unwrap());
    list.gets(200);
    server.request("DELETE /dbs/farm/colls/barns").gets(204);
    list.gets(404).has(SUB_STATUS, "1003");
    create.gets(201);
    list.gets(400).has(SUB_STATUS, "1024");
}

#[test]
fn raising_an_offer_splits_the_container() {
    let server = Server::start();
    server
        .request("POST /dbs/farm/colls")
        .header("x-ms-offer-throughput", 12_000)
        .json(barns())
        .gets(201);
    let ranges = || {
        entries(
            &server
                .request("GET /dbs/farm/colls/barns/pkranges")
                .gets(200),
            "PartitionKeyRanges",
        )
    };
    assert_eq!(ranges().len(), 2);

    let mut offer = all_pages(server.request("GET /offers"), "Offers").remove(0);
    let replace = server.request(&format!("PUT /offers/{}", offer["id"].as_str().unwrap()));
    offer["content"]["offerThroughput"] = 100.into();
    replace
        .clone()
        .json(offer.clone())
        .gets(400)
        .says("minimum throughput");
    offer["content"]["offerThroughput"] = 30_000.into();
    assert_eq!(
        replace.json(offer).gets(200).json()["content"]["offerThroughput"],
        30_000
    );
    server.store.settle().unwrap();
    assert_eq!(ranges().len(), 3);
}

#[test]
fn what_is_unsupported_is_a_clear_400() {
    let server = Server::start();
    server
        .request("GET /dbs")
        .resolving("")
        .gets(400)
        .says("connection mode to gateway");
    server
        .request(&format!("GET {SACKS}/docs/rice/attachments"))
        .gets(400)
        .says("not supported");
    let batch = server
        .feed("POST")
        .key("east")
        .header("x-ms-cosmos-is-batch-request", "True");
    batch
        .body([0x81, 0xF0, 0xD8, 0xFF, 0x7F])
        .gets(400)
        .says("HybridRow is refused");
    let mut encrypted = barns();
    encrypted["clientEncryptionPolicy"] = json!({"includedPaths": []});
    server
        .request("POST /dbs/farm/colls")
        .json(encrypted)
        .gets(400)
        .says("not supported");
}

#[test]
fn no_database_is_named_like_the_rid_of_another() {
    let server = Server::start();
    let rid = server.sacks.database().system_properties().rid;
    let create = server.request("POST /dbs").json(json!({"id": rid}));
    create.gets(400).says("looks like a _rid");
}

#[test]
fn an_unknown_member_of_a_definition_is_named_and_what_was_read_is_accepted() {
    let server = Server::start();
    let permission = json!({"id": "p", "permissionMode": "Read", "resource": SACKS});
    for (feed, definition, stray) in [
        ("/dbs", json!({"id": "mill"}), "throughput"),
        ("/dbs/farm/users", json!({"id": "ayu"}), "permissions"),
        (
            "/dbs/farm/colls/sacks/sprocs",
            json!({"id": "f", "body": "function () {}"}),
            "triggerType",
        ),
        (
            "/dbs/farm/users/ayu/permissions",
            permission,
            "resourcePartitionkey",
        ),
    ] {
        let create = server.request(&format!("POST {feed}"));
        let mut wrong = definition.clone();
        wrong[stray] = json!(["east"]);
        create.clone().json(wrong).gets(400).says(stray);
        let mut made = create.clone().json(definition).gets(201).json();
        made["id"] = "other".into();
        create.json(made).gets(201);
    }
    let query = server
        .feed("POST")
        .key("east")
        .header("x-ms-documentdb-isquery", true);
    for (body, stray) in [
        (
            json!({"query": "SELECT * FROM c", "params": []}),
            "`params`",
        ),
        (
            json!({"query": "SELECT VALUE @a", "parameters": [{"name": "@a", "valu": 1}]}),
            "`valu`",
        ),
    ] {
        query.clone().json(body).gets(400).says(stray);
    }
}

#[test]
fn the_etag_of_a_shared_offer_changes_with_its_mode() {
    let server = Server::start();
    let made = server.request("POST /dbs").json(json!({"id": "mill"}));
    made.header("x-ms-offer-throughput", 1000).gets(201);
    let offers = all_pages(server.request("GET /offers"), "Offers");
    let is_shared = |offer: &Value| !offer["resource"].as_str().unwrap().contains("colls");
    let offer = offers.into_iter().find(is_shared).unwrap();
    let replace = (server.request(&format!("PUT /offers/{}", offer["id"].as_str().unwrap())))
        .header("if-match", offer["_etag"].as_str().unwrap())
        .json(offer);
    let mill = server.store.database("mill").unwrap();
    mill.set_throughput(lumbung::Throughput::Autoscale(1000))
        .unwrap();
    replace.gets(412);
}

#[test]
fn no_member_of_an_offer_is_ignored() {
    let server = Server::start();
    let create = |settings: Value| {
        (server.request("POST /dbs/farm/colls").json(barns()))
            .header("x-ms-cosmos-offer-autopilot-settings", settings)
    };
    create(json!({"maxThroughput": 4000, "autoUpgrade": 5}))
        .gets(400)
        .says("`autoUpgrade`");
    create(json!({"maxThroughput": 4000})).gets(201);
    let offer = all_pages(server.request("GET /offers"), "Offers").remove(0);
    let with = |owner: &str, member: &str, value: Value| {
        let mut offer = offer.clone();
        offer.pointer_mut(owner).unwrap()[member] = value;
        server
            .request(&format!("PUT /offers/{}", offer["_rid"].as_str().unwrap()))
            .json(offer)
    };
    for (owner, member, value) in [
        ("", "offerThroughput", json!(500)),
        ("", "resource", json!("dbs/other/")),
        ("/content", "maxThroughput", json!(5000)),
        ("/content", "offerThroughput", json!(700)),
        (
            "/content/offerAutopilotSettings",
            "incrementPercent",
            json!(5),
        ),
    ] {
        with(owner, member, value)
            .gets(400)
            .says(&format!("{member}`"));
    }
    with("/content/offerAutopilotSettings", "tier", json!(0)).gets(200);
    let raised = with(
        "/content/offerAutopilotSettings",
        "maxThroughput",
        json!(5000),
    );
    assert_eq!(raised.gets(200).json()["content"]["offerThroughput"], 500);
}

#[test]
fn a_stale_etag_changes_nothing_in_the_catalog() {
    let server = Server::start();
    let made = server.request("POST /dbs").json(json!({"id": "mill"}));
    made.header("x-ms-offer-throughput", 400).gets(201);
    let permission = json!({"id": "p", "permissionMode": "Read", "resource": SACKS});
    let mut paths = Vec::new();
    for (feed, definition) in [
        ("/dbs/farm/colls", barns()),
        (
            "/dbs/farm/colls/sacks/udfs",
            json!({"id": "f", "body": "function () {}"}),
        ),
        ("/dbs/farm/users", json!({"id": "ayu"})),
        ("/dbs/farm/users/ayu/permissions", permission),
    ] {
        paths.push(format!("{feed}/{}", definition["id"].as_str().unwrap()));
        server
            .request(&format!("POST {feed}"))
            .json(definition)
            .gets(201);
    }
    let offers = sorted_ids(&all_pages(server.request("GET /offers"), "Offers"));
    assert_eq!(offers.len(), 2);
    paths.extend(offers.iter().map(|id| format!("/offers/{id}")));

    for path in paths.iter().rev() {
        let mut resource = server.request(&format!("GET {path}")).gets(200).json();
        let old = resource["_etag"].as_str().unwrap().to_owned();
        let is_offer = resource
            .pointer_mut("/content/offerThroughput")
            .map(|units| *units = 500.into())
            .is_some();
        if path.ends_with("barns") {
            resource["defaultTtl"] = 60.into();
        }
        let replace = server
            .request(&format!("PUT {path}"))
            .header("if-match", &old)
            .json(resource);
        let new = replace.gets(200).headers["etag"].clone();
        replace.gets(412);
        if !is_offer {
            let delete = server.request(&format!("DELETE {path}"));
            delete.clone().header("if-match", old).gets(412);
            delete.header("if-match", new).gets(204);
        }
    }
}

#[test]
fn a_key_path_has_a_slash_and_blanks_only_in_quotes() {
    let server = Server::start();
    let create = |path| {
        let barns = json!({"id": "barns", "partitionKey": {"paths": [path]}});
        server.request("POST /dbs/farm/colls").json(barns)
    };
    create("id").gets(400).says("failed near position '0'");
    create("/old name")
        .gets(400)
        .says("failed near position '4'");
    create("/\"old name\"").gets(201);
}

#[test]
fn a_container_without_a_partition_key_needs_none() {
    let server = Server::start();
    let create = server
        .request("POST /dbs/farm/colls")
        .json(json!({"id": "loft"}));
    assert_eq!(
        create.gets(201).json()["partitionKey"]["paths"],
        json!(["/_partitionKey"])
    );
    let feed = server.request("POST /dbs/farm/colls/loft/docs");
    feed.clone().json(json!({"id": "rice"})).gets(201);
    let read = server.request("GET /dbs/farm/colls/loft/docs/rice");
    for key in ["", "[]", "[{}]"] {
        read.clone()
            .header("x-ms-documentdb-partitionkey", key)
            .gets(200);
    }
    let query = feed.header("x-ms-documentdb-isquery", true);
    query
        .json(json!({"query": "SELECT VALUE c.id FROM c"}))
        .gets(200)
        .says("rice");
    server.feed("POST").json(json!({"id": "rice"})).gets(400);
}

#[test]
fn the_geospatial_type_decides_queries_scripts_and_indexed_properties() {
    let server = Server::start();
    let origin = json!({"type": "Point", "coordinates": [0, 0]});
    let definition = |kind| {
        let query = format!("SELECT VALUE ROUND(ST_DISTANCE(c.at, {origin})) FROM c");
        json!({"id": "yard", "partitionKey": {"paths": ["/id"], "version": "V2"},
            "geospatialConfig": {"type": kind},
            "computedProperties": [{"name": "far", "query": query}],
            "indexingPolicy": {"includedPaths": [{"path": "/*"}, {"path": "/far/?"}]}})
    };
    server
        .request("POST /dbs/farm/colls")
        .json(definition("Geometry"))
        .gets(201);
    let post = |path| {
        server
            .request(&format!("POST /dbs/farm/colls/yard/{path}"))
            .key("a")
    };
    let at = json!({"type": "Point", "coordinates": [1, 0]});
    post("docs").json(json!({"id": "a", "at": at})).gets(201);
    let body = "(a, b) => __.response.setBody(Math.round(__.spatial.distance(a, b)))";
    post("sprocs")
        .json(json!({"id": "far", "body": body}))
        .gets(201);
    for (kind, distance) in [("Geometry", 1), ("Geography", 111_319), ("Geometry", 1)] {
        server
            .request("PUT /dbs/farm/colls/yard")
            .json(definition(kind))
            .gets(200);
        let text = format!(
            "SELECT VALUE ROUND(ST_DISTANCE(c.at, {origin})) FROM c WHERE c.far = {distance}"
        );
        let query = post("docs").header("x-ms-documentdb-isquery", true);
        assert_eq!(
            query.json(json!({"query": text})).gets(200).json()["Documents"],
            json!([distance])
        );
        assert_eq!(
            post("sprocs/far")
                .json(json!([at, origin]))
                .gets(200)
                .json(),
            distance
        );
        server.store.flush().unwrap();
    }
    post("sprocs/far")
        .json(json!([at]))
        .gets(400)
        .says("2 GeoJSON");
}

#[test]
fn a_container_names_its_owner_however_it_is_addressed() {
    let server = Server::start();
    let by_rid = server.sacks.system_properties().self_link;
    for path in [
        SACKS.trim_matches('/'),
        by_rid.trim_matches('/'),
        "dbs/farm/colls",
    ] {
        let answer = server.request(&format!("GET /{path}")).gets(200);
        answer.has("x-ms-alt-content-path", "dbs/farm");
    }
}
