//! The containers that the store of every format has.

use super::*;

pub(super) fn sacks(farm: &Database) -> Result<Container> {
    let policy = IndexingPolicy::default()
        .exclude("/notes/*")
        .include("/tonnes/?")
        .composite([
            ("/grain", Direction::Ascending),
            ("/kg", Direction::Descending),
        ]);
    let definition = ContainerDefinition::new("sacks", ["/village", "/barn"])
        .unique_key(["/label"])
        .computed_property("tonnes", "SELECT VALUE c.kg / 1000 FROM c")
        .indexing_policy(policy)
        .default_ttl(DefaultTtl::PerItem)
        .feed_retention_minutes(60)
        .throughput(Throughput::Manual(1000));
    let sacks = farm.create_container(definition)?;
    for n in 0..9 {
        let (village, grain) = (["east", "west", "north"][n % 3], ["rice", "maize"][n % 2]);
        sacks.create(&json!({
            "id": n.to_string(), "village": village, "barn": n % 2, "label": format!("lot {n}"),
            "grain": grain, "kg": n * 10, "tags": [{"dry": n > 4}, null], "notes": "threshed ".repeat(8),
        }))?;
    }
    sacks.create(&json!({"id": "spoilt", "village": "north", "barn": 0, "label": "wet", "kg": 99, "ttl": 30}))?;

    let weigh = "() => __.request.setBody({ kg: 25, ...__.request.getBody() })";
    sacks.create_script(Script::trigger(
        "weigh",
        TriggerType::Pre,
        TriggerOperation::Create,
        weigh,
    ))?;
    sacks.create_script(Script::procedure(
        "double",
        "n => __.response.setBody(2 * n)",
    ))?;
    sacks.create_script(Script::udf("grams", "kg => kg * 1000"))?;
    Ok(sacks)
}

pub(super) fn logins(farm: &Database) -> Result<Container> {
    let definition =
        ContainerDefinition::new("logins", ["/user"]).default_ttl(DefaultTtl::Seconds(60));
    let logins = farm.create_container(definition)?;
    logins.create(&json!({"id": "lapsed", "user": "ayu"}))?;
    logins.create(&json!({"id": "kiosk", "user": "ayu", "ttl": -1}))?;
    Ok(logins)
}

/// Enough for several blocks of rows, and for several blocks of terms under one path.
pub(super) fn ledger(farm: &Database) -> Result<()> {
    let ledger = farm.create_container(ContainerDefinition::new("ledger", ["/year"]))?;
    (0..LEDGER_LINES).try_for_each(|line| {
        let item = json!({"id": line.to_string(), "year": 2025, "receipt": receipt(line), "notes": "weighed ".repeat(16)});
        ledger.create(&item).map(drop)
    })
}

/// A user and a permission as the gateway keeps them. Its tests read these.
pub(super) fn permissions(farm: &Database, logins: &Container) -> Result<()> {
    let user = farm
        .put_record(None, json!({"user": {"id": "ayu"}}))?
        .number();
    let container = json!({"id": "logins", "rid": logins.system_properties().rid});
    let permission = json!({
        "id": "own", "user": user, "resource": "dbs/farm/colls/logins", "nonce": "fixed",
        "rights": {"mayWrite": false, "container": container, "key": r#"["ayu"]"#, "item": null},
    });
    farm.put_record(None, json!({"permission": permission}))
        .map(drop)
}

/// Shared throughput, the first hash version, a unique key of two paths, and each kind of key.
pub(super) fn odd(store: &Store) -> Result<Container> {
    let definition = ContainerDefinition::new("odd", ["/key"])
        .hash_version(HashVersion::V1)
        .unique_key(["/long", "/exact"]);
    let pool = store.create_shared_database("pool", Throughput::Autoscale(1000))?;
    let odd = pool.create_container(definition)?;
    for key in [r#""é""#, "1.5", "true", "null"] {
        let long = "x".repeat(300);
        odd.create(Json(format!(
            r#"{{"id":"one","key":{key},"long":"{long}","exact":9007199254740993,"spelt":1.50}}"#
        )))?;
    }
    Ok(odd)
}
