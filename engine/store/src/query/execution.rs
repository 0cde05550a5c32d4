//! One execution of a query on one snapshot: its set-up, its admission and its payments.

use std::collections::BTreeSet;

use lumbung_sql::{
    Analysis, Context, Continuation, Evaluator, Leftover, PageEnd, PageLimits, Pipeline, Progress,
    Udfs, digest,
};

use super::metrics::QueryMetrics;
use super::options::{Limits, QueryOptions};
use super::plan::{Plan, check_order_is_indexed};
use super::prepared::{Query, unix_nanos};
use super::saved_pages::PageSaver;
use super::scan::ContainerScan;
use super::token::Token;
use super::udfs;
use super::view::Target;
use crate::catalog::Snapshot;
use crate::charge::Charge;
use crate::error::{Error, Result};
use crate::item::Item;
use crate::read::Scope;

pub(super) struct Execution<'a> {
    query: Query,
    options: QueryOptions,
    limits: Limits,
    /// For a page: tells its query, parameters and partition key from others.
    query_digest: Option<u64>,
    /// For a page whose leftover can be saved.
    saver: Option<PageSaver>,
    scan: ContainerScan<'a>,
    pipeline: Pipeline<Item>,
    /// In a transaction, which pays for its queries when it ends.
    transaction_charge: Option<&'a mut Charge>,
    paid: Charge,
    /// How often it has been advanced.
    strides: u64,
}

impl<'a> Execution<'a> {
    pub(super) fn start(
        target: Target<'a>,
        query: Query,
        options: QueryOptions,
        page: Option<PageLimits>,
        token: Option<&str>,
    ) -> Result<Self> {
        let (view, transaction_charge) = target.into_view(&options.scope)?;
        let limits = Limits::new(&options, &view.container);
        let prepare = |evaluator: &mut Evaluator<'_>| {
            let analysis = Analysis::of(evaluator)?;
            if options.strict {
                check_order_is_indexed(&analysis.order_by, &view.snapshot.definition().policy)?;
            }
            let query_digest = page.map(|_| query_digest(evaluator, &options.scope));
            let continuation = match token {
                Some(token) => {
                    let token = Token::decode(token, &view.container)?;
                    token.check_query(
                        &query.0,
                        query_digest.filter(|_| options.checks_token_query),
                    )?;
                    Some(token.into_continuation(&view, evaluator)?)
                }
                None => options.start_after.clone().map(|after| Continuation {
                    after,
                    progress: Progress {
                        window: analysis.window,
                        ..Progress::default()
                    },
                }),
            };
            let (pipeline, request) = Pipeline::new(evaluator, page, continuation)?;
            Ok((analysis, query_digest, pipeline, request))
        };
        let (analysis, query_digest, pipeline, request) =
            with_evaluator(&query, &options, &view.snapshot, &limits, None, 0, prepare)?;
        let (plan, access_path) = Plan::choose(view, &analysis, &request);
        let mut execution = Self {
            scan: ContainerScan::new(plan, access_path, request),
            query,
            options,
            limits,
            query_digest,
            saver: None,
            pipeline,
            transaction_charge,
            paid: Charge::ZERO,
            strides: 0,
        };
        execution.admit()?;
        if let Some((limits, query_digest)) = page.zip(query_digest)
            && execution.query.0.is_deterministic()
        {
            let Self {
                pipeline,
                scan,
                options,
                ..
            } = &mut execution;
            let query_digest = digest(&(query_digest, options.strict)) as u64;
            execution.saver = PageSaver::start(query_digest, limits, token, pipeline, scan)?;
        }
        Ok(execution)
    }

    /// How large a page's leftover may be, if it is to take one.
    pub(super) fn leftover_bytes_max(&self) -> Option<usize> {
        self.saver
            .as_ref()?
            .leftover_bytes_max(&self.scan.plan.view)
    }

    /// Fails if a physical partition that the query may visit is over its throughput.
    pub(super) fn admit(&self) -> Result<()> {
        if self.transaction_charge.is_some() {
            return Ok(());
        }
        let Plan { view, ranges, .. } = &self.scan.plan;
        let partitions = ranges
            .iter()
            .flat_map(|range| view.snapshot.trees_in(range));
        view.container.admit(&view.snapshot, partitions)
    }

    /// Lets `pull` take results from the pipeline, and then pays for that, whether it failed or not.
    ///
    /// Each call has an evaluator of its own, since a script engine cannot move between threads.
    pub(super) fn advance<T>(
        &mut self,
        pull: impl FnOnce(&mut Pipeline<Item>, &mut ContainerScan<'a>, &mut Evaluator<'_>) -> Result<T>,
    ) -> Result<T> {
        self.strides += 1;
        let Self {
            query,
            options,
            limits,
            scan,
            pipeline,
            strides,
            ..
        } = self;
        let udfs = udfs::of_query(&scan.plan.view.container, query, &limits.interrupt)?;
        let (snapshot, udfs) = (scan.plan.view.snapshot.clone(), udfs.as_deref());
        let result = with_evaluator(
            query,
            options,
            &snapshot,
            limits,
            udfs,
            *strides,
            |evaluator| pull(pipeline, scan, evaluator),
        );
        self.pay();
        result.map_err(|error| error.charged(self.paid))
    }

    /// Books what is unpaid, in equal parts on the physical partitions visited.
    fn pay(&mut self) {
        let total = self.charge();
        let unpaid = total.hundredths.saturating_sub(self.paid.hundredths);
        self.paid = total;
        if let Some(charge) = &mut self.transaction_charge {
            return **charge += Charge::hundredths(unpaid);
        }
        let (view, partitions) = (&self.scan.plan.view, &self.scan.stats.partitions);
        if partitions.is_empty() {
            let key = &view.scope.range.start;
            (view.container).pay_at(&view.snapshot, key, Charge::hundredths(unpaid));
        }
        for (part, partition) in (0..).zip(partitions) {
            let share = Charge::hundredths((unpaid + part) / partitions.len() as u64);
            view.container.pay(&view.snapshot, *partition, share);
        }
    }

    /// The continuation token of a page that has this end. The page's leftover is saved under it.
    pub(super) fn end_page(
        &self,
        end: &PageEnd,
        leftover: Option<Leftover<Item>>,
    ) -> Result<String> {
        let query_digest =
            (self.query_digest).ok_or_else(|| Error::internal("a stream was paged"))?;
        let container = &self.scan.plan.view.container;
        let token = Token::encode(end, query_digest, self.options.token_bytes_max, container)?;
        if let Some(saver) = &self.saver {
            saver.save(&token, end, leftover, &self.scan);
        }
        Ok(token)
    }

    pub(super) fn charge(&self) -> Charge {
        self.scan.stats.charge()
    }

    pub(super) fn metrics(&self, rows_returned: u64) -> QueryMetrics {
        let (stats, names) = (&self.scan.stats, &self.scan.plan.indexes.names);
        QueryMetrics {
            physical_partitions: stats.partitions.iter().map(|id| id.0).collect(),
            items_read: stats.items_read,
            index_entries_read: stats.index_entries_read,
            dead_rows_skipped: stats.dead_rows_skipped,
            bytes_read: stats.bytes_read,
            rows_returned,
            columns: Vec::from_iter(
                (stats.columns.iter()).map(|path| lumbung_json::display_path(path).to_string()),
            ),
            indexes: joined(names.indexes(), &stats.search_indexes),
            unindexed_paths: joined(names.unindexed_paths(), &stats.unindexed_paths),
        }
    }
}

/// The names of the plan, and those that only a search has added.
fn joined(mut planned: Vec<String>, searched: &BTreeSet<String>) -> Vec<String> {
    let added = Vec::from_iter(searched.iter().filter(|name| !planned.contains(name)));
    planned.extend(added.into_iter().cloned());
    planned
}

/// A feed range is left out, since a token must work on the children of a range that is split.
fn query_digest(evaluator: &Evaluator<'_>, scope: &Scope) -> u64 {
    let key = match scope {
        Scope::Key(key) => Some(key.to_string()),
        Scope::All | Scope::Range(_) => None,
    };
    digest(&(evaluator.digest(), key)) as u64
}

/// Lends the query, bound to its parameters. `stride` keeps `RAND` from repeating in a stream.
pub(super) fn with_evaluator<T>(
    query: &Query,
    options: &QueryOptions,
    snapshot: &Snapshot,
    limits: &Limits,
    udfs: Option<&dyn Udfs>,
    stride: u64,
    borrower: impl FnOnce(&mut Evaluator<'_>) -> Result<T>,
) -> Result<T> {
    let is_interrupted = || limits.interrupt.time_left().is_zero();
    let context = Context {
        now_unix_nanos: unix_nanos(snapshot.time_micros()),
        random_seed: snapshot.time_micros() ^ stride.reverse_bits(),
        memory: limits.memory.clone(),
        strict: options.strict,
        interrupt: Some(&is_interrupted),
        udfs,
        computed_properties: &snapshot.definition().computed,
        search_policy: &snapshot.definition().search.policy,
        geospatial_type: snapshot.definition().geospatial_type,
    };
    let parameters = options.parameters.iter();
    let parameters = parameters.map(|(name, value)| (&**name, value.clone()));
    borrower(&mut query.0.bind(parameters, context)?)
}
