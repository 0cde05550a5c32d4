//! The headers that say how a page was made, for clients that ask.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung::QueryMetrics;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::reply::Reply;
use crate::request::headers::Headers;

/// The service's name for the order of the partition keys' hashes.
const KEY_INDEX: &str = "/_epk";

pub(super) struct Report<'a> {
    pub(super) metrics: &'a QueryMetrics,
    /// Whether the request's partition key narrowed the search.
    pub(super) is_keyed: bool,
    pub(super) took: Duration,
}

impl Report<'_> {
    pub(super) fn add_to(&self, reply: Reply, headers: &Headers) -> Reply {
        let figures = (headers.flag("x-ms-documentdb-populatequerymetrics"))
            .then(|| self.figures(reply.body_bytes()));
        // The service's header has no such figure, and SDKs parse that one strictly.
        let dead_rows = (figures.is_some()).then(|| self.metrics.dead_rows_skipped.to_string());
        let indexes = if headers.flag("x-ms-cosmos-populateindexmetrics-v2") {
            Some(utf8_percent_encode(&self.indexes_v2().to_string(), NON_ALPHANUMERIC).to_string())
        } else {
            (headers.flag("x-ms-cosmos-populateindexmetrics"))
                .then(|| STANDARD.encode(self.indexes_v1().to_string()))
        };
        let explained =
            (headers.flag("x-lumbung-explain")).then(|| json!(self.metrics).to_string());
        let explained =
            (explained.as_ref()).map(|json| utf8_percent_encode(json, NON_ALPHANUMERIC));
        reply
            .header_if("x-lumbung-explain", explained)
            .header_if("x-lumbung-dead-rows-skipped", dead_rows)
            .header_if("x-ms-documentdb-query-metrics", figures)
            .header_if("x-ms-cosmos-index-utilization", indexes)
    }

    fn figures(&self, output_bytes: usize) -> String {
        let (read, returned) = (self.metrics.items_read, self.metrics.rows_returned);
        let useful = if returned >= read {
            1.0
        } else {
            returned as f64 / read as f64
        };
        format!(
            "totalExecutionTimeInMs={:.2};retrievedDocumentCount={read};retrievedDocumentSize={};\
             outputDocumentCount={returned};outputDocumentSize={output_bytes};\
             indexUtilizationRatio={useful:.2}",
            self.took.as_secs_f64() * 1e3,
            self.metrics.bytes_read,
        )
    }

    fn indexes_v1(&self) -> Value {
        let single = |spec| {
            json!({
                "FilterExpression": "",
                "IndexSpec": spec,
                "FilterPreciseSet": true,
                "IndexPreciseSet": true,
                "IndexImpactScore": "High",
            })
        };
        let composite = |specs| json!({"IndexSpecs": specs, "IndexPreciseSet": true, "IndexImpactScore": "High"});
        json!({
            "UtilizedSingleIndexes": self.singles().map(single).collect::<Value>(),
            "PotentialSingleIndexes": self.wanted().map(single).collect::<Value>(),
            "UtilizedCompositeIndexes": self.composites().map(composite).collect::<Value>(),
            "PotentialCompositeIndexes": [],
        })
    }

    fn indexes_v2(&self) -> Value {
        let (single, composite, wanted) = (
            |spec| json!({"IndexSpec": spec}),
            |specs| json!({"IndexSpecs": specs}),
            |spec| json!({"IndexSpec": spec, "IndexImpactScore": "High"}),
        );
        json!({
            "UtilizedIndexes": {
                "SingleIndexes": self.singles().map(single).collect::<Value>(),
                "CompositeIndexes": self.composites().map(composite).collect::<Value>(),
            },
            "PotentialIndexes": {
                "SingleIndexes": self.wanted().map(wanted).collect::<Value>(),
                "CompositeIndexes": [],
            },
        })
    }

    fn singles(&self) -> impl Iterator<Item = String> {
        let indexes = self.metrics.indexes.iter().map(String::as_str);
        let paths = indexes.filter(|index| !is_composite(index));
        paths.chain(self.is_keyed.then_some(KEY_INDEX)).map(rule)
    }

    fn composites(&self) -> impl Iterator<Item = Vec<&str>> {
        let indexes = self.metrics.indexes.iter();
        (indexes.filter(|index| is_composite(index))).map(|index| index.split(", ").collect())
    }

    fn wanted(&self) -> impl Iterator<Item = String> {
        self.metrics.unindexed_paths.iter().map(|path| rule(path))
    }
}

fn is_composite(index: &str) -> bool {
    index.ends_with(" ASC") || index.ends_with(" DESC")
}

/// The rule of an indexing policy that covers `path`.
fn rule(path: &str) -> String {
    format!("{path}/?")
}
