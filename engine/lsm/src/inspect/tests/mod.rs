//! A small store of plain rows, and ways to corrupt it.

#![expect(clippy::disallowed_methods, reason = "these tests corrupt real files")]

mod formats;
mod salvage;
mod verify;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::result::Result;
use std::sync::Arc;

use tempfile::TempDir;

use super::Verified;
use crate::*;

const KEYSPACE: KeyspaceId = KeyspaceId(1);

struct Plain([Arc<dyn Index>; 1]);

/// The first byte of each row's value.
#[derive(Default)]
struct Initials(Vec<(u32, u8)>);

thread_local! {
    /// What the index claims to take. Only while it claims any can it merge, and only one whole input.
    static HEAP_BYTES_PER_ROW: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

impl Definition for Plain {
    fn decode(definition: &[u8]) -> Result<Self, String> {
        (definition == b"plain")
            .then(|| Self([Arc::new(Initials::default())]))
            .ok_or_else(|| "it is not plain".into())
    }

    fn indexes(&self) -> &[Arc<dyn Index>] {
        &self.0
    }

    fn lifespan(&self, row: Row<'_>) -> Lifespan {
        Lifespan(row.time_micros, Lifetime(0))
    }

    fn can_expire(&self) -> bool {
        false
    }

    fn expiry_micros(&self, _: Lsn, _: Lifespan) -> Option<u64> {
        None
    }

    fn after_clock_step(&self, _: ClockStep) -> Option<Vec<u8>> {
        None
    }

    fn history_micros(&self) -> Option<u64> {
        None
    }

    fn unsplittable_prefix(key: &[u8]) -> &[u8] {
        key
    }
}

impl Index for Initials {
    fn id(&self) -> IndexId {
        IndexId {
            name: *b"initials",
            fingerprint: 1,
        }
    }

    fn builder(&self) -> Box<dyn IndexBuilder> {
        Box::new(Self::default())
    }

    fn merge(&self, inputs: &[crate::MergeInput<'_>]) -> Result<Sections, String> {
        let ([input], 1..) = (inputs, HEAP_BYTES_PER_ROW.get()) else {
            return Err("it is built anew each time".into());
        };
        let stored = input.section(*b"initials").unwrap().read_all().unwrap();
        let kept = &stored[input.first_row as usize..][..input.new_rows.len()];
        Ok(vec![(*b"initials", kept.to_vec())])
    }
}

impl IndexBuilder for Initials {
    fn add(&mut self, number: u32, row: Row<'_>) -> Result<(), String> {
        self.0.push((number, row.value[0]));
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.0.len() * HEAP_BYTES_PER_ROW.get()
    }

    fn sections(&self, renumber: &dyn Fn(u32) -> Option<u32>) -> Result<Sections, String> {
        let kept = self
            .0
            .iter()
            .filter_map(|(row, initial)| Some((renumber(*row)?, *initial)));
        Ok(vec![(
            *b"initials",
            BTreeMap::from_iter(kept).into_values().collect(),
        )])
    }
}

fn options(access: Access) -> Options {
    Options {
        access,
        durability: Durability::Relaxed,
        background: Background::Steps,
        memory_bytes: 1 << 20,
        ..Options::default()
    }
}

/// A store whose writer stays open, so that its log stays too.
struct Fixture {
    dir: TempDir,
    engine: Arc<Engine<Plain>>,
}

impl Fixture {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let engine = Engine::open(&dir.path().join("store"), options(Access::Create)).unwrap();
        engine
            .alter(|plan| plan.create(KEYSPACE, b"plain", Vec::new()))
            .unwrap();
        Self { dir, engine }
    }

    fn path(&self) -> PathBuf {
        self.engine.path()
    }

    /// Writes one transaction. No value deletes the key.
    fn write(&self, key: &str, value: Option<&[u8]>) {
        let flags = Flags {
            tombstone: value.is_none(),
            auxiliary: false,
        };
        let mut transaction = Transaction::with_capacity(0);
        transaction.add(key.as_bytes(), flags, value.unwrap_or_default());
        let keyspace = self.engine.keyspace(KEYSPACE).unwrap();
        self.engine.commit(&keyspace, transaction).unwrap();
    }

    /// Writes keys `k000` and on, each with 200 bytes that start with `mark`. Only every other
    /// forty compress, so that tables have blocks of both kinds.
    fn fill(&self, keys: u64, mark: u8) {
        for number in 0..keys {
            let mut value = vec![mark; 200];
            if number / 40 % 2 == 0 {
                fastrand::Rng::with_seed(number).fill(&mut value[1..]);
            }
            self.write(&format!("k{number:03}"), Some(&value));
        }
    }

    /// The files whose names end in `ending`, oldest first.
    fn files(&self, ending: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut paths =
            Vec::from_iter(paths.filter(|path| path.to_str().unwrap().ends_with(ending)));
        paths.sort();
        paths
    }
}

fn verified(path: &Path) -> Verified {
    super::verify::<Plain>(Arc::new(SystemDisk), path, |_, _| Ok(())).unwrap()
}

fn contents(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let engine = Engine::<Plain>::open(path, options(Access::Read)).unwrap();
    let snapshot = engine
        .snapshot(&engine.keyspace(KEYSPACE).unwrap())
        .unwrap();
    let rows = snapshot
        .scan(KeyRange::default())
        .with_auxiliary()
        .map(Result::unwrap);
    rows.map(|row| (String::from_utf8(row.key.into()).unwrap(), row.value.into()))
        .collect()
}

fn rewrite(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    // A new file leaves maps of the old one valid. Windows keeps an open log, which nothing maps.
    _ = fs::remove_file(file);
    fs::write(file, bytes).unwrap();
}

fn flip(file: &Path, offset: usize) {
    rewrite(file, |bytes| bytes[offset] ^= 0x10);
}

fn offset_of(file: &Path, text: &str) -> usize {
    let bytes = fs::read(file).unwrap();
    bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes())
        .unwrap()
}
