//! The timed phases that follow a load. Each prepares its inputs before its clock starts.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use lumbung_benches::{Item, Items};

use crate::check::{self, Digest};
use crate::engines::{Engine, Visit};
use crate::timing::Timing;
use crate::zipfian::Zipfian;

pub const PHASE: Duration = Duration::from_secs(2);
const WARM_UP: Duration = Duration::from_secs(1);
/// These bound the memory of a phase's inputs. An engine that uses them up ends the phase early.
const STEPS_MAX: usize = 2_000_000;
const REPLACES_MAX: usize = 300_000;

/// A YCSB workload.
#[derive(Clone, Copy)]
pub struct Mix {
    pub replace_percent: u32,
    pub reads_before_replace: bool,
}

/// One operation on one item. It holds its own key, so that a phase reads its inputs in order.
struct Step {
    number: usize,
    tenant: String,
    id: String,
    /// What a read must find, if the step reads.
    read: Option<Digest>,
    /// The revision to write and its JSON, if the step replaces.
    replace: Option<(u32, String)>,
}

/// A full store, and what it must hold.
pub struct Loaded<'a> {
    engine: &'a dyn Engine,
    generator: &'a Items,
    /// Each item as last written, by number.
    items: Vec<Item>,
    revisions: Vec<u32>,
}

impl<'a> Loaded<'a> {
    pub fn new(engine: &'a dyn Engine, generator: &'a Items, items: Vec<Item>) -> Self {
        Self {
            engine,
            generator,
            revisions: vec![0; items.len()],
            items,
        }
    }

    pub fn read(&self) -> Result<Timing> {
        let steps = self.plan_reads()?;
        warmed_up(steps.iter().cycle(), |step| self.perform(step))
    }

    /// Like [`Loaded::read`], but calls `squeeze` once the engine's own cache has filled.
    pub fn read_after(&self, squeeze: impl FnOnce() -> Result<()>) -> Result<Timing> {
        let steps = self.plan_reads()?;
        let mut steps = steps.iter().cycle();
        Timing::of(PHASE, &mut steps, |step| self.perform(step))?;
        squeeze()?;
        warmed_up(steps, |step| self.perform(step))
    }

    fn plan_reads(&self) -> Result<Vec<Step>> {
        let mix = Mix {
            replace_percent: 0,
            reads_before_replace: false,
        };
        self.plan(mix, |rng| rng.usize(..self.items.len()))
    }

    pub fn read_partitions(&self) -> Result<Timing> {
        self.read_groups(
            |item| &item.tenant,
            |tenant, visit| self.engine.read_partition(tenant, visit),
        )
    }

    pub fn query_users(&self) -> Result<Timing> {
        self.read_groups(
            |item| &item.user,
            |user, visit| self.engine.query_user(user, visit),
        )
    }

    /// A fixed number of replaces, so that every engine settles the same work.
    pub fn replace(&mut self, time_max: Duration) -> Result<Timing> {
        let mix = Mix {
            replace_percent: 100,
            reads_before_replace: false,
        };
        let steps = self.plan(mix, |rng| rng.usize(..self.items.len()))?;
        let timing = Timing::of(time_max, &steps, |step| self.perform(step))?;
        let timing = timing.including(|| self.engine.settle())?;
        self.record(steps, &timing)?;
        Ok(timing)
    }

    pub fn ycsb(&mut self, mix: Mix) -> Result<Timing> {
        // Otherwise the popular items would be the oldest, and lie together in the last level.
        let mut by_rank: Vec<_> = (0..self.items.len()).collect();
        rng().shuffle(&mut by_rank);
        let zipfian = Zipfian::new(by_rank.len());
        let mut draw = |rng: &mut Rng| by_rank.get(zipfian.draw(rng)).copied().unwrap_or_default();
        let steps = self.plan(mix, &mut draw)?;

        // Popular items are cached whichever phase came before, but by other draws than the plan's.
        let mut other = rng().fork();
        Timing::of(
            WARM_UP,
            std::iter::repeat_with(|| draw(&mut other)),
            |number| {
                let item = self.items.get(number).context("no such item")?;
                self.engine.read(&item.tenant, &item.id, &mut |_| ())
            },
        )?;
        let timing = Timing::of(PHASE, &steps, |step| self.perform(step))?;
        self.engine.settle()?;
        self.record(steps, &timing)?;
        Ok(timing)
    }

    /// Reads random groups of the items that share a value.
    fn read_groups(
        &self,
        value_of: impl Fn(&Item) -> &String,
        read: impl Fn(&str, Visit) -> Result<()>,
    ) -> Result<Timing> {
        let mut groups = BTreeMap::<String, Digest>::new();
        for item in &self.items {
            groups
                .entry(value_of(item).clone())
                .or_default()
                .add(item.json.as_bytes());
        }
        let groups = Vec::from_iter(groups);
        let mut rng = rng();
        let draws = std::iter::from_fn(|| rng.choice(&groups));
        warmed_up(draws, |(value, digest)| {
            digest.check(|visit| read(value, visit))
        })
    }

    fn plan(&self, mix: Mix, mut draw: impl FnMut(&mut Rng) -> usize) -> Result<Vec<Step>> {
        let mut rng = rng();
        let digests = self.items.iter().map(Digest::of);
        let mut states: Vec<_> = self.revisions.iter().copied().zip(digests).collect();
        let (mut steps, mut replaces) = (Vec::new(), 0);
        while steps.len() < STEPS_MAX && replaces < REPLACES_MAX {
            let number = draw(&mut rng);
            let (item, (revision, digest)) = self
                .items
                .get(number)
                .zip(states.get_mut(number))
                .context("no such item")?;
            let (tenant, id) = (item.tenant.clone(), item.id.clone());
            let mut step = Step {
                number,
                tenant,
                id,
                read: Some(*digest),
                replace: None,
            };
            if rng.u32(..100) < mix.replace_percent {
                *revision += 1;
                let revised = self.generator.revision(number as u64, *revision);
                *digest = Digest::of(&revised);
                step.read = step.read.filter(|_| mix.reads_before_replace);
                step.replace = Some((*revision, revised.json));
                replaces += 1;
            }
            steps.push(step);
        }
        Ok(steps)
    }

    fn perform(&self, step: &Step) -> Result<()> {
        if let Some(digest) = step.read {
            digest.check(|visit| self.engine.read(&step.tenant, &step.id, visit))?;
        }
        if let Some((_, json)) = &step.replace {
            check::written(
                self.engine
                    .replace(&step.tenant, &step.id, json.as_bytes())?,
            )?;
        }
        Ok(())
    }

    /// Notes the replaces that were performed in time, and checks the store against them.
    fn record(&mut self, steps: Vec<Step>, timing: &Timing) -> Result<()> {
        for step in steps.into_iter().take(timing.operations()) {
            let state = self
                .revisions
                .get_mut(step.number)
                .zip(self.items.get_mut(step.number));
            if let (Some((revision, item)), Some(written)) = (state, step.replace) {
                (*revision, item.json) = written;
            }
        }
        check::stored(self.engine, &self.items)
    }
}

/// Times reads after some untimed ones have filled the cache.
fn warmed_up<T>(
    mut inputs: impl Iterator<Item = T>,
    mut read: impl FnMut(T) -> Result<()>,
) -> Result<Timing> {
    Timing::of(WARM_UP, &mut inputs, &mut read)?;
    Timing::of(PHASE, inputs, read)
}

/// Every engine gets the same operations in the same order.
fn rng() -> Rng {
    Rng::with_seed(0x70_6565_7273)
}
