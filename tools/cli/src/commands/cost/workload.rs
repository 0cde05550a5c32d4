//! The operations that are to be priced, and how often each runs.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use lumbung::{PatchOperation, Query};

use crate::arguments::ParameterArgs;
use crate::input;

const RATE_MAX: f64 = 1e9;

/// An operation on one item.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum ItemOperation {
    Create,
    Read,
    Replace,
    Patch,
    Delete,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Workload")]
pub(super) struct WorkloadArgs {
    /// Calls a second of create, read, replace, patch or delete; repeat for more
    #[arg(long, value_name = "OPERATION=N", value_parser = operation_rate)]
    rate: Vec<(ItemOperation, f64)>,
    /// A query, which may begin with its calls a second, as in '20/s SELECT ...'; repeat for more
    #[arg(long, value_name = "[N/s] SQL", value_parser = rated_query)]
    query: Vec<(String, f64)>,
    #[command(flatten)]
    parameters: ParameterArgs,
    /// Fetch results in pages of this many, as SDKs do [default: all at once]
    #[arg(long, value_name = "N")]
    page_size: Option<NonZeroUsize>,
    /// The change that a patch or a replace makes: Cosmos DB's patch JSON, or a file of it
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = r#"[{"op":"set","path":"/changed","value":true}]"#)]
    change: String,
}

/// The flags, with their files read and their queries checked.
pub(super) struct Workload {
    rates: Vec<(ItemOperation, f64)>,
    /// Each with its calls a second.
    pub(super) queries: Vec<(Query, f64)>,
    pub(super) parameters: ParameterArgs,
    pub(super) page_size: Option<NonZeroUsize>,
    pub(super) change: Vec<PatchOperation>,
}

impl WorkloadArgs {
    pub(super) fn read(self) -> Result<Workload> {
        let queries = (1..).zip(self.query).map(|(number, (text, rate))| {
            let query = Query::prepare(&text).with_context(|| format!("query {number}"))?;
            Ok((query, rate))
        });
        Ok(Workload {
            rates: self.rate,
            queries: queries.collect::<Result<_>>()?,
            parameters: self.parameters,
            page_size: self.page_size,
            change: input::patch(&self.change)?,
        })
    }
}

impl Workload {
    /// Calls a second. Rates that were given for the same operation add up.
    pub(super) fn rate_of(&self, operation: ItemOperation) -> f64 {
        let rates = self.rates.iter().filter(|(rated, _)| *rated == operation);
        rates.fold(0.0, |sum, (_, rate)| sum + rate)
    }
}

fn rate(text: &str) -> Result<f64> {
    let rate = text.parse().unwrap_or(f64::NAN);
    ensure!(
        (0.0..=RATE_MAX).contains(&rate),
        "a rate is a number of calls a second, from 0 to {RATE_MAX}"
    );
    Ok(rate)
}

fn operation_rate(text: &str) -> Result<(ItemOperation, f64)> {
    let (name, number) = text.split_once('=').context("write it like read=400")?;
    let operation = ItemOperation::from_str(name, true)
        .map_err(|_| anyhow!("the operations are create, read, replace, patch and delete"))?;
    Ok((operation, rate(number.trim_end_matches("/s"))?))
}

fn rated_query(text: &str) -> Result<(String, f64)> {
    let words = text.trim_start().split_once(char::is_whitespace);
    match words.and_then(|(first, sql)| Some((first.strip_suffix("/s")?, sql))) {
        Some((number, sql)) => Ok((sql.into(), rate(number)?)),
        None => Ok((text.into(), 0.0)),
    }
}
