//! Keys and shared access signatures, on every route.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::client::{Answer, KEY, READ_ONLY_KEY, Request, sign};
use crate::server::{Server, pages, parts, path_of};

const OTHER_KEY: &str = "YSBrZXkgb2Ygc29tZSBvdGhlciBhY2NvdW50";
const READS: [&str; 4] = ["list", "read table", "query", "read"];

/// A shared access signature before it is signed.
#[derive(Clone)]
struct Sas {
    fields: BTreeMap<&'static str, &'static str>,
    account: &'static str,
    key: &'static str,
}

impl Sas {
    /// `fields` are as in a query string.
    fn new(fields: &'static str) -> Self {
        let given = fields
            .split('&')
            .map(|field| field.split_once('=').unwrap());
        let usual = [("sv", "2019-02-02"), ("se", "2999-01-01T00:00:00Z")];
        Self {
            fields: usual.into_iter().chain(given).collect(),
            account: "lumbung",
            key: KEY,
        }
    }

    fn signature(&self) -> String {
        let get = |name| self.fields.get(name).copied().unwrap_or_default();
        let lines = |names: &'static str| Vec::from_iter(names.split(' ').map(get)).join("\n");
        let text = match (get("tn").to_lowercase(), self.account) {
            (table, account) if table.is_empty() => {
                let scope = if get("sv") > "2020-12" { "\n" } else { "" };
                format!(
                    "{account}\n{}\n{scope}",
                    lines("sp ss srt st se sip spr sv")
                )
            }
            (table, account) => {
                let rest = lines("si sip spr sv spk srk epk erk");
                format!("{}\n/table/{account}/{table}\n{rest}", lines("sp st se"))
            }
        };
        sign(self.key, &text)
    }

    fn with_signature(&self, mut request: Request, signature: String) -> Request {
        request.signer = None;
        let with_field =
            |request: Request, (name, value): (&&str, &&str)| request.option(name, value);
        self.fields
            .iter()
            .fold(request, with_field)
            .option("sig", signature)
    }

    fn on(&self, request: Request) -> Request {
        self.with_signature(request, self.signature())
    }
}

/// The routes that a credential opens. It is tried on each, and must change nothing on the others.
fn opened_by(credential: impl Fn(Request) -> Request) -> Vec<&'static str> {
    let server = Server::start();
    server.create_table("old").expect(201);
    for keys in ["east/1", "east/2", "east/3"] {
        server.insert(keys, json!({})).expect(201);
    }
    let on = |method, keys| server.entity(method, keys).body("{}");
    let batched = |method, keys, headers| {
        server.batch(&[(format!("{method} {}", path_of(keys)), headers, json!({}))])
    };
    let routes = [
        ("list", server.request("GET /Tables")),
        ("read table", server.request("GET /Tables('sacks')")),
        ("create table", server.create_table("new")),
        ("delete table", server.request("DELETE /Tables('old')")),
        ("query", server.query("")),
        ("read", server.entity("GET", "east/1")),
        ("insert", server.insert("east/4", json!({}))),
        ("replace", on("PUT", "east/1").header("if-match", "*")),
        ("merge", on("MERGE", "east/1").header("if-match", "*")),
        ("upsert", on("PUT", "east/5")),
        (
            "merging upsert",
            on("POST", "east/6").header("x-http-method", "MERGE"),
        ),
        ("delete", on("DELETE", "east/2").header("if-match", "*")),
        ("batched upsert", batched("PUT", "east/7", "")),
        (
            "batched delete",
            batched("DELETE", "east/3", "If-Match: *\r\n"),
        ),
    ];
    let is_open = |(route, request): (&'static str, Request)| {
        let (lsn, mut answer) = (server.store.lsn(), credential(request).send());
        if answer.status == 202 {
            answer = Answer::parse(&answer.body[answer.body.find("HTTP/1.1").unwrap()..]);
        }
        let is_open = answer.status < 300;
        assert!(
            is_open || matches!(answer.status, 401 | 403),
            "{route}: {answer:?}"
        );
        assert_eq!(
            server.store.lsn() > lsn,
            is_open && !READS.contains(&route),
            "{route}"
        );
        is_open.then_some(route)
    };
    routes.into_iter().filter_map(is_open).collect()
}

#[test]
fn a_key_opens_all_routes_or_those_that_read() {
    assert_eq!(opened_by(|request| request.signed_by("any", KEY)).len(), 14);
    assert_eq!(
        opened_by(|request| request.signed_by("any", READ_ONLY_KEY)),
        READS
    );
    assert!(opened_by(|request| request.signed_by("any", OTHER_KEY)).is_empty());
    let long_ago = httpdate::fmt_http_date(SystemTime::now() - Duration::from_secs(3600));
    assert!(opened_by(|request| request.header("x-ms-date", &long_ago)).is_empty());
    let unsigned = |mut request: Request| {
        request.signer = None;
        request
    };
    assert!(opened_by(unsigned).is_empty());
}

#[test]
fn the_lite_scheme_signs_the_date_and_the_path() {
    let server = Server::start();
    let now = httpdate::fmt_http_date(SystemTime::now());
    let signature = sign(KEY, &format!("{now}\n/mill/mill/Tables"));
    for (path, status) in [("/mill/Tables", 200), ("/mill/sacks", 403)] {
        let mut request = server
            .request(&format!("GET {path}"))
            .header("x-ms-date", &now);
        request.signer = None;
        (request.header("authorization", format!("SharedKeyLite mill:{signature}"))).expect(status);
    }
}

#[test]
fn a_signature_opens_the_routes_of_its_permissions_and_scope() {
    let upserts = [
        "insert",
        "replace",
        "merge",
        "upsert",
        "merging upsert",
        "batched upsert",
    ];
    for (fields, routes) in [
        ("tn=sacks&sp=r", &["query", "read"][..]),
        ("tn=Sacks&sp=a", &["insert"]),
        ("tn=sacks&sp=u", &["replace", "merge"]),
        ("tn=sacks&sp=au", &upserts),
        ("tn=sacks&sp=dlwc", &["delete", "batched delete"]),
        ("tn=sacks&sp=l&ss=t&srt=sco", &[]),
        ("tn=old&sp=raud", &[]),
        ("tn=sacks&sp=raud&spk=f", &["query"]),
        ("ss=t&srt=s&sp=rwdlacu", &["list", "read table"]),
        ("ss=bt&srt=c&sp=rwdau", &["create table", "delete table"]),
        ("ss=t&srt=o&sp=rwlc&sv=2022-11-02", &["query", "read"]),
        ("ss=bq&srt=sco&sp=rwdlacu", &[]),
        ("ss=t&srt=sco&sp=rwdlacu&se=2020-01-01", &[]),
    ] {
        assert_eq!(
            opened_by(|request| Sas::new(fields).on(request)),
            routes,
            "{fields}"
        );
    }
    let read_only = Sas {
        key: READ_ONLY_KEY,
        ..Sas::new("ss=t&srt=sco&sp=rwdlacu")
    };
    assert_eq!(opened_by(|request| read_only.on(request)), READS);
}

#[test]
fn a_signature_is_refused_outside_its_terms_or_with_a_field_changed() {
    let server = Server::start();
    for (fields, code) in [
        (
            "tn=sacks&sp=r&se=2020-01-01T00:00:00Z",
            "AuthenticationFailed",
        ),
        ("tn=sacks&sp=r&se=", "AuthenticationFailed"),
        ("tn=sacks&sp=r&st=2998-01-01", "AuthenticationFailed"),
        ("tn=sacks&sp=r&si=policy", "AuthenticationFailed"),
        ("tn=sacks&sp=r&srk=1", "AuthenticationFailed"),
        ("tn=sacks&sp=r&spk=a\nb", "AuthenticationFailed"),
        ("tn=sacks&sp=r&sv=2013-08-15", "AuthenticationFailed"),
        ("tn=sacks&sp=r&spr=https", "AuthorizationProtocolMismatch"),
        (
            "tn=sacks&sp=r&sip=127.0.0.1",
            "AuthorizationSourceIPMismatch",
        ),
    ] {
        Sas::new(fields).on(server.query("")).fails(403, code);
    }
    let sas = Sas::new("tn=sacks&sp=r&st=2020-01-01&spr=https,http&spk=a&srk=1&epk=b&erk=2");
    sas.on(server.query("")).expect(200);
    for name in sas.fields.keys() {
        let mut changed = sas.clone();
        changed.fields.remove(name);
        (changed.with_signature(server.query(""), sas.signature()))
            .fails(403, "AuthenticationFailed");
    }
    server.create_table("SACKS").expect(201);
    sas.on(server.request("GET /SACKS"))
        .fails(403, "AuthorizationFailure");
}

#[test]
fn a_range_of_keys_bounds_reads_writes_and_every_page() {
    let server = Server::start();
    let all = ["a/5", "b/1", "b/2", "c/0", "c/9", "d/2", "d/3", "e/0"];
    let sas = Sas::new("tn=sacks&sp=rau&spk=b&srk=2&epk=d&erk=2");
    let inside = &all[2..6];
    for keys in all {
        server.insert(keys, json!({})).expect(201);
        let batch = server.batch(&[(format!("PUT {}", path_of(keys)), "", json!({}))]);
        let statuses = [
            sas.on(server.entity("GET", keys)).send().status,
            sas.on(server.insert(keys, json!({}))).send().status,
            parts(sas.on(batch))[0].status,
        ];
        assert_eq!(
            statuses,
            if inside.contains(&keys) {
                [200, 409, 204]
            } else {
                [403; 3]
            }
        );
    }
    let widest = || server.query("RowKey ge '' or true").option("$top", 2);
    assert_eq!(pages(sas.on(widest())), [&inside[..2], &inside[2..]]);
    assert_eq!(
        pages(sas.on(server.query("PartitionKey eq 'b'"))),
        [["b/2"]]
    );
    let from_a = sas
        .on(widest())
        .option("NextPartitionKey", "1!YQ")
        .expect(200);
    assert_eq!(from_a.values()[0]["RowKey"], "2");
}

#[test]
fn a_signature_is_tried_with_the_names_that_the_account_goes_by() {
    let server = Server::start();
    let sas = Sas {
        account: "mill",
        ..Sas::new("tn=sacks&sp=r")
    };
    sas.on(server.request("GET /mill/sacks")).expect(200);
    sas.on(server.query("").header("host", "mill.table.example:80"))
        .expect(200);
    server.query("").signed_by("mill", OTHER_KEY).expect(403);
    let message = sas.on(server.query("")).fails(403, "AuthenticationFailed");
    assert!(message.contains("begin the path with it"), "{message}");
    server.query("").signed_by("mill", KEY).expect(200);
    sas.on(server.query("")).expect(200);
}
