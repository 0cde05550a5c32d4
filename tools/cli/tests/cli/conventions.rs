use lumbung::{HashVersion, Store, effective_partition_key};

use crate::sandbox::Sandbox;

#[test]
fn the_help_of_every_command_has_an_example() {
    let sandbox = Sandbox::new();
    let mut commands = vec![String::new()];
    while let Some(command) = commands.pop() {
        let help = sandbox.ok(&format!("{command} --help")).stdout;
        assert!(help.contains("Example"), "{command}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        commands.extend(
            names
                .filter(|name| *name != "help")
                .map(|name| format!("{command} {name}")),
        );
    }
}

#[test]
fn a_mistyped_store_or_container_is_an_error_and_makes_nothing() {
    let sandbox = Sandbox::with_sacks();
    for command in [
        "import @ -",
        "export @",
        "put @ {}",
        "changes @",
        "drop @",
        "list @",
        "split @",
        "stats @",
        "dump item @ rice --key east",
        "copy @ a/b",
    ] {
        for place in ["dta farm/sacks", "data frm/sacks", "data farm/Sacks"] {
            sandbox.pipe(&command.replace('@', place), "[]").exits(1);
        }
    }
    assert!(!sandbox.path("dta").exists());
    assert_eq!(sandbox.ok("list data").stdout.lines().count(), 2);
}

#[test]
fn readers_work_beside_a_writer_and_a_second_writer_is_refused() {
    let sandbox = Sandbox::with_sacks();
    let _writer = Store::open(sandbox.path("data")).unwrap();
    assert_eq!(sandbox.ok("export data farm/sacks").ids().len(), 3);
    sandbox.run("put data farm/sacks {}").exits(1);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with_sacks();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // More than a pipe holds, since a child of another test may have the reading end for a moment.
    sandbox
        .pipe(
            "put data farm/sacks",
            format!(r#"{{"p":"{}"}}"#, "x".repeat(200_000)),
        )
        .exits(0);
    let output = sandbox
        .command("export data farm/sacks")
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}

#[test]
fn control_characters_are_escaped_in_messages_and_tables() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .pipe(
            "import data a/b - --partition-key /\"\u{202E}\"",
            "\x1b[2J\u{9b}",
        )
        .exits(1);
    assert!(!ran.says("\\u001b[2J\\u009b").stderr.contains('\x1b'));
    assert!(sandbox.ok("list data").stdout.contains("\\u202e"));
    let wrong = sandbox.run("list data --\x1b[2J\u{9b}").exits(2);
    assert!(
        !wrong
            .says("--\\u001b[2J")
            .stderr
            .contains(['\x1b', '\u{9b}'])
    );
}

#[test]
fn dump_hash_takes_both_forms_of_a_key() {
    let sandbox = Sandbox::new();
    let hash = |version| effective_partition_key("east", version).unwrap() + "\n";
    assert_eq!(sandbox.ok("dump hash east").stdout, hash(HashVersion::V2));
    assert_eq!(
        sandbox.ok(r#"dump hash ["east"] --hash-version 1"#).stdout,
        hash(HashVersion::V1)
    );
    sandbox.run("dump hash [east]").exits(2);
}

#[test]
fn completions_know_the_flags() {
    assert!(
        Sandbox::new()
            .ok("completions bash")
            .stdout
            .contains("--partition-key")
    );
}
