//! One query, timed where nothing is in its way and then beside overwrites, deletes or a rebuild.

use anyhow::{Result, ensure};
use lumbung::{
    Container, ContainerDefinition, Direction, IndexingPolicy, Json, PatchOperation, Scope,
};
use lumbung_benches::{Orders, PARTITION_KEY_PATH, Scratch};
use serde_json::{Value, json};

use crate::queue::{self, Queue};
use crate::timing::{Timing, time};

/// The query as it is without the churn, and with it.
type Pair = (Timing, Timing);
/// A case takes the size of its churn.
type Case = fn(u64) -> Result<Pair>;

/// Each with its size, in thousandths of the items that were asked for.
const CASES: [(&str, u64, Case); 6] = [
    ("oldest-job", 80, oldest_job),
    ("patched-item", 100, patched_item),
    ("closed-orders", 40, closed_orders),
    ("deleted-tenant", 117, deleted_tenant),
    ("scoped-newest", 117, scoped_newest),
    ("index-build", 200, index_build),
];

pub(crate) fn measure(items: u64, is_chosen: impl Fn(&str) -> bool) -> Result<Vec<Value>> {
    let mut report = Vec::new();
    println!(
        "{:<16}{:>10}{:>12}{:>12}{:>12}",
        "ms", "size", "without", "with, first", "with"
    );
    for (name, thousandths, case) in CASES.into_iter().filter(|(name, ..)| is_chosen(name)) {
        let size = items * thousandths / 1000;
        let (without, with) = case(size)?;
        let (without, first, with) = (without.median_millis, with.first_millis, with.median_millis);
        println!("{name:<16}{size:>10}{without:>12.3}{first:>12.3}{with:>12.3}");
        report.push(
            json!({"name": name, "size": size, "without": without, "first": first, "with": with}),
        );
    }
    Ok(report)
}

/// Times `text`, which must have these results.
fn checked(
    container: &Container,
    scope: &Scope,
    text: &str,
    expected: impl IntoIterator<Item = impl Into<Value>>,
) -> Result<Timing> {
    let timing = time(|| container.query(text).scope(scope.clone()), None)?;
    let expected = Vec::from_iter(expected.into_iter().map(|value| value.into().to_string()));
    let found = Vec::from_iter(timing.results.lines());
    ensure!(found == expected, "{text} gave {found:?}, not {expected:?}");
    Ok(timing)
}

/// The oldest of 10 live jobs, after `size` others.
fn oldest_job(size: u64) -> Result<Pair> {
    let mut queue = Queue::new(queue::Case::PLAIN)?;
    (0..10).try_for_each(|_| queue.push())?;
    let without = checked(queue.jobs(), &Scope::All, queue::OLDEST, ["job-0"])?;
    (0..size).try_for_each(|_| queue.push().and_then(|()| queue.delete_oldest()))?;
    let oldest = [format!("job-{size}")];
    let with = checked(queue.jobs(), &Scope::All, queue::OLDEST, oldest)?;
    Ok((without, with))
}

/// A filter that finds one item, which has been patched `size` times.
fn patched_item(size: u64) -> Result<Pair> {
    let Scratch { container, .. } = &Scratch::new(ContainerDefinition::new("counters", ["/id"]))?;
    container.create(Json(r#"{"id":"visits","kind":"counter","n":0}"#))?;
    let text = "SELECT VALUE c.n FROM c WHERE c.kind = 'counter'";
    let without = checked(container, &Scope::All, text, [0])?;
    for _ in 0..size {
        container.patch("visits", "visits", [PatchOperation::incr("/n", 1)])?;
    }
    Ok((without, checked(container, &Scope::All, text, [size])?))
}

/// Orders that hold their `number`, all of one tenant.
struct Tenant {
    scratch: Scratch,
    orders: Orders,
}

impl Tenant {
    /// A settled store of `count` open orders, which keeps an hour of its change feed.
    fn new(count: u64, policy: IndexingPolicy) -> Result<Self> {
        let definition = ContainerDefinition::new("orders", [PARTITION_KEY_PATH])
            .feed_retention_minutes(60)
            .indexing_policy(policy);
        let tenant = Self {
            scratch: Scratch::new(definition)?,
            orders: Orders::new(1),
        };
        tenant.write(0..count, "open")?;
        Ok(tenant)
    }

    fn write(&self, numbers: std::ops::Range<u64>, status: &str) -> Result<()> {
        for number in numbers {
            let order = self.orders.order(number, status);
            let order = order.replacen('{', &format!(r#"{{"number":{number},"#), 1);
            self.scratch.container.upsert(Json(&order))?;
        }
        Ok(self.scratch.store.settle()?)
    }

    fn checked(
        &self,
        scope: &Scope,
        text: &str,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<Timing> {
        checked(&self.scratch.container, scope, text, numbers)
    }
}

const TENANT: &str = "tenant-00000";
const NEWEST: &str = "SELECT TOP 20 VALUE c.number FROM c WHERE c.tenantId = 'tenant-00000' ORDER BY c.placedAt DESC";

fn by_time(leading_path: &str) -> IndexingPolicy {
    let paths = [leading_path, "/placedAt"];
    IndexingPolicy::default().composite(paths.map(|path| (path, Direction::Ascending)))
}

/// The oldest 20 open orders, after `size` older ones were closed.
fn closed_orders(size: u64) -> Result<Pair> {
    let tenant = Tenant::new(size * 2, by_time("/status"))?;
    let text = "SELECT TOP 20 VALUE c.number FROM c WHERE c.status = 'open' ORDER BY c.placedAt";
    let without = tenant.checked(&Scope::All, text, 0..20)?;
    tenant.write(0..size, "delivered")?;
    Ok((without, tenant.checked(&Scope::All, text, size..size + 20)?))
}

/// The newest 20 orders of a tenant, before and after all `size` are deleted.
fn deleted_tenant(size: u64) -> Result<Pair> {
    let tenant = Tenant::new(size, by_time(PARTITION_KEY_PATH))?;
    let without = tenant.checked(&Scope::All, NEWEST, (size - 20..size).rev())?;
    tenant.scratch.container.delete_all(TENANT)?.run()?;
    tenant.scratch.store.settle()?;
    Ok((without, tenant.checked(&Scope::All, NEWEST, [])?))
}

/// The newest 20 of a tenant's `size` orders, with the key in `WHERE` and then as the scope.
fn scoped_newest(size: u64) -> Result<Pair> {
    let tenant = Tenant::new(size, by_time(PARTITION_KEY_PATH))?;
    let newest = (size - 20..size).rev();
    let without = tenant.checked(&Scope::All, NEWEST, newest.clone())?;
    let text = "SELECT TOP 20 VALUE c.number FROM c ORDER BY c.placedAt DESC";
    Ok((without, tenant.checked(&Scope::key(TENANT), text, newest)?))
}

/// A lookup among `size` orders, before and right after an unrelated composite index is added.
fn index_build(size: u64) -> Result<Pair> {
    let tenant = Tenant::new(size, IndexingPolicy::default())?;
    let order: Value = serde_json::from_str(&tenant.orders.order(7, "open"))?;
    let id = order.get("id").unwrap_or(&Value::Null);
    let text = format!("SELECT VALUE c.number FROM c WHERE c.id = {id}");
    let without = tenant.checked(&Scope::All, &text, [7])?;
    let container = &tenant.scratch.container;
    container.update(|definition| definition.indexing_policy = by_time("/status"))?;
    Ok((without, tenant.checked(&Scope::All, &text, [7])?))
}
