//! Lumbung, through its public API and with its default memory budget.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use lumbung::{
    Container, Durability, ErrorKind, IndexingPolicy, Item, Json, Options, Query, Response, Scope,
    Store,
};

use super::{CACHE_BYTES, Engine, Mode, Outcome, Visit};

thread_local! {
    static JSON: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Lumbung {
    store: Store,
    items: Container,
    by_user: Query,
}

impl Lumbung {
    pub fn open(dir: &Path, mode: Mode) -> Result<Self> {
        let durability = if mode.durable {
            Durability::Durable
        } else {
            Durability::Relaxed
        };
        let store = Options::new()
            .durability(durability)
            .memory_bytes(CACHE_BYTES)
            .open(dir)?;
        let policy = if mode.indexed {
            IndexingPolicy::default()
        } else {
            IndexingPolicy::none()
        };
        let definition = lumbung_benches::definition().indexing_policy(policy);
        let items = store.create_database("job")?.create_container(definition)?;
        let by_user = Query::prepare("SELECT * FROM c WHERE c.userId = @user")?;
        Ok(Self {
            store,
            items,
            by_user,
        })
    }
}

fn outcome(written: lumbung::Result<Response<Item>>) -> Result<Outcome> {
    match written {
        Ok(_) => Ok(Outcome::Written),
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(Outcome::Conflict),
        Err(error) => Err(error.into()),
    }
}

/// Visits the whole item, system properties included.
fn visit_json(write: impl FnOnce(&mut Vec<u8>), visit: Visit) {
    JSON.with_borrow_mut(|json| {
        json.clear();
        write(json);
        visit(json);
    });
}

impl Engine for Lumbung {
    fn create(&self, json: &[u8]) -> Result<Outcome> {
        outcome(self.items.create(Json(json)))
    }

    fn replace(&self, _tenant: &str, id: &str, json: &[u8]) -> Result<Outcome> {
        outcome(self.items.replace(id, Json(json)))
    }

    fn read(&self, tenant: &str, id: &str, visit: Visit) -> Result<()> {
        if let Some(item) = self.items.read(tenant, id)?.value {
            visit_json(|json| item.write_json(json), visit);
        }
        Ok(())
    }

    fn read_partition(&self, tenant: &str, visit: Visit) -> Result<()> {
        for item in self.items.scan(Scope::key(tenant))? {
            let item = item?;
            visit_json(|json| item.write_json(json), visit);
        }
        Ok(())
    }

    fn query_user(&self, user: &str, visit: Visit) -> Result<()> {
        for row in self
            .items
            .query(&self.by_user)
            .parameter("@user", user)
            .run()?
        {
            let row = row?;
            visit_json(|json| row.write_json(json), visit);
        }
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        Ok(self.store.settle()?)
    }
}
