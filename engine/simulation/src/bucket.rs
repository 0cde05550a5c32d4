//! A bucket in memory that refuses calls, loses their answers, and carries them out late.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use fastrand::Rng;
use lumbung::archive::{Bucket, Object};
use lumbung_lsm::Clock;
use parking_lot::{Mutex, MutexGuard};

use crate::SimClock;

/// A backup's fence, and a cluster's.
const FENCE_BYTES: [usize; 2] = [92, 94];
const DELAY_CALLS_MAX: u64 = 12;

/// A bucket that undoes one of the safeguards, as if the engine lacked it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A slot is put whether or not it exists.
    SlotsOverwritten,
    /// A put that fails is taken to have got through.
    FailuresIgnored,
    /// A slot that exists is taken for the writer's own, without reading it back.
    RivalsIgnored,
    /// A slot that exists is taken for a rival's, without reading it back.
    OwnSlotsDisowned,
    /// An edit does not wait for its tables.
    TablesLate,
    /// Fences are collected like other slots.
    FencesCollected,
    /// Checkpoints are collected after what they need.
    CheckpointsCollectedLast,
    /// Collecting does not wait for the retention window.
    RetentionIgnored,
    /// A replica trusts that a missing slot was never put, without listing the checkpoints.
    HolesTrusted,
    /// A strong read does not ask the bucket.
    ReadsUnconfirmed,
    /// An answer does not wait for the log to have an expiry that it met.
    ExpiryUnlogged,
}

/// Clones share it. It tells the time by the monotonic clock, so no jump of the wall clock moves it.
#[derive(Clone)]
pub struct SimBucket {
    state: Arc<Mutex<BucketState>>,
    /// Its calls meet no fault or flaw, and are not counted.
    is_calm: bool,
}

/// What a [`SimBucket`] holds, and how it behaves.
pub struct BucketState {
    /// Each with its bytes and the time at which it was stored.
    pub objects: BTreeMap<String, (Bytes, u64)>,
    /// The chance that a call fails. At 1 the bucket is away, and no call takes effect.
    pub fault_share: f32,
    /// A safeguard to undo.
    pub flaw: Option<Flaw>,
    /// How many calls there were.
    pub calls: u64,
    /// How many of them failed, outside an outage.
    pub faults: u64,
    /// The name in each call to create an object.
    pub creates: Vec<String>,
    /// Runs when the call with this number begins, as if its caller were paused there.
    pub interruption: Option<(u64, Box<dyn FnOnce() + Send>)>,
    /// A slot whose next read gives other bytes.
    disowned: Option<String>,
    clock: SimClock,
    rng: Rng,
    /// Each with the number of the call before which it happens.
    delayed: Vec<(u64, Effect)>,
}

enum Effect {
    Create(String, Bytes),
    Delete(String),
}

impl SimBucket {
    /// An empty bucket that does not fail yet.
    pub fn new(clock: &SimClock, seed: u64) -> Self {
        let state = BucketState {
            objects: BTreeMap::new(),
            fault_share: 0.0,
            flaw: None,
            calls: 0,
            faults: 0,
            creates: Vec::new(),
            interruption: None,
            disowned: None,
            clock: clock.clone(),
            rng: Rng::with_seed(seed),
            delayed: Vec::new(),
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            is_calm: false,
        }
    }

    /// Its objects and settings. Calls wait while this is held.
    pub fn state(&self) -> MutexGuard<'_, BucketState> {
        self.state.lock()
    }

    /// The same objects, for someone who examines them.
    pub fn calm(&self) -> Self {
        Self {
            state: self.state.clone(),
            is_calm: true,
        }
    }

    /// Makes a call with these effects. If it fails, each happens now, later or never.
    fn call(&self, effects: Vec<Effect>) -> io::Result<MutexGuard<'_, BucketState>> {
        let mut state = self.state();
        if !self.is_calm {
            let calls = state.calls;
            if let Some((_, interrupt)) = state.interruption.take_if(|(call, _)| *call <= calls) {
                MutexGuard::unlocked(&mut state, interrupt);
            }
            state.calls += 1;
            if state.fault_share >= 1.0 {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            let calls = state.calls;
            let due = Vec::from_iter(state.delayed.extract_if(.., |(due, _)| *due <= calls));
            due.into_iter()
                .for_each(|(_, effect)| _ = state.apply(effect));
        }
        if self.is_calm || state.rng.f32() >= state.fault_share {
            (effects.into_iter()).try_for_each(|effect| state.apply(effect))?;
            return Ok(state);
        }
        state.faults += 1;
        for effect in effects {
            match state.rng.u32(..3) {
                0 => _ = state.apply(effect),
                1 => state.delay(effect),
                _ => {}
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn flaw(&self) -> Option<Flaw> {
        self.state().flaw.filter(|_| !self.is_calm)
    }
}

impl BucketState {
    fn apply(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Create(name, _) if self.objects.contains_key(&name) => {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            Effect::Create(name, bytes) => {
                // A copy, since a table's bytes are a map of the store's file.
                let object = (
                    Bytes::copy_from_slice(&bytes),
                    self.clock.monotonic_micros(),
                );
                self.objects.insert(name, object)
            }
            Effect::Delete(name) => self.objects.remove(&name),
        };
        Ok(())
    }

    fn delay(&mut self, effect: Effect) {
        let due = self.calls + self.rng.u64(1..=DELAY_CALLS_MAX);
        self.delayed.push((due, effect));
    }
}

impl Bucket for SimBucket {
    fn url(&self) -> &str {
        "simulated://bucket"
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.state().creates.push(name.into());
        let (effect, flaw) = (Effect::Create(name.into(), bytes), self.flaw());
        if flaw == Some(Flaw::TablesLate) && name.starts_with("tables/") {
            self.state().delay(effect);
            return Ok(());
        }
        let flaw = flaw.filter(|_| name.starts_with("log/"));
        if flaw == Some(Flaw::SlotsOverwritten) {
            self.state().objects.remove(name);
        }
        let created = self.call(vec![effect]).map(drop);
        match (flaw, created.as_ref().map_err(io::Error::kind)) {
            (Some(Flaw::FailuresIgnored), Err(io::ErrorKind::TimedOut))
            | (Some(Flaw::RivalsIgnored), Err(io::ErrorKind::AlreadyExists)) => Ok(()),
            (Some(Flaw::OwnSlotsDisowned), Err(io::ErrorKind::AlreadyExists)) => {
                self.state().disowned = Some(name.into());
                created
            }
            _ => created,
        }
    }

    fn get(&self, name: &str) -> io::Result<Bytes> {
        let mut state = self.call(Vec::new())?;
        if state.disowned.take_if(|slot| slot == name).is_some() {
            return Ok(Bytes::new());
        }
        let found = state.objects.get(name).map(|(bytes, _)| bytes.clone());
        found.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &str, after: Option<&str>, _: Option<&str>) -> io::Result<Vec<Object>> {
        let (flaw, state) = (self.flaw(), self.call(Vec::new())?);
        let inside = (state.objects.iter()).filter(|(name, _)| name.starts_with(folder));
        let mut listed = Vec::from_iter(inside.rev().map(|(name, (bytes, micros))| Object {
            name: name.clone(),
            bytes: bytes.len() as u64,
            created_micros: *micros,
        }));
        if flaw == Some(Flaw::HolesTrusted) && folder == "checkpoints" && after.is_some() {
            listed.clear();
        } else if flaw == Some(Flaw::RetentionIgnored) {
            (listed.iter_mut().skip(1)).for_each(|object| object.created_micros = 0);
        }
        Ok(listed)
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        let (effects, flaw) = (names.iter().cloned().map(Effect::Delete), self.flaw());
        let last = names.iter().max().map_or("", String::as_str);
        if flaw == Some(Flaw::CheckpointsCollectedLast) && last.starts_with("checkpoints/") {
            effects.for_each(|effect| self.state().delay(effect));
            return Ok(());
        }
        let mut state = self.call(effects.collect())?;
        if flaw == Some(Flaw::FencesCollected) && last.starts_with("log/") {
            state.objects.retain(|name, (bytes, _)| {
                !("log/"..last).contains(&name.as_str()) || !FENCE_BYTES.contains(&bytes.len())
            });
        }
        Ok(())
    }
}

impl fmt::Debug for SimBucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.url())
    }
}
