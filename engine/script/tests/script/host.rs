//! An in-memory host, whose time passes only when it is looked at.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lumbung_script::{
    Budget, Error, Host, HostError, ItemRef, Owner, Page, Paging, Quota, Thrown, run_procedure,
};
use serde_json::{Value, json};

pub(crate) struct Memory {
    pub(crate) items: BTreeMap<String, Value>,
    pub(crate) ticks_left: Cell<u64>,
    pub(crate) write_bytes: u64,
    counter: u64,
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self {
            items: BTreeMap::new(),
            ticks_left: Cell::new(1_000_000),
            write_bytes: 4 << 20,
            counter: 0,
        }
    }

    pub(crate) fn with(items: impl IntoIterator<Item = Value>) -> Self {
        let mut host = Self::new();
        for item in items {
            host.create(&item.to_string()).unwrap();
        }
        host
    }

    /// Runs statements as a procedure, in which `link` is the self link and `reply` sets the body.
    pub(crate) fn run(&mut self, statements: &str) -> Result<Value, Error> {
        let source = format!(
            "function () {{ var link = __.getSelfLink(), reply = __.response.setBody; {statements} }}"
        );
        let body = run_procedure(self, &source, "")?.body;
        Ok(body.map_or(Value::Null, |body| serde_json::from_str(&body).unwrap()))
    }

    fn find(&self, target: ItemRef<'_>, etag: Option<&str>) -> Result<String, HostError> {
        let item = match target {
            ItemRef::Id(id) => self.items.get(id),
            ItemRef::Rid(rid) => self.items.values().find(|item| item["_rid"] == rid),
        };
        match item {
            None => refuse(404),
            Some(item) if etag.is_some_and(|etag| item["_etag"] != etag) => refuse(412),
            Some(item) => Ok(item["id"].as_str().unwrap().to_owned()),
        }
    }

    fn put(&mut self, text: &str) -> Result<String, HostError> {
        let (id, mut item) = parse(text)?;
        self.counter += 1;
        self.write_bytes -= text.len() as u64;
        item["_rid"] = json!(format!("r{id}"));
        item["_self"] = json!(format!("{}docs/r{id}/", self.self_link()));
        item["_etag"] = json!(self.counter.to_string());
        let stored = item.to_string();
        self.items.insert(id, item);
        Ok(stored)
    }
}

fn refuse<T>(status: u16) -> Result<T, HostError> {
    Err(HostError {
        status,
        message: format!("refused with {status}"),
    })
}

fn parse(text: &str) -> Result<(String, Value), HostError> {
    let item: Value = serde_json::from_str(text).or(refuse(400))?;
    item["id"]
        .as_str()
        .map_or(refuse(400), |id| Ok((id.to_owned(), item.clone())))
}

/// So that one test's stragglers stop no other.
pub(crate) fn new_owner() -> Owner {
    static CONTAINERS: AtomicU64 = AtomicU64::new(0);
    Owner {
        container: CONTAINERS.fetch_add(1, Relaxed),
        key: None,
    }
}

impl Host for Memory {
    fn owner(&self) -> Owner {
        new_owner()
    }

    fn self_link(&self) -> &str {
        "dbs/AA==/colls/AB==/"
    }

    fn alt_link(&self) -> &str {
        "dbs/shop/colls/orders"
    }

    fn budget(&self) -> Budget {
        self.ticks_left.update(|ticks| ticks.saturating_sub(1));
        Budget {
            time: Duration::from_millis(self.ticks_left.get()),
            write_bytes: self.write_bytes,
        }
    }

    fn quota(&self) -> Quota {
        Quota {
            max: "documentsCount=-1".into(),
            usage: format!("documentsCount={}", self.items.len()),
        }
    }

    fn generate_id(&mut self) -> String {
        format!("generated{}", self.counter)
    }

    fn create(&mut self, item: &str) -> Result<String, HostError> {
        if self.items.contains_key(&parse(item)?.0) {
            return refuse(409);
        }
        self.put(item)
    }

    fn upsert(&mut self, item: &str, etag: Option<&str>) -> Result<String, HostError> {
        if etag.is_some() {
            self.find(ItemRef::Id(&parse(item)?.0), etag)?;
        }
        self.put(item)
    }

    fn replace(
        &mut self,
        target: ItemRef<'_>,
        item: &str,
        etag: Option<&str>,
    ) -> Result<String, HostError> {
        self.find(target, etag)?;
        self.put(item)
    }

    fn delete(&mut self, target: ItemRef<'_>, etag: Option<&str>) -> Result<(), HostError> {
        self.items.remove(&self.find(target, etag)?);
        Ok(())
    }

    fn read(&mut self, target: ItemRef<'_>) -> Result<String, HostError> {
        Ok(self.items[&self.find(target, None)?].to_string())
    }

    fn read_all(&mut self, paging: Paging<'_>) -> Result<Page, HostError> {
        let mut rest = self
            .items
            .range(paging.continuation.unwrap_or("").to_owned()..);
        let items = rest.by_ref().take(paging.items_max as usize);
        let items = items.map(|(_, item)| item.to_string()).collect();
        Ok(Page {
            items,
            continuation: rest.next().map(|(id, _)| id.clone()),
        })
    }

    /// Answers with what it was asked.
    fn query(
        &mut self,
        text: &str,
        parameters: &str,
        paging: Paging<'_>,
    ) -> Result<Page, HostError> {
        assert_ne!(text, "panic");
        let items = vec![
            json!(text).to_string(),
            parameters.to_owned(),
            paging.items_max.to_string(),
        ];
        Ok(Page {
            items,
            continuation: paging.continuation.map(|token| format!("after {token}")),
        })
    }
}

pub(crate) fn run(statements: &str) -> Result<Value, Error> {
    Memory::new().run(statements)
}

#[track_caller]
pub(crate) fn exception<T: std::fmt::Debug>(result: Result<T, Error>) -> Thrown {
    match result {
        Err(Error::Exception(thrown)) => thrown,
        other => panic!("not an exception: {other:?}"),
    }
}
