//! What clients hold from before a restore, and a store whose directory is gone.

use lumbung::inspect::Directory;
use serde_json::json;
use tempfile::TempDir;

use crate::server::{SACKS, SUB_STATUS, Server, entries, sorted_ids};

fn back_up(server: &Server) -> TempDir {
    let backup = TempDir::new().unwrap();
    assert!(server.store.back_up(backup.path()).unwrap().is_sound());
    backup
}

fn restore(backup: &TempDir) -> Server {
    let dir = TempDir::new().unwrap();
    Directory::new(backup.path()).restore(dir.path()).unwrap();
    Server::on(dir)
}

#[test]
fn a_revoked_token_works_in_no_copy_of_its_store() {
    const USER: &str = "/dbs/farm/users/ayu";
    let source = Server::start();
    source
        .request("POST /dbs/farm/users")
        .json(json!({"id": "ayu"}))
        .gets(201);
    let permission = json!({"id": "p", "permissionMode": "All", "resource": SACKS});
    source
        .request(&format!("POST {USER}/permissions"))
        .json(permission)
        .gets(201);
    let backup = back_up(&source);

    let mut revoked = Vec::new();
    for server in [
        source,
        restore(&backup),
        restore(&backup),
        Server::on(backup),
    ] {
        let scan = |token: &String| server.feed("GET").header("authorization", token);
        revoked.iter().for_each(|token| _ = scan(token).gets(401));
        let permission = server
            .request(&format!("GET {USER}/permissions/p"))
            .gets(200)
            .json();
        let token = permission["_token"].as_str().unwrap().to_owned();
        scan(&token).gets(200);
        server.request(&format!("DELETE {USER}")).gets(204);
        revoked.push(token);
    }
}

#[test]
fn a_feed_goes_on_from_before_the_backup_and_not_from_after_it() {
    let changes = |server: &Server| server.feed("GET").header("a-im", "Incremental Feed");
    let source = Server::start();
    source.create("seen").gets(201);
    let before = changes(&source).gets(200).headers["etag"].clone();
    source.create("kept").gets(201);
    let backup = back_up(&source);
    source.create("lost").gets(201);
    let after = changes(&source).gets(200).headers["etag"].clone();

    for server in [restore(&backup), Server::on(backup)] {
        let refused = changes(&server).header("if-none-match", &after);
        refused.gets(400).has(SUB_STATUS, "20007");
        for id in ["new 1", "new 2"] {
            server.create(id).gets(201);
        }
        refused.gets(400).has(SUB_STATUS, "20007");
        let page = changes(&server).header("if-none-match", &before).gets(200);
        assert_eq!(
            sorted_ids(&entries(&page, "Documents")),
            ["kept", "new 1", "new 2"]
        );
        changes(&server)
            .header("if-none-match", &page.headers["etag"])
            .gets(304);
    }
}

#[test]
fn a_client_that_knows_later_splits_is_given_the_restored_ranges() {
    let ranges = |server: &Server| {
        (server.request(&format!("GET {SACKS}/pkranges"))).header("a-im", "Incremental Feed")
    };
    let source = Server::start();
    source.fill(10);
    let backup = back_up(&source);
    source.sacks.split(0).unwrap();
    let etag = &ranges(&source).gets(200).headers["etag"];
    let restored = restore(&backup);
    let page = ranges(&restored).header("if-none-match", etag).gets(200);
    assert_eq!(sorted_ids(&entries(&page, "PartitionKeyRanges")), ["0"]);
}

/// Windows lets no one remove it.
#[cfg(unix)]
#[test]
fn a_store_whose_directory_is_removed_is_not_ready() {
    let server = Server::start();
    server.create("rice").gets(201);
    std::fs::remove_dir_all(server.store.path()).unwrap();
    // The store notices in a periodic check.
    let ready = server.request("GET /ready");
    for _ in (0..6000).take_while(|_| ready.try_send().unwrap().status == 200) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    ready.gets(503);
    server.create("maize").gets(500);
}
