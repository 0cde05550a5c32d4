//! An indexing policy, checked and ready to apply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use lumbung_json::{Direction, Path, Step, display_path};
use xxhash_rust::xxh3::Xxh3;

use super::definition::{CompositePath, IndexingMode, IndexingPolicy};
use super::path::label;
use super::rules::{Rules, hash_field};
use crate::policy_path::{parse_path, parse_rule};
use crate::section::Error;

const PATHS_MAX: usize = 1500;
const COMPOSITES_MAX: usize = 100;
const COMPOSITE_PATHS_MAX: usize = 8;
const ALWAYS_INDEXED: [&str; 3] = ["id", "_ts", "_rid"];
/// Queries see these, but the index is never given them.
const NEVER_INDEXED: [&str; 4] = ["_etag", "_self", "_attachments", "_lsn"];

type Ordering = Vec<(Path, Direction)>;

/// A compiled [`IndexingPolicy`].
#[derive(Debug)]
pub struct Policy {
    mode: IndexingMode,
    pub(super) rules: Rules,
    /// The composite indexes that are built.
    composites: Vec<Composite>,
    /// How many distinct paths those have.
    pub(super) captures: usize,
    indexes_every_leaf: bool,
    fingerprint: u64,
    parts: Vec<Arc<Self>>,
}

/// A composite index of a [`Policy`].
#[derive(Debug, Clone)]
pub struct Composite {
    /// Its position among the policy's composite indexes.
    pub(super) number: u8,
    /// The fingerprint of the policy that builds it alone.
    pub(super) part_fingerprint: u64,
    paths: Ordering,
    /// For each path, the slot in which its value is captured.
    pub(super) captures: Vec<usize>,
}

/// As in `/a ASC, /b DESC`.
impl fmt::Display for Composite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (path, direction)) in self.paths.iter().enumerate() {
            let comma = if position == 0 { "" } else { ", " };
            let path = display_path(path);
            match direction {
                Direction::Ascending => write!(f, "{comma}{path} ASC")?,
                Direction::Descending => write!(f, "{comma}{path} DESC")?,
            }
        }
        Ok(())
    }
}

impl Composite {
    /// Its paths, most significant first.
    pub fn paths(&self) -> &[(Path, Direction)] {
        &self.paths
    }

    /// Which way to scan it to get exactly `order`, among rows that have equal values at its first
    /// `leading` paths. Ascending is as it was declared.
    pub fn direction_after(
        &self,
        leading: usize,
        order: &[(Path, Direction)],
    ) -> Option<Direction> {
        let paths = self.paths.get(leading..)?;
        let is_reverse =
            |(a, b): (&(Path, Direction), &(Path, Direction))| a.0 == b.0 && a.1 != b.1;
        if paths == order {
            return Some(Direction::Ascending);
        }
        let reversed = paths.len() == order.len() && paths.iter().zip(order).all(is_reverse);
        reversed.then_some(Direction::Descending)
    }
}

impl IndexingPolicy {
    /// Checks the policy, for a container without computed properties.
    pub fn compile(&self) -> Result<Policy, Error> {
        self.compile_with_computed([])
    }

    /// Checks the policy, for a container with these computed properties, as (name, query).
    /// One is indexed only where a rule names it, and hides a stored member of the same name.
    pub fn compile_with_computed<'a>(
        &self,
        computed: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Policy, Error> {
        let (rules, composites) = (self.rules()?, self.composites()?);
        if self.mode == IndexingMode::None {
            return Ok(Policy::new(self.mode, Rules::new(), &[], &BTreeMap::new()));
        }
        // No ORDER BY can name `[]`, and the paths' own columns serve filters on such paths.
        let can_build = |paths: &Ordering| {
            paths.iter().all(|(path, _)| {
                !path.contains(&Step::AnyElement)
                    && !path.first().is_some_and(|top| is_never_indexed(label(top)))
            })
        };
        let composites = Vec::from_iter(composites.into_iter().filter(can_build));
        let computed = computed.into_iter().collect();
        let mut policy = Policy::new(self.mode, rules.clone(), &composites, &computed);
        policy
            .parts
            .push(Policy::new(self.mode, rules, &[], &computed).into());
        for (composite, paths) in policy.composites.iter_mut().zip(composites) {
            let part = Policy::new(self.mode, Rules::new(), &[paths], &computed);
            composite.part_fingerprint = part.fingerprint;
            policy.parts.push(part.into());
        }
        Ok(policy)
    }

    /// Takes out the included paths and composite indexes that begin at the property `name`.
    pub fn remove_paths_at(&mut self, name: &str) {
        let is_at = |path: Path| path.first() == Some(&name.into());
        (self.included_paths).retain(|text| !parse_rule(text).is_ok_and(|(path, _)| is_at(path)));
        self.composite_indexes
            .retain(|paths| !(paths.iter()).any(|one| parse_path(&one.path).is_ok_and(is_at)));
    }

    fn rules(&self) -> Result<Rules, Error> {
        let mut rules = Rules::new();
        let mut has_root = false;
        for (list, included) in [(&self.included_paths, true), (&self.excluded_paths, false)] {
            if list.len() > PATHS_MAX {
                return Err(Error::InvalidPolicy(format!(
                    "a list has more than {PATHS_MAX} paths"
                )));
            }
            for text in list {
                let (path, is_subtree) =
                    parse_rule(text).map_err(|reason| invalid_path(text, reason))?;
                has_root |= path.is_empty();
                let earlier = rules.edit(&path, |rule| match is_subtree {
                    true => rule.subtree.replace(included),
                    false => rule.value.replace(included),
                });
                if earlier == Some(!included) {
                    return Err(invalid_path(text, "it is both included and excluded"));
                }
            }
        }
        if !has_root && self.mode == IndexingMode::Consistent {
            return Err(invalid_path(
                "/*",
                "it must be among the included or the excluded paths",
            ));
        }
        for name in ALWAYS_INDEXED {
            rules.edit(&[name.into()], |rule| rule.value = Some(true));
        }
        for name in NEVER_INDEXED {
            rules.edit(&[name.into()], |rule| {
                (rule.value, rule.subtree) = (None, Some(false))
            });
        }
        Ok(rules)
    }

    /// Sorted, so that listing them in another order leaves the fingerprint as it is.
    fn composites(&self) -> Result<BTreeSet<Ordering>, Error> {
        if self.composite_indexes.len() > COMPOSITES_MAX {
            let reason = format!("there are more than {COMPOSITES_MAX} composite indexes");
            return Err(Error::InvalidPolicy(reason));
        }
        self.composite_indexes
            .iter()
            .map(|paths| parse_composite(paths))
            .collect()
    }
}

fn parse_composite(declared: &[CompositePath]) -> Result<Ordering, Error> {
    if !(2..=COMPOSITE_PATHS_MAX).contains(&declared.len()) {
        return Err(Error::InvalidPolicy(format!(
            "a composite index needs 2 to {COMPOSITE_PATHS_MAX} paths, and one has {}",
            declared.len()
        )));
    }
    let mut paths = Ordering::new();
    for CompositePath { path: text, order } in declared {
        if text.is_empty() || text.ends_with("/?") || text.ends_with("/*") {
            return Err(invalid_path(
                text,
                "in a composite index it must end in a name",
            ));
        }
        let path = parse_path(text).map_err(|reason| invalid_path(text, reason))?;
        if paths.iter().any(|(earlier, _)| *earlier == path) {
            return Err(invalid_path(text, "it is in one composite index twice"));
        }
        paths.push((path, *order));
    }
    Ok(paths)
}

fn invalid_path(text: &str, reason: &str) -> Error {
    Error::InvalidPolicy(format!("path '{text}': {reason}"))
}

fn is_never_indexed(label: &[u8]) -> bool {
    NEVER_INDEXED.iter().any(|name| name.as_bytes() == label)
}

impl Policy {
    fn new(
        mode: IndexingMode,
        mut rules: Rules,
        composites: &[Ordering],
        computed: &BTreeMap<&str, &str>,
    ) -> Self {
        for &name in computed.keys() {
            rules.edit(&[name.into()], |rule| {
                rule.computed = true;
                rule.subtree.get_or_insert(false);
            });
        }
        let is_full = |(label, coverage)| is_never_indexed(label) || rules.is_full(coverage);
        let mut policy = Self {
            mode,
            indexes_every_leaf: composites.is_empty()
                && computed.is_empty()
                && (rules.at(rules.root())).is_some_and(|rule| rule.subtree == Some(true))
                && rules.children(rules.root()).all(is_full),
            rules,
            composites: Vec::new(),
            captures: 0,
            fingerprint: 0,
            parts: Vec::new(),
        };
        for (number, paths) in (0..=u8::MAX).zip(composites) {
            let captures = paths.iter().map(|(path, _)| policy.capture(path)).collect();
            policy.composites.push(Composite {
                number,
                part_fingerprint: 0,
                paths: paths.clone(),
                captures,
            });
        }
        if !policy.indexes_nothing() {
            policy.fingerprint = policy.digest(computed);
        }
        policy
    }

    /// Policies whose indexes together answer what this one's does, and whose fingerprints do not
    /// depend on each other: first that of the single paths, then one for each composite index.
    /// Without composite indexes, the first has this one's fingerprint. Mode none has no parts.
    pub fn parts(&self) -> &[Arc<Self>] {
        &self.parts
    }

    /// Equal for two policies that build the same index, in any process or release.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Whether the mode is none.
    pub fn indexes_nothing(&self) -> bool {
        self.mode == IndexingMode::None
    }

    /// Whether [`count_terms`](Self::count_terms) is always the item's number of scalars and empty
    /// containers, so that a caller who knows that number need not parse again.
    pub fn indexes_every_leaf(&self) -> bool {
        self.indexes_every_leaf
    }

    /// Whether lookups and scans on `path` are answered. On any other path they find nothing.
    pub fn covers(&self, path: &[Step]) -> bool {
        !self.indexes_nothing()
            && self
                .rules
                .find(path)
                .is_some_and(|coverage| coverage.covered)
    }

    /// Whether the computed property `name` must be given to [`MemoryIndex::add`](super::MemoryIndex::add).
    pub fn needs_computed(&self, name: &str) -> bool {
        let coverage = self.rules.step(self.rules.root(), name.as_bytes());
        coverage.is_some_and(|coverage| {
            self.rules.at(coverage).is_some_and(|rule| rule.computed)
                && self.rules.is_used(coverage)
        })
    }

    /// The composite indexes that are built: all but those with `[]` in a path, or a system property
    /// that is never indexed.
    pub fn composites(&self) -> &[Composite] {
        &self.composites
    }

    /// Whether Cosmos DB would accept this `ORDER BY`: one path must be indexed, and several need
    /// a composite index of exactly those paths, with directions all equal or all reversed.
    pub fn serves_order_by(&self, order: &[(Path, Direction)]) -> bool {
        match order {
            [(path, _)] => self.covers(path),
            _ => self
                .composites
                .iter()
                .any(|composite| composite.direction_after(0, order).is_some()),
        }
    }

    fn capture(&mut self, path: &[Step]) -> usize {
        let capture = self
            .rules
            .edit(path, |rule| *rule.capture.get_or_insert(self.captures));
        self.captures = self.captures.max(capture + 1);
        capture
    }

    fn digest(&self, computed: &BTreeMap<&str, &str>) -> u64 {
        let mut hash = Xxh3::new();
        let rules = self.rules.digest(self.rules.root(), false);
        // Rules that cover nothing but the root have no digest.
        hash.update(&rules.unwrap_or(0).to_le_bytes());
        for composite in &self.composites {
            hash.update(&[composite.paths.len() as u8]);
            for (path, direction) in &composite.paths {
                hash.update(&[*direction as u8, path.len() as u8]);
                path.iter()
                    .for_each(|step| hash_field(&mut hash, label(step)));
            }
        }
        for (name, query) in computed
            .iter()
            .filter(|(name, _)| self.needs_computed(name))
        {
            hash.update(&[0]);
            hash_field(&mut hash, name.as_bytes());
            hash_field(&mut hash, query.as_bytes());
        }
        hash.digest()
    }
}
