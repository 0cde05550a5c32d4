//! The public calls that store scripts and run them.

use lumbung_index::PartitionKey;

use crate::charge::Response;
use crate::container::Container;
use crate::error::Result;
use crate::item::ToJson;
use crate::script::registry::{self, Replacing};
use crate::script::{Script, ScriptKind, StoredScript, Timer};
use crate::txn::{self, Operation, Pending, ScriptOutput, Terms, Triggered, Triggers};

/// Scripts.
impl Container {
    /// Stores a script. Fails if it does not compile, or another of its kind has its id.
    pub fn create_script(&self, script: Script) -> Result<StoredScript> {
        registry::put(&self.state, &script, Replacing::Nothing)
    }

    /// Stores a script, in the place of any of its kind with its id.
    pub fn upsert_script(&self, script: Script) -> Result<StoredScript> {
        registry::put(&self.state, &script, Replacing::Namesake)
    }

    /// Replaces the script `id` of the same kind. If the ids differ, that renames it.
    pub fn replace_script(&self, id: &str, script: Script) -> Result<StoredScript> {
        self.replace_script_if(id, script, "*")
    }

    /// The same, if the script `id` has the etag `if_match`. The check and the change are atomic.
    pub fn replace_script_if(
        &self,
        id: &str,
        script: Script,
        if_match: &str,
    ) -> Result<StoredScript> {
        registry::put(&self.state, &script, Replacing::Script { id, if_match })
    }

    /// Deletes a script, which must exist.
    pub fn drop_script(&self, kind: ScriptKind, id: &str) -> Result<()> {
        self.drop_script_if(kind, id, "*")
    }

    /// The same, if the script has the etag `if_match`. The check and the change are atomic.
    pub fn drop_script_if(&self, kind: ScriptKind, id: &str, if_match: &str) -> Result<()> {
        registry::remove(&self.state, kind, id, if_match)
    }

    /// The script of this kind and id.
    pub fn script(&self, kind: ScriptKind, id: &str) -> Result<StoredScript> {
        registry::get(&self.state, kind, id)
    }

    /// Every script of a kind, oldest first.
    pub fn scripts(&self, kind: ScriptKind) -> Result<Vec<StoredScript>> {
        registry::list(&self.state, kind)
    }

    /// A handle whose procedures and triggers make [strict](crate::QueryBuilder::strict) queries.
    pub fn strict_scripts(mut self, strict: bool) -> Self {
        self.has_strict_scripts = strict;
        self
    }

    /// Runs a stored procedure as one transaction on the logical partition `key`. `arguments` is a
    /// JSON array; any other value is the only argument.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let barns = store.create_database("mill")?.create_container(ContainerDefinition::new("barns", ["/farm"]))?;
    /// let source = "function (a, b) { getContext().getResponse().setBody(a + b); }";
    /// barns.create_script(Script::procedure("add", source))?;
    /// assert_eq!(barns.run_procedure("hill", "add", &[2, 3])?.parse::<u32>()?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_procedure<'a>(
        &self,
        key: impl Into<PartitionKey>,
        id: &str,
        arguments: impl ToJson<'a>,
    ) -> Result<Response<ScriptOutput>> {
        let (terms, arguments) = (self.script_terms(), arguments.to_json());
        txn::run_procedure(&self.state, terms, &key.into(), id, &arguments).wait(&self.state)
    }

    /// Like [`Container::run_procedure`], but never waits. The script takes its place among the
    /// writes of its partition key in this call, and runs on one of the store's threads.
    pub fn submit_procedure<'a>(
        &self,
        key: impl Into<PartitionKey>,
        id: &str,
        arguments: impl ToJson<'a>,
    ) -> Pending<ScriptOutput> {
        let (terms, arguments) = (self.script_terms(), arguments.to_json());
        txn::submit_procedure(&self.state, terms, key.into(), id, arguments)
    }

    /// Runs a create, upsert, replace or delete, and its triggers, as one transaction.
    ///
    /// If the operation has a [key](Operation::key), its item need be valid only once the
    /// pre-triggers have run.
    pub fn execute_with_triggers(
        &self,
        operation: Operation<'_>,
        triggers: &Triggers,
    ) -> Result<Response<Triggered>> {
        txn::execute_with_triggers(&self.state, self.script_terms(), &operation, triggers)
            .wait(&self.state)
    }

    /// Like [`Container::execute_with_triggers`], but never waits, as [`Container::submit_procedure`] does not.
    pub fn submit_with_triggers(
        &self,
        operation: Operation<'_>,
        triggers: &Triggers,
    ) -> Pending<Triggered> {
        txn::submit_with_triggers(&self.state, self.script_terms(), operation, triggers)
    }

    fn script_terms(&self) -> Terms {
        Terms {
            timer: Timer::new(&self.state),
            has_strict_queries: self.has_strict_scripts,
        }
    }
}
