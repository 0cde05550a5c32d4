//! `serve --table-listen`. The protocol has its tests in `tools/table`.

use std::net::TcpListener;

use crate::client::KEY;
use crate::sandbox::Sandbox;
use crate::serving::{SERVE, Serving};

#[test]
fn the_connection_string_is_printed_unless_the_key_was_given() {
    let sandbox = Sandbox::new();
    let serve = |flags: &str| {
        let mut command = sandbox.command(&format!("{SERVE} --table-listen 127.0.0.1:0 {flags}"));
        let serving = Serving::start(command.env_remove("LUMBUNG_KEY"));
        (serving.address, serving.terminate().exits(0).stdout)
    };
    for (flags, scheme) in [("--emulator", "http"), ("--tls", "https")] {
        let (address, printed) = serve(flags);
        let line = printed.lines().nth(1).unwrap();
        let start = format!("DefaultEndpointsProtocol={scheme};AccountName=lumbung;AccountKey=");
        let end = format!(";TableEndpoint={scheme}://{address}/;");
        assert!(line.starts_with(&start) && line.ends_with(&end), "{line}");
    }
    assert_eq!(serve(&format!("--key {KEY}")).1, "");
}

#[test]
fn an_address_that_cannot_be_used_leaves_no_store() {
    let sandbox = Sandbox::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let ran = sandbox.run(&format!("{SERVE} --table-listen {address}"));
    ran.exits(1).says("another port with --table-listen");
    let ran = sandbox.run(&format!("{SERVE} --emulator --table-listen 0.0.0.0:0"));
    ran.exits(2).says("--allow-remote");
    assert!(!sandbox.path("data").exists());
}
