//! Loads a file of items, and shows on standard error how that goes.

mod rejects;
mod summary;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use lumbung::Container;
pub(crate) use lumbung_load::Summary;
use lumbung_load::{Entry, Settings, Watcher};

use crate::input;
use crate::progress::Progress;
pub(crate) use rejects::Rejects;
pub(crate) use summary::{note_summary, note_surprises};

/// Beyond so many, items whose id is taken would only bury the other rejections.
const TAKEN_IDS_SHOWN_MAX: u64 = 10;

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

/// A [`lumbung_load::Load`] with its line of progress.
pub(crate) struct Load {
    name: String,
    load: lumbung_load::Load,
    progress: Progress,
}

struct Terminal<'a> {
    progress: Progress,
    rejects: &'a mut Rejects,
}

impl Load {
    pub(crate) fn open(args: &InputArgs) -> Result<Self> {
        let (name, progress) = (input::name(&args.file), Progress::new());
        let settings = Settings {
            name: name.clone(),
            array: args.array.clone(),
            object_as_missing: args.object_as_missing,
        };
        let load = lumbung_load::Load::open(input::open(&args.file, &progress.bar)?, settings)?;
        Ok(Self {
            name,
            load,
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
            load,
            progress,
        } = self;
        if load.is_empty() {
            progress.note(format_args!("{name} holds no items"));
        }
        progress.show("starting");
        load.run(
            container,
            upsert,
            &mut Terminal { progress, rejects },
            summary,
        )
    }
}

impl Watcher for Terminal<'_> {
    fn advance(&mut self, summary: &Summary) -> Result<()> {
        (self.progress.bar).set_message(format!("{} written", summary.written));
        Ok(())
    }

    fn wait(&mut self, time: Duration, _: &Summary) -> Result<()> {
        self.progress.wait(time);
        Ok(())
    }

    fn reject(&mut self, entry: &Entry, reason: &str) -> Result<()> {
        self.progress.note(format_args!(
            "rejected item {} at {}: {reason}",
            entry.number, entry.position
        ));
        self.rejects.keep(&entry.text)
    }

    fn reject_taken_id(&mut self, entry: &Entry, reason: &str, summary: &Summary) -> Result<()> {
        if summary.taken_ids <= TAKEN_IDS_SHOWN_MAX {
            return self.reject(entry, reason);
        }
        if summary.taken_ids == TAKEN_IDS_SHOWN_MAX + 1 {
            self.progress.note(format_args!(
                "further items whose id is taken are only counted"
            ));
        }
        self.rejects.keep(&entry.text)
    }
}
