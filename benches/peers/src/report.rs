//! Reduces the rounds to one figure for each workload and engine, and writes those as text.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::engines::EngineName;
use crate::measurement::Sample;
use crate::timing::Latency;
use crate::workload::Workload;

pub struct Report {
    /// The medians of each engine's best layout.
    rows: BTreeMap<Workload, BTreeMap<EngineName, Sample>>,
}

impl Report {
    pub fn new(samples: &[Sample]) -> Self {
        let mut rows = BTreeMap::<_, BTreeMap<_, Sample>>::new();
        for sample in samples {
            let figure = over_rounds(samples, sample);
            let row = rows.entry(sample.workload).or_default();
            let cost = |of: &Sample| {
                if of.workload.is_size() {
                    of.value
                } else {
                    -of.value
                }
            };
            if row
                .get(&sample.engine)
                .is_none_or(|best| cost(&figure) < cost(best))
            {
                row.insert(sample.engine, figure);
            }
        }
        Self { rows }
    }

    pub fn rows(&self) -> impl Iterator<Item = (Workload, Vec<&Sample>)> {
        self.rows
            .iter()
            .map(|(&workload, row)| (workload, row.values().collect()))
    }

    fn figures(&self) -> impl Iterator<Item = &Sample> {
        self.rows.values().flat_map(BTreeMap::values)
    }

    /// A figure, its ratio to RocksDB's, and a star if its load was capped.
    pub fn label(&self, figure: &Sample) -> String {
        let mut label = match figure.value {
            value if figure.workload.is_size() => format!("{value:.2}"),
            value if value >= 1e6 => format!("{:.2}M", value / 1e6),
            value if value >= 1e3 => format!("{:.1}k", value / 1e3),
            value => format!("{value:.0}"),
        };
        let baseline = self
            .rows
            .get(&figure.workload)
            .and_then(|row| row.get(&EngineName::Rocksdb));
        if let Some(baseline) = baseline.filter(|baseline| baseline.engine != figure.engine) {
            label += &format!(" ({:.2}x)", figure.value / baseline.value);
        }
        if figure.capped_at_items.is_some() {
            label += " *";
        }
        label
    }

    pub fn json_lines(&self) -> String {
        let line = |figure: &Sample| {
            let (engine, value) = (
                serde_json::json!(figure.engine),
                serde_json::json!(figure.value),
            );
            format!(
                r#"{{"workload":"{}","engine":{engine},"value":{value}}}"#,
                figure.workload
            ) + "\n"
        };
        self.figures().map(line).collect()
    }

    pub fn values_table(&self) -> String {
        self.table("Workload", |figure| Some(self.label(figure)))
            + "\nValues are per second, but disk and written are multiples of the JSON's bytes. \
               Brackets give the ratio to RocksDB.\n"
    }

    /// The latencies, and the loads that hit the time cap.
    pub fn details(&self) -> String {
        let mut text = self.table("p99 / slowest", |figure| {
            let Latency { p99, slowest } = figure.latency?;
            Some(format!("{p99:.1?} / {slowest:.1?}"))
        });
        let caps = self.figures().filter_map(|figure| {
            let load = if figure.workload.job().mode().indexed {
                "indexed"
            } else {
                "unindexed"
            };
            Some((figure.engine.title(), load, figure.capped_at_items?))
        });
        for (engine, load, items) in caps.collect::<BTreeSet<_>>() {
            text +=
                &format!("\n\\* The time cap stopped {engine}'s {load} load at {items} items.\n");
        }
        text
    }

    /// A Markdown table of the rows that have cells, or nothing if none has.
    fn table(&self, corner: &str, cell: impl Fn(&Sample) -> Option<String>) -> String {
        let mut body = String::new();
        for (workload, figures) in self.rows() {
            if let Some(cells) = figures.into_iter().map(&cell).collect::<Option<Vec<_>>>() {
                body += &format!("| `{workload}` | {} |\n", cells.join(" | "));
            }
        }
        if body.is_empty() {
            return body;
        }
        let engines: BTreeSet<_> = self.figures().map(|figure| figure.engine).collect();
        let titles: Vec<_> = engines.into_iter().map(EngineName::title).collect();
        format!(
            "| {corner} | {} |\n|---|{}\n{body}",
            titles.join(" | "),
            "--:|".repeat(titles.len())
        )
    }
}

/// Merges all rounds of what `like` measured. A stall or a cap in any round stays visible.
fn over_rounds(samples: &[Sample], like: &Sample) -> Sample {
    let subject = |sample: &Sample| (sample.workload, sample.engine, sample.layout);
    let rounds = || {
        samples
            .iter()
            .filter(|sample| subject(sample) == subject(like))
    };
    let latencies = || rounds().filter_map(|round| round.latency);
    let p99_seconds = median(latencies().map(|latency| latency.p99.as_secs_f64()));
    let slowest = latencies().map(|latency| latency.slowest).max();
    Sample {
        value: median(rounds().map(|round| round.value)).unwrap_or(like.value),
        latency: p99_seconds.zip(slowest).map(|(p99, slowest)| Latency {
            p99: Duration::from_secs_f64(p99),
            slowest,
        }),
        capped_at_items: rounds().filter_map(|round| round.capped_at_items).min(),
        ..*like
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(*values.get((values.len() - 1) / 2)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engines::Layout;

    fn rounds(
        engine: EngineName,
        layout: Layout,
        workload: Workload,
        values: [f64; 3],
    ) -> [Sample; 3] {
        values.map(|value| Sample {
            engine,
            layout,
            workload,
            value,
            latency: None,
            capped_at_items: None,
        })
    }

    #[test]
    fn each_row_shows_the_median_of_the_better_layout() {
        let samples = [Workload::Equality, Workload::Disk].map(|workload| {
            [
                rounds(
                    EngineName::Rocksdb,
                    Layout::ItemKeys,
                    workload,
                    [9.0, 1.0, 2.0],
                ),
                rounds(
                    EngineName::Rocksdb,
                    Layout::References,
                    workload,
                    [4.0, 5.0, 3.0],
                ),
            ]
            .concat()
        });
        assert_eq!(
            Report::new(&samples.concat()).json_lines(),
            concat!(
                r#"{"workload":"equality","engine":"rocksdb","value":4.0}"#,
                "\n",
                r#"{"workload":"disk","engine":"rocksdb","value":2.0}"#,
                "\n",
            )
        );
    }

    #[test]
    fn a_cap_in_any_round_is_reported_beside_the_ratio() {
        let baseline = rounds(
            EngineName::Rocksdb,
            Layout::ItemKeys,
            Workload::Read,
            [2e3; 3],
        );
        let mut capped = rounds(EngineName::Lmdb, Layout::ItemKeys, Workload::Read, [5e3; 3]);
        capped[2].capped_at_items = Some(70);
        let report = Report::new(&[baseline, capped].concat());
        assert!(
            report
                .values_table()
                .contains("| `read` | 2.0k | 5.0k (2.50x) * |")
        );
        assert!(
            report
                .details()
                .contains("LMDB's unindexed load at 70 items")
        );
    }
}
