//! How many terms a write touches, for request charges. The counts leave out system and computed
//! properties. A corrupt body counts as far as it can be read, so that it can still be deleted.

use std::fmt::Display;

use lumbung_json::{Node, Token, display_path};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::path::step_of;
use super::path_trie::{PathTrie, ROOT};
use super::policy::Policy;
use super::rules::{Coverage, Rules};
use super::term::put_term;
use super::visitor::{ByPath, PathVisitor};
use crate::section::Error;

/// Otherwise a long name would be copied once for each leaf beneath it.
const SHOWN_PATH_BYTES_MAX: usize = 256;

impl Policy {
    /// The leaves of `body` that are indexed, plus one for each composite index.
    pub fn count_terms(&self, body: &[u8]) -> u32 {
        let mut counter = Counter {
            rules: &self.rules,
            leaves: self.composites().len() as u32,
        };
        _ = Node::new(body).walk(&mut ByPath(&mut counter), self.rules.root());
        counter.leaves
    }

    /// Calls `report` with each path and composite index that has a share of
    /// [`count_terms`](Self::count_terms), and that share. A very long path ends in `/...`.
    pub fn count_terms_by_path(&self, body: &[u8], mut report: impl FnMut(&dyn Display, u32)) {
        let mut counter = PathCounter {
            rules: &self.rules,
            trie: PathTrie::new(&self.rules),
            leaves: Vec::new(),
        };
        _ = Node::new(body).walk(&mut ByPath(&mut counter), ROOT);
        for (node, &leaves) in (0..)
            .zip(&counter.leaves)
            .filter(|(_, leaves)| **leaves > 0)
        {
            let (ancestry, mut bytes) = (counter.trie.ancestry(node), 0);
            let labels = ancestry.into_iter().map(|node| counter.trie.label(node));
            let shown = labels.take_while(|label| {
                bytes += 1 + label.len();
                bytes <= SHOWN_PATH_BYTES_MAX
            });
            let path = Vec::from_iter(shown.filter_map(step_of));
            let rest = match bytes > SHOWN_PATH_BYTES_MAX {
                true if path.is_empty() => "...",
                true => "/...",
                false => "",
            };
            report(&format_args!("{}{rest}", display_path(&path)), leaves);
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
        _ = diff.compare(old_body, new_body);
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
fn step(rules: &Rules, from: Coverage, label: &[u8]) -> Option<Coverage> {
    rules
        .step(from, label)
        .filter(|&coverage| !rules.at(coverage).is_some_and(|rule| rule.computed))
}

struct Counter<'a> {
    rules: &'a Rules,
    leaves: u32,
}

impl PathVisitor for Counter<'_> {
    type At = Coverage;

    fn enter(&mut self, parent: Coverage, label: &[u8]) -> Option<Coverage> {
        step(self.rules, parent, label)
    }

    fn value(&mut self, at: Coverage, _: Token<'_>, is_leaf: bool) {
        self.leaves = self.leaves.saturating_add((is_leaf && at.covered).into());
    }
}

struct PathCounter<'a> {
    rules: &'a Rules,
    trie: PathTrie,
    leaves: Vec<u32>,
}

impl PathVisitor for PathCounter<'_> {
    type At = u32;

    fn enter(&mut self, parent: u32, label: &[u8]) -> Option<u32> {
        self.trie
            .child(parent, label, |from| step(self.rules, from, label))
    }

    fn value(&mut self, at: u32, _: Token<'_>, is_leaf: bool) {
        self.leaves.resize(self.trie.len(), 0);
        if let Some(leaves) = self.leaves.get_mut(at as usize) {
            *leaves += u32::from(is_leaf && self.trie.node(at).coverage.covered);
        }
    }
}

/// Finds the terms in which two versions differ. Hashes stand for paths and values, since a collision only makes a charge too low.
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

/// Where the member after the offset `start` ends, if there is one.
fn member_end(body: &[u8], start: usize) -> Result<Option<usize>, Error> {
    let mut cursor = Node::new(body).cursor_at(start);
    if cursor.next_member()?.is_none() {
        return Ok(None);
    }
    Ok(Some(cursor.skip()?.end))
}

impl Diff<'_> {
    /// Looks only into those top-level members whose text differs.
    fn compare(&mut self, old: &[u8], new: &[u8]) -> Result<(), Error> {
        let chunks = old.rchunks(32).zip(new.rchunks(32));
        let common_ending = chunks.take_while(|(a, b)| a == b).count() * 32;
        let (mut old_at, mut new_at) = (0, 0);
        // Once only the common ending is left of both, nothing more can differ.
        while old.len() - old_at != new.len() - new_at || old.len() - old_at > common_ending {
            let old_end = member_end(old, old_at)?;
            if let Some(member) = old_end.and_then(|end| old.get(old_at..end))
                && let Some([b',' | b'}', ..]) = new.split_at(new_at).1.strip_prefix(member)
            {
                (old_at, new_at) = (old_at + member.len(), new_at + member.len());
                continue;
            }
            let ends = (
                self.add_member(old, old_at, -1)?,
                self.add_member(new, new_at, 1)?,
            );
            if ends == (old_at, new_at) {
                break;
            }
            (old_at, new_at) = ends;
        }
        Ok(())
    }

    /// Adds the terms of the member after `start`, and returns its end, or `start` if there is none.
    fn add_member(&mut self, body: &[u8], start: usize, sign: i64) -> Result<usize, Error> {
        let body = Node::new(body);
        let mut cursor = body.cursor_at(start);
        let Some(name) = cursor.next_member()? else {
            return Ok(start);
        };
        self.sign = sign;
        Ok(match self.enter((self.rules.root(), 0), name.as_bytes()) {
            Some(at) => {
                body.at_offset(cursor.offset())
                    .walk(&mut ByPath(self), at)?
                    .end
            }
            None => cursor.skip()?.end,
        })
    }
}

impl PathVisitor for Diff<'_> {
    type At = (Coverage, u64);

    fn enter(&mut self, (coverage, path): Self::At, label: &[u8]) -> Option<Self::At> {
        Some((
            step(self.rules, coverage, label)?,
            xxh3_64_with_seed(label, path),
        ))
    }

    fn value(&mut self, (coverage, path): Self::At, value: Token<'_>, is_leaf: bool) {
        self.term.clear();
        put_term(value, &mut self.term);
        let hash = xxh3_64_with_seed(&self.term, 0);
        if is_leaf && coverage.covered {
            self.leaves.push((path, hash, self.sign));
        }
        if let Some(captured) = self
            .rules
            .at(coverage)
            .and_then(|rule| self.captured.get_mut(rule.capture?))
        {
            *captured ^= hash;
        }
    }
}
