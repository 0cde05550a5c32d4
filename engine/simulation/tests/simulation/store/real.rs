//! Real processes on the real file system.

use std::process::Command;

fn run(arguments: &[&str]) {
    let output = Command::new(env!("CARGO_BIN_EXE_lumbung-simulation"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn concurrent_writers_lose_nothing_to_kill_9() {
    run(&["kill", "6"]);
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_grow_gives_an_error_and_no_signal() {
    run(&["file-size-limit"]);
}
