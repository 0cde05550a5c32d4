//! The examples of the format pages are what the writers write.

use lumbung_wal::{Frame, Position, SegmentHeader};

use super::*;
use crate::disk::{Dir, FileName, Pages};
use crate::manifest::{
    KeyspaceMeta, ManifestState, ManifestWriter, SegmentMeta, Watermarks, read_state,
};
use crate::table::{TableBuilder, TableCache};

const ROW: Row<'static> = Row {
    key: b"rice",
    lsn: 7,
    time_micros: 1_000_000,
    flags: 0,
    value: b"12 sacks",
};

/// The bytes of a page's `hex` block. Two blanks part a line's bytes from their meaning, and
/// `00*9` stands for nine zeros.
fn example(page: &str) -> Vec<u8> {
    let block = page
        .split("```hex\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let words = block
        .lines()
        .flat_map(|line| line.split("  ").next().unwrap().split(' '));
    let bytes = words.flat_map(|word| {
        let (digits, times) = word.split_once('*').unwrap_or((word, "1"));
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
        Vec::from_iter((0..digits.len()).step_by(2).map(byte)).repeat(times.parse().unwrap())
    });
    bytes.collect()
}

fn assert_shows(page: &str, written: &[u8]) {
    assert!(example(page) == written, "the writer gives {written:02X?}");
}

fn write_table(dir: &Dir) -> Arc<TableMeta> {
    let mut builder = TableBuilder::create(&TableCache::new(dir.clone()), Pages::Small).unwrap();
    builder
        .add(ROW, Some(Lifespan(ROW.time_micros, Lifetime(0))))
        .unwrap();
    builder.finish(KEYSPACE, b"{}", Vec::new()).unwrap().meta
}

#[test]
fn the_log_page_shows_a_real_segment() {
    let header = SegmentHeader {
        id: 3,
        size_bytes: 1024,
        salt: 0x1122_3344_5566_7788,
    };
    let mut transaction = Transaction::with_capacity(0);
    transaction.add(ROW.key, Flags::default(), ROW.value);
    let stamp = Stamp {
        lsn: Lsn(ROW.lsn),
        time_micros: ROW.time_micros,
    };
    let frame = Frame {
        position: Position::start_of(3),
        synced: Position::start_of(3),
        record: &transaction.into_record(stamp, KEYSPACE).bytes,
    };
    let mut written = header.encode();
    frame.encode(header.salt, &mut written);
    assert_shows(include_str!("../../../../../docs/formats/log.md"), &written);
}

#[test]
fn the_table_page_shows_a_real_table() {
    let root = TempDir::new().unwrap();
    let dir = Dir::new(Arc::new(SystemDisk), root.path()).unwrap();
    let written = dir.read(FileName::Table(write_table(&dir).file)).unwrap();
    assert_shows(
        include_str!("../../../../../docs/formats/table.md"),
        &written,
    );
}

#[test]
fn the_manifest_page_shows_a_real_manifest() {
    let root = TempDir::new().unwrap();
    let dir = Dir::new(Arc::new(SystemDisk), root.path()).unwrap();
    let state = ManifestState {
        watermarks: Watermarks {
            synced_lsn: Lsn(7),
            reserved_lsn: Lsn(300),
            ..Watermarks::default()
        },
        ..ManifestState::default()
    };
    let mut manifest = ManifestWriter::create(&dir, state.clone(), u64::MAX).unwrap();
    let first_bytes = dir.read(FileName::Manifest).unwrap().len();
    let changes = vec![crate::manifest::Change::SetRecord(
        "a".into(),
        b"b"[..].into(),
    )];
    let staged = manifest
        .stage(crate::manifest::Edit {
            changes,
            ..state.to_edit()
        })
        .unwrap();
    manifest.commit(&staged).unwrap();
    let written = dir.read(FileName::Manifest).unwrap();
    assert_shows(
        include_str!("../../../../../docs/formats/manifest.md"),
        &written[first_bytes..],
    );
}

#[test]
fn a_manifest_gives_back_the_state_that_it_was_made_of() {
    let root = TempDir::new().unwrap();
    let dir = Dir::new(Arc::new(SystemDisk), root.path()).unwrap();
    let tree = TreeMeta {
        runs: vec![vec![write_table(&dir)]],
        ..TreeMeta::default()
    };
    let keyspace = KeyspaceMeta {
        definition: b"{}"[..].into(),
        history_gc_lsn: Lsn(2),
        trees: [(TreeId(0), Arc::new(tree))].into(),
    };
    let state = ManifestState {
        identity: Identity::new(&dir, 1, 2)
            .unwrap()
            .fork(&dir, 3, Lsn(4))
            .unwrap()
            .0,
        segments: vec![SegmentMeta {
            id: 3,
            end: Some(91),
        }],
        keyspaces: [(KEYSPACE, keyspace)].into(),
        clock_steps: vec![ClockStep {
            lsn: Lsn(5),
            expired_through_micros: 7,
            time_micros: 6,
        }],
        last_catalog_id: 8,
        ..ManifestState::default()
    };
    ManifestWriter::create(&dir, state.clone(), 0).unwrap();
    let read = read_state(&dir).unwrap().0;
    assert_eq!(format!("{read:?}"), format!("{state:?}"));
    assert_eq!(read.identity, state.identity);
}
