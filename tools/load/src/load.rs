//! Writes a stream of items into a container.
//!
//! One thread unpacks and splits the input while another writes it, in the input's order, so the
//! same file always gives the same result. The store's own threads flush and index meanwhile.

use std::io::Read;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lumbung::{Container, ErrorKind, Json, Operation, PartitionKey};
use lumbung_json::{Kind, Node};

use crate::edit::{self, IdSource};
use crate::input::{Entry, Items};
use crate::summary::{self, Summary, is_taken_id};

/// Items pass between the threads in chunks of about this size, and few chunks wait.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_WAITING_MAX: usize = 4;

/// How an input is to be read.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What messages call it.
    pub name: String,
    /// The JSON Pointer of the array of items, if an object wraps it.
    pub array: Option<String>,
    /// Whether an object at a partition-key path counts as a missing value.
    pub object_as_missing: bool,
}

/// Hears how a load goes. An error from it ends the load.
pub trait Watcher {
    /// Called before each few hundred kilobytes of items.
    fn advance(&mut self, summary: &Summary) -> Result<()>;
    /// The store is throttling, so this must wait for `time`.
    fn wait(&mut self, time: Duration, summary: &Summary) -> Result<()>;
    /// An item was not written, and the load goes on with the next.
    fn reject(&mut self, entry: &Entry, reason: &str) -> Result<()>;

    /// The same for an item whose id is taken, as all are if a file is loaded twice. `summary` counts it already.
    fn reject_taken_id(&mut self, entry: &Entry, reason: &str, _summary: &Summary) -> Result<()> {
        self.reject(entry, reason)
    }
}

/// An input whose start has been read, so that a wrong file is refused before anything is made.
pub struct Load {
    settings: Settings,
    first: Option<Entry>,
    items: Items,
}

struct Prepared {
    entry: Entry,
    /// What to write, if that is not the entry's own text.
    edited: Option<Vec<u8>>,
    id_source: Option<IdSource>,
}

impl Prepared {
    fn new(entry: Entry) -> Self {
        let valid = entry.syntax_error.is_none().then_some(&entry.text[..]);
        let (named, id_source) = valid.and_then(edit::with_text_id).unzip();
        let edited = edit::shrunk(named.as_ref().unwrap_or(&entry.text)).or(named);
        Self {
            entry,
            edited,
            id_source,
        }
    }

    fn json(&self) -> &[u8] {
        self.edited.as_ref().unwrap_or(&self.entry.text)
    }

    /// With `key_names`, an object at one of those paths counts as missing.
    fn operation(&self, upsert: bool, key_names: Option<&[Vec<String>]>) -> Operation<'_> {
        let operation = match upsert {
            true => Operation::upsert(Json(self.json())),
            false => Operation::create(Json(self.json())),
        };
        match key_names.and_then(|names| key_with_object(self.json(), names)) {
            Some(key) => operation.key(key),
            None => operation,
        }
    }
}

impl Load {
    /// `text` is UTF-8, as [`decode`](crate::decode) gives it.
    pub fn open(text: Box<dyn Read + Send>, settings: Settings) -> Result<Self> {
        let mut items = Items::new(text, settings.array.as_deref());
        let first = items.next().with_context(|| settings.name.clone())?;
        Ok(Self {
            settings,
            first,
            items,
        })
    }

    /// Whether the input holds no items.
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Writes every item. `summary` is right even if that fails part of the way.
    pub fn run(
        self,
        container: &Container,
        upsert: bool,
        watcher: &mut impl Watcher,
        summary: &mut Summary,
    ) -> Result<()> {
        let Self {
            settings,
            first,
            items,
        } = self;
        let key_names = container.definition().partition_key_names()?;
        let names_if_lenient = settings.object_as_missing.then_some(&key_names[..]);
        let (sender, chunks) = sync_channel(CHUNKS_WAITING_MAX);
        // Not scoped: after a failed write, nothing should wait for a pipe to give more.
        let reader = std::thread::spawn(move || read(first, items, &sender));
        for chunk in chunks {
            watcher.advance(summary)?;
            let operation = |prepared| Prepared::operation(prepared, upsert, names_if_lenient);
            let valid = (chunk.iter()).filter(|prepared| prepared.entry.syntax_error.is_none());
            let mut results = container.execute_many(valid.map(operation));
            for prepared in &chunk {
                let entry = &prepared.entry;
                if let Some(reason) = &entry.syntax_error {
                    summary.rejected += 1;
                    watcher.reject(entry, reason)?;
                    continue;
                }
                let mut result = results.next().context("an item has no result")?;
                while let Some(time) = result.as_ref().err().and_then(lumbung::Error::retry_after) {
                    watcher.wait(time, summary)?;
                    result = container.execute(operation(prepared));
                }
                let error = match result {
                    Ok(outcome) => {
                        summary.add_written(&outcome, prepared.id_source, &key_names);
                        continue;
                    }
                    Err(error) if is_about_the_item(&error) => error,
                    Err(error) => {
                        return Err(error).context(format!("stopped at item {}", entry.number));
                    }
                };
                summary.add_refusal(&error);
                if is_taken_id(&error) {
                    watcher.reject_taken_id(entry, &error.to_string(), summary)?;
                    continue;
                }
                let may_help =
                    !settings.object_as_missing && error.kind() == ErrorKind::InvalidInput;
                let stated_key = may_help.then(|| key_with_object(prepared.json(), &key_names));
                let advice = (stated_key.flatten())
                    .map(|key| format!("; --object-as-missing would put it in partition {key}"));
                watcher.reject(entry, &format!("{error}{}", advice.unwrap_or_default()))?;
            }
        }
        let read = reader
            .join()
            .map_err(|_| anyhow!("the reading thread failed"))?;
        read.context(settings.name)
    }
}

/// The partition key of an item that has an object at one of its paths, with that level missing.
fn key_with_object(item: &[u8], key_names: &[Vec<String>]) -> Option<PartitionKey> {
    let values = key_names
        .iter()
        .map(|names| summary::value_at(Node::new(item), names));
    let is_object = |value: &Node<'_>| value.kind() == Kind::Object;
    values.clone().flatten().find(is_object)?;
    let levels = values.map(|value| match value.filter(|value| !is_object(value)) {
        Some(value) => str::from_utf8(value.text().ok()?).ok(),
        None => Some("{}"),
    });
    let levels = levels.collect::<Option<Vec<_>>>()?.join(",");
    PartitionKey::from_json(&format!("[{levels}]")).ok()
}

/// Whether the error refuses this item alone, so that a load may go on with the next.
pub fn is_about_the_item(error: &lumbung::Error) -> bool {
    use ErrorKind::{Conflict, InvalidInput, PartitionFull, TooLarge, WrongPartitionKey};
    matches!(
        error.kind(),
        Conflict | InvalidInput | PartitionFull | TooLarge | WrongPartitionKey
    )
}

fn read(first: Option<Entry>, mut items: Items, sender: &SyncSender<Vec<Prepared>>) -> Result<()> {
    let (mut next, mut chunk, mut bytes) = (Ok(first), Vec::new(), 0);
    while let Ok(Some(entry)) = next {
        bytes += entry.text.len() + size_of::<Prepared>();
        chunk.push(Prepared::new(entry));
        if bytes >= CHUNK_BYTES {
            sender.send(std::mem::take(&mut chunk))?;
            bytes = 0;
        }
        next = items.next();
    }
    sender.send(chunk)?;
    next.map(drop)
}
