//! The commit path under `shuttle`, which runs each test in many interleavings, and the format.

use std::future::poll_fn;
use std::sync::Arc;

use shuttle::sync::Mutex;
use shuttle::thread;

use crate::*;

const SCHEDULES: usize = 300;

#[derive(Default)]
struct Contents {
    written: Vec<u8>,
    durable: Vec<u8>,
    syncs: usize,
    failing_sync: Option<usize>,
    is_full: bool,
}

#[derive(Default)]
struct MemoryFile(Mutex<Contents>);

impl File for MemoryFile {
    type Error = &'static str;

    fn allocate(&self, bytes: std::ops::Range<u64>) -> Result<(), Self::Error> {
        let contents = &mut *self.0.lock().unwrap();
        if std::mem::take(&mut contents.is_full) {
            return Err("the disk is full");
        }
        contents.written.resize(bytes.end as usize, 0);
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), Self::Error> {
        let contents = &mut *self.0.lock().unwrap();
        if std::mem::take(&mut contents.is_full) {
            return Err("the write failed");
        }
        // Panics on a write beyond the room that was allocated.
        contents.written[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self) -> Result<(), Self::Error> {
        // Only what was written before the sync began is sure to be covered.
        let covered = self.0.lock().unwrap().written.clone();
        let mut contents = self.0.lock().unwrap();
        contents.syncs += 1;
        if contents.failing_sync == Some(contents.syncs) {
            return Err("the sync failed");
        }
        contents.durable = covered;
        Ok(())
    }
}

fn segment(id: SegmentId, size_bytes: u32) -> (Segment<MemoryFile>, Arc<MemoryFile>) {
    let header = SegmentHeader {
        id,
        size_bytes,
        salt: 7,
    };
    let file = Arc::new(MemoryFile::default());
    let mut contents = file.0.lock().unwrap();
    contents.written = header.encode();
    contents.written.resize(size_bytes as usize, 0);
    contents.durable = contents.written.clone();
    drop(contents);
    (
        Segment {
            header,
            file: file.clone(),
        },
        file,
    )
}

fn durable_records(files: &[Arc<MemoryFile>]) -> Vec<u8> {
    let mut records = Vec::new();
    for file in files {
        let bytes = file.0.lock().unwrap().durable.clone();
        records.extend(
            SegmentReader::open(&bytes)
                .unwrap()
                .search_from(0)
                .filter(|frame| !frame.is_sync_mark())
                .flat_map(|frame| frame.record),
        );
    }
    records
}

/// Runs four writers of two records each, and returns who was acknowledged.
fn race(mode: Mode, failing_sync: Option<usize>) -> Vec<bool> {
    race_with(mode, failing_sync, |_, _| {})
}

/// Like [`race`], and gives the WAL and its first file to `meanwhile` while the writers run.
fn race_with(
    mode: Mode,
    failing_sync: Option<usize>,
    meanwhile: fn(&WalWriter<MemoryFile>, &MemoryFile),
) -> Vec<bool> {
    let (first, first_file) = segment(1, 200);
    let (second, second_file) = segment(2, 140);
    first_file.0.lock().unwrap().failing_sync = failing_sync;
    // With one core, two woken writers hold the next sync back.
    let log = Arc::new(WalWriter::new(first, 0, mode, 1));
    log.add_spare(second);
    let files = [first_file, second_file];
    let counter = Arc::new(Mutex::new(0u8));
    let writers: Vec<_> = (0..4)
        .map(|_| {
            let (log, counter, files) = (log.clone(), counter.clone(), files.clone());
            let write = move || {
                let mut last = counter.lock().unwrap();
                log.reserve(1)?;
                *last += 1;
                let sequence = *last;
                log.append(sequence.into(), &[sequence])?;
                drop(last);
                log.sync_through(sequence.into())?;
                let prefix: Vec<u8> = (1..=sequence).collect();
                assert!(durable_records(&files).starts_with(&prefix));
                Ok::<_, &str>(())
            };
            thread::spawn(move || [write().is_ok(), write().is_ok()])
        })
        .collect();
    meanwhile(&log, &files[0]);
    writers
        .into_iter()
        .flat_map(|writer| writer.join().unwrap())
        .collect()
}

fn explore(test: impl Fn() + Send + Sync + 'static) {
    shuttle::check_random_with_seed(test, 1, SCHEDULES);
}

#[test]
fn an_acknowledged_record_and_all_before_it_are_durable() {
    explore(|| assert_eq!(race(Mode::Grouped, None), [true; 8]));
    explore(|| assert_eq!(race(Mode::Immediate, None), [true; 8]));
}

#[test]
fn no_writer_is_acknowledged_after_a_failed_sync() {
    explore(|| assert_eq!(race(Mode::Grouped, Some(1)), [false; 8]));
    explore(|| assert_eq!(race(Mode::Immediate, Some(1)), [false; 8]));
}

#[test]
fn a_failure_amid_writers_leaves_none_waiting_and_no_gap_before_an_acknowledged_record() {
    type Failure = fn(&WalWriter<MemoryFile>, &MemoryFile);
    let failures: [Failure; 3] = [
        |log, _| log.fail("a flush failed"),
        |_, file| file.0.lock().unwrap().is_full = true,
        |_, file| file.0.lock().unwrap().failing_sync = Some(2),
    ];
    for (fail, mode) in failures
        .into_iter()
        .flat_map(|fail| [(fail, Mode::Grouped), (fail, Mode::Immediate)])
    {
        explore(move || _ = race_with(mode, None, fail));
    }
}

#[test]
fn an_awaiting_writer_is_woken_by_another_threads_sync() {
    for failing_sync in [None, Some(1)] {
        explore(move || {
            let (first, file) = segment(1, 200);
            file.0.lock().unwrap().failing_sync = failing_sync;
            let log = Arc::new(WalWriter::new(first, 0, Mode::Grouped, 1));
            log.append(1, &[1]).unwrap();
            let syncer = log.clone();
            thread::spawn(move || syncer.sync_through(1));
            let result =
                shuttle::future::block_on(poll_fn(|context| log.poll_synced(1, context.waker())));
            assert_eq!(result.is_ok(), failing_sync.is_none());
            assert_eq!(result.is_ok(), durable_records(&[file]) == [1]);
        });
    }
}

#[test]
fn a_full_disk_refuses_one_record_and_the_log_goes_on() {
    explore(|| {
        let (first, file) = segment(1, 64);
        let log = WalWriter::new(first, 0, Mode::Grouped, 1);
        file.0.lock().unwrap().is_full = true;
        assert_eq!(log.reserve(1), Err("the disk is full"));
        log.reserve(1).unwrap();
        log.append(1, &[1]).unwrap();
        log.sync().unwrap();
        assert_eq!(durable_records(&[file]), [1]);
    });
}

#[test]
fn the_last_group_is_marked_as_synced_before_it_is_acknowledged() {
    explore(|| {
        let (first, file) = segment(1, 200);
        let log = WalWriter::new(first, 0, Mode::Grouped, 1);
        log.append(1, &[1]).unwrap();
        log.sync_through(1).unwrap();
        let written = file.0.lock().unwrap().written.clone();
        let reader = SegmentReader::open(&written).unwrap();
        assert!(reader.proves_synced(Position::start_of(1)));
    });
}

#[test]
fn a_last_frame_with_any_changed_byte_is_told_from_unused_room() {
    let mut clean = file_of(&[(b"only", 32)]);
    clean.resize(200, 0);
    assert!(!SegmentReader::open(&clean).unwrap().has_broken_frame_at(60));
    for at in 32..60 {
        let mut file = clean.clone();
        file[at] ^= 1;
        assert!(SegmentReader::open(&file).unwrap().has_broken_frame_at(32));
    }
}

fn file_of(frames: &[(&[u8], u32)]) -> Vec<u8> {
    let mut file = SegmentHeader {
        id: 3,
        size_bytes: 32,
        salt: 7,
    }
    .encode();
    for &(record, synced_offset) in frames {
        let position = Position {
            segment: 3,
            offset: file.len() as u32,
        };
        Frame {
            position,
            synced: Position {
                segment: 3,
                offset: synced_offset,
            },
            record,
        }
        .encode(7, &mut file);
    }
    file
}

#[test]
fn any_changed_byte_of_a_synced_frame_is_shown_to_be_corrupt() {
    let clean = file_of(&[(b"first", 32), (b"second", 61)]);
    for at in 32..61 {
        let mut file = clean.clone();
        file[at] ^= 1;
        let reader = SegmentReader::open(&file).unwrap();
        assert_eq!(reader.frame_at(32), None);
        assert!(reader.proves_synced(Position::start_of(3)));
    }
}

#[test]
fn a_gap_before_frames_of_the_same_group_is_a_torn_tail() {
    let mut file = file_of(&[(b"first", 32), (b"second", 32)]);
    file[32..61].fill(0);
    assert!(
        !SegmentReader::open(&file)
            .unwrap()
            .proves_synced(Position::start_of(3))
    );
}

#[test]
fn frames_left_in_a_recycled_file_are_not_read() {
    let mut file = file_of(&[(b"stale", 32)]);
    file[..32].copy_from_slice(
        &SegmentHeader {
            id: 4,
            size_bytes: 32,
            salt: 7,
        }
        .encode(),
    );
    let reader = SegmentReader::open(&file).unwrap();
    assert_eq!(reader.search_from(0).count(), 0);
    assert!(!reader.has_broken_frame_at(32));
}

#[test]
fn a_newer_version_and_a_cut_file_are_refused() {
    let mut file = SegmentHeader {
        id: 1,
        size_bytes: 64,
        salt: 0,
    }
    .encode();
    assert!(matches!(
        SegmentReader::open(&file),
        Err(Error::Corrupt { offset: 32, .. })
    ));
    file[8] = 3;
    assert_eq!(
        SegmentReader::open(&file).unwrap_err(),
        Error::UnknownVersion(3)
    );
}
