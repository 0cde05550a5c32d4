//! Writes a stream of items into a container.
//!
//! One thread unpacks and splits the input while another writes it, in the input's order, so the
//! same file always gives the same result. The store's own threads flush and index meanwhile.

mod rejects;
mod summary;

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::{Context, Result, anyhow};
use lumbung::{Container, ErrorKind, Json, Operation, PartitionKey};
use lumbung_json::{Kind, Node};

use crate::input::edit::{self, IdSource};
use crate::input::{self, Entry, Items};
use crate::progress::Progress;
pub(crate) use rejects::Rejects;
pub(crate) use summary::Summary;

/// Items pass between the threads in chunks of about this size, and few chunks wait.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_WAITING_MAX: usize = 4;

/// `FILE [--array PATH]`.
#[derive(clap::Args)]
pub(crate) struct InputArgs {
    /// A JSON array, JSON Lines, concatenated objects or a REST response, gzipped or not; - is standard input
    pub(crate) file: PathBuf,
    /// Where the array of items is, if an object wraps it
    #[arg(long, value_name = "/PATH")]
    array: Option<String>,
    /// Take an object at a partition-key path for a missing value, as Cosmos DB's SDKs do
    #[arg(long)]
    object_as_missing: bool,
}

impl InputArgs {
    pub(crate) fn of(file: PathBuf) -> Self {
        Self {
            file,
            array: None,
            object_as_missing: false,
        }
    }
}

/// An input whose start has been read, so that a wrong file is refused before anything is made.
pub(crate) struct Load {
    name: String,
    object_as_missing: bool,
    first: Option<Entry>,
    items: Items,
    progress: Progress,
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
    pub(crate) fn open(args: &InputArgs) -> Result<Self> {
        let (name, progress) = (input::name(&args.file), Progress::new());
        let source = input::open(&args.file, &progress.bar)?;
        let mut items = Items::new(source, args.array.as_deref());
        let first = items.next().with_context(|| name.clone())?;
        Ok(Self {
            name,
            object_as_missing: args.object_as_missing,
            first,
            items,
            progress,
        })
    }

    /// Writes every item. `summary` is right even if that fails part of the way.
    pub(crate) fn run(
        self,
        container: &Container,
        upsert: bool,
        rejects: &mut Rejects,
        summary: &mut Summary,
    ) -> Result<()> {
        let Self {
            name,
            object_as_missing,
            first,
            items,
            mut progress,
        } = self;
        if first.is_none() {
            progress.note(format_args!("{name} holds no items"));
        }
        let key_names = container.definition().partition_key_names()?;
        let (sender, chunks) = sync_channel(CHUNKS_WAITING_MAX);
        // Not scoped: after a failed write, nothing should wait for a pipe to give more.
        let reader = std::thread::spawn(move || read(first, items, &sender));
        progress.show("starting");
        for chunk in chunks {
            let operation = |prepared| {
                Prepared::operation(
                    prepared,
                    upsert,
                    object_as_missing.then_some(&key_names[..]),
                )
            };
            let valid = chunk
                .iter()
                .filter(|prepared| prepared.entry.syntax_error.is_none());
            let mut results = container.execute_many(valid.map(operation));
            for prepared in &chunk {
                let entry = &prepared.entry;
                let stated_key = || key_with_object(prepared.json(), &key_names);
                let reason = match &entry.syntax_error {
                    Some(reason) => reason.clone(),
                    None => match progress
                        .retry_after(results.next().context("an item has no result")?, || {
                            container.execute(operation(prepared))
                        }) {
                        Ok(outcome) => {
                            summary.add_written(&outcome, prepared.id_source, &key_names);
                            continue;
                        }
                        Err(error) if is_about_the_item(&error) => {
                            summary.add_refusal(&error);
                            let may_help =
                                !object_as_missing && error.kind() == ErrorKind::InvalidInput;
                            match may_help.then(stated_key).flatten() {
                                Some(key) => format!(
                                    "{error}; --object-as-missing would put it in partition {key}"
                                ),
                                None => error.to_string(),
                            }
                        }
                        Err(error) => {
                            return Err(error).context(format!("stopped at item {}", entry.number));
                        }
                    },
                };
                summary.rejected += 1;
                progress.note(format_args!(
                    "rejected item {} at {}: {reason}",
                    entry.number, entry.position
                ));
                rejects.keep(&entry.text)?;
            }
            progress
                .bar
                .set_message(format!("{} written", summary.written));
        }
        let read = reader
            .join()
            .map_err(|_| anyhow!("the reading thread failed"))?;
        read.context(name)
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
pub(crate) fn is_about_the_item(error: &lumbung::Error) -> bool {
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
