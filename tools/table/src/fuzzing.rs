//! The parsers, for the fuzz targets. Each panics if what it has accepted does not hold up.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target fails")]

use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use lumbung::{Container, Item, Json, Scope, Store};

use crate::layout::plan::Plan;
use crate::layout::{container, item};
use crate::model::{Entity, Key};
use crate::request::Request;
use crate::{filter, multipart, odata};

/// A table in memory.
pub struct Table(Container);

impl Table {
    /// One that has an entity for each body.
    pub fn new(bodies: &[&str]) -> Self {
        let store = Store::in_memory().expect("a store");
        container::create(&store, "fuzz").expect("a new table");
        let table = Self(container::find(&store, "fuzz").expect("the table"));
        for (body, row) in bodies.iter().zip(0..) {
            assert!(table.put(row, body.as_bytes()), "{body}");
        }
        table
    }

    /// Whether the body is accepted. If so, it is stored, and must come back as it was read.
    pub fn put(&self, row: u8, body: &[u8]) -> bool {
        let key = Key {
            partition: (row % 2).to_string(),
            row: row.to_string(),
        };
        let Ok(sent) = odata::read_entity(body) else {
            return false;
        };
        let Ok(json) = item::encode(&key, &sent.properties, None) else {
            return false;
        };
        let stored = self.0.upsert(Json(&json)).expect("a valid item");
        let found = item::decode(&stored).expect("an entity").properties;
        // As text, in which NaN equals itself and -0 differs from 0.
        assert_eq!(format!("{found:?}"), format!("{:?}", sent.properties));
        true
    }

    /// Whether the filter is accepted. If so, its plan must find what it means.
    pub fn query(&self, text: &str) -> bool {
        let Ok(filter) = filter::parse(text) else {
            return false;
        };
        let passes = |entity: &Entity<'_>| filter.matches(&|name| entity.get(name));
        let key_if = |item: &Item, needs_test: bool| {
            let entity = item::decode(item).expect("an entity");
            (!needs_test || passes(&entity)).then_some((entity.key.partition, entity.key.row))
        };
        let all = self.0.scan(Scope::All).expect("a scan");
        let mut wanted =
            Vec::from_iter(all.filter_map(|item| key_if(&item.expect("an item"), true)));
        wanted.sort();

        let Plan { select, is_exact } = Plan::of(&filter);
        let rows = self.0.query(select).run().expect("a valid plan");
        let found = rows.filter_map(|row| key_if(row.expect("a row").item()?, !is_exact));
        assert_eq!(Vec::from_iter(found), wanted);
        true
    }

    /// How many operations the batch has, whose boundary is `b`, or `None` if it is refused.
    pub fn batch(&self, body: &[u8]) -> Option<usize> {
        let content_type = HeaderValue::from_static("multipart/mixed; boundary=b");
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, content_type)]);
        let parts = multipart::read_batch(&headers, body).ok()?;
        let count = parts.len();
        for part in parts {
            let request = Request::new(part.method, part.uri, part.headers).ok()?;
            _ = (request.options.selected(), request.options.top());
            self.put(0, part.body);
        }
        Some(count)
    }
}
