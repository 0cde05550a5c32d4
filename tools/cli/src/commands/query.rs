use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use lumbung::{Container, Query, QueryBuilder, QueryMetrics};

use crate::arguments::{ParameterArgs, ScopeArgs, WrongCall};
use crate::input;
use crate::output::{Output, note, note_charge};
use crate::progress::Progress;
use crate::store::ContainerArgs;

/// Run a query in Cosmos DB's SQL, and print its results as JSON Lines
#[derive(clap::Args)]
#[command(after_help = "\
With --delete or --patch the query must have the form SELECT * FROM c WHERE ...

Examples:
  lumbung query data shop/orders 'SELECT c.id FROM c WHERE c.kg > @kg' --param @kg=2 --explain
  lumbung query data shop/orders 'SELECT * FROM c WHERE c.kg = 0' --delete")]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    /// The query's text
    #[arg(required_unless_present = "file", allow_hyphen_values = true, value_parser = sql)]
    sql: Option<String>,
    /// Read the query's text from this file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "sql")]
    file: Option<PathBuf>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    parameters: ParameterArgs,
    /// Also tell which partitions and indexes were used, and how many items were read
    #[arg(long)]
    explain: bool,
    /// The most memory that the query may hold; sorts, groupings and DISTINCT spill to disk beyond it
    #[arg(long, value_name = "MIB", default_value_t = 128)]
    memory: usize,
    /// Fail if the query takes longer
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Delete the items that it selects, in place of printing them
    #[arg(long, conflicts_with_all = ["patch", "explain", "timeout"])]
    delete: bool,
    /// Patch the items that it selects: a JSON array of operations, or a file of it
    #[arg(long, value_name = "OPERATIONS", conflicts_with_all = ["explain", "timeout"])]
    patch: Option<String>,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let from_file = self.file.as_deref().map(input::read_text).transpose()?;
        let sql = from_file.as_ref().or(self.sql.as_ref());
        let query = Query::prepare(sql.context(WrongCall("give a query, or --file"))?)?;
        if self.delete || self.patch.is_some() {
            return self.write(&query);
        }
        let (container, mut progress) = (self.container.read()?, Progress::new());
        let mut rows = progress.retry(|| self.builder(&container, &query).run())?;
        while let Some(row) = progress.retry(|| rows.next().transpose())? {
            out.json_text(&row.to_json())?;
        }
        if self.explain {
            out.flush()?;
            explain(&rows.metrics());
        }
        out.charge(rows.charge())
    }

    fn builder(&self, container: &Container, query: &Query) -> QueryBuilder<'static> {
        let builder = (self.parameters.bind(container.query(query)))
            .scope(self.scope.scope())
            .memory_bytes(self.memory.saturating_mul(1 << 20));
        match self.timeout {
            Some(seconds) => builder.timeout(Duration::from_secs(seconds)),
            None => builder,
        }
    }

    fn write(&self, query: &Query) -> Result<()> {
        let patch = self.patch.as_deref().map(input::patch).transpose()?;
        let (job, result) = self.container.write(|container| {
            let builder = self.builder(container, query);
            let mut job = match patch {
                Some(operations) => builder.patch(operations)?,
                None => builder.delete()?,
            };
            let mut progress = Progress::new();
            progress.show("writing");
            let result = progress.retry(|| job.run());
            Ok((job, result))
        })?;
        let verb = if self.delete { "deleted" } else { "patched" };
        note(format_args!("{verb}: {}", job.written_items()));
        note_charge(job.charge());
        Ok(result.map(drop)?)
    }
}

/// A query may begin with a comment, which has the hyphens of a flag, but then has a second line.
fn sql(text: &str) -> Result<String, &'static str> {
    match text.starts_with('-') && !text.contains(['\n', '\r']) {
        true => Err("there is no such flag; see --help"),
        false => Ok(text.into()),
    }
}

fn explain(metrics: &QueryMetrics) {
    let list = |label: &str, names: &[String]| match names {
        [] => note(format_args!("{label}: none")),
        _ => note(format_args!("{label}: {}", names.join("; "))),
    };
    let partitions = metrics.physical_partitions.iter().map(u32::to_string);
    list("physical partition ids", &Vec::from_iter(partitions));
    list("indexes", &metrics.indexes);
    if !metrics.columns.is_empty() {
        list("columns", &metrics.columns);
    }
    if !metrics.unindexed_paths.is_empty() {
        list("not indexed", &metrics.unindexed_paths);
    }
    note(format_args!(
        "index entries read: {}",
        metrics.index_entries_read
    ));
    note(format_args!(
        "dead rows skipped: {}",
        metrics.dead_rows_skipped
    ));
    note(format_args!("items read: {}", metrics.items_read));
    note(format_args!("results: {}", metrics.rows_returned));
}
