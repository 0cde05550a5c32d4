//! A policy's rules as a tree, which is followed step by step beside an item.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::Xxh3;

use super::Path;

/// What the policy says of one path.
#[derive(Debug, Default)]
pub(super) struct Rule {
    children: BTreeMap<Box<[u8]>, u32>,
    /// From `/?`.
    pub(super) value: Option<bool>,
    /// From `/*`.
    pub(super) subtree: Option<bool>,
    /// Which of the values that composite indexes need is found here.
    pub(super) capture: Option<usize>,
    pub(super) computed: bool,
}

/// Where a path stands among the rules.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    rule: Option<u32>,
    /// Whether the value here is indexed.
    pub(super) covered: bool,
    /// Whether paths beneath are, if they have no rule of their own.
    inherited: bool,
}

#[derive(Debug)]
pub(super) struct Rules(Vec<Rule>);

impl Rules {
    pub(super) fn new() -> Self {
        Self(vec![Rule::default()])
    }

    /// Changes the rule for `path`, which is made if need be.
    pub(super) fn edit<T: Default>(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut Rule) -> T,
    ) -> T {
        let mut at = 0;
        for label in &path.labels {
            let next = self.0.len() as u32;
            if let Some(rule) = self.0.get_mut(at as usize) {
                at = *rule.children.entry(label.clone()).or_insert(next);
            }
            if at == next {
                self.0.push(Rule::default());
            }
        }
        self.0.get_mut(at as usize).map(change).unwrap_or_default()
    }

    pub(super) fn root(&self) -> Place {
        let inherited = self
            .0
            .first()
            .is_some_and(|rule| rule.subtree == Some(true));
        Place {
            rule: Some(0),
            covered: true,
            inherited,
        }
    }

    pub(super) fn at(&self, place: Place) -> Option<&Rule> {
        self.0.get(place.rule? as usize)
    }

    /// One step down, or `None` if nothing there or beneath is of use.
    pub(super) fn step(&self, from: Place, label: &[u8]) -> Option<Place> {
        let rule = self
            .at(from)
            .and_then(|rule| rule.children.get(label).copied());
        let Some(found) = rule.and_then(|rule| self.0.get(rule as usize)) else {
            return from.inherited.then_some(Place {
                rule: None,
                covered: true,
                inherited: true,
            });
        };
        let inherited = found.subtree.unwrap_or(from.inherited);
        Some(Place {
            rule,
            covered: found.value.unwrap_or(inherited),
            inherited,
        })
    }

    pub(super) fn find(&self, path: &Path) -> Option<Place> {
        path.labels
            .iter()
            .try_fold(self.root(), |place, label| self.step(place, label))
    }

    /// Whether anything at or beneath `place` is indexed.
    pub(super) fn is_used(&self, place: Place) -> bool {
        let is_captured = self.at(place).is_some_and(|rule| rule.capture.is_some());
        place.covered
            || place.inherited
            || is_captured
            || self.children(place).any(|(_, child)| self.is_used(child))
    }

    /// Whether everything at and beneath `place` is indexed.
    pub(super) fn is_full(&self, place: Place) -> bool {
        place.covered
            && place.inherited
            && self.children(place).all(|(_, child)| self.is_full(child))
    }

    pub(super) fn children(&self, place: Place) -> impl Iterator<Item = (&[u8], Place)> {
        let labels = self
            .at(place)
            .into_iter()
            .flat_map(|rule| rule.children.keys());
        labels.filter_map(move |label| Some((&**label, self.step(place, label)?)))
    }

    /// A hash of what is covered at and beneath `place`, or `None` if `inherited` says it all.
    /// So a rule that changes nothing leaves no trace.
    pub(super) fn digest(&self, place: Place, inherited: bool) -> Option<u64> {
        let mut hash = Xxh3::new();
        hash.update(&[place.covered.into(), place.inherited.into()]);
        let mut differs = place.covered != inherited || place.inherited != inherited;
        for (label, child) in self.children(place) {
            if let Some(digest) = self.digest(child, place.inherited) {
                hash_field(&mut hash, label);
                hash.update(&digest.to_le_bytes());
                differs = true;
            }
        }
        differs.then(|| hash.digest())
    }
}

pub(super) fn hash_field(hash: &mut Xxh3, field: &[u8]) {
    hash.update(&(field.len() as u64).to_le_bytes());
    hash.update(field);
}
