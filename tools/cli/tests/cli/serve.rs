//! `serve` as a process. The gateway's own tests cover the protocol.

use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread;
use std::time::SystemTime;

use serde_json::json;

use crate::client::{KEY, Request, connect};
use crate::sandbox::Sandbox;
use crate::serving::{SERVE, Serving};
use crate::signal::STOP_SIGNALS;

pub(crate) fn create(address: SocketAddr, id: &str) -> Request {
    Request::new(address, "POST /dbs/farm/colls/bags/docs")
        .key(id)
        .json(json!({"id": id}))
}

pub(crate) fn with_bags() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("create data farm/bags --partition-key /id");
    sandbox
}

#[test]
fn each_signal_is_a_clean_stop() {
    for signal in STOP_SIGNALS {
        let sandbox = with_bags();
        let serving = Serving::with_key(&sandbox);
        let made = create(serving.address, "rice")
            .gets(201)
            .has("x-ms-alt-content-path", "dbs/farm/colls/bags");
        let _idle = connect(serving.address).unwrap();
        serving.stop(signal).exits(0).says("stopped");
        assert_eq!(
            sandbox.ok("get data farm/bags rice --key rice").value(),
            made.json()
        );
    }
}

#[test]
fn a_store_in_memory_is_served_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    let serve = || sandbox.command("serve --in-memory --listen 127.0.0.1:0");
    for _ in 0..2 {
        let serving = Serving::start(serve().env("LUMBUNG_KEY", KEY));
        let farm = Request::new(serving.address, "POST /dbs").json(json!({"id": "farm"}));
        farm.gets(201);
        farm.gets(409);
        serving.terminate().exits(0);
    }
    let keyless = Serving::start(serve().env_remove("LUMBUNG_KEY")).terminate();
    assert!(keyless.stdout.contains("AccountKey="));
    sandbox
        .run("serve :memory: --listen 127.0.0.1:0")
        .exits(1)
        .says("--in-memory");
    sandbox.run("serve data --in-memory").exits(2);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_made_key_is_private_printed_and_lasting() {
    let sandbox = Sandbox::new();
    let start = || Serving::start(sandbox.command(SERVE).env_remove("LUMBUNG_KEY"));
    let first = start();
    let printed = format!("AccountEndpoint=http://{}/;AccountKey=", first.address);
    let link = format!("http://{}/_explorer/index.html#key=", first.address);
    let ran = first.terminate();
    let rest = ran.stdout.strip_prefix(&printed).unwrap();
    let (key, rest) = rest.split_once(";\n").unwrap();
    assert_eq!(rest, format!("data explorer: {link}{key}\n"));
    assert!(!ran.stderr.contains(key));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let file = sandbox.path("data/gateway/account.key").metadata().unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
    }

    let second = start();
    let list = Request::new(second.address, "GET /dbs");
    list.gets(401).says("check the account key");
    list.sign(key, SystemTime::now()).gets(200);
}

#[test]
fn a_given_key_is_never_shown() {
    let sandbox = with_bags();
    let serving = Serving::start(&mut sandbox.command(&format!("{SERVE} --key {KEY}")));
    create(serving.address, "rice").gets(201);
    create(serving.address, "rice")
        .header("authorization", KEY)
        .gets(401);
    let help = sandbox
        .command("serve --help")
        .env("LUMBUNG_KEY", KEY)
        .output()
        .unwrap();
    let (ran, mistyped) = (
        serving.terminate(),
        sandbox.run(&format!("{SERVE} --key {KEY}!")).exits(2),
    );
    for text in [
        ran.stdout,
        ran.stderr,
        mistyped.stderr,
        String::from_utf8(help.stdout).unwrap(),
    ] {
        assert!(!text.contains(&KEY[..16]), "{text}");
    }
}

#[test]
fn a_taken_port_or_store_is_named() {
    let sandbox = Sandbox::new();
    let serving = Serving::with_key(&sandbox);
    let address = serving.address;
    sandbox
        .run(&format!("serve other --listen {address}"))
        .exits(1)
        .says(&format!("already listens on {address}"));
    assert!(!sandbox.path("other").exists());
    sandbox.run(SERVE).exits(1).says("already open for writing");
}

#[test]
fn every_acknowledged_write_survives_a_kill_under_load() {
    let sandbox = with_bags();
    let mut acknowledged = Vec::new();
    for round in 0..3 {
        let serving = Serving::with_key(&sandbox);
        let (address, (acknowledge, ids)) = (serving.address, mpsc::channel());
        for writer in 0..16 {
            let acknowledge = acknowledge.clone();
            thread::spawn(move || {
                for id in (0..).map(|number| format!("{round}-{writer}-{number}")) {
                    match create(address, &id).try_send() {
                        Ok(answer) if answer.status == 201 => acknowledge.send(id).unwrap(),
                        _ => break,
                    }
                }
            });
        }
        drop(acknowledge);
        acknowledged.extend(ids.iter().take(200));
        drop(serving);
        acknowledged.extend(ids);
    }
    let stored = sandbox.ok("export data farm/bags").ids();
    assert!(acknowledged.len() >= 600);
    acknowledged.retain(|id| stored.binary_search(id).is_err());
    assert_eq!(acknowledged, [""; 0], "these were lost");
}

/// Serves under the limits that `ulimit` sets with these arguments.
#[cfg(unix)]
fn serve_with_open_files(sandbox: &Sandbox, ulimit: &str) -> Serving {
    use std::process::{Command, Stdio};

    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit {ulimit} && exec \"$0\" {SERVE}")]);
    command.arg(env!("CARGO_BIN_EXE_lumbung"));
    command
        .current_dir(sandbox.path(""))
        .env("LUMBUNG_KEY", KEY);
    Serving::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))
}

#[cfg(unix)]
#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    let sandbox = with_bags();
    let serving = serve_with_open_files(&sandbox, "-S -n 64");
    let _idle = [(); 100].map(|()| connect(serving.address).unwrap());
    create(serving.address, "rice").gets(201);
}

#[cfg(unix)]
#[test]
fn idle_connections_leave_the_store_its_open_files() {
    use std::io::{BufRead, BufReader, Write};

    let sandbox = with_bags();
    let serving = serve_with_open_files(&sandbox, "-n 64");
    let mut first = connect(serving.address).unwrap();
    let idle = [(); 100].map(|()| connect(serving.address).unwrap());
    // The first connection watches the server accept all that it will.
    let mut metrics = Request::new(serving.address, "GET /metrics");
    metrics.headers.remove("connection");
    let mut answers = BufReader::new(first.try_clone().unwrap()).lines();
    loop {
        first.write_all(&metrics.to_bytes()).unwrap();
        let gauge = (answers.by_ref().map(Result::unwrap)).find_map(|line| {
            line.strip_prefix("lumbung_connections ")?
                .parse::<u32>()
                .ok()
        });
        assert!(gauge.unwrap() <= 32);
        if gauge == Some(32) {
            break;
        }
    }
    drop(idle);
    create(serving.address, "rice").gets(201);
    let ran = serving.terminate().exits(0).says("room for 32 connections");
    assert!(!ran.stderr.contains("cannot accept"), "{}", ran.stderr);
}
