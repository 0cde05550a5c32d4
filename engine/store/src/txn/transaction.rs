//! What can be done inside a transaction, and the rules of each operation.

use std::borrow::Cow;
use std::num::NonZeroU64;

use bytes::Bytes;
use lumbung_index::{LogicalKey, ParsedItem, PartitionKey};
use lumbung_json::PatchOperation;

use super::checked::Checked;
use super::operation::{Operation, Outcome, Verb};
use super::staging::Staging;
use super::unique;
use crate::catalog::{CompiledDefinition, Snapshot};
use crate::charge::{Charge, Response};
use crate::error::{Duplicate, Error, ErrorKind, Result};
use crate::item::{Item, ToJson};
use crate::query::{QueryBuilder, Target, ToQuery};
use crate::read::{Bounds, Scope};
use crate::units::cost;

/// Reads and writes of one logical partition that take effect together, or not at all.
///
/// It sees its own writes. An operation that fails changes nothing, so the transaction can go on.
/// An item that it writes has at once the `_etag`, `_ts` and `_rid` that it will be stored with.
pub struct Transaction<'a> {
    pub(super) staging: Staging<'a>,
    pub(super) key: Cow<'a, PartitionKey>,
    pub(super) logical: LogicalKey,
    pub(super) charge: Charge,
    /// The `_ts` that writes get instead of the current time. A copy keeps its original's.
    pub(crate) kept_ts_seconds: Option<NonZeroU64>,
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

    /// Streams the items of the logical partition.
    pub fn items(&mut self) -> Result<impl Iterator<Item = Result<Item>>> {
        let Self {
            staging,
            key,
            charge,
            ..
        } = self;
        let bounds = Bounds::of(&Scope::key(&**key), &staging.container, &staging.snapshot)?;
        *charge += cost::page(1);
        let items = staging.live_items(bounds.range.clone());
        let own = items.filter(move |item| item.as_ref().map_or(true, |item| bounds.admits(item)));
        Ok(own
            .map(move |item| item.inspect(|item| *charge += cost::item_in_page(item.body().len()))))
    }

    /// Sets up a query over the logical partition, as this transaction has left it so far.
    pub fn query(&mut self, query: impl ToQuery) -> QueryBuilder<'_> {
        let staged = self.staging.overlay();
        let target = Target::Transaction {
            container: &self.staging.container,
            snapshot: &self.staging.snapshot,
            key: &self.key,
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
}

/// The rules of the operations. One that fails stages nothing.
impl<'a> Transaction<'a> {
    pub(super) fn new(
        staging: Staging<'a>,
        key: Cow<'a, PartitionKey>,
        logical: LogicalKey,
    ) -> Self {
        Self {
            staging,
            key,
            logical,
            charge: Charge::ZERO,
            kept_ts_seconds: None,
        }
    }

    /// Like [`Transaction::read`], but free of charge: for jobs and scripts that go on to write.
    pub(crate) fn peek(&mut self, id: &str) -> Result<Option<Item>> {
        self.staging
            .live_item(&self.logical, id, &self.logical.item_key(id))
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.staging.snapshot
    }

    fn definition(&self) -> &CompiledDefinition {
        self.staging.snapshot.definition()
    }

    pub(super) fn execute_borrowed(
        &mut self,
        operation: &Operation<'_>,
    ) -> Result<Response<Outcome>> {
        self.run(&Checked::new(
            operation,
            self.definition(),
            Some(&self.key),
        )?)
    }

    pub(super) fn run(&mut self, checked: &Checked<'_>) -> Result<Response<Outcome>> {
        checked.check_within(&self.key)?;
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
        let old = self
            .staging
            .live_item(&self.logical, checked.id(), &row_key)?;
        match (&checked.operation.verb, &checked.item, old) {
            (Verb::Create | Verb::Upsert, Some(new), None) => self.write(row_key, new, None),
            (Verb::Create, _, Some(_)) => Err(self.id_taken(checked.id())),
            (_, _, None) => Err(not_found(&self.key, checked.id())),
            (Verb::Read, _, Some(old)) => checked.answer_read(old, &self.staging.snapshot),
            (verb, new, Some(old)) => {
                checked.check_rid(&old)?;
                checked.check_conditions(&old, &self.staging.snapshot)?;
                match (verb, new) {
                    (Verb::Patch(operations), _) => self.patch_item(&old, operations, checked),
                    (_, Some(new)) if new.id == old.id() => {
                        self.write(old.key.clone(), new, Some(&old))
                    }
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
        checked: &Checked<'_>,
    ) -> Result<Response<Outcome>> {
        let json = lumbung_json::apply_patch(old.body(), operations)?;
        let new = self
            .definition()
            .schema
            .parse_under(&json, &old.partition_key())?;
        let new = checked.operation.with_ttl_rule(new)?;
        let mut response = self.write(old.key.clone(), &new, Some(old))?;
        response.charge += cost::patch(operations.len());
        Ok(response)
    }

    fn rename(&mut self, old: &Item, new: &ParsedItem<'_>) -> Result<Response<Outcome>> {
        let row_key = Bytes::from(self.logical.item_key(&new.id));
        if self.peek(&new.id)?.is_some() {
            return Err(self.id_taken(&new.id));
        }
        self.write(row_key, new, Some(old))
    }

    /// Writes `new` at `row_key`, in the place of `old`. In a rename `old` has another row key, and
    /// gets a tombstone there.
    fn write(
        &mut self,
        row_key: Bytes,
        new: &ParsedItem<'_>,
        old: Option<&Item>,
    ) -> Result<Response<Outcome>> {
        let lifetime = crate::ttl::lifetime(new.ttl, self.definition().has_ttl())?;
        let search_charge = self.definition().search.admit(&new.id, &new.body)?;
        self.staging.check_room(new.body.len(), old)?;
        let held = unique::held_by(&mut self.staging, &self.logical, old)?;
        let wanted = unique::check(&mut self.staging, &self.logical, new, &held)?;
        let replaced = old.filter(|old| old.key == row_key);
        let header = self
            .staging
            .new_header(replaced, lifetime, self.kept_ts_seconds)?;

        let (policy, unique_keys) = (&self.definition().policy, wanted.len());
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
        if let Some(old) = old {
            unique::release_rounded(&mut self.staging, &self.logical, old, &held)?;
        }
        if let (Some(renamed), None) = (old, replaced) {
            self.staging.delete_item(renamed);
        }
        unique::release(&mut self.staging, &self.logical, &held, &wanted);
        unique::claim(
            &mut self.staging,
            &self.logical,
            &wanted,
            &new.id,
            header.ttl,
        );
        let item = self.staging.put_item(row_key, replaced, header, new)?;
        let outcome = match old {
            Some(_) => Outcome::Replaced(item),
            None => Outcome::Created(item),
        };
        Ok(Response::new(outcome, charge + search_charge))
    }

    fn remove(&mut self, old: &Item) -> Result<Response<Outcome>> {
        self.staging.check_room(0, Some(old))?;
        let held = unique::held_by(&mut self.staging, &self.logical, Some(old))?;
        unique::release_rounded(&mut self.staging, &self.logical, old, &held)?;
        unique::release(&mut self.staging, &self.logical, &held, &[]);
        self.staging.delete_item(old);
        let charge = cost::create_or_delete(
            old.body().len(),
            self.definition().policy.count_terms(old.body()),
            held.len(),
        );
        Ok(Response::new(Outcome::Deleted, charge))
    }

    /// Gives the item `id`, if there is one, its entry for the unique key that is being added.
    pub(crate) fn backfill_entry(&mut self, id: &str) -> Result<Option<Duplicate>> {
        match self.peek(id)? {
            Some(item) => unique::backfill(&mut self.staging, &self.logical, item),
            None => Ok(None),
        }
    }

    fn id_taken(&self, id: &str) -> Error {
        let key = &self.key;
        let message = format!("an item with id {id:?} already exists in partition {key}");
        Error::new(ErrorKind::Conflict, message)
    }
}

pub(super) fn not_found(key: &PartitionKey, id: &str) -> Error {
    let message = format!("there is no item with id {id:?} in partition {key}");
    Error::new(ErrorKind::NotFound, message)
}
