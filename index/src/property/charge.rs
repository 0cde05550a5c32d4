//! How many terms a write touches, for request charges. The counts leave out system and computed
//! properties. Text that is not a JSON object counts as far as it can be read.

use std::fmt::Display;

use jiter::Jiter;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::rules::{Place, Rules};
use super::tree::{ROOT, Tree};
use super::visit::{Visitor, visit_item, visit_value};
use super::{Error, Path, Policy, Value};

impl Policy {
    /// The leaves of `body` that are indexed, plus one for each composite index.
    pub fn count_terms(&self, body: &[u8]) -> u32 {
        let mut counter = Counter {
            rules: &self.rules,
            leaves: self.composites().len() as u32,
        };
        visit_item(body, &mut counter, self.rules.root()).ok();
        counter.leaves
    }

    /// Calls `report` with each path and composite index that has a share of
    /// [`count_terms`](Self::count_terms), and that share.
    pub fn count_terms_by_path(&self, body: &[u8], mut report: impl FnMut(&dyn Display, u32)) {
        let mut tally = Tally {
            rules: &self.rules,
            tree: Tree::new(&self.rules),
            leaves: Vec::new(),
        };
        visit_item(body, &mut tally, ROOT).ok();
        // An item is read depth first, so the next path mostly shares its steps with the last.
        let (mut path, mut trail) = (Path::root(), Vec::new());
        for (node, &leaves) in (0..).zip(&tally.leaves).filter(|(_, leaves)| **leaves > 0) {
            let next = tally.tree.trail(node);
            let shared = trail.iter().zip(&next).take_while(|(a, b)| a == b).count();
            path.labels.truncate(shared);
            path.labels.extend(
                next.iter()
                    .skip(shared)
                    .map(|&node| tally.tree.label(node).into()),
            );
            trail = next;
            report(&path, leaves);
        }
        self.composites()
            .iter()
            .for_each(|composite| report(composite, 1));
    }

    /// The indexed leaves that were added, removed or changed, a changed one counting once, plus
    /// the composite indexes in which a value changed.
    pub fn changed_terms(&self, old_body: &[u8], new_body: &[u8]) -> u32 {
        if self.indexes_nothing() {
            return 0;
        }
        let mut diff = Diff {
            rules: &self.rules,
            sign: 0,
            leaves: Vec::with_capacity(16),
            captured: vec![0; self.captures],
            term: Vec::with_capacity(64),
        };
        diff.compare(old_body, new_body).ok();
        diff.leaves.sort_unstable();
        let mut changed = 0;
        for path in diff.leaves.chunk_by(|a, b| a.0 == b.0) {
            let values = path.chunk_by(|a, b| a.1 == b.1);
            let gains = values.map(|same| same.iter().map(|leaf| leaf.2).sum::<i64>());
            let (added, removed) =
                gains.fold((0, 0), |(a, r), gain| (a + gain.max(0), r - gain.min(0)));
            changed += added.max(removed) as usize;
        }
        let differs = |&capture: &usize| diff.captured.get(capture) != Some(&0);
        changed += self
            .composites()
            .iter()
            .filter(|index| index.captures.iter().any(differs))
            .count();
        u32::try_from(changed).unwrap_or(u32::MAX)
    }
}

/// One step into a stored item, where a computed property hides a member of its name.
fn step(rules: &Rules, from: Place, label: &[u8]) -> Option<Place> {
    rules
        .step(from, label)
        .filter(|&place| !rules.at(place).is_some_and(|rule| rule.computed))
}

struct Counter<'a> {
    rules: &'a Rules,
    leaves: u32,
}

impl Visitor for Counter<'_> {
    type At = Place;

    fn enter(&mut self, parent: Place, label: &[u8]) -> Option<Place> {
        step(self.rules, parent, label)
    }

    fn value(&mut self, at: Place, _: Value<'_>, is_leaf: bool) {
        self.leaves = self.leaves.saturating_add((is_leaf && at.covered).into());
    }
}

struct Tally<'a> {
    rules: &'a Rules,
    tree: Tree,
    leaves: Vec<u32>,
}

impl Visitor for Tally<'_> {
    type At = u32;

    fn enter(&mut self, parent: u32, label: &[u8]) -> Option<u32> {
        self.tree
            .child(parent, label, |from| step(self.rules, from, label))
    }

    fn value(&mut self, at: u32, _: Value<'_>, is_leaf: bool) {
        self.leaves.resize(self.tree.len(), 0);
        if let (Some(node), Some(leaves)) = (self.tree.node(at), self.leaves.get_mut(at as usize)) {
            *leaves = leaves.saturating_add((is_leaf && node.place.covered).into());
        }
    }
}

/// Hashes stand for paths and values, since a collision only makes a charge too low.
struct Diff<'a> {
    rules: &'a Rules,
    /// -1 while the old item is read, and 1 for the new.
    sign: i64,
    /// Path, value and sign.
    leaves: Vec<(u64, u64, i64)>,
    /// For each path of a composite index, the old value's hash xor the new one's.
    captured: Vec<u64>,
    term: Vec<u8>,
}

/// Takes one JSON value off the front of `text`.
fn take_value<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut json = Jiter::new(text);
    json.next_skip().ok()?;
    text.split_off(..json.current_index())
}

/// Takes a member, with the `{` or `,` before it, and returns the text of its name and value.
fn take_member<'a>(text: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let [b'{' | b',', rest @ ..] = text.trim_ascii_start() else {
        return None;
    };
    let mut rest = rest;
    let name = take_value(&mut rest)?;
    rest = rest.trim_ascii_start().strip_prefix(b":")?;
    let value = take_value(&mut rest)?;
    *text = rest;
    Some((name, value))
}

impl Diff<'_> {
    /// Looks only into those top-level members whose text differs.
    fn compare(&mut self, mut old: &[u8], mut new: &[u8]) -> Result<(), Error> {
        // Once only the common ending is left of both, nothing more can differ.
        let ending = old
            .rchunks(32)
            .zip(new.rchunks(32))
            .take_while(|(a, b)| a == b)
            .count()
            * 32;
        while old.len() != new.len() || old.len() > ending {
            let before = old;
            let old_member = take_member(&mut old);
            let (taken, _) = before.split_at(before.len() - old.len());
            if let Some(rest @ [b',' | b'}', ..]) = old_member.and_then(|_| new.strip_prefix(taken))
            {
                new = rest;
                continue;
            }
            let new_member = take_member(&mut new);
            if old_member.or(new_member).is_none() {
                break;
            }
            for (member, sign) in [(old_member, -1), (new_member, 1)] {
                let Some((name, value)) = member else {
                    continue;
                };
                self.sign = sign;
                let at = self.enter(
                    (self.rules.root(), 0),
                    Jiter::new(name).next_str()?.as_bytes(),
                );
                visit_value(&mut Jiter::new(value), self, at, 1)?;
            }
        }
        Ok(())
    }
}

impl Visitor for Diff<'_> {
    type At = (Place, u64);

    fn enter(&mut self, (place, path): Self::At, label: &[u8]) -> Option<Self::At> {
        Some((
            step(self.rules, place, label)?,
            xxh3_64_with_seed(label, path),
        ))
    }

    fn value(&mut self, (place, path): Self::At, value: Value<'_>, is_leaf: bool) {
        self.term.clear();
        value.put_term(&mut self.term);
        let hash = xxh3_64_with_seed(&self.term, 0);
        if is_leaf && place.covered {
            self.leaves.push((path, hash, self.sign));
        }
        if let Some(captured) = self
            .rules
            .at(place)
            .and_then(|rule| self.captured.get_mut(rule.capture?))
        {
            *captured ^= hash;
        }
    }
}
