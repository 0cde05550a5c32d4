//! What a valid signature allows.

use lumbung::{Container, Store};

use super::account::Signer;
use crate::error::{Code, Result};
use crate::filter::Filter;
use crate::layout::container;
use crate::model::Key;
use crate::request::{Action, Condition, Verb};

pub(crate) struct Grant {
    pub(crate) account_name: String,
    signer: Signer,
    /// What a shared access signature passes on of its signer's rights.
    delegation: Option<Delegation>,
}

pub(super) struct Delegation {
    /// A letter for each.
    pub(super) permissions: String,
    pub(super) scope: Scope,
}

pub(super) enum Scope {
    /// A letter for each type: `s` for the service, `c` for tables and `o` for entities.
    Account { resource_types: String },
    /// Those entities of one table whose keys pass a filter.
    Table {
        lowercase_name: String,
        keys: Filter,
    },
}

impl Grant {
    pub(super) fn new(
        account_name: String,
        signer: Signer,
        delegation: Option<Delegation>,
    ) -> Self {
        Self {
            account_name,
            signer,
            delegation,
        }
    }

    /// Fails unless it allows this kind of action on its table. Each operation of a batch must be
    /// admitted too.
    pub(crate) fn admit(&self, action: &Action) -> Result<()> {
        if self.signer == Signer::ReadOnlyKey && !action.only_reads() {
            return Err(Code::AuthorizationPermissionMismatch.because("the key is read-only"));
        }
        (self.delegation.as_ref()).map_or(Ok(()), |delegation| delegation.admit(action))
    }

    /// Fails unless it covers the entity with this key.
    pub(crate) fn admit_key(&self, key: &Key) -> Result<()> {
        match self.table_scope() {
            Some((_, keys)) if !keys.matches(&|name| key.get(name)) => {
                let message = format!("the shared access signature does not cover the keys {key}");
                Err(Code::AuthorizationFailure.because(message))
            }
            _ => Ok(()),
        }
    }

    /// Narrows a query to the entities that it covers.
    pub(crate) fn confine(&self, filter: Filter) -> Filter {
        match self.table_scope() {
            Some((_, keys)) => filter.and(keys.clone()),
            None => filter,
        }
    }

    /// The container of the table that an admitted action names.
    pub(crate) fn open_table(&self, store: &Store, name: &str) -> Result<Container> {
        // Clients sign a table's name in lower case, though here its case counts.
        if let Some((signed, _)) = self.table_scope()
            && container::names(store, |other| is_named(other, signed))?.len() > 1
        {
            return Err(Code::AuthorizationFailure.because(format_args!(
                "several tables are named {name:?} but for case, and a shared access signature cannot tell them apart"
            )));
        }
        container::find(store, name)
    }

    fn table_scope(&self) -> Option<(&str, &Filter)> {
        match &self.delegation.as_ref()?.scope {
            Scope::Table {
                lowercase_name,
                keys,
            } => Some((lowercase_name, keys)),
            Scope::Account { .. } => None,
        }
    }
}

impl Delegation {
    fn admit(&self, action: &Action) -> Result<()> {
        let (resource_types, table) = match action {
            // The service's documentation has had either.
            Action::ListTables | Action::ReadTable(_) => ("sc", None),
            Action::CreateTable | Action::DeleteTable(_) => ("c", None),
            Action::Query(table) | Action::Read(table, _) | Action::Write(table, _) => {
                ("o", Some(table))
            }
            Action::Batch => ("o", None),
        };
        match &self.scope {
            Scope::Account {
                resource_types: held,
            } if !has_any(held, resource_types) => {
                let message = "the shared access signature does not cover this type of resource";
                return Err(Code::AuthorizationResourceTypeMismatch.because(message));
            }
            Scope::Table { lowercase_name, .. }
                if resource_types != "o"
                    || table.is_some_and(|name| !is_named(name, lowercase_name)) =>
            {
                let message = "the shared access signature covers only the entities of its table";
                return Err(Code::AuthorizationFailure.because(message));
            }
            _ => {}
        }
        match permissions_for(action)
            .iter()
            .find(|any| !has_any(&self.permissions, any))
        {
            None => Ok(()),
            Some(lacking) => Err(Code::AuthorizationPermissionMismatch.because(format_args!(
                "the shared access signature needs one of these permissions: {lacking}"
            ))),
        }
    }
}

/// The action needs a letter of each.
fn permissions_for(action: &Action) -> &'static [&'static str] {
    match action {
        Action::ListTables | Action::ReadTable(_) => &["l"],
        Action::CreateTable => &["cw"],
        Action::DeleteTable(_) => &["d"],
        Action::Query(_) | Action::Read(..) => &["r"],
        Action::Write(_, write) => match (write.verb, write.condition) {
            (Verb::Insert, _) => &["a"],
            (Verb::Delete, _) => &["d"],
            (Verb::Replace | Verb::Merge, Condition::None) => &["a", "u"],
            (Verb::Replace | Verb::Merge, _) => &["u"],
        },
        Action::Batch => &["aud"],
    }
}

fn has_any(held: &str, letters: &str) -> bool {
    held.contains(|letter| letters.contains(letter))
}

fn is_named(table: &str, lowercase_name: &str) -> bool {
    table.to_lowercase() == lowercase_name
}
