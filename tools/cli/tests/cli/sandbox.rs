//! A scratch directory to run commands in. By convention its store is `data`.

use std::io::Write;
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// Sacks of grain, which [`Sandbox::with_sacks`] keys by village and barn.
pub(crate) const SACKS: &str = r#"
{"id":"rice","village":"east","barn":1,"kg":12.50,"lot":"a"}
{"id":"millet","village":"east","barn":2,"kg":3,"lot":"a"}
{"id":"maize","village":"west","barn":1,"kg":130626743949531341,"lot":"b"}
"#;

pub(crate) struct Sandbox(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With [`SACKS`] in the container `farm/sacks`.
    pub(crate) fn with_sacks() -> Self {
        let sandbox = Self::new();
        sandbox
            .pipe(
                "import data farm/sacks - --partition-key /village,/barn",
                SACKS,
            )
            .exits(0);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// The files of the store in `dir` whose names end in `ending`, oldest first.
    pub(crate) fn files(&self, dir: &str, ending: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(dir)).unwrap();
        let names = entries.map(|entry| {
            format!(
                "{dir}{MAIN_SEPARATOR}{}",
                entry.unwrap().file_name().display()
            )
        });
        let mut names = Vec::from_iter(names.filter(|name| name.ends_with(ending)));
        names.sort();
        names
    }

    /// Changes one bit, in place.
    pub(crate) fn damage(&self, name: &str, offset: usize) {
        let mut bytes = std::fs::read(self.path(name)).unwrap();
        bytes[offset] ^= 1;
        self.write(name, bytes);
    }

    /// `line` is split at spaces, except within single quotes.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lumbung"));
        for (part, text) in line.split('\'').enumerate() {
            match part % 2 {
                0 => command.args(text.split_whitespace()),
                _ => command.arg(text),
            };
        }
        command.current_dir(self.0.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn pipe(&self, line: &str, stdin: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        let (mut pipe, bytes) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
        // A command that fails early does not read its input.
        std::thread::spawn(move || pipe.write_all(&bytes).ok());
        let output = child.wait_with_output().unwrap();
        Ran {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    /// Checks that standard error holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "{text:?} is not in:\n{}",
            self.stderr
        );
        self
    }

    /// Checks that standard output holds `text`.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "{text:?} is not in:\n{}",
            self.stdout
        );
        self
    }

    /// The printed values whose `type` is `kind`.
    pub(crate) fn values_of(&self, kind: &str) -> Vec<Value> {
        Vec::from_iter(
            self.values()
                .into_iter()
                .filter(|value| value["type"] == kind),
        )
    }

    /// The rest of the last line of standard error that begins with `label: `.
    pub(crate) fn noted(&self, label: &str) -> &str {
        let mut lines = self.stderr.lines().rev();
        lines
            .find_map(|line| line.strip_prefix(label)?.strip_prefix(": "))
            .unwrap()
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub(crate) fn value(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The ids of the printed items, sorted.
    pub(crate) fn ids(&self) -> Vec<String> {
        let mut ids: Vec<_> = self
            .values()
            .iter()
            .map(|item| item["id"].as_str().unwrap().to_owned())
            .collect();
        ids.sort();
        ids
    }
}
