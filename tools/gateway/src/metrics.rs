//! Counts requests, and writes Prometheus's text format. No figure names a database or an item,
//! so reading them needs no key.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use lumbung::{Charge, Counters};
use parking_lot::Mutex;

const BUCKETS_SECONDS: [f64; 9] = [0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) connections: AtomicUsize,
    /// By the kind of resource and the action.
    operations: Mutex<BTreeMap<(&'static str, &'static str), Operation>>,
}

/// What is in flight now.
pub(crate) struct Load {
    pub(crate) queries: usize,
    pub(crate) writes: usize,
    pub(crate) scripts: usize,
    pub(crate) body_bytes: usize,
    pub(crate) answer_bytes: usize,
}

#[derive(Clone, Default)]
struct Operation {
    statuses: BTreeMap<u16, u64>,
    charge: Charge,
    took: Duration,
    /// How many requests took no longer than each bound.
    buckets: [u64; BUCKETS_SECONDS.len()],
}

impl Metrics {
    pub(crate) fn record(
        &self,
        labels: (&'static str, &'static str),
        status: u16,
        charge: Charge,
        took: Duration,
    ) {
        let mut operations = self.operations.lock();
        let operation = operations.entry(labels).or_default();
        *operation.statuses.entry(status).or_default() += 1;
        operation.charge += charge;
        operation.took += took;
        for (count, bound) in operation.buckets.iter_mut().zip(BUCKETS_SECONDS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }

    pub(crate) fn render(&self, store: Counters, load: Load) -> String {
        let mut page = Page::default();
        self.render_operations(&mut page);
        let gauges = [
            (
                "connections",
                "Open connections.",
                self.connections.load(Relaxed) as u64,
            ),
            (
                "queries_in_flight",
                "Queries that run or wait.",
                load.queries as u64,
            ),
            (
                "writes_in_flight",
                "Writes that wait for their place in the log.",
                load.writes as u64,
            ),
            (
                "scripts_in_flight",
                "Stored procedures and writes with triggers that run or wait.",
                load.scripts as u64,
            ),
            (
                "answer_bytes",
                "Memory in large answers that are not yet sent.",
                load.answer_bytes as u64,
            ),
            (
                "body_bytes",
                "Memory in the bodies of requests.",
                load.body_bytes as u64,
            ),
            (
                "buffered_bytes",
                "Memory in write buffers.",
                store.buffered_bytes,
            ),
            (
                "cached_bytes",
                "Memory in the block cache.",
                store.cached_bytes,
            ),
        ];
        let counters = [
            (
                "logged_bytes_total",
                "Bytes written to the log.",
                store.logged_bytes,
            ),
            ("flushes_total", "Flushes of write buffers.", store.flushes),
            (
                "flushed_bytes_total",
                "Bytes of tables that flushes wrote.",
                store.flushed_bytes,
            ),
            (
                "compactions_total",
                "Finished compactions.",
                store.compactions,
            ),
            (
                "compacted_bytes_total",
                "Bytes of tables that compactions wrote.",
                store.compacted_bytes,
            ),
            (
                "splits_total",
                "Splits of physical partitions.",
                store.splits,
            ),
            (
                "write_stalls_total",
                "Writes that waited for a flush.",
                store.stalls,
            ),
        ];
        for (kind, figures) in [("gauge", gauges.as_slice()), ("counter", &counters)] {
            for (name, help, value) in figures {
                page.family(name, kind, help);
                page.sample("", value);
            }
        }
        page.family(
            "write_slowed_seconds_total",
            "counter",
            "How long writes were slowed for upkeep.",
        );
        page.sample("", Duration::from_micros(store.slowed_micros).as_secs_f64());
        page.text
    }

    fn render_operations(&self, page: &mut Page) {
        let operations: Vec<_> = (self.operations.lock().iter())
            .map(|((kind, action), counts)| {
                (
                    format!(r#"resource="{kind}",action="{action}""#),
                    counts.clone(),
                )
            })
            .collect();
        page.family("requests_total", "counter", "Answered requests.");
        for (labels, operation) in &operations {
            for (status, count) in &operation.statuses {
                page.sample(format_args!(r#"{{{labels},status="{status}"}}"#), count);
            }
        }
        page.family("request_units_total", "counter", "Request units charged.");
        for (labels, operation) in &operations {
            page.sample(format_args!("{{{labels}}}"), operation.charge.units());
        }
        page.family(
            "request_seconds",
            "histogram",
            "Time from a request's headers to its answer.",
        );
        for (labels, operation) in &operations {
            let count: u64 = operation.statuses.values().sum();
            for (bound, within) in BUCKETS_SECONDS.iter().zip(operation.buckets) {
                page.sample(format_args!(r#"_bucket{{{labels},le="{bound}"}}"#), within);
            }
            page.sample(format_args!(r#"_bucket{{{labels},le="+Inf"}}"#), count);
            page.sample(
                format_args!("_sum{{{labels}}}"),
                operation.took.as_secs_f64(),
            );
            page.sample(format_args!("_count{{{labels}}}"), count);
        }
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        _ = writeln!(
            self.text,
            "# HELP lumbung_{name} {help}\n# TYPE lumbung_{name} {kind}"
        );
    }

    fn sample(&mut self, suffix: impl Display, value: impl Display) {
        _ = writeln!(self.text, "lumbung_{}{suffix} {value}", self.family);
    }
}
