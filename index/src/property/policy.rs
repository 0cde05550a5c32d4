//! An indexing policy, checked and ready to apply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use xxhash_rust::xxh3::Xxh3;

use super::rules::{Rules, hash_field};
use super::{CompositePath, Direction, Error, IndexingMode, IndexingPolicy, Path};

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
    fingerprint: u64,
}

/// A composite index of a [`Policy`].
#[derive(Debug, Clone)]
pub struct Composite {
    pub(super) column: Path,
    paths: Ordering,
    /// For each path, which captured value it takes.
    pub(super) captures: Vec<usize>,
}

/// As in `/a ASC, /b DESC`.
impl fmt::Display for Composite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (path, direction)) in self.paths.iter().enumerate() {
            let comma = if place == 0 { "" } else { ", " };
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

    /// Which way to walk it to get exactly `order`, among rows that have equal values at its first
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
        let mut policy = Policy {
            mode: self.mode,
            rules: self.rules()?,
            composites: Vec::new(),
            captures: 0,
            fingerprint: 0,
        };
        let composites = self.composites()?;
        if policy.indexes_nothing() {
            return Ok(Policy {
                rules: Rules::new(),
                ..policy
            });
        }
        let computed: BTreeMap<_, _> = computed.into_iter().collect();
        for name in computed.keys() {
            policy.rules.edit(&Path::root().member(name), |rule| {
                rule.computed = true;
                rule.subtree.get_or_insert(false);
            });
        }
        for name in ALWAYS_INDEXED {
            policy
                .rules
                .edit(&Path::root().member(name), |rule| rule.value = Some(true));
        }
        for name in NEVER_INDEXED {
            policy.rules.edit(&Path::root().member(name), |rule| {
                (rule.value, rule.subtree) = (None, Some(false));
            });
        }
        // No ORDER BY can name `[]`, and the paths' own columns serve filters on such paths.
        let can_build = |paths: &Ordering| {
            paths.iter().all(|(path, _)| {
                !path.has_element() && !path.labels.first().is_some_and(|top| is_never_indexed(top))
            })
        };
        for (number, paths) in (0..=u8::MAX).zip(composites.into_iter().filter(can_build)) {
            let captures = paths.iter().map(|(path, _)| policy.capture(path)).collect();
            policy.composites.push(Composite {
                column: Path::of_composite(number),
                paths,
                captures,
            });
        }
        policy.fingerprint = policy.digest(&computed);
        Ok(policy)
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
                    Path::parse_rule(text).map_err(|reason| invalid_path(text, reason))?;
                has_root |= path == Path::root();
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
        Ok(rules)
    }

    /// In an order of their own, so that listing them differently rebuilds nothing.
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
        let path = Path::parse(text).map_err(|reason| invalid_path(text, reason))?;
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
        let root = self.rules.root();
        let is_full = |(label, place)| is_never_indexed(label) || self.rules.is_full(place);
        self.composites.is_empty()
            && self
                .rules
                .at(root)
                .is_some_and(|rule| rule.subtree == Some(true))
            && self.rules.children(root).all(is_full)
    }

    /// Whether lookups and walks on `path` are answered. On any other path they find nothing.
    pub fn covers(&self, path: &Path) -> bool {
        !self.indexes_nothing() && self.rules.find(path).is_some_and(|place| place.covered)
    }

    /// Whether the computed property `name` must be given to [`Columns::add`](super::Columns::add).
    pub fn needs_computed(&self, name: &str) -> bool {
        let place = self.rules.step(self.rules.root(), name.as_bytes());
        place.is_some_and(|place| {
            self.rules.at(place).is_some_and(|rule| rule.computed) && self.rules.is_used(place)
        })
    }

    /// The composite indexes that are built: all but those with `[]` or `_etag` in a path.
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

    fn capture(&mut self, path: &Path) -> usize {
        let capture = self
            .rules
            .edit(path, |rule| *rule.capture.get_or_insert(self.captures));
        self.captures = self.captures.max(capture + 1);
        capture
    }

    fn digest(&self, computed: &BTreeMap<&str, &str>) -> u64 {
        let mut hash = Xxh3::new();
        let rules = self.rules.digest(self.rules.root(), false);
        hash.update(&rules.unwrap_or_default().to_le_bytes());
        for composite in &self.composites {
            hash.update(&[composite.paths.len() as u8]);
            for (path, direction) in &composite.paths {
                hash.update(&[*direction as u8, path.labels.len() as u8]);
                path.labels
                    .iter()
                    .for_each(|label| hash_field(&mut hash, label));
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
