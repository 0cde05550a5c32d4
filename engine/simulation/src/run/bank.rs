//! A bank, whose transfers span containers and whose consumers keep sums. It needs no model: a
//! transfer that is half there, or a change that is consumed twice or never, shows in the sums.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use lumbung::inspect::Directory;
use lumbung::{
    Consumer, Container, ContainerDefinition, Durability, ErrorKind, FeedMode, FeedStart, Item,
    PatchOperation, Scope, Snapshot, Store, StoreTransaction,
};
use serde_json::{Value, json};

use super::scenario::{Activity, Report, Scenario};
use crate::check::DATABASE;
use crate::{SimClock, SimDisk};

const ACCOUNTS: i64 = 3;
const OPENING_CENTS: i64 = 1000;

/// One opening of the store. A transfer moves cents from a checking account to a savings account,
/// or back, and adds a row to `transfers`, whose ids count from 1.
struct Bank {
    store: Store,
    checking: Container,
    savings: Container,
    transfers: Container,
    /// One for each consumer, by its name.
    sums: Container,
    /// Adds up the transfers' rows.
    clerk: Consumer,
    /// Adds up the differences between the versions of the savings accounts.
    auditor: Consumer,
}

fn cents(item: &Item) -> lumbung::Result<i64> {
    let cents = item.parse::<Value>()?.get("cents").and_then(Value::as_i64);
    cents.ok_or_else(|| lumbung::Error::new(ErrorKind::TypeMismatch, "an item has no cents"))
}

fn add(
    transaction: &mut StoreTransaction<'_>,
    container: &Container,
    id: &str,
    cents: i64,
) -> lumbung::Result<()> {
    let patch = [PatchOperation::incr("/cents", cents)];
    transaction.on(container, id)?.patch(id, patch).map(drop)
}

impl Bank {
    fn found(store: Store) -> Result<Self> {
        let database = store.create_database(DATABASE)?;
        let create = |name| {
            database.create_container(
                ContainerDefinition::new(name, ["/id"]).feed_retention_minutes(60),
            )
        };
        for accounts in [create("checking")?, create("savings")?] {
            for id in 0..ACCOUNTS {
                accounts.create(&json!({"id": id.to_string(), "cents": OPENING_CENTS}))?;
            }
        }
        let sums = create("sums")?;
        for id in ["clerk", "auditor"] {
            sums.create(&json!({"id": id, "cents": 0}))?;
        }
        create("transfers")?;
        let bank = Self::open(store)?;
        bank.store.sync()?;
        Ok(bank)
    }

    /// A consumer that had lost its checkpoint would start from now, and its sum would be short.
    fn open(store: Store) -> Result<Self> {
        let container = |name| store.container(DATABASE, name);
        let (savings, transfers) = (container("savings")?, container("transfers")?);
        Ok(Self {
            clerk: transfers.consumer("clerk", FeedMode::LatestVersion, FeedStart::Now)?,
            auditor: savings.consumer("auditor", FeedMode::AllVersions, FeedStart::Now)?,
            checking: container("checking")?,
            sums: container("sums")?,
            savings,
            transfers,
            store,
        })
    }

    fn transfer(&self, number: u64, rng: &mut Rng) -> Result<()> {
        let [from, to] = [(); 2].map(|()| rng.i64(0..ACCOUNTS).to_string());
        let (id, cents) = (number.to_string(), rng.i64(-50..200));
        self.store.transaction(|transaction| {
            add(transaction, &self.checking, &from, -cents)?;
            (transaction.on(&self.transfers, &*id)?).create(&json!({"id": id, "cents": cents}))?;
            add(transaction, &self.savings, &to, cents)
        })?;
        Ok(())
    }

    /// Returns whether there was a change.
    fn consume(&self, consumer: &Consumer, changes_max: usize) -> Result<bool> {
        let consumed = self.store.transaction(|transaction| {
            let changes = transaction.consume(consumer, changes_max)?;
            for change in &changes {
                let [now, before] =
                    [change.current(), change.previous()].map(|item| item.map_or(Ok(0), cents));
                add(transaction, &self.sums, consumer.name(), now? - before?)?;
            }
            Ok::<_, lumbung::Error>(!changes.is_empty())
        });
        Ok(consumed?.value)
    }

    /// Checks that the accounts agree with the transfers, and returns how many those are.
    fn audit(&self, snapshot: &Snapshot) -> Result<u64> {
        let total = |container, of: &str| -> Result<i64> {
            let query = snapshot.query(container, &format!("SELECT VALUE {of} FROM c"));
            query.first()?.context("a sum is undefined")
        };
        let moved = total(&self.transfers, "SUM(c.cents)")?;
        let balances =
            [&self.checking, &self.savings].map(|accounts| total(accounts, "SUM(c.cents)"));
        let [checking, savings] = balances;
        let (balances, opening) = ((checking?, savings?), ACCOUNTS * OPENING_CENTS);
        ensure!(
            balances == (opening - moved, opening + moved),
            "the accounts have {balances:?} after transfers of {moved}"
        );
        Ok(total(&self.transfers, "COUNT(1)")?.try_into()?)
    }

    /// Each consumer's sum is that of the transfers up to its checkpoint, and the rest are its lag.
    fn check_consumers(&self) -> Result<()> {
        let transfers = self
            .transfers
            .scan(Scope::All)?
            .collect::<lumbung::Result<Vec<_>>>()?;
        for container in [&self.transfers, &self.savings] {
            let [stats] = &container.consumers()?[..] else {
                bail!("{container:?} should have one consumer");
            };
            let (done, left): (Vec<_>, Vec<_>) = transfers
                .iter()
                .partition(|transfer| transfer.lsn() <= stats.lsn);
            let expected: i64 = done.into_iter().map(cents).sum::<lumbung::Result<_>>()?;
            let sum = self.sums.read(&*stats.name, &stats.name)?.value;
            let sum = cents(&sum.context("a sum is missing")?)?;
            ensure!(
                (sum, stats.lag_changes) == (expected, left.len() as u64),
                "{stats:?} has the sum {sum}, and should have {expected} with {} changes left",
                left.len()
            );
        }
        Ok(())
    }

    /// What an opening must pass. Returns the number of transfers.
    fn examine(&self, allowed: RangeInclusive<u64>) -> Result<u64> {
        let transfers = self.audit(&self.store.snapshot()?)?;
        ensure!(
            allowed.contains(&transfers),
            "there are {transfers} transfers, not {allowed:?}"
        );
        self.check_consumers().map(|()| transfers)
    }

    fn catch_up(&self) -> Result<()> {
        while self.consume(&self.clerk, 100)? | self.consume(&self.auditor, 100)? {}
        self.check_consumers()
    }
}

struct Run<'a> {
    scenario: &'a Scenario,
    rng: Rng,
    disk: SimDisk,
    clock: SimClock,
    /// A restore moves the store.
    path: String,
    /// How many transfers are known to be durable, and how many have been tried.
    durable: u64,
    tried: u64,
    /// The path of the last backup, and a snapshot, each with its number of transfers.
    backup: Option<(String, u64)>,
    snapshot: Option<(Snapshot, u64)>,
    report: Report,
}

impl Scenario {
    /// Runs a bank under these settings: transfers between containers, two consumers that add them
    /// up, snapshots, crashes and restores. No call fails.
    pub fn run_bank(&self) -> Result<Report> {
        let mut run = Run {
            scenario: self,
            rng: Rng::with_seed(self.seed),
            disk: SimDisk::default().guarding_open_files(self.guards_open_files),
            clock: SimClock::default(),
            path: "/data/bank".into(),
            durable: 0,
            tried: 0,
            backup: None,
            snapshot: None,
            report: Report::default(),
        };
        let mut bank = Bank::found(self.options(&run.disk, &run.clock).open(&run.path)?)?;
        for number in 0..self.operations {
            let context = || format!("in operation {number} of the bank of seed {}", self.seed);
            run.disk.take_moments();
            bank = run.operate(bank, number).with_context(context)?;
        }
        bank.catch_up()?;
        run.disk.kill();
        Ok(run.report)
    }
}

impl Run<'_> {
    fn operate(&mut self, bank: Bank, number: u32) -> Result<Bank> {
        let (durable, rng) = (self.durable, &mut self.rng);
        let mut activity = Activity::Commit;
        match rng.u32(..100) {
            0..40 => {
                self.tried += 1;
                bank.transfer(self.tried, rng)?;
                if self.scenario.durability == Durability::Durable {
                    self.durable = self.tried;
                }
            }
            40..62 => {
                let consumer = if rng.bool() {
                    &bank.clerk
                } else {
                    &bank.auditor
                };
                bank.consume(consumer, rng.usize(1..5))?;
                self.durable = self.tried;
            }
            62..76 => {
                activity = Activity::Other;
                bank.store.step()?;
            }
            76..80 => {
                activity = Activity::Flush;
                bank.store.flush()?;
            }
            80..90 => {
                if let Some((snapshot, transfers)) =
                    self.snapshot.replace((bank.store.snapshot()?, self.tried))
                {
                    ensure!(
                        bank.audit(&snapshot)? == transfers,
                        "a snapshot has moved on"
                    );
                    self.report.snapshots += 1;
                }
            }
            90..93 => {
                let path = format!("/data/backup{number}");
                _ = bank.store.back_up(&path)?;
                self.backup = Some((path, self.tried));
                return Ok(bank);
            }
            93..96 => return self.restore(bank, number),
            _ => return self.reboot(bank),
        }
        for moment in self.disk.take_moments() {
            if moment.call.kind.is_change() && self.rng.f32() < self.scenario.crash_share {
                let disk = moment.disk().after_power_cut(self.rng.u64(..));
                let examined = self.open(&disk).and_then(|recovered| {
                    recovered.examine(durable..=self.tried)?;
                    let caught_up = recovered.catch_up();
                    // This spares the work of closing.
                    disk.kill();
                    caught_up
                });
                examined.with_context(|| format!("after a power cut at {:?}", moment.call))?;
                *self.report.crashes.entry(activity).or_default() += 1;
            }
        }
        Ok(bank)
    }

    fn open(&self, disk: &SimDisk) -> Result<Bank> {
        Bank::open(self.scenario.options(disk, &self.clock).open(&self.path)?)
    }

    /// The bank goes on from its last backup, and so loses the transfers since.
    fn restore(&mut self, bank: Bank, number: u32) -> Result<Bank> {
        let Some((backup, transfers)) = &self.backup else {
            return Ok(bank);
        };
        (self.path, self.durable, self.tried) =
            (format!("/data/restored{number}"), *transfers, *transfers);
        let options = self.scenario.options(&self.disk, &self.clock);
        Directory::with_options(backup, options).restore(&self.path)?;
        self.report.restores += 1;
        self.reboot(bank)
    }

    fn reboot(&mut self, bank: Bank) -> Result<Bank> {
        let rebooted = self.disk.after_power_cut(self.rng.u64(..));
        std::mem::replace(&mut self.disk, rebooted).kill();
        drop((bank, self.snapshot.take()));
        let bank = self.open(&self.disk)?;
        self.tried = bank.examine(self.durable..=self.tried)?;
        self.durable = self.tried;
        Ok(bank)
    }
}
