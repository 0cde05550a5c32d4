//! What a later release has written is refused, and left as it is.

use super::backup::Backup;
use super::*;

const NEWER: u8 = u8::MAX;

/// Writes the checksum of the bytes `covered` at `place`.
fn seal(bytes: &mut [u8], covered: std::ops::Range<usize>, place: usize) {
    let checksum = crc32fast::hash(&bytes[covered]);
    bytes[place..][..4].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn a_newer_version_of_any_file_is_refused_and_nothing_is_touched() {
    for format in FROZEN {
        let frozen = format.copy();
        // Other files wait to be reused or removed, and are never read.
        let listed = dump(frozen.path())
            .into_iter()
            .filter_map(|part| match part {
                Part::Segment { file, .. } | Part::Table { file, .. } => Some(PathBuf::from(file)),
                _ => None,
            });
        for path in listed.chain([frozen.path().join("MANIFEST")]) {
            let mut bytes = fs::read(&path).unwrap();
            // Where the format pages put the version, and the header's checksum.
            let (version, checksum) = match path.extension() {
                None => (8, Some(20)),
                Some(kind) if kind == "log" => (8, Some(28)),
                Some(_) => (bytes.len() - 12, None),
            };
            assert_eq!(bytes[version..][..4], format.0.to_le_bytes());
            bytes[version] = NEWER;
            if let Some(end) = checksum {
                seal(&mut bytes, 0..end, end);
            }
            let (dir, name) = (format.copy(), path.file_name().unwrap());
            fs::write(dir.path().join(name), bytes).unwrap();
            require_refusal(
                &dir,
                &format!("{} has format version {NEWER}", name.display()),
            );
        }
    }
}

fn require_refusal(dir: &TempDir, cause: &str) {
    let before = files(dir.path());
    assert_fails(open(dir, Access::Create), ErrorKind::UnknownVersion, cause);
    // A reader opens a table only when it needs it.
    let read = open(dir, Access::Read).and_then(|store| {
        let databases = store.databases();
        (databases.iter().flat_map(Database::containers)).try_for_each(|container| {
            (container.scan(Scope::All)?).try_for_each(|item| item.map(drop))
        })
    });
    assert_fails(read, ErrorKind::UnknownVersion, cause);
    assert!(files(dir.path()) == before, "{cause}");
}

#[test]
fn a_newer_version_of_any_index_is_refused_by_the_query_that_needs_it() {
    let by_grain = "WHERE c.grain = 'rice' ORDER BY c.kg DESC";
    let searches = answers::SEARCHES.map(|(name, _, clauses)| (name, clauses));
    let (dir, mut table) = (Format(2).copy(), String::new());
    for part in dump(dir.path()) {
        match part {
            Part::Table { file, .. } => table = file,
            Part::Section {
                name,
                offset,
                bytes,
            } if name == "property" || name.starts_with(['+', 'v', 't']) => {
                let (start, len) = (offset as usize, bytes as usize);
                let mut bytes = fs::read(&table).unwrap();
                bytes[start] = NEWER;
                seal(&mut bytes, start..start + len.min(4096), start + len);
                fs::write(&table, bytes).unwrap();
            }
            _ => {}
        }
    }
    let before = files(dir.path());
    let store = open(&dir, Access::Read).unwrap();
    for (name, clauses) in searches.into_iter().chain([("sacks", by_grain)]) {
        let text = format!("SELECT TOP 5 VALUE c.id FROM c {clauses}");
        let found = store
            .container("farm", name)
            .unwrap()
            .query(&text)
            .all::<String>();
        assert_fails(
            found,
            ErrorKind::UnknownVersion,
            &format!("version {NEWER}"),
        );
    }
    assert!(files(dir.path()) == before);
}

#[test]
fn a_newer_version_of_any_object_of_a_backup_is_refused_and_nothing_is_touched() {
    for folder in ["log/", "checkpoints/", "tables/"] {
        let backup = Backup::of(Format(2));
        assert!(backup.bucket.raise_versions(folder) > 0);
        let objects = backup.bucket.state().objects.clone();
        let before = files(backup.store.path());
        let cause = format!("has format version {NEWER}");

        let restored = backup.archive.restore(None, TempDir::new().unwrap());
        assert_fails(restored, ErrorKind::UnknownVersion, &cause);
        // A writer reads no table from its backup.
        if folder != "tables/" {
            assert_fails(backup.open(), ErrorKind::UnknownVersion, &cause);
        }
        assert!(backup.bucket.state().objects == objects, "{folder}");
        assert!(files(backup.store.path()) == before, "{folder}");
    }
}
