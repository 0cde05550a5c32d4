use super::*;

fn salvage(fixture: &Fixture) -> (Salvaged, Vec<Finding>) {
    let mut findings = Vec::new();
    let sum = fixture
        .directory(STORE)
        .salvage(COPY, |finding| findings.push(finding))
        .unwrap();
    (sum, findings)
}

#[test]
fn a_backup_from_a_reader_restores_to_the_moment_it_was_taken() {
    let fixture = Fixture::new();
    fixture.put("ubud", "rice", 7);
    fixture.store.flush().unwrap();
    fixture.put("ubud", "corn", 8);
    let expected = items(&fixture.store);
    assert_eq!(
        fixture
            .open(STORE, Access::Read)
            .back_up("/mnt/backup")
            .unwrap()
            .items,
        2
    );
    fixture.put("ubud", "soy", 9);

    assert_eq!(
        fixture
            .directory("/mnt/backup")
            .restore(COPY)
            .unwrap()
            .items,
        2
    );
    assert_eq!(items(&fixture.open(COPY, Access::Write)), expected);
}

#[test]
fn no_copy_overwrites_anything() {
    let fixture = Fixture::new();
    _ = fixture.store.back_up(COPY).unwrap();
    let errors = [
        fixture.store.back_up(COPY).unwrap_err(),
        fixture.directory(COPY).restore(STORE).unwrap_err(),
        fixture.directory(COPY).salvage(STORE, drop).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Conflict; 3]);
}

#[test]
fn damage_fails_a_backup_and_stops_a_restore_before_it_writes() {
    let fixture = Fixture::new();
    fixture.put("ubud", "rice", 7);
    fixture.store.flush().unwrap();
    fixture.flip(&fixture.files(STORE, ".table")[0], 5);
    assert_eq!(
        fixture.store.back_up(COPY).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert!(fixture.files(COPY, "").is_empty());
    assert_eq!(
        fixture
            .directory(STORE)
            .restore("/restored")
            .unwrap_err()
            .kind(),
        ErrorKind::Corrupt
    );
    assert!(fixture.disk.list("/restored".as_ref()).is_err());
}

#[test]
fn a_salvage_keeps_system_properties_and_expiry_and_leaves_the_source_alone() {
    let fixture = Fixture::new();
    for ttl in [5, 20] {
        fixture
            .crops
            .create(&json!({"id": ttl.to_string(), "farm": "ubud", "lot": ttl, "ttl": ttl}))
            .unwrap();
    }
    fixture.crops.split(0).unwrap();
    fixture.put("amed", "rice", 7);
    fixture.clock.advance_seconds(10);
    let expected = items(&fixture.store);
    fixture.disk.take_moments();
    assert!(salvage(&fixture).0.is_complete());
    let mut calls = fixture
        .disk
        .take_moments()
        .into_iter()
        .map(|moment| moment.call);
    assert!(!calls.any(|call| call.kind.is_change() && call.path.starts_with(STORE)));

    let copy = fixture.open(COPY, Access::Write);
    assert_eq!((items(&copy), expected.len()), (expected, 2));
    fixture.clock.advance_seconds(10);
    assert_eq!(items(&copy).len(), 1);
}

/// "expired" expires, the clock is set back by a day, and "fresh" is written to last an hour.
fn with_clock_set_back() -> Fixture {
    let fixture = Fixture::new();
    let put = |id: &str, ttl: u32| {
        let item = json!({"id": id, "farm": "ubud", "lot": id, "ttl": ttl});
        fixture.crops.create(&item).unwrap();
    };
    put("expired", 5);
    fixture.store.flush().unwrap();
    fixture.clock.advance_seconds(10);
    fixture.put("ubud", "lasting", 7);
    fixture.clock.step_wall_seconds(-86_400);
    for _ in 0..2 {
        fixture.store.keep_time().unwrap();
        fixture.clock.advance_seconds(200);
    }
    put("fresh", 3600);
    fixture
}

#[test]
fn a_salvage_keeps_what_was_written_after_the_clock_was_set_back() {
    let fixture = with_clock_set_back();
    let expected = items(&fixture.store);
    assert_eq!(expected.len(), 2);
    assert!(salvage(&fixture).0.is_complete());
    (fixture.directory(COPY).restore_without_ttl("/lasting")).unwrap();

    let copy = fixture.open(COPY, Access::Write);
    assert_eq!(items(&copy), expected);
    fixture.clock.advance_seconds(3600);
    assert_eq!(items(&copy).len(), 1);
    assert_eq!(items(&fixture.open("/lasting", Access::Write)), expected);
}

#[test]
fn a_clock_step_that_the_manifest_has_lost_costs_a_salvage_no_live_item() {
    let fixture = with_clock_set_back();
    let expected = items(&fixture.store);
    let manifest = Path::new(STORE).join("MANIFEST");
    fixture.flip(&manifest, fixture.disk.read(&manifest).unwrap().len() - 1);

    assert!(!salvage(&fixture).0.is_complete());
    let kept = items(&fixture.open(COPY, Access::Write));
    assert!(expected.iter().all(|item| kept.contains(item)), "{kept:?}");
}

#[test]
fn an_uncovered_item_gives_way_to_the_newer_holder_of_its_unique_value() {
    let fixture = Fixture::new();
    for (id, lot) in [("rice", 7), ("rice", 8), ("corn", 7)] {
        fixture.put("ubud", id, lot);
        fixture.store.flush().unwrap();
    }
    // A backup has no WAL that could stand in for the table.
    _ = fixture.store.back_up("/backup").unwrap();
    fixture
        .disk
        .remove(&fixture.files("/backup", ".table")[1])
        .unwrap();
    let mut findings = Vec::new();
    fixture
        .directory("/backup")
        .salvage(COPY, |finding| findings.push(finding))
        .unwrap();
    assert!(
        matches!(&findings[..], [Finding::Loss { .. }, Finding::ItemLeftOut { item, .. }] if item.id == "rice"),
        "{findings:?}"
    );

    let crops = fixture
        .open(COPY, Access::Write)
        .container("granary", "crops")
        .unwrap();
    let twin = crops
        .create(&json!({"id": "soy", "farm": "ubud", "lot": 7}))
        .unwrap_err();
    assert_eq!(twin.unique_conflict().unwrap().holder_id, "corn");
}

#[test]
fn damage_in_a_table_that_a_split_left_shared_is_one_loss_with_its_partition_key() {
    let (one_key, two_keys) = (Fixture::new(), Fixture::new());
    one_key.put("ubud", "rice", 7);
    one_key.put("ubud", "corn", 8);
    two_keys.put("ubud", "rice", 7);
    two_keys.put("bangli", "rice", 7);

    for (fixture, keys) in [
        (one_key, r#"the partition key ["ubud"]"#),
        (two_keys, "hashes from"),
    ] {
        fixture.crops.split(0).unwrap();
        _ = fixture.store.back_up("/backup").unwrap();
        fixture.flip(&fixture.files("/backup", ".table")[0], 5);
        let mut findings = Vec::new();
        let backup = fixture.directory("/backup");
        backup
            .salvage(COPY, |finding| findings.push(finding))
            .unwrap();
        assert!(
            matches!(&findings[..], [Finding::Loss { consequence, .. }] if consequence.contains(keys)),
            "{findings:?}"
        );
    }
}

#[test]
fn without_a_manifest_the_tables_define_the_store_and_the_latest_container_has_the_name() {
    let fixture = Fixture::new();
    fixture.put("ubud", "dropped", 7);
    fixture.store.flush().unwrap();
    // A reader keeps the dropped container's table on the disk.
    let _reader = fixture.open(STORE, Access::Read);
    fixture.store.drop_database("granary").unwrap();
    let crops = fixture
        .store
        .create_database("granary")
        .unwrap()
        .create_container(definition())
        .unwrap();
    let rice = crops
        .create(&json!({"id": "rice", "farm": "ubud", "lot": 7}))
        .unwrap();
    let expected = items(&fixture.store);
    fixture.store.close().unwrap();
    fixture
        .disk
        .remove(&fixture.files(STORE, "MANIFEST")[0])
        .unwrap();

    let (sum, findings) = salvage(&fixture);
    assert!(
        matches!(
            &findings[..],
            [Finding::Loss { .. }, Finding::ContainerLeftOut { .. }]
        ),
        "{findings:?}"
    );
    assert_eq!(sum.items["granary/crops"], 1);
    let copy = fixture.open(COPY, Access::Write);
    assert_eq!(items(&copy), expected);
    let corn = copy
        .container("granary", "crops")
        .unwrap()
        .create(&json!({"id": "corn", "farm": "ubud"}))
        .unwrap();
    assert!(corn.lsn() > rice.lsn() && corn.header.serial > rice.header.serial);
}

#[test]
fn without_a_manifest_a_container_whose_name_has_passed_on_is_kept_under_another() {
    let fixture = Fixture::new();
    let granary = fixture.crops.database();
    let spare = granary.create_container(ContainerDefinition::new("spare", ["/id"]));
    spare.unwrap().create(&json!({"id": "corn"})).unwrap();
    fixture.store.flush().unwrap();
    granary.swap_containers("crops", "spare").unwrap();
    // Only this container's tables come to know of the swap.
    let swapped = granary.container("spare").unwrap();
    (swapped.create(&json!({"id": "rice", "farm": "ubud"}))).unwrap();
    fixture.store.close().unwrap();
    (fixture.disk.remove(&fixture.files(STORE, "MANIFEST")[0])).unwrap();

    let (sum, findings) = salvage(&fixture);
    assert!(
        matches!(&findings[..], [_, Finding::Loss { consequence, .. }] if consequence.contains("granary/spare-2")),
        "{findings:?}"
    );
    assert_eq!((sum.items.len(), sum.left_out), (2, 0));
    let copy = fixture.open(COPY, Access::Write);
    for (name, key, id) in [("spare", "ubud", "rice"), ("spare-2", "corn", "corn")] {
        let container = copy.container("granary", name).unwrap();
        assert!(container.read(key, id).unwrap().is_some());
    }
}

#[test]
fn a_salvage_tells_of_a_malformed_record_and_keeps_the_items() {
    let fixture = Fixture::new();
    fixture.put("ubud", "rice", 7);
    let altered = fixture.store.engine().alter(|transaction| {
        transaction.set_record("owned/1/9".into(), b"{");
        Ok::<_, crate::Error>(())
    });
    altered.unwrap();

    let (sum, findings) = salvage(&fixture);
    assert!(
        matches!(&findings[..], [Finding::Loss { corruption, .. }] if corruption.reason.contains("owned/1/9"))
    );
    assert_eq!(sum.items.values().sum::<u64>(), 1);
}
