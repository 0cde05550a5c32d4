//! Runs a stored procedure, or a write with its triggers, as one transaction.

use std::borrow::Cow;

use lumbung_index::PartitionKey;
use lumbung_script::{run_post_trigger, run_pre_trigger};

use super::attempt::{Attempt, blocking};
use super::checked::{Checked, exact_key};
use super::commit::Committed;
use super::operation::{Operation, Outcome, Verb};
use super::pending::Pending;
use super::run::try_transact;
use super::script_host::{Terms, TransactionHost};
use super::submit::submit_script;
use crate::catalog::{ContainerRef, ContainerState};
use crate::error::{Error, ErrorKind, Result};
use crate::script::{Script, ScriptKind, TriggerOperation, TriggerType, registry};

/// What a stored procedure, or the triggers of a write, left for the caller.
#[derive(Clone, Debug)]
pub struct ScriptOutput {
    body: Option<String>,
    log: String,
}

impl ScriptOutput {
    /// The JSON of the response's body, if a script set one.
    pub fn body(&self) -> Option<String> {
        self.body.clone()
    }

    /// The body as a value of any type. No body counts as `null`.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.body.as_deref().unwrap_or("null"))
            .map_err(|cause| Error::type_mismatch(None, cause))
    }

    /// What was given to `console.log`, up to 8 KiB for each script.
    pub fn log(&self) -> &str {
        &self.log
    }
}

/// The ids of the triggers that one write names. They run in this order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Triggers {
    /// Before the write. Each sees the item as the one before left it.
    pub pre: Vec<String>,
    /// After the write.
    pub post: Vec<String>,
}

impl Triggers {
    /// Whether it names none.
    pub fn is_empty(&self) -> bool {
        self.pre.is_empty() && self.post.is_empty()
    }
}

/// What a write with triggers did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Triggered {
    /// What the write itself did.
    pub outcome: Outcome,
    /// It has a body only if a post-trigger changed the response.
    pub output: ScriptOutput,
}

pub(crate) fn run_procedure(
    container: &ContainerState,
    terms: Terms,
    key: &PartitionKey,
    id: &str,
    arguments: &Result<Cow<'_, [u8]>>,
) -> Committed<ScriptOutput> {
    blocking(&container.services, |attempt| {
        try_procedure(attempt, container, &terms, key, id, arguments)
    })
}

pub(crate) fn submit_procedure(
    container: &ContainerRef,
    terms: Terms,
    key: PartitionKey,
    id: &str,
    arguments: Result<Cow<'_, [u8]>>,
) -> Pending<ScriptOutput> {
    let (state, id) = (container.share(), id.to_owned());
    let arguments = arguments.map(|json| Cow::<[u8]>::Owned(json.into_owned()));
    let bytes = arguments.iter().map(|json| json.len()).sum();
    submit_script(&container.store, bytes, move |attempt| {
        try_procedure(attempt, &state, &terms, &key, &id, &arguments)
    })
}

fn try_procedure(
    attempt: &mut Attempt,
    container: &ContainerState,
    terms: &Terms,
    key: &PartitionKey,
    id: &str,
    arguments: &Result<Cow<'_, [u8]>>,
) -> Committed<ScriptOutput> {
    let mut run = || {
        let script = registry::get(container, ScriptKind::Procedure, id)?.script;
        let arguments = utf8(arguments.as_ref().map_err(Error::clone)?)?;
        Ok(try_transact(attempt, container, key, |transaction| {
            let mut host = TransactionHost::new(transaction, terms);
            let lumbung_script::Output { body, log, .. } = host.run(&script, |host, source| {
                lumbung_script::run_procedure(host, source, arguments)
            })?;
            Ok(ScriptOutput { body, log })
        }))
    };
    run().unwrap_or_else(Committed::refused)
}

pub(crate) fn execute_with_triggers(
    container: &ContainerState,
    terms: Terms,
    operation: &Operation<'_>,
    triggers: &Triggers,
) -> Committed<Triggered> {
    blocking(&container.services, |attempt| {
        try_triggered(attempt, container, &terms, operation, triggers)
            .unwrap_or_else(Committed::refused)
    })
}

pub(crate) fn submit_with_triggers(
    container: &ContainerRef,
    terms: Terms,
    operation: Operation<'_>,
    triggers: &Triggers,
) -> Pending<Triggered> {
    let state = container.share();
    let (operation, triggers) = (operation.into_owned(), triggers.clone());
    submit_script(&container.store, operation.len_bytes(), move |attempt| {
        try_triggered(attempt, &state, &terms, &operation, &triggers)
            .unwrap_or_else(Committed::refused)
    })
}

fn try_triggered(
    attempt: &mut Attempt,
    container: &ContainerState,
    terms: &Terms,
    operation: &Operation<'_>,
    triggers: &Triggers,
) -> Result<Committed<Triggered>> {
    use lumbung_script::Operation as Seen;
    let (wanted, seen) = match operation.verb {
        Verb::Create => (TriggerOperation::Create, Seen::Create),
        Verb::Upsert => (TriggerOperation::Upsert, Seen::Upsert),
        Verb::Replace => (TriggerOperation::Replace, Seen::Replace),
        Verb::Delete => (TriggerOperation::Delete, Seen::Delete),
        Verb::Read | Verb::Patch(_) => {
            return Err(Error::invalid(
                "only a create, upsert, replace or delete can name triggers",
            ));
        }
    };
    let pre = load_triggers(container, &triggers.pre, TriggerType::Pre, wanted)?;
    let post = load_triggers(container, &triggers.post, TriggerType::Post, wanted)?;
    let key = match &operation.key {
        // The item need not be valid before the pre-triggers have run.
        Some(key) => exact_key(
            std::slice::from_ref(operation),
            &container.keyspace.definition(),
            key,
        ),
        None => Checked::new(operation, &container.keyspace.definition(), None)?
            .key()?
            .clone(),
    };
    let sent = operation.item_json()?.map(utf8).transpose()?;

    Ok(try_transact(attempt, container, &key, |transaction| {
        let mut host = TransactionHost::new(transaction, terms);
        let (mut request, mut log) = (sent.map(String::from), String::new());
        for script in &pre {
            let shown = host.item_for_trigger(operation, request.as_deref())?;
            let output = host.run(script, |host, source| {
                run_pre_trigger(host, source, seen, shown.as_deref())
            })?;
            // A delete has no item to change.
            request = request.map(|old| output.body.unwrap_or(old));
            log += &output.log;
        }
        let outcome = host.execute(operation.with_item_json(request.as_deref()))?;
        let (stored, mut response) = (outcome.item().map(ToString::to_string), None);
        for script in &post {
            let output = host.run(script, |host, source| {
                let response = response.as_ref().or(stored.as_ref()).map(String::as_str);
                run_post_trigger(host, source, seen, request.as_deref(), response)
            })?;
            response = output.body.or(response);
            log += &output.log;
        }
        Ok(Triggered {
            outcome: host.last_version(outcome)?,
            output: ScriptOutput {
                body: response,
                log,
            },
        })
    }))
}

fn load_triggers(
    container: &ContainerState,
    ids: &[String],
    when: TriggerType,
    wanted: TriggerOperation,
) -> Result<Vec<Script>> {
    let load = |(index, id): (usize, &String)| {
        // A missing trigger is a 400, since the caller would take a 404 to mean the item.
        let stored =
            registry::get(container, ScriptKind::Trigger, id).map_err(|error| {
                match error.kind() {
                    ErrorKind::NotFound => error.with_kind(ErrorKind::InvalidInput),
                    _ => error,
                }
            })?;
        let script = stored.script;
        if ids.iter().take(index).any(|earlier| earlier == id) {
            return Err(Error::invalid(format!("{script} is named twice")));
        }
        match script.fires() {
            Some((own, operation))
                if own != when || ![wanted, TriggerOperation::All].contains(&operation) =>
            {
                Err(Error::invalid(format!(
                    "{script} is a {own}-trigger for {operation}, and cannot be a {when}-trigger for {wanted}"
                )))
            }
            _ => Ok(script),
        }
    };
    ids.iter().enumerate().map(load).collect()
}

fn utf8(json: &[u8]) -> Result<&str> {
    str::from_utf8(json).map_err(|cause| Error::invalid(format!("the JSON is not UTF-8: {cause}")))
}
