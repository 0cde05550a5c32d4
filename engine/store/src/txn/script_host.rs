//! A transaction, as scripts see it.

use std::collections::HashMap;
use std::time::Duration;

use lumbung_index::ITEM_BYTES_MAX;
use lumbung_script::{Budget, Host, HostError, ItemRef, Owner, Page, Paging, Quota};
use serde::Deserialize;
use serde_json::Value;

use super::operation::{Operation, Outcome};
use super::transaction::Transaction;
use crate::error::{Error, ErrorKind, Result};
use crate::item::{Item, Json};
use crate::query::QueryBuilder;
use crate::script::{Script, Timer, failure, owner};
use crate::units::cost;

/// Subtracted from the room that a script is told of, since a row adds a key and a header to its text.
const ROW_SPARE_BYTES: usize = 16 << 10;
/// How many `_rid`s are cached, so that a script which reads a whole partition does not hold its ids.
const CACHED_IDS_MAX: usize = 1 << 14;

type HostResult<T> = std::result::Result<T, HostError>;

/// What the scripts of one call run under.
pub(crate) struct Terms {
    /// It starts at its first reading, once the lock is held. All attempts share it, so that a
    /// retry after an expiry gets no new time.
    pub(crate) timer: Timer,
    pub(crate) has_strict_queries: bool,
}

/// Serves all the scripts of one transaction.
pub(super) struct TransactionHost<'h, 't> {
    transaction: &'h mut Transaction<'t>,
    terms: &'h Terms,
    owner: Owner,
    self_link: String,
    alt_link: String,
    /// The ids of the items that scripts have seen, by `_rid`. Without an entry, following a `_self`
    /// link takes a query.
    ids: HashMap<String, String>,
    /// A failure of the store itself, which no script may catch and then commit.
    fatal: Option<Error>,
}

impl<'h, 't> TransactionHost<'h, 't> {
    pub(super) fn new(transaction: &'h mut Transaction<'t>, terms: &'h Terms) -> Self {
        transaction.staging.fix_system_properties();
        let container = &*transaction.staging.container;
        Self {
            owner: owner(container, Some(&transaction.key)),
            self_link: container
                .keyspace
                .definition()
                .system_properties()
                .self_link,
            alt_link: format!("dbs/{}/colls/{}", container.database.name, container.name),
            transaction,
            terms,
            ids: HashMap::new(),
            fatal: None,
        }
    }

    /// Has `run` run the script's source on this host.
    pub(super) fn run(
        &mut self,
        script: &Script,
        run: impl FnOnce(
            &mut Self,
            &str,
        ) -> std::result::Result<lumbung_script::Output, lumbung_script::Error>,
    ) -> Result<lumbung_script::Output> {
        self.transaction.charge += cost::SCRIPT;
        let output = run(self, script.source()).map_err(|cause| failure(script, &cause));
        self.fatal.take().map_or(output, Err)
    }

    pub(super) fn execute(&mut self, operation: Operation<'_>) -> Result<Outcome> {
        // JavaScript has rounded the partition key's integers beyond 2^53.
        let schema = &self
            .transaction
            .staging
            .container
            .keyspace
            .definition()
            .schema;
        let json = operation.item_json()?;
        let restored = json.and_then(|json| schema.restore_integers(json, &self.transaction.key));
        let outcome = match restored.as_deref().map(text) {
            Some(json) => self
                .transaction
                .execute(operation.with_item_json(Some(&json))),
            None => self.transaction.execute(operation),
        }?
        .value;
        outcome
            .item()
            .into_iter()
            .for_each(|item| self.cache_id(item));
        Ok(outcome)
    }

    /// What a pre-trigger gets: the item as `sent`, which for a replace has the stored item's `_self`,
    /// or for a delete the stored item. Fails if either has no item to work on.
    pub(super) fn item_for_trigger(
        &mut self,
        operation: &Operation<'_>,
        sent: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(id) = &operation.id else {
            return Ok(sent.map(String::from));
        };
        let stored = match self.transaction.peek(id)? {
            Some(stored) => stored,
            None => self.execute(Operation::read(&**id))?.into_item()?,
        };
        self.cache_id(&stored);
        let Some(sent) = sent else {
            return Ok(Some(stored.to_string()));
        };
        // JavaScript takes the last of two members with one name, so this replaces any link sent.
        let open = (sent.trim_end().strip_suffix('}')).filter(|open| open.contains(':'));
        let link = format!("{}docs/{}/", self.self_link, stored.rid());
        Ok(Some(open.map_or_else(
            || sent.to_owned(),
            |open| format!(r#"{open},"_self":"{link}"}}"#),
        )))
    }

    fn cache_id(&mut self, item: &Item) {
        if self.ids.len() >= CACHED_IDS_MAX {
            self.ids.clear();
        }
        self.ids.insert(item.rid(), item.id().into());
    }

    /// A post-trigger may have written the item again, and the caller needs that version's etag.
    pub(super) fn last_version(&mut self, mut outcome: Outcome) -> Result<Outcome> {
        if let Outcome::Created(item) | Outcome::Replaced(item) = &mut outcome
            && let Some(last) = self.transaction.peek(item.id())?
        {
            *item = last;
        }
        Ok(outcome)
    }

    /// Hands a failure to the script.
    fn attempt<T>(&mut self, call: impl FnOnce(&mut Self) -> Result<T>) -> HostResult<T> {
        call(self).map_err(|error| {
            let (status, message) = (error.status(), error.to_string());
            if status >= 500 {
                self.fatal.get_or_insert(error);
            }
            HostError { status, message }
        })
    }

    fn execute_if(&mut self, mut operation: Operation<'_>, etag: Option<&str>) -> Result<Outcome> {
        operation.if_match = etag.map(String::from);
        self.execute(operation.strict(true))
    }

    fn item_json(&mut self, operation: Operation<'_>, etag: Option<&str>) -> Result<String> {
        Ok(self.execute_if(operation, etag)?.into_item()?.to_string())
    }

    fn id_of(&mut self, target: ItemRef<'_>) -> Result<String> {
        let rid = match target {
            ItemRef::Id(id) => return Ok(id.into()),
            ItemRef::Rid(rid) => rid,
        };
        let id = match self.ids.get(rid) {
            // Another item may have taken the id since.
            Some(id) => (self.transaction.peek(id)?)
                .filter(|item| item.rid() == rid)
                .map(|_| id.clone()),
            None => {
                let query = self.query_of("SELECT VALUE c.id FROM c WHERE c._rid = @rid");
                query.parameter("@rid", rid).run()?.parse_all()?.pop()
            }
        };
        id.ok_or_else(|| {
            let message =
                format!("there is no item with the _rid {rid:?} under this partition key");
            Error::new(ErrorKind::NotFound, message)
        })
    }

    fn query_of(&mut self, query: &str) -> QueryBuilder<'_> {
        let query = self.transaction.query(query);
        query
            .timeout(self.terms.timer.left())
            .strict(self.terms.has_strict_queries)
    }

    fn page(&mut self, query: &str, parameters: &str, paging: Paging<'_>) -> Result<Page> {
        #[derive(Deserialize)]
        struct Parameter {
            name: String,
            #[serde(flatten)]
            rest: HashMap<String, Value>,
        }
        // Parsed parameters take many times their text's size, outside the script's heap limit.
        if parameters.len() > ITEM_BYTES_MAX {
            let message =
                format!("a query's parameters may have {ITEM_BYTES_MAX} bytes; divide it");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let parameters: Vec<Parameter> = serde_json::from_str(parameters).map_err(|cause| {
            Error::invalid(format!(
                "the parameters are not a list of name and value: {cause}"
            ))
        })?;
        let mut query = self.query_of(query);
        for Parameter { name, rest } in &parameters {
            query = match rest.get("value") {
                Some(value) => query.parameter(name, value),
                None => query.undefined_parameter(name),
            };
        }
        let page = query
            .page(paging.continuation, paging.items_max as usize)?
            .value;
        let items = page.results.iter().filter_map(|row| row.item());
        items.for_each(|item| self.cache_id(item));
        Ok(Page {
            items: page
                .results
                .iter()
                .map(|row| text(&row.to_json()))
                .collect(),
            continuation: page.token,
        })
    }
}

impl Host for TransactionHost<'_, '_> {
    fn owner(&self) -> Owner {
        self.owner
    }

    fn self_link(&self) -> &str {
        &self.self_link
    }

    fn alt_link(&self) -> &str {
        &self.alt_link
    }

    fn budget(&self) -> Budget {
        Budget {
            time: match self.fatal {
                Some(_) => Duration::ZERO,
                None => self.terms.timer.left(),
            },
            write_bytes: self
                .transaction
                .staging
                .room_bytes()
                .saturating_sub(ROW_SPARE_BYTES) as u64,
        }
    }

    fn quota(&self) -> Quota {
        let trees = self.transaction.staging.snapshot.trees().iter();
        let bytes: u64 = trees
            .map(|tree| tree.data_bytes() + tree.buffered_bytes() as u64)
            .sum();
        Quota {
            max: "documentsSize=-1;documentsCount=-1;collectionSize=-1;".into(),
            usage: format!("documentsSize={0};collectionSize={0};", bytes / 1024),
        }
    }

    fn generate_id(&mut self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    fn create(&mut self, item: &str) -> HostResult<String> {
        self.attempt(|host| host.item_json(Operation::create(Json(item)), None))
    }

    fn upsert(&mut self, item: &str, etag: Option<&str>) -> HostResult<String> {
        self.attempt(|host| host.item_json(Operation::upsert(Json(item)), etag))
    }

    fn replace(
        &mut self,
        target: ItemRef<'_>,
        item: &str,
        etag: Option<&str>,
    ) -> HostResult<String> {
        self.attempt(|host| {
            let id = host.id_of(target)?;
            host.item_json(Operation::replace(id, Json(item)), etag)
        })
    }

    fn delete(&mut self, target: ItemRef<'_>, etag: Option<&str>) -> HostResult<()> {
        self.attempt(|host| {
            let id = host.id_of(target)?;
            host.execute_if(Operation::delete(id), etag).map(drop)
        })
    }

    fn read(&mut self, target: ItemRef<'_>) -> HostResult<String> {
        self.attempt(|host| {
            let id = host.id_of(target)?;
            host.item_json(Operation::read(id), None)
        })
    }

    fn read_all(&mut self, paging: Paging<'_>) -> HostResult<Page> {
        self.query("SELECT * FROM c", "[]", paging)
    }

    fn query(&mut self, text: &str, parameters: &str, paging: Paging<'_>) -> HostResult<Page> {
        self.attempt(|host| host.page(text, parameters, paging))
    }
}

fn text(json: &[u8]) -> String {
    String::from_utf8_lossy(json).into()
}
