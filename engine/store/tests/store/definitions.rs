//! Changes of definitions: nothing is ignored, and conditions are atomic.

use lumbung::ErrorKind::{Conflict, InvalidInput, PreconditionFailed, Retry, TooLarge};
use lumbung::*;
use serde_json::{Value, json};

use crate::support::{Bench, assert_fails, plain};

/// A container as the service returns it.
fn from_the_service() -> Value {
    json!({
        "id": "c",
        "partitionKey": {"paths": ["/k"], "kind": "Hash", "version": 2, "systemKey": false},
        "uniqueKeyPolicy": {"uniqueKeys": [{"paths": ["/u"]}]},
        "computedProperties": [{"name": "p", "query": "SELECT VALUE c.a FROM c"}],
        "changeFeedPolicy": {"retentionDuration": 10},
        "conflictResolutionPolicy": {"mode": "LastWriterWins", "conflictResolutionPath": "/_ts", "conflictResolutionProcedure": ""},
        "geospatialConfig": {"type": "Geography"},
        "analyticalStorageTtl": -1,
        "vectorEmbeddingPolicy": null,
        "_rid": "AQAAAIAAAAI=", "_ts": 1, "_docs": "docs/",
    })
}

#[test]
fn an_unknown_member_is_named_at_any_depth() {
    _ = ContainerDefinition::from_json(from_the_service().to_string()).unwrap();
    let objects = [
        "",
        "/partitionKey",
        "/uniqueKeyPolicy",
        "/uniqueKeyPolicy/uniqueKeys/0",
        "/computedProperties/0",
        "/changeFeedPolicy",
        "/conflictResolutionPolicy",
        "/geospatialConfig",
    ];
    for object in objects {
        let mut json = from_the_service();
        json.pointer_mut(object).unwrap()["defaultTTL"] = 5.into();
        assert_fails(
            ContainerDefinition::from_json(json.to_string()),
            InvalidInput,
            "defaultTTL",
        );
    }
    for (member, value) in [
        ("/geospatialConfig/type", "geodesy"),
        ("/conflictResolutionPolicy/mode", "First"),
        ("/analyticalStorageTtl", "long"),
    ] {
        let mut json = from_the_service();
        *json.pointer_mut(member).unwrap() = value.into();
        assert_fails(
            ContainerDefinition::from_json(json.to_string()),
            InvalidInput,
            value,
        );
    }
    let throughput =
        json!({"autoscaleWithIncrement": {"units": 1000, "incrementPercent": 5, "unit": 1}});
    assert!(serde_json::from_value::<Throughput>(throughput).is_err());
}

#[test]
fn a_script_has_only_the_members_of_its_kind() {
    let json = json!({"id": "s", "body": "() => 1", "triggerType": "Pre", "triggerOperation": "All", "_etag": "x"});
    Script::from_json(ScriptKind::Trigger, &json).unwrap();
    assert_fails(
        Script::from_json(ScriptKind::Udf, &json),
        InvalidInput,
        "no member \"trigger",
    );
}

#[test]
fn ensuring_applies_what_is_stated_and_leaves_the_rest() {
    let bench = Bench::new();
    let first = plain()
        .hash_version(HashVersion::V1)
        .default_ttl(DefaultTtl::Seconds(5))
        .feed_retention_minutes(7)
        .throughput(Throughput::Manual(400));
    let container = bench.create(first.clone());
    let ensure = |definition| container.database().ensure_container(definition);

    let etag = container.system_properties().etag;
    for unchanged in [plain(), first.clone()] {
        assert_eq!(ensure(unchanged).unwrap().system_properties().etag, etag);
    }
    let mut assigned = plain().throughput(Throughput::Manual(500));
    assigned.feed_retention_minutes = 9;
    let second = first
        .throughput(Throughput::Manual(500))
        .feed_retention_minutes(9);
    assert_eq!(ensure(assigned).unwrap().definition(), second);

    // A default counts once it is stated.
    let third = second
        .default_ttl(DefaultTtl::Off)
        .indexing_policy(IndexingPolicy::none());
    let stated = plain()
        .default_ttl(DefaultTtl::Off)
        .indexing_policy(IndexingPolicy::none());
    assert_eq!(ensure(stated).unwrap().definition(), third);
    let json = r#"{"id": "c", "partitionKey": {"paths": ["/k"]}, "changeFeedPolicy": {"retentionDuration": 0}}"#;
    let fourth = third.feed_retention_minutes(0);
    assert_eq!(
        ensure(ContainerDefinition::from_json(json).unwrap())
            .unwrap()
            .definition(),
        fourth
    );

    assert_fails(
        ensure(plain().hash_version(HashVersion::V2)),
        Conflict,
        "hash",
    );
    assert_fails(
        ensure(plain().physical_partitions(2).feed_retention_minutes(1)),
        Conflict,
        "physical partitions",
    );
    assert_fails(
        ensure(plain().default_ttl(DefaultTtl::PerItem)),
        InvalidInput,
        "mode none",
    );
    assert_eq!(bench.after_power_cut().container().definition(), fourth);

    let unlimited = || ContainerDefinition::new("unlimited", ["/k"]);
    ensure(unlimited()).unwrap();
    let limited = ensure(unlimited().throughput(Throughput::Manual(400))).unwrap();
    assert_eq!(
        limited.definition().throughput,
        Some(Throughput::Manual(400))
    );
}

#[test]
fn the_closure_of_an_update_may_change_the_catalog() {
    let bench = Bench::new();
    let container = bench.create(plain());
    let set_ttl = |seconds| {
        container.update(|definition| definition.default_ttl = DefaultTtl::Seconds(seconds))
    };
    container
        .update(|definition| {
            bench.store.create_database("other").unwrap();
            set_ttl(5).unwrap();
            definition.feed_retention_minutes = 7;
        })
        .unwrap();
    assert_eq!(
        container.definition(),
        plain()
            .default_ttl(DefaultTtl::Seconds(5))
            .feed_retention_minutes(7)
    );

    let contested = container.update(|definition| {
        set_ttl(6).unwrap();
        definition.default_ttl = DefaultTtl::Off;
    });
    assert_fails(contested, Retry, "same setting");
    assert_eq!(container.definition().default_ttl, DefaultTtl::Seconds(6));
}

#[test]
fn a_conditional_change_needs_the_current_etag() {
    let bench = Bench::new();
    let database = bench
        .store
        .create_shared_database("db", Throughput::Manual(400))
        .unwrap();
    let container = bench.create(plain());
    let stale = container.system_properties().etag;
    let overtaken = container.update_if(&stale, |_| container.update(|_| ()).unwrap());
    assert_fails(overtaken, PreconditionFailed, "container");
    container
        .update_if(&container.system_properties().etag, |_| ())
        .unwrap();

    let script = || Script::udf("f", "() => 1");
    let first = container
        .create_script(script())
        .unwrap()
        .system_properties
        .etag;
    let second = container
        .replace_script_if("f", script(), &first)
        .unwrap()
        .system_properties
        .etag;
    assert_fails(
        container.replace_script_if("f", script(), &first),
        PreconditionFailed,
        "function",
    );
    assert_fails(
        container.drop_script_if(ScriptKind::Udf, "f", &first),
        PreconditionFailed,
        "function",
    );
    container
        .drop_script_if(ScriptKind::Udf, "f", &second)
        .unwrap();

    let offer = database.offer().unwrap();
    database
        .set_throughput_if(Throughput::Manual(500), offer)
        .unwrap();
    assert_fails(
        database.set_throughput_if(Throughput::Manual(600), offer),
        PreconditionFailed,
        "throughput",
    );

    let version = database.records_version();
    let number = database
        .put_record_if(version, None, json!(1))
        .unwrap()
        .number();
    assert_fails(
        database.put_record_if(version, None, json!(2)),
        Retry,
        "records",
    );
    assert_fails(
        database.drop_records_if(version, &[number]),
        Retry,
        "records",
    );
    database
        .drop_records_if(database.records_version(), &[number])
        .unwrap();

    assert_fails(
        database.drop_container_if("c", &stale),
        PreconditionFailed,
        "container",
    );
    database
        .drop_container_if("c", &container.system_properties().etag)
        .unwrap();
    assert_fails(
        bench.store.drop_database_if("db", &stale),
        PreconditionFailed,
        "database",
    );
    bench
        .store
        .drop_database_if("db", &database.system_properties().etag)
        .unwrap();
}

#[test]
fn the_records_of_one_owner_are_bounded_in_bytes() {
    let container = Bench::new().create(plain());
    let script = |id: usize| {
        Script::procedure(
            id.to_string(),
            format!("() => 1 /*{}*/", " ".repeat(500_000)),
        )
    };
    for id in 0..33 {
        container.create_script(script(id)).unwrap();
    }
    assert_fails(container.create_script(script(33)), TooLarge, "16 MiB");
    container.upsert_script(script(0)).unwrap();
    container.drop_script(ScriptKind::Procedure, "0").unwrap();
    container.create_script(script(33)).unwrap();
}
