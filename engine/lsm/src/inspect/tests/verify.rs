use lumbung_sstable::TableWriter;

use super::*;
use crate::inspect::{Corruptions, Files, TableReader};

fn assert_blames(file: &Path, reason: &str) {
    let corruptions = verified(file.parent().unwrap()).corruptions.listed;
    let blames = |corruption: &crate::inspect::Corruption| {
        corruption.file == file && corruption.reason.contains(reason)
    };
    assert!(corruptions.iter().any(blames), "{corruptions:?}");
}

#[test]
fn a_store_in_use_is_sound_through_flushes_splits_and_compactions() {
    let fixture = Fixture::new();
    for mark in *b"abc" {
        fixture.fill(100, mark);
        fixture.write("k007", None);
        fixture.engine.flush().unwrap();
    }
    let keyspace = fixture.engine.keyspace(KEYSPACE).unwrap();
    assert!(
        fixture
            .engine
            .split(&keyspace, crate::TreeId(0), None)
            .unwrap()
    );
    fixture.fill(10, b'd');
    let report = verified(&fixture.path());
    assert_eq!(report.corruptions, Corruptions::default());
    assert_eq!(report.tables, 3);
    assert!(report.logged_transactions >= 10);

    fixture.engine.settle().unwrap();
    assert_eq!(
        verified(&fixture.path()).corruptions,
        Corruptions::default()
    );
}

#[test]
fn every_changed_byte_of_a_table_or_the_manifest_is_found() {
    let fixture = Fixture::new();
    fixture.fill(2, b'a');
    fixture.engine.close().unwrap();
    for file in [&fixture.files(".table")[0], &fixture.files("MANIFEST")[0]] {
        for offset in 0..fs::read(file).unwrap().len() {
            flip(file, offset);
            assert_blames(file, "");
            flip(file, offset);
        }
    }
}

#[test]
fn each_corrupt_frame_is_named_and_the_rest_is_read() {
    let fixture = Fixture::new();
    for key in ["one", "two", "three", "four", "five"] {
        fixture.write(key, Some(b"x"));
        fixture.engine.sync().unwrap();
    }
    let log = &fixture.files(".log")[0];
    let whole = verified(&fixture.path()).logged_transactions;
    for key in ["one", "three", "five"] {
        flip(log, offset_of(log, key));
    }
    let report = verified(&fixture.path());
    assert_eq!(report.corruptions.listed.len(), 3);
    assert_eq!(report.logged_transactions, whole - 3);
}

#[test]
fn missing_cut_and_swapped_tables_are_found() {
    let fixture = Fixture::new();
    for mark in *b"abc" {
        fixture.fill(2, mark);
        fixture.engine.flush().unwrap();
    }
    // On a copy, since the writer has its tables mapped.
    let copy = TempDir::new().unwrap();
    let copied = |file: &PathBuf| copy.path().join(file.file_name().unwrap());
    for file in fixture.files("") {
        fs::copy(&file, copied(&file)).unwrap();
    }
    let tables = Vec::from_iter(fixture.files(".table").iter().map(copied));
    fs::rename(&tables[0], &tables[1]).unwrap();
    rewrite(&tables[2], |bytes| bytes.truncate(100));
    assert_blames(&tables[0], "missing");
    assert_blames(&tables[1], "another table");
    assert_blames(&tables[2], "does not end as a table does");
}

#[test]
fn sections_that_disagree_with_the_rows_are_found_despite_good_checksums() {
    // The large index is checked in two parts, of two rows and of one.
    for (name, reason, offset, heap_bytes_per_row) in [
        (*b"order   ", "change order", 0, 0),
        (*b"initials", "index", 0, 0),
        (*b"initials", "index", 0, 20 << 20),
        (*b"initials", "index", 2, 20 << 20),
    ] {
        HEAP_BYTES_PER_ROW.set(0);
        let fixture = Fixture::new();
        fixture.fill(3, b'a');
        fixture.engine.close().unwrap();
        HEAP_BYTES_PER_ROW.set(heap_bytes_per_row);
        assert_eq!(
            verified(&fixture.path()).corruptions,
            Corruptions::default()
        );
        let file = &fixture.files(".table")[0];
        let reader = TableReader::open(&SystemDisk, file).unwrap();
        let mut writer = TableWriter::new(Vec::new());
        for row in reader.blocks().flat_map(|block| block.unwrap().rows) {
            writer.add(row.row()).unwrap();
        }
        let attached = reader.table().unwrap().attached().iter().map(|section| {
            let mut bytes = section.read_all().unwrap().to_vec();
            bytes[offset] ^= u8::from(section.name() == name);
            (section.name(), bytes)
        });
        let (forged, _) = writer.finish(&Vec::from_iter(attached)).unwrap();
        drop(reader);
        rewrite(file, |bytes| *bytes = forged);
        assert_blames(file, &format!("the {reason} does not agree"));
    }
}

#[test]
fn a_keys_versions_are_listed_newest_first_with_their_files() {
    let fixture = Fixture::new();
    fixture.fill(100, b'a');
    fixture.engine.flush().unwrap();
    fixture.write("k050", None);
    let files = Files::open(Arc::new(SystemDisk), &fixture.path()).unwrap();
    let mut corruptions = Corruptions::default();
    let versions = files.versions(KEYSPACE, b"k050", &mut corruptions);
    let (newest, oldest) = (&versions[0], versions.last().unwrap());
    assert!(corruptions.is_empty());
    assert!(newest.entry.flags.tombstone && newest.file.extension().unwrap() == "log");
    assert_eq!(
        (&oldest.file, oldest.entry.value[0]),
        (&fixture.files(".table")[0], b'a')
    );
}
