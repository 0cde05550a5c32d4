//! The evaluator's state: parameters, limits, and what is known of the current item.

use std::sync::LazyLock;

use lumbung_json::Value;

use crate::budget::{Budget, Interrupt, MemoryBudget};
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::functions::Env;
use crate::functions::GeospatialType;
use crate::item::{Item, Reader};
use crate::plan::{ComputedProperty, LogicalPlan};
use crate::search_policy::SearchPolicy;

/// Runs the functions that queries call as `udf.name(...)`.
pub trait Udfs {
    /// Calls a function. An error's text becomes part of the query's error.
    fn call(&self, name: &str, arguments: &[Value]) -> std::result::Result<Value, String>;
}

/// What a query needs from the world outside.
#[derive(Clone)]
pub struct Context<'a> {
    /// The current time in nanoseconds since 1970, the same throughout the query.
    pub now_unix_nanos: i64,
    /// Where `RAND` starts.
    pub random_seed: u64,
    /// The memory of the whole query.
    pub memory: MemoryBudget,
    /// Whether to do as Cosmos DB does: refuse the ORDER BYs and indexers that it refuses, take a
    /// vector of any length, and take a polygon to be what lies left of its ring.
    pub strict: bool,
    /// Polled every few microseconds of work; `true` ends the query with [`Interrupted`](crate::ErrorKind::Interrupted).
    pub interrupt: Option<&'a Interrupt<'a>>,
    /// The container's user-defined functions.
    pub udfs: Option<&'a dyn Udfs>,
    /// The container's computed properties. Each hides a stored property of the same name.
    pub computed_properties: &'a [ComputedProperty],
    /// The container's vector paths and languages.
    pub search_policy: &'a SearchPolicy,
    /// Where the container's coordinates lie.
    pub geospatial_type: GeospatialType,
}

impl Context<'_> {
    /// A context with the default memory budget and nothing optional.
    pub fn new(now_unix_nanos: i64, random_seed: u64) -> Self {
        static NO_POLICY: LazyLock<SearchPolicy> = LazyLock::new(SearchPolicy::default);
        Self {
            now_unix_nanos,
            random_seed,
            memory: MemoryBudget::new(MemoryBudget::BYTES_DEFAULT),
            strict: false,
            interrupt: None,
            udfs: None,
            computed_properties: &[],
            search_policy: &NO_POLICY,
            geospatial_type: GeospatialType::default(),
        }
    }
}

/// A plan with its parameters bound, which evaluates its expressions on one item at a time.
pub struct Evaluator<'a> {
    pub(crate) plan: &'a LogicalPlan,
    pub(crate) env: Env<'a>,
    now_unix_nanos: i64,
    pub(super) strict: bool,
    pub(super) interrupt: Option<&'a Interrupt<'a>>,
    pub(super) udfs: Option<&'a dyn Udfs>,
    pub(super) computed_properties: &'a [ComputedProperty],
    pub(super) search_policy: &'a SearchPolicy,
    /// While a search sorts an item: its score.
    pub(crate) score: Option<f64>,
    pub(super) parameters: Vec<Value>,
    pub(super) reader: Reader,
    /// The value of each numbered path of the current item, once it was needed.
    pub(super) paths: Vec<Option<Value>>,
    pub(super) variables: Vec<Value>,
    /// The current group of each enclosing SELECT, by level.
    pub(super) groups: Vec<Vec<Value>>,
    /// The arguments of the calls in progress.
    pub(super) arguments: Vec<Value>,
    /// The results of a FROM subquery that groups the whole container, or the current one of them.
    pub(crate) collected: Value,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new<'p>(
        plan: &'a LogicalPlan,
        given: impl IntoIterator<Item = (&'p str, Value)>,
        context: Context<'a>,
    ) -> Result<Self> {
        if context.strict {
            plan.check_service_rules()?;
        }
        let budget = Budget::new(context.interrupt, context.memory.clone());
        let numbers = &plan.statement.parameters;
        let mut parameters = vec![None; numbers.len()];
        let mut bare_names = Vec::new();
        for (name, value) in given {
            if !name.starts_with('@') {
                bare_names.push(name);
            }
            if let Some(slot) = numbers
                .get(name)
                .and_then(|&number| parameters.get_mut(number))
                && slot.replace(budget.admit(value)?).is_some()
            {
                return Err(Error::invalid(format!(
                    "the parameter {name} is given twice"
                )));
            }
        }
        if let Some((name, _)) = numbers
            .iter()
            .find(|&(_, &number)| matches!(parameters.get(number), Some(None)))
        {
            let is_given_bare = |bare| name.strip_prefix('@') == Some(bare);
            let advice = match bare_names.into_iter().any(is_given_bare) {
                true => "; give its name with the @",
                false => "",
            };
            return Err(Error::invalid(format!(
                "the query needs a value for the parameter {name}{advice}"
            )));
        }
        let parameters = parameters.into_iter().flatten().collect();
        Ok(Self::with_parameters(plan, parameters, context))
    }

    fn with_parameters(
        plan: &'a LogicalPlan,
        parameters: Vec<Value>,
        context: Context<'a>,
    ) -> Self {
        Self {
            plan,
            now_unix_nanos: context.now_unix_nanos,
            strict: context.strict,
            env: Env::new(
                Budget::new(context.interrupt, context.memory),
                context.now_unix_nanos,
                context.random_seed,
                context.strict,
                context.geospatial_type,
            ),
            interrupt: context.interrupt,
            udfs: context.udfs,
            computed_properties: context.computed_properties,
            search_policy: context.search_policy,
            score: None,
            parameters,
            reader: Reader::default(),
            paths: Vec::new(),
            variables: Vec::new(),
            groups: Vec::new(),
            arguments: Vec::new(),
            collected: Value::Undefined,
        }
    }

    /// What other threads need to evaluate the same query, if it has a [`Combination`](crate::Combination).
    pub fn binding(&self) -> Binding<'a> {
        Binding {
            plan: self.plan,
            parameters: self.parameters.clone(),
            now_unix_nanos: self.now_unix_nanos,
            memory: self.memory().clone(),
            strict: self.strict,
            interrupt: self.interrupt,
            computed_properties: self.computed_properties,
            search_policy: self.search_policy,
            geospatial_type: self.env.geospatial_type,
        }
    }

    /// Tells this query, with these parameters, from any other.
    pub fn digest(&self) -> u128 {
        digest(&(self.plan.digest, &self.parameters))
    }

    /// The query's memory budget.
    pub fn memory(&self) -> &MemoryBudget {
        &self.env.budget.memory
    }

    /// Counts one step of the caller's own work, and fails if the query has been interrupted.
    #[inline]
    pub fn poll(&mut self) -> Result<()> {
        self.env.budget.tick()
    }

    /// Fails if the query has been interrupted, for a caller whose steps are long.
    pub fn check_interrupt(&mut self) -> Result<()> {
        self.poll()?;
        self.env.budget.poll()
    }

    /// Asks the interrupt callback at once, for a caller whose steps are long.
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|interrupted| interrupted())
    }

    /// Forgets the previous item.
    pub(crate) fn start_item(&mut self, item: &dyn Item) -> Result<()> {
        self.reader.start_item(&self.plan.members);
        self.paths.clear();
        self.paths.resize(self.plan.paths.len(), None);
        self.arguments.clear();
        self.env.budget.tick()?;
        self.env.budget.read(item.body().bytes_max())
    }
}

/// A query with its parameters, which threads may share.
pub struct Binding<'a> {
    plan: &'a LogicalPlan,
    parameters: Vec<Value>,
    now_unix_nanos: i64,
    memory: MemoryBudget,
    strict: bool,
    interrupt: Option<&'a Interrupt<'a>>,
    computed_properties: &'a [ComputedProperty],
    search_policy: &'a SearchPolicy,
    geospatial_type: GeospatialType,
}

impl<'a> Binding<'a> {
    /// An evaluator for the calling thread. It shares the query's memory budget.
    pub fn evaluator(&self) -> Evaluator<'a> {
        let context = Context {
            now_unix_nanos: self.now_unix_nanos,
            random_seed: 0,
            memory: self.memory.clone(),
            strict: self.strict,
            interrupt: self.interrupt,
            udfs: None,
            computed_properties: self.computed_properties,
            search_policy: self.search_policy,
            geospatial_type: self.geospatial_type,
        };
        Evaluator::with_parameters(self.plan, self.parameters.clone(), context)
    }
}

/// Stores a value at an index, growing the vector to reach it.
pub(super) fn set<T: Default>(slots: &mut Vec<T>, index: usize, value: T) {
    match slots.get_mut(index) {
        Some(slot) => *slot = value,
        None => {
            slots.resize_with(index, T::default);
            slots.push(value);
        }
    }
}
