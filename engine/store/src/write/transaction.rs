//! The rules of each operation. One that fails stages nothing.

use bytes::Bytes;
use lumbung_index::{LogicalKey, ParsedItem};
use lumbung_lsm::KeyRange;

use super::operation::{Checked, Verb};
use super::staging::Staging;
use crate::catalog::{Etag, Settings};
use crate::item::{Header, UniqueEntry};
use crate::query::Target;
use crate::units::cost;
use crate::{
    ChangeKind, Charge, Error, ErrorKind, Item, Operation, Outcome, PartitionKey, PatchOperation,
    QueryBuilder, Response, Result, ToJson, ToQuery,
};

/// The most that one transaction may write.
const TRANSACTION_BYTES_MAX: usize = 32 << 20;

/// Reads and writes of one logical partition that take effect together, or not at all.
///
/// It sees its own writes. An operation that fails changes nothing, so the transaction can go on.
/// An item that it writes has a stand-in etag, good inside the transaction, until it commits.
pub struct Transaction<'a> {
    pub(super) staging: Staging<'a>,
    pub(super) key: &'a PartitionKey,
    pub(super) logical: &'a LogicalKey,
    pub(super) charge: Charge,
}

impl Transaction<'_> {
    /// Runs any operation.
    pub fn execute(&mut self, operation: Operation<'_>) -> Result<Response<Outcome>> {
        self.execute_borrowed(&operation)
    }

    /// The item with this id, if there is one.
    pub fn read(&mut self, id: &str) -> Result<Option<Item>> {
        match self.execute(Operation::read(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result?.value.into_item().map(Some),
        }
    }

    /// Every item of the logical partition.
    pub fn items(&mut self) -> Result<Vec<Item>> {
        let (start, end) = self.logical.items_range();
        let items = self.staging.live_items(
            &KeyRange {
                start,
                end: Some(end),
            },
            usize::MAX,
        )?;
        self.charge += cost::page(1)
            + items
                .iter()
                .map(|item| cost::item_in_page(item.body().len()))
                .sum();
        Ok(items)
    }

    /// Sets up a query over the logical partition, as this transaction has left it so far.
    pub fn query(&mut self, query: impl ToQuery) -> QueryBuilder<'_> {
        let staged = self.staging.overlay();
        let target = Target::Transaction {
            container: self.staging.container,
            snapshot: &self.staging.snapshot,
            key: self.key,
            staged,
            charge: &mut self.charge,
        };
        QueryBuilder::new(target, query)
    }

    /// See [`Operation::create`].
    pub fn create<'j>(&mut self, item: impl ToJson<'j>) -> Result<Item> {
        self.execute(Operation::create(item))?.value.into_item()
    }

    /// See [`Operation::upsert`].
    pub fn upsert<'j>(&mut self, item: impl ToJson<'j>) -> Result<Item> {
        self.execute(Operation::upsert(item))?.value.into_item()
    }

    /// See [`Operation::replace`].
    pub fn replace<'j>(&mut self, id: &'j str, item: impl ToJson<'j>) -> Result<Item> {
        self.execute(Operation::replace(id, item))?
            .value
            .into_item()
    }

    /// See [`Operation::patch`].
    pub fn patch(
        &mut self,
        id: &str,
        operations: impl IntoIterator<Item = PatchOperation>,
    ) -> Result<Item> {
        self.execute(Operation::patch(id, operations))?
            .value
            .into_item()
    }

    /// See [`Operation::delete`].
    pub fn delete(&mut self, id: &str) -> Result<()> {
        self.execute(Operation::delete(id)).map(drop)
    }

    /// Like [`Transaction::read`], for a job that goes on to write: the write pays for the look.
    pub(crate) fn peek(&mut self, id: &str) -> Result<Option<Item>> {
        self.staging.live_item(&self.logical.item_key(id))
    }

    #[cfg(feature = "scripts")]
    pub(crate) fn add_charge(&mut self, charge: Charge) {
        self.charge += charge;
    }

    /// What it may still write.
    #[cfg(feature = "scripts")]
    pub(crate) fn room_bytes(&self) -> usize {
        TRANSACTION_BYTES_MAX.saturating_sub(self.staging.staged_bytes)
    }

    fn settings(&self) -> &Settings {
        self.staging.snapshot.rules()
    }

    pub(super) fn execute_borrowed(
        &mut self,
        operation: &Operation<'_>,
    ) -> Result<Response<Outcome>> {
        self.run(&operation.check(self.settings(), Some(self.key))?)
    }

    pub(super) fn run(&mut self, checked: &Checked<'_>) -> Result<Response<Outcome>> {
        checked.check_within(self.key)?;
        let result = self
            .apply(checked)
            .map_err(|error| error.charged(cost::LOOKUP));
        self.charge += result
            .as_ref()
            .map_or_else(Error::charge, |response| response.charge);
        result
    }

    fn apply(&mut self, checked: &Checked<'_>) -> Result<Response<Outcome>> {
        let row_key = Bytes::from(self.logical.item_key(checked.id()));
        let old = self.staging.live_item(&row_key)?;
        match (&checked.operation.verb, &checked.item, old) {
            (Verb::Create | Verb::Upsert, Some(new), None) => self.write(row_key, new, None),
            (Verb::Create, _, Some(_)) => Err(self.id_taken(checked.id())),
            (_, _, None) => Err(not_found(self.key, checked.id())),
            (Verb::Read, _, Some(old)) => checked.answer_read(old, &self.staging.snapshot),
            (verb, new, Some(old)) => {
                checked.check_rid(&old)?;
                checked.check_conditions(&old, &self.staging.snapshot)?;
                match (verb, new) {
                    (Verb::Patch(operations), _) => self.patch_item(&old, operations),
                    (_, Some(new)) if new.id == old.id() => self.write(row_key, new, Some(&old)),
                    (_, Some(new)) => self.rename(&old, new),
                    (_, None) => self.remove(&old),
                }
            }
        }
    }

    fn patch_item(
        &mut self,
        old: &Item,
        operations: &[PatchOperation],
    ) -> Result<Response<Outcome>> {
        let json = lumbung_index::apply_patch(old.body(), operations)?;
        let new = self
            .settings()
            .schema
            .parse_under(&json, &old.partition_key())?;
        let Response { value, charge } = self.write(old.key.clone(), &new, Some(old))?;
        Ok(Response {
            value,
            charge: charge + cost::patch(operations.len()),
        })
    }

    fn rename(&mut self, old: &Item, new: &ParsedItem<'_>) -> Result<Response<Outcome>> {
        let row_key = Bytes::from(self.logical.item_key(&new.id));
        if self.staging.live_row(&row_key)?.is_some() {
            return Err(self.id_taken(&new.id));
        }
        self.write(row_key, new, Some(old))
    }

    /// Writes `new` at `row_key`, and ends `old`, which lies elsewhere if this is a rename.
    fn write(
        &mut self,
        row_key: Bytes,
        new: &ParsedItem<'_>,
        old: Option<&Item>,
    ) -> Result<Response<Outcome>> {
        let lifetime = crate::ttl::lifetime(new.ttl, self.settings().has_ttl())?;
        self.check_room(new.body.len())?;
        let held = self.staging.unique_values(old)?;
        self.staging
            .check_unique(self.logical, &new.unique_values, &held)?;
        let replaced = old.filter(|old| old.key == row_key);
        let serial = match replaced {
            Some(old) => old.header.serial,
            None => self.staging.container.engine().next_serial()?,
        };

        let (policy, unique_keys) = (&self.settings().policy, new.unique_values.len());
        let charge = match old {
            Some(old) => cost::replace(
                old.body().len(),
                new.body.len(),
                policy.changed_terms(old.body(), &new.body),
                unique_keys,
            ),
            None if policy.indexes_every_leaf() => {
                cost::create_or_delete(new.body.len(), new.leaves, unique_keys)
            }
            None => {
                cost::create_or_delete(new.body.len(), policy.count_terms(&new.body), unique_keys)
            }
        };
        if let (Some(renamed), None) = (old, replaced) {
            self.staging.delete_item(renamed);
        }
        self.staging
            .release_unique(self.logical, &held, &new.unique_values);
        self.staging.claim_unique(
            self.logical,
            &new.unique_values,
            UniqueEntry {
                lifetime,
                owner_id: &new.id,
            },
        );
        let header = Header {
            lifetime,
            kind: ChangeKind::Create,
            serial,
            previous: None,
        };
        let item = self
            .staging
            .put_item(row_key, replaced, header, &new.body)?;
        Ok(Response {
            value: if old.is_some() {
                Outcome::Replaced(item)
            } else {
                Outcome::Created(item)
            },
            charge,
        })
    }

    fn remove(&mut self, old: &Item) -> Result<Response<Outcome>> {
        self.check_room(0)?;
        let held = self.staging.unique_values(Some(old))?;
        self.staging.release_unique(self.logical, &held, &[]);
        self.staging.delete_item(old);
        let charge = cost::create_or_delete(
            old.body().len(),
            self.settings().policy.count_terms(old.body()),
            held.len(),
        );
        Ok(Response {
            value: Outcome::Deleted,
            charge,
        })
    }

    fn check_room(&self, more_bytes: usize) -> Result<()> {
        if self.staging.staged_bytes + more_bytes <= TRANSACTION_BYTES_MAX {
            return Ok(());
        }
        let message = format!(
            "a transaction may write {} MiB at most; divide the work",
            TRANSACTION_BYTES_MAX >> 20
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    fn id_taken(&self, id: &str) -> Error {
        Error::new(
            ErrorKind::Conflict,
            format!(
                "an item with id {id:?} already exists in partition {}",
                self.key
            ),
        )
    }
}

pub(super) fn not_found(key: &PartitionKey, id: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("there is no item with id {id:?} in partition {key}"),
    )
}

impl Checked<'_> {
    /// What a read of `item` answers.
    pub(super) fn answer_read(
        &self,
        item: Item,
        snapshot: &crate::catalog::Snapshot,
    ) -> Result<Response<Outcome>> {
        self.check_rid(&item)?;
        let charge = cost::read(item.body().len());
        if self.is_excluded(&item) {
            return Ok(Response {
                value: Outcome::NotModified(item),
                charge,
            });
        }
        self.check_conditions(&item, snapshot).map(|()| Response {
            value: Outcome::Read(item),
            charge,
        })
    }

    fn check_rid(&self, item: &Item) -> Result<()> {
        match &self.operation.rid {
            Some(rid) if *rid != item.rid() => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "there is no item with id {:?} and the _rid {rid:?}",
                    item.id()
                ),
            )),
            _ => Ok(()),
        }
    }

    fn is_excluded(&self, item: &Item) -> bool {
        self.operation
            .if_none_match
            .as_ref()
            .is_some_and(|etag| Etag::of(item.stamp()).matches(etag))
    }

    fn check_conditions(&self, item: &Item, snapshot: &crate::catalog::Snapshot) -> Result<()> {
        let context = || lumbung_sql::Context {
            computed_properties: &snapshot.rules().computed,
            ..lumbung_sql::Context::new(
                (snapshot.time_micros() as i64).saturating_mul(1000),
                snapshot.time_micros(),
            )
        };
        let reason = if self
            .operation
            .if_match
            .as_ref()
            .is_some_and(|etag| !Etag::of(item.stamp()).matches(etag))
        {
            "has changed since the given etag; read it again"
        } else if self.is_excluded(item) {
            "has the etag that the write excludes"
        } else if self
            .filter
            .as_ref()
            .map(|filter| filter.test(&item.borrowed(), context()))
            .transpose()?
            == Some(false)
        {
            "does not meet the filter"
        } else {
            return Ok(());
        };
        Err(Error::new(
            ErrorKind::PreconditionFailed,
            format!("item {:?} {reason}", item.id()),
        ))
    }
}
