//! Starts real writers, ends them badly, and audits the store after each.

use std::io::{BufRead, BufReader, ErrorKind};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use lumbung::{Access, Durability};
use lumbung_lsm::{Disk, SystemDisk};
use tempfile::TempDir;

use crate::writers::{self, Auditor, WRITERS};

const BALLAST_FILE_BYTES: usize = 16 << 10;
/// A larger file system is surely not meant to be filled.
const BALLAST_FILES_MAX: usize = (64 << 20) / BALLAST_FILE_BYTES;
/// Writers who get this far are not going to meet the limit that was set for them.
const TRANSACTIONS_MAX: usize = 100_000;
/// On Windows a killed process has the exit code of one that failed, and only its silence tells.
const KILLED_CODE: Option<i32> = if cfg!(windows) { Some(1) } else { None };

pub(crate) struct Supervisor {
    dir: TempDir,
    rng: Rng,
    auditor: Auditor,
    acknowledged: [u64; WRITERS],
}

impl Supervisor {
    pub(crate) fn new(dir: TempDir) -> Result<Self> {
        let supervisor = Self {
            dir,
            rng: Rng::with_seed(0),
            auditor: Auditor::default(),
            acknowledged: [0; WRITERS],
        };
        writers::create(&supervisor.store()).map(|()| supervisor)
    }

    fn store(&self) -> PathBuf {
        self.dir.path().join("store")
    }

    /// Kills the writers at work, or now and then while they are still recovering.
    pub(crate) fn kill(&mut self, durability: Durability) -> Result<()> {
        let transactions = if self.rng.u32(..5) == 0 {
            0
        } else {
            self.rng.usize(1..200)
        };
        let output = self.run("", durability, transactions)?;
        ensure!(
            output.status.code() == KILLED_CODE && (cfg!(unix) || output.stderr.is_empty()),
            "the writers ended by themselves: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        // A reader repairs nothing, so the next writers have to.
        self.audit(Access::Read)
    }

    pub(crate) fn fill_disk(&mut self, durability: Durability) -> Result<()> {
        let ballast = tempfile::tempdir_in(self.dir.path())?;
        let path = |number: usize| ballast.path().join(number.to_string());
        let add = |number| {
            SystemDisk
                .create(&path(number))?
                .write_at(0, &[1; BALLAST_FILE_BYTES])
        };
        let (files, full) =
            match (0..BALLAST_FILES_MAX).find_map(|number| Some((number, add(number).err()?))) {
                Some((files, error)) if error.kind() == ErrorKind::StorageFull => (files, error),
                Some((_, error)) => return Err(error.into()),
                None => bail!(
                    "{} has room for more than 64 MiB; give a smaller file system",
                    self.dir.path().display()
                ),
            };
        (0..files.min(self.rng.usize(..12)))
            .try_for_each(|number| SystemDisk.remove(&path(number)))?;
        self.run_until_refused("", durability, &full.to_string())?;
        ballast.close()?;
        self.audit(Access::Write)?;
        self.kill(durability)
    }

    pub(crate) fn limit_file_size(&mut self, durability: Durability) -> Result<()> {
        // Unless its signal is ignored, the system ends a process that passes the limit.
        self.run_until_refused("trap '' XFSZ; ulimit -f 16;", durability, "File too large")?;
        self.audit(Access::Write)?;
        self.kill(durability)
    }

    pub(crate) fn finish(mut self, what: &str) -> Result<()> {
        self.audit(Access::Write)?;
        println!(
            "{what} over {} transactions of {WRITERS} writers: nothing lost",
            self.acknowledged.iter().sum::<u64>()
        );
        Ok(())
    }

    fn run_until_refused(
        &mut self,
        prelude: &str,
        durability: Durability,
        cause: &str,
    ) -> Result<()> {
        let Output { status, stderr, .. } = self.run(prelude, durability, TRANSACTIONS_MAX)?;
        let message = String::from_utf8_lossy(&stderr);
        ensure!(
            status.code() == Some(1) && message.contains(cause),
            "expected the error {cause:?}, got {status}: {message}"
        );
        self.audit(Access::Read)
    }

    /// Runs the writers after a shell's `prelude`, and kills them soon after this many transactions.
    fn run(
        &mut self,
        prelude: &str,
        durability: Durability,
        transactions: usize,
    ) -> Result<Output> {
        let program = std::env::current_exe()?;
        let mut command = Command::new(&program);
        if !prelude.is_empty() {
            ensure!(cfg!(unix), "only Unix can set this limit");
            command = Command::new("sh");
            command
                .args(["-c", &format!("{prelude} exec \"$@\""), "sh"])
                .arg(program);
        }
        let mut child = command
            .args(["write".into(), self.store()])
            .args((durability == Durability::Relaxed).then_some("--relaxed"))
            .env("LC_ALL", "C")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut lines =
            BufReader::new(child.stdout.take().context("the writers have no output")?).lines();
        let heard = lines
            .by_ref()
            .take(transactions)
            .try_for_each(|line| self.hear(&line?));
        std::thread::sleep(Duration::from_micros(self.rng.u64(..10_000)));
        child.kill()?;
        lines.try_for_each(|line| self.hear(&line?))?;
        heard.and(Ok(child.wait_with_output()?))
    }

    fn hear(&mut self, line: &str) -> Result<()> {
        let (writer, number) = line
            .split_once(' ')
            .context("a writer's line is malformed")?;
        *self
            .acknowledged
            .get_mut(writer.parse::<usize>()?)
            .context("a writer is unknown")? = number.parse()?;
        Ok(())
    }

    fn audit(&mut self, access: Access) -> Result<()> {
        self.acknowledged = self
            .auditor
            .audit(&self.store(), access, self.acknowledged)?;
        Ok(())
    }
}
