//! Prometheus metrics. None names a database or an item, so reading them needs no key.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use lumbung::archive::ArchiveStatus;
use lumbung::{Counters, Store};
use lumbung_cluster::{NodeStatus, Role, ShardStatus};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::admission::Admission;
use crate::backend::Backend;
use crate::request_log::RequestRecord;

const BUCKETS_SECONDS: [f64; 9] = [0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

type Labels = [(&'static str, &'static str); 2];
type StatusLabel = [(&'static str, u16); 1];

pub(crate) struct Metrics {
    pub(crate) connections: Gauge,
    requests: Family<(Labels, StatusLabel), Counter>,
    request_units: Family<Labels, Counter<f64, AtomicU64>>,
    request_seconds: Family<Labels, Histogram>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            connections: Gauge::default(),
            requests: Family::default(),
            request_units: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(BUCKETS_SECONDS)),
        }
    }

    pub(crate) fn record(&self, request: &RequestRecord<'_>) {
        let (resource, action, status) = (request.resource, request.action, request.status);
        let (units, seconds) = (request.charge.units(), request.took.as_secs_f64());
        let labels = [("resource", resource), ("action", action)];
        (self.requests.get_or_create(&(labels, [("status", status)]))).inc();
        self.request_units.get_or_create(&labels).inc_by(units);
        self.request_seconds.get_or_create(&labels).observe(seconds);
    }

    /// Prometheus's text format. A counter's name gets the suffix `_total`.
    #[rustfmt::skip]
    pub(crate) fn render(&self, backend: &Backend, admission: &Admission) -> Result<String, fmt::Error> {
        let mut all = Registry::with_prefix("lumbung");
        let stores = match backend {
            Backend::Store(store) => vec![store.clone()],
            Backend::Node(node) => node.stores(),
        };
        let counters = Vec::from_iter(stores.iter().map(Store::counters));
        let sum = |figure: fn(&Counters) -> u64| counters.iter().map(figure).sum::<u64>();
        all.register("requests", "Answered requests", self.requests.clone());
        all.register("request_units", "Request units charged", self.request_units.clone());
        all.register("request_seconds", "Time from a request's headers to its answer", self.request_seconds.clone());
        all.register("connections", "Open connections", self.connections.clone());
        for (name, help, value) in [
            ("queries_in_flight", "Queries that run or wait", admission.queries.in_flight() as u64),
            ("writes_in_flight", "Writes that are not yet in the WAL's buffer", admission.writes.in_flight() as u64),
            ("scripts_in_flight", "Stored procedures and writes with triggers that run or wait", admission.scripts.in_flight() as u64),
            ("answer_bytes", "Memory in large answers that are not yet sent", admission.responses.bytes() as u64),
            ("body_bytes", "Memory in the bodies of requests", admission.body_bytes() as u64),
            ("buffered_bytes", "Memory in memtables", sum(|store| store.buffered_bytes)),
            ("pinned_bytes", "Memory in flushed memtables that snapshots still hold", sum(|store| store.pinned_bytes)),
        ] {
            all.register(name, help, ConstGauge::new(value));
        }
        for (name, help, value) in [
            ("logged_bytes", "Bytes written to the WAL", sum(|store| store.logged_bytes)),
            ("flushes", "Flushes of memtables", sum(|store| store.flushes)),
            ("flushed_bytes", "Bytes of tables that flushes wrote", sum(|store| store.flushed_bytes)),
            ("compactions", "Finished compactions", sum(|store| store.compactions)),
            ("compacted_bytes", "Bytes of tables that compactions wrote", sum(|store| store.compacted_bytes)),
            ("splits", "Splits of physical partitions", sum(|store| store.splits)),
            ("write_stalls", "Writes that waited for a flush", sum(|store| store.stalls)),
        ] {
            all.register(name, help, ConstCounter::new(value));
        }
        let slowed = ConstCounter::new(Duration::from_micros(sum(|store| store.slowed_micros)).as_secs_f64());
        all.register("write_slowed_seconds", "How long writes were delayed for flushes and compactions", slowed);
        match backend {
            Backend::Store(store) => _ = store.archive_status().inspect(|status| register_backup(all.sub_registry_with_prefix("backup"), status)),
            Backend::Node(node) => register_node(&mut all, &node.status()),
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &all).map(|()| text)
    }
}

#[rustfmt::skip]
fn register_backup(all: &mut Registry, status: &ArchiveStatus) {
    all.register("lag_seconds", "Age of the oldest write that a restore would lack", ConstGauge::new(status.lag.as_secs_f64()));
    all.register("unshipped_bytes", "Memory in log that waits for the bucket", ConstGauge::new(status.unshipped_bytes));
    all.register("failing", "1 while shipping or uploading fails", ConstGauge::new(u64::from(status.error.is_some())));
    all.register("uploaded_bytes", "Bytes of tables that were uploaded", ConstCounter::new(status.uploaded_bytes));
    all.register("gaps", "Times of which no moment can be restored", ConstCounter::new(status.gaps));
    all.register("failures", "Steps of the backup that failed", ConstCounter::new(status.failures));
}

#[rustfmt::skip]
fn register_node(all: &mut Registry, node: &NodeStatus) {
    type ByShard<M> = Family<[(&'static str, u16); 1], M>;
    let label = |shard: &ShardStatus| [("shard", shard.shard.0)];
    let mut gauge = |name, help, figure: fn(&ShardStatus) -> f64| {
        let family = ByShard::<Gauge<f64, AtomicU64>>::default();
        node.shards.iter().for_each(|shard| _ = family.get_or_create(&label(shard)).set(figure(shard)));
        all.register(name, help, family);
    };
    gauge("shard_writer", "1 where this node is the writer", |shard| f64::from(shard.role == Role::Writer));
    gauge("shard_starting", "1 while it fetches the shard", |shard| f64::from(shard.role == Role::Starting));
    gauge("shard_failing", "1 while its calls to the bucket fail", |shard| f64::from(shard.error.is_some()));
    gauge("shard_term", "Rises with each takeover", |shard| shard.term as f64);
    gauge("shard_lsn", "The last transaction that reads see", |shard| shard.lsn as f64);
    gauge("shard_lag_seconds", "How long a replica has been behind, or a writer has waited for the bucket", |shard| shard.lag_millis.unwrap_or(0) as f64 / 1e3);
    let requests = ByShard::<Counter>::default();
    node.shards.iter().for_each(|shard| _ = requests.get_or_create(&label(shard)).inc_by(shard.requests));
    all.register("shard_requests", "Requests that have run on the shard here", requests);
    all.register("etcd_failing", "1 while etcd does not answer", ConstGauge::new(u64::from(node.error.is_some())));
    all.register("draining", "1 once the node gives up its shards", ConstGauge::new(u64::from(node.is_draining)));
}
