//! Tables, and the addresses of everything.

use lumbung::ContainerDefinition;
use serde_json::json;

use crate::client::Answer;
use crate::server::Server;

fn names(page: &Answer) -> Vec<String> {
    let name = |table: &serde_json::Value| table["TableName"].as_str().unwrap().into();
    page.values().iter().map(name).collect()
}

#[test]
fn tables_are_made_listed_in_pages_and_deleted_with_their_entities() {
    let server = Server::on(lumbung::Store::in_memory().unwrap());
    assert!(
        server
            .request("GET /Tables")
            .expect(200)
            .values()
            .is_empty()
    );
    for name in ["sacks", "Sacks", "lumbung padi", "barns"] {
        assert_eq!(
            server.create_table(name).expect(201).json()["TableName"],
            name
        );
    }
    server
        .create_table("sacks")
        .fails(409, "TableAlreadyExists");

    let list =
        (server.request("GET /Tables").option("$top", 2)).option("$filter", "TableName ne 'barns'");
    let first = list.clone().expect(200);
    assert_eq!(names(&first), ["Sacks", "lumbung padi"]);
    let token = first.header("x-ms-continuation-nexttablename").unwrap();
    let last = list.option("NextTableName", token).expect(200);
    assert_eq!(names(&last), ["sacks"]);
    assert_eq!(last.header("x-ms-continuation-nexttablename"), None);

    server.insert("east/1", json!({})).expect(201);
    server.request("GET /Tables('sacks')").expect(200);
    server.request("DELETE /Tables('sacks')").expect(204);
    for line in [
        "GET /Tables('sacks')",
        "DELETE /Tables('sacks')",
        "GET /sacks()",
    ] {
        server.request(line).fails(404, "ResourceNotFound");
    }
    server.create_table("sacks").expect(201);
    server
        .entity("GET", "east/1")
        .fails(404, "ResourceNotFound");
}

#[test]
fn a_name_that_no_address_could_reach_is_refused() {
    let server = Server::start();
    for name in [
        "",
        "a/b",
        "a(b)",
        "it's",
        "end ",
        "tables",
        "$batch",
        &"n".repeat(255),
    ] {
        server.create_table(name).fails(400, "InvalidInput");
    }
    (server.request("POST /Tables").body("{}")).fails(400, "PropertiesNeedValue");
}

#[test]
fn a_container_is_a_table_by_its_partition_key_alone() {
    let server = Server::start();
    let database = server.store.database("TablesDB").unwrap();
    for (name, path) in [("other", "/id"), ("own", "/'$pk'")] {
        (database.create_container(ContainerDefinition::new(name, [path]))).unwrap();
    }
    assert_eq!(
        names(&server.request("GET /Tables").expect(200)),
        ["own", "sacks"]
    );
    (server.request("DELETE /Tables('other')")).fails(404, "ResourceNotFound");
    assert!(database.container("other").is_ok());

    for partition in ["b", "c", "a"] {
        let entity = json!({"PartitionKey": partition, "RowKey": "1"});
        server.request("POST /own").body(entity).expect(201);
    }
    let pages = crate::server::pages(server.request("GET /own").option("$top", 2));
    assert_eq!(pages.concat(), ["a/1", "b/1", "c/1"]);
}

#[test]
fn an_address_may_begin_with_the_account_and_give_its_keys_in_any_order() {
    let server = Server::start();
    let made = server.insert("it's, (é)/100% ok", json!({})).expect(201);
    let location = made.header("location").unwrap();
    let path = &location[location.find("/sacks").unwrap()..];
    let swapped = "/sacks(RowKey='100%25%20ok',%20PartitionKey='it''s,%20(%C3%A9)')";
    for path in [path, swapped, &format!("/lumbung{path}")] {
        assert_eq!(
            server.request(&format!("GET {path}")).expect(200).etag(),
            made.etag()
        );
    }
}

#[test]
fn what_is_not_served_says_so() {
    let server = Server::start();
    for (line, status, code) in [
        ("GET /", 400, "InvalidInput"),
        ("GET /other/Tables", 400, "InvalidInput"),
        ("GET /lumbung/a/b", 400, "InvalidInput"),
        ("GET /sacks(PartitionKey='a')", 400, "InvalidInput"),
        (
            "GET /sacks(PartitionKey='%FF',RowKey='a')",
            400,
            "InvalidInput",
        ),
        ("GET /sacks?$top=0", 400, "InvalidInput"),
        ("GET /sacks?$top=1&$top=2", 400, "InvalidInput"),
        ("GET /sacks?$filter=%FF", 400, "InvalidInput"),
        ("GET /sacks?NextPartitionKey=east", 400, "InvalidInput"),
        ("PUT /sacks", 405, "MethodNotAllowed"),
        (
            "GET /sacks?$format=application/atom%2Bxml",
            415,
            "AtomFormatNotSupported",
        ),
        ("GET /sacks?$orderby=kg", 501, "NotImplemented"),
        ("GET /sacks?comp=acl", 501, "NotImplemented"),
        (
            "GET /?restype=service&comp=properties",
            501,
            "NotImplemented",
        ),
    ] {
        server.request(line).fails(status, code);
    }
    let metrics = server.request("GET /metrics").expect(200).body;
    assert!(
        metrics.contains(r#"resource="tables",action="create",status="201""#),
        "{metrics}"
    );
}
