//! Prometheus metrics. None names a database or an item, so reading them needs no key.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use lumbung::Store;
use lumbung::archive::ArchiveStatus;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::admission::Admission;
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
    pub(crate) fn render(&self, store: &Store, admission: &Admission) -> Result<String, fmt::Error> {
        let mut all = Registry::with_prefix("lumbung");
        let (backup, store) = (store.archive_status(), store.counters());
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
            ("buffered_bytes", "Memory in memtables", store.buffered_bytes),
            ("pinned_bytes", "Memory in flushed memtables that snapshots still hold", store.pinned_bytes),
        ] {
            all.register(name, help, ConstGauge::new(value));
        }
        for (name, help, value) in [
            ("logged_bytes", "Bytes written to the WAL", store.logged_bytes),
            ("flushes", "Flushes of memtables", store.flushes),
            ("flushed_bytes", "Bytes of tables that flushes wrote", store.flushed_bytes),
            ("compactions", "Finished compactions", store.compactions),
            ("compacted_bytes", "Bytes of tables that compactions wrote", store.compacted_bytes),
            ("splits", "Splits of physical partitions", store.splits),
            ("write_stalls", "Writes that waited for a flush", store.stalls),
        ] {
            all.register(name, help, ConstCounter::new(value));
        }
        let slowed = ConstCounter::new(Duration::from_micros(store.slowed_micros).as_secs_f64());
        all.register("write_slowed_seconds", "How long writes were delayed for flushes and compactions", slowed);
        backup.inspect(|status| register_backup(all.sub_registry_with_prefix("backup"), status));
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
