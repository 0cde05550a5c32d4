//! A queue: each step creates a job, finds the oldest and deletes it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lumbung::{Container, ContainerDefinition, Durability, Json, Options, Query};
use lumbung_benches::Scratch;
use serde_json::{Value, json};

pub(crate) const OLDEST: &str = "SELECT TOP 1 VALUE c.id FROM c ORDER BY c.enqueued";
/// The jobs are timed in stretches of this many.
const STRETCH_JOBS: u64 = 1000;

#[derive(Clone, Copy)]
pub(crate) struct Case {
    name: &'static str,
    durability: Durability,
    retention_minutes: u32,
    /// How many jobs wait beside the one that has just been created.
    backlog: u64,
    /// The case runs this many times fewer jobs than were asked for.
    divisor: u64,
}

impl Case {
    pub(crate) const PLAIN: Self = Self {
        name: "queue",
        durability: Durability::Relaxed,
        retention_minutes: 0,
        backlog: 0,
        divisor: 1,
    };
    const ALL: [Self; 4] = [
        Self::PLAIN,
        Self {
            name: "retention",
            retention_minutes: 60,
            ..Self::PLAIN
        },
        Self {
            name: "backlog",
            backlog: 10_000,
            divisor: 5,
            ..Self::PLAIN
        },
        Self {
            name: "durable",
            durability: Durability::Durable,
            divisor: 100,
            ..Self::PLAIN
        },
    ];
}

pub(crate) struct Queue {
    scratch: Scratch,
    oldest: Query,
    /// The numbers of the jobs that wait.
    waiting: std::ops::Range<u64>,
}

impl Queue {
    pub(crate) fn new(case: Case) -> Result<Self> {
        let mut definition = ContainerDefinition::new("jobs", ["/queue"]);
        if case.retention_minutes > 0 {
            definition = definition.feed_retention_minutes(case.retention_minutes);
        }
        let mut queue = Self {
            scratch: Scratch::with(Options::new().durability(case.durability), definition)?,
            oldest: Query::prepare(OLDEST)?,
            waiting: 0..0,
        };
        (0..case.backlog).try_for_each(|_| queue.push())?;
        Ok(queue)
    }

    pub(crate) fn jobs(&self) -> &Container {
        &self.scratch.container
    }

    /// `queues.py` gives SQLite the same jobs.
    pub(crate) fn push(&mut self) -> Result<()> {
        let number = self.waiting.end;
        let job = format!(
            r#"{{"id":"job-{number}","queue":"mail","enqueued":{number},"attempts":0,"payload":{{"to":"customer-{number}@example.com","template":"receipt"}}}}"#
        );
        self.jobs().create(Json(&job))?;
        self.waiting.end += 1;
        Ok(())
    }

    /// Deletes the oldest job without looking for it.
    pub(crate) fn delete_oldest(&mut self) -> Result<()> {
        let id = format!("job-{}", self.waiting.start);
        self.jobs().delete("mail", &id)?;
        self.waiting.start += 1;
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        self.push()?;
        let found = (self.jobs().query(&self.oldest).run()?).parse_all::<String>()?;
        let expected = format!("job-{}", self.waiting.start);
        ensure!(found == [&*expected], "found {found:?}, not {expected}");
        self.delete_oldest()
    }
}

pub(crate) fn measure(
    jobs: u64,
    seconds_max: u64,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Vec<Value>> {
    let mut report = Vec::new();
    println!(
        "{:<16}{:>10}{:>16}{:>12}{:>12}{:>18}",
        "jobs a second", "jobs", "first thousand", "last tenth", "all", "slowest thousand"
    );
    for case in Case::ALL.into_iter().filter(|case| is_chosen(case.name)) {
        let mut queue = Queue::new(case)?;
        let deadline = Instant::now() + Duration::from_secs(seconds_max);
        let mut seconds = Vec::new();
        for _ in 0..(jobs / case.divisor).div_ceil(STRETCH_JOBS) {
            let began = Instant::now();
            (0..STRETCH_JOBS).try_for_each(|_| queue.step())?;
            seconds.push(began.elapsed().as_secs_f64());
            if Instant::now() > deadline {
                break;
            }
        }
        let rate = |stretches: &[f64]| {
            (stretches.len() as u64 * STRETCH_JOBS) as f64 / stretches.iter().sum::<f64>()
        };
        let (_, last_tenth) = seconds.split_at(seconds.len() * 9 / 10);
        let (first, last, all) = (
            rate(seconds.split_at(1).0),
            rate(last_tenth),
            rate(&seconds),
        );
        let slowest = rate(&[seconds.iter().copied().fold(0.0, f64::max)]);
        let done = seconds.len() as u64 * STRETCH_JOBS;
        println!(
            "{:<16}{done:>10}{first:>16.0}{last:>12.0}{all:>12.0}{slowest:>18.0}",
            case.name
        );
        report.push(json!({
            "name": case.name,
            "durable": case.durability == Durability::Durable,
            "backlog": case.backlog,
            "jobs": done,
            "first": first,
            "last": last,
            "all": all,
        }));
    }
    Ok(report)
}
