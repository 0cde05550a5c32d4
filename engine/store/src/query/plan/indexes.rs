//! Chooses the indexes for a filter and an `ORDER BY`.
//!
//! The choice depends on the query and the policy alone, never on the data. So a flush or a
//! compaction never changes what a query is charged.

use std::collections::BTreeSet;
use std::ops::Bound::Unbounded;

use lumbung_index::inverted::{Composite, Lookup, OrderedScan, Policy};
use lumbung_json::{Path, display_path};
use lumbung_sql::{Analysis, Direction, Filter, Step, Value};

use super::condition::Condition;
use super::lookups::{Limit, equal_value, is_plain, limits_of, lookup_of, path_of};
use crate::catalog::CompiledDefinition;

pub(in crate::query) struct Indexes {
    /// The part of the query's filter that indexes answer. An item must meet all of it.
    pub(in crate::query) filter: Vec<Filter>,
    /// Whether an item that does has passed FROM and WHERE.
    pub(in crate::query) is_exact: bool,
    /// The same as lookups, without the parts that an ordered index scan's bounds enforce.
    pub(in crate::query) condition: Condition,
    pub(in crate::query) names: Names,
}

/// The partition key of a query's scope, as parts of a filter.
#[derive(Default)]
pub(super) struct ScopeFilter {
    pub(super) equalities: Vec<Filter>,
    /// Whether the view admits no other items. If not, the indexes must see to that.
    pub(super) is_enforced: bool,
}

/// An index that gives items in the order of the `ORDER BY`.
pub(in crate::query) struct IndexOrder {
    pub(in crate::query) walk: OrderedScan,
    /// That of the first `ORDER BY` term, which ties follow too.
    pub(in crate::query) direction: Direction,
    /// The paths of the index. The `ORDER BY` has the last of them.
    pub(in crate::query) paths: Vec<Vec<Step>>,
    /// What the filter wants at the others.
    pub(in crate::query) leading: Vec<Value>,
    /// Whether the scan has bounds, and so leaves out some items.
    pub(in crate::query) is_narrowed: bool,
}

/// The indexes that were chosen and those that were missed, for the metrics.
#[derive(Default)]
pub(in crate::query) struct Names {
    /// Composite and full-text indexes.
    others: Vec<String>,
    indexed: BTreeSet<Path>,
    unindexed: BTreeSet<Path>,
}

impl Names {
    pub(in crate::query) fn indexes(&self) -> Vec<String> {
        let paths = self
            .indexed
            .iter()
            .map(|path| display_path(path).to_string());
        self.others.iter().cloned().chain(paths).collect()
    }

    pub(in crate::query) fn unindexed_paths(&self) -> Vec<String> {
        self.unindexed
            .iter()
            .map(|path| display_path(path).to_string())
            .collect()
    }

    fn note_other(&mut self, index: &impl ToString) {
        let name = Some(index.to_string());
        self.others
            .extend(name.filter(|name| !self.others.contains(name)));
    }
}

impl Indexes {
    /// Also gives the index that has the order of `order_by`, if there is one.
    pub(super) fn choose(
        analysis: &Analysis,
        order_by: &[(Vec<Step>, Direction)],
        scope: &ScopeFilter,
        definition: &CompiledDefinition,
    ) -> (Self, Option<IndexOrder>) {
        let policy = &*definition.policy;
        let parts = match &analysis.filter {
            Filter::And(parts) => parts.as_slice(),
            Filter::All | Filter::Unknown | Filter::Nothing => &[],
            part => std::slice::from_ref(part),
        };
        let implied_from = match scope.is_enforced {
            true => parts.len(),
            false => parts.len() + scope.equalities.len(),
        };
        let parts = Vec::from_iter(parts.iter().chain(&scope.equalities));
        let mut chooser = Chooser {
            policy,
            #[cfg(feature = "search")]
            search: &definition.search,
            parts: &parts,
            implied_from,
            open: Vec::new(),
            taken: BTreeSet::new(),
            names: Names::default(),
        };
        if !order_by.is_empty() || !policy.composites().is_empty() {
            let column = |part| {
                path_of(part)
                    .filter(|path| is_plain(path))
                    .map(<[_]>::to_vec)
            };
            let plain = |(number, part)| Some((number, column(part)?, part));
            chooser.open = parts
                .iter()
                .copied()
                .enumerate()
                .filter_map(plain)
                .collect();
        }
        let order = chooser.order(order_by);
        let composite = chooser.composite();
        (chooser.finish(analysis, composite), order)
    }
}

struct Chooser<'a> {
    policy: &'a Policy,
    #[cfg(feature = "search")]
    search: &'a crate::catalog::SearchFields,
    /// What the filter joins with AND.
    parts: &'a [&'a Filter],
    /// The parts from this number on hold for every item in scope, and so need no lookup.
    implied_from: usize,
    /// Those that an ordered index scan or a composite index could still answer, each with its number and path.
    open: Vec<(usize, Path, &'a Filter)>,
    /// The numbers of those that one does answer.
    taken: BTreeSet<usize>,
    names: Names,
}

/// What the filter says of an index's paths: equalities from the first on, and then limits.
struct Fit<'a> {
    equalities: Vec<&'a Filter>,
    lower: Limit<'a>,
    upper: Limit<'a>,
    /// The numbers of the parts that say so.
    parts: Vec<usize>,
}

impl Fit<'_> {
    fn lookup(&self, composite: &Composite) -> Lookup {
        let values = self.equalities.iter().filter_map(|part| equal_value(part));
        let values = Vec::from_iter(values.map(Value::token));
        Lookup::composite(composite, &values, self.lower, self.upper)
    }
}

impl<'a> Chooser<'a> {
    fn open_at(&self, path: &Path) -> impl Iterator<Item = (usize, &'a Filter)> {
        let here = self.open.iter().filter(move |(_, at, _)| at == path);
        here.map(|&(number, _, part)| (number, part))
    }

    fn limits(&self, path: Option<&Path>) -> Fit<'a> {
        let mut fit = Fit {
            equalities: Vec::new(),
            lower: Unbounded,
            upper: Unbounded,
            parts: Vec::new(),
        };
        for (number, part) in path.into_iter().flat_map(|path| self.open_at(path)) {
            match (limits_of(part), fit.lower, fit.upper) {
                ((Unbounded, Unbounded), ..) => continue,
                ((lower, Unbounded), Unbounded, _) => fit.lower = lower,
                ((Unbounded, upper), _, Unbounded) => fit.upper = upper,
                (both, Unbounded, Unbounded) => (fit.lower, fit.upper) = both,
                _ => continue,
            }
            fit.parts.push(number);
        }
        fit
    }

    fn fit(&self, composite: &Composite) -> Fit<'a> {
        let paths = composite.paths();
        let equality = |path| (self.open_at(path)).find(|(_, part)| equal_value(part).is_some());
        let (numbers, equalities): (Vec<_>, Vec<_>) =
            paths.iter().map_while(|(path, _)| equality(path)).unzip();
        let mut fit = self.limits(paths.get(numbers.len()).map(|(path, _)| path));
        fit.equalities = equalities;
        fit.parts.extend(numbers);
        fit
    }

    fn take(&mut self, parts: &[usize]) {
        self.taken.extend(parts);
        self.open.retain(|(number, ..)| !parts.contains(number));
    }

    fn order(&mut self, order_by: &[(Vec<Step>, Direction)]) -> Option<IndexOrder> {
        let &(_, first_direction) = order_by.first()?;
        let paths = || order_by.iter().map(|(path, _)| path.clone());
        if !paths().all(|path| is_plain(&path)) {
            return None;
        }
        let composites = self.policy.composites().iter().filter_map(|composite| {
            let leading = composite.paths().len().checked_sub(order_by.len())?;
            let direction = composite.direction_after(leading, order_by)?;
            let fit = self.fit(composite);
            (fit.equalities.len() >= leading).then_some((composite, leading, direction, fit))
        });
        if let Some((composite, leading, direction, fit)) =
            composites.max_by_key(|(.., fit)| fit.parts.len())
        {
            self.take(&fit.parts);
            self.names.note_other(composite);
            let leading = fit.equalities.iter().take(leading);
            let leading_paths = leading.clone().filter_map(|part| path_of(part));
            return Some(IndexOrder {
                walk: OrderedScan::matching(&fit.lookup(composite), direction),
                direction: first_direction,
                paths: leading_paths.map(Vec::from).chain(paths()).collect(),
                leading: leading
                    .filter_map(|part| equal_value(part))
                    .cloned()
                    .collect(),
                is_narrowed: !fit.parts.is_empty(),
            });
        }
        let [(path, direction)] = order_by else {
            return None;
        };
        if !self.note_path(path.clone()) {
            return None;
        }
        let lookup = self.narrow(path);
        Some(IndexOrder {
            is_narrowed: lookup.is_some(),
            walk: lookup.map_or_else(
                || OrderedScan::path(path, *direction),
                |lookup| OrderedScan::matching(&lookup, *direction),
            ),
            direction: first_direction,
            paths: paths().collect(),
            leading: Vec::new(),
        })
    }

    /// Takes the filter's bounds on the one path of an ordered index scan.
    fn narrow(&mut self, path: &Path) -> Option<Lookup> {
        let fit = self.limits(Some(path));
        if !fit.parts.is_empty() {
            self.take(&fit.parts);
            return Some(Lookup::range(path, fit.lower, fit.upper));
        }
        let lookup = |(number, part)| Some((number, lookup_of(part, path)?));
        let (number, lookup) = self.open_at(path).find_map(lookup)?;
        self.take(&[number]);
        Some(lookup)
    }

    /// The composite index that answers the most parts, if it does more than one path's would.
    fn composite(&mut self) -> Option<Lookup> {
        let is_gain = |(composite, fit): &(&Composite, Fit<'_>)| match fit.parts.len() {
            _ if fit.parts.iter().all(|part| *part >= self.implied_from) => false,
            2.. if !fit.equalities.is_empty() => true,
            _ => (composite.paths().first()).is_some_and(|(path, _)| !self.policy.covers(path)),
        };
        let composites = self.policy.composites().iter();
        let fits = composites.map(|composite| (composite, self.fit(composite)));
        let (composite, fit) = fits
            .filter(is_gain)
            .max_by_key(|(_, fit)| fit.parts.len())?;
        self.take(&fit.parts);
        self.names.note_other(composite);
        Some(fit.lookup(composite))
    }

    /// Whether the path is indexed.
    fn note_path(&mut self, mut path: Path) -> bool {
        // One column holds all elements of an array, so it is listed once.
        for step in path
            .iter_mut()
            .filter(|step| matches!(step, Step::Element(_)))
        {
            *step = Step::AnyElement;
        }
        let is_covered = self.policy.covers(&path);
        match is_covered {
            true => self.names.indexed.insert(path),
            false => self.names.unindexed.insert(path),
        };
        is_covered
    }

    /// The part of `filter` that names only indexed paths, and whether that is all of it.
    fn covered(&mut self, filter: &Filter) -> Option<(Filter, bool)> {
        let mut each = |parts: &[Filter]| {
            let found = Vec::from_iter(parts.iter().filter_map(|part| self.covered(part)));
            let is_whole = found.len() == parts.len() && found.iter().all(|(_, whole)| *whole);
            (
                Vec::from_iter(found.into_iter().map(|part| part.0)),
                is_whole,
            )
        };
        match filter {
            Filter::And(parts) => {
                let (found, is_whole) = each(parts);
                (!found.is_empty()).then_some((Filter::And(found), is_whole))
            }
            Filter::Or(parts) => {
                let (found, is_whole) = each(parts);
                (found.len() == parts.len()).then_some((Filter::Or(found), is_whole))
            }
            Filter::Not(inner) => {
                let (_, is_whole) = self.covered(inner)?;
                is_whole.then(|| (filter.clone(), true))
            }
            #[cfg(feature = "search")]
            Filter::Text(query) => {
                let Some(index) = self.search.text_index(query) else {
                    self.names.unindexed.insert(query.path.clone());
                    return None;
                };
                self.names.note_other(index);
                Some((filter.clone(), true))
            }
            _ => {
                let is_covered = self.note_path(path_of(filter)?.to_vec());
                is_covered.then(|| (filter.clone(), true))
            }
        }
    }

    fn finish(mut self, analysis: &Analysis, composite: Option<Lookup>) -> Indexes {
        let (mut filter, mut is_exact) = (Vec::new(), analysis.filter_is_exact);
        for (number, part) in self.parts.iter().enumerate().take(self.implied_from) {
            if !self.taken.contains(&number) {
                let covered = self.covered(part);
                is_exact &= covered.as_ref().is_some_and(|(_, is_whole)| *is_whole);
                filter.extend(covered.map(|(covered, _)| covered));
            }
        }
        let condition = Condition::all(&filter, composite);
        let taken = self.taken.iter().filter_map(|part| self.parts.get(*part));
        filter.extend(taken.copied().cloned());
        Indexes {
            filter,
            is_exact,
            condition,
            names: self.names,
        }
    }
}
