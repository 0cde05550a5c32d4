//! Checks that an engine's answers are right, so that a fast wrong one counts for nothing.

use anyhow::{Context, Result, ensure};
use lumbung_benches::Item;
use xxhash_rust::xxh3::xxh3_64;

use crate::engines::{Engine, Outcome, Visit};

/// Shorter than any item, since an engine may append members, and past the leaves that change.
const DIGESTED_BYTES: usize = 896;
const SAMPLED_ITEMS: usize = 2_000;

/// A digest of some items in any order, cheap enough to check on every timed read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    items: usize,
    sum: u64,
}

impl Digest {
    pub fn of(item: &Item) -> Self {
        let mut digest = Self::default();
        digest.add(item.json.as_bytes());
        digest
    }

    pub fn add(&mut self, json: &[u8]) {
        self.items += 1;
        self.sum = self
            .sum
            .wrapping_add(xxh3_64(json.get(..DIGESTED_BYTES).unwrap_or(json)));
    }

    /// Fails unless `read` visits exactly the digested items.
    pub fn check(self, read: impl FnOnce(Visit) -> Result<()>) -> Result<()> {
        let mut found = Self::default();
        read(&mut |json| found.add(json))?;
        ensure!(
            found == self,
            "a read gave the wrong items: {found:?} in place of {self:?}"
        );
        Ok(())
    }
}

pub fn written(outcome: Outcome) -> Result<()> {
    ensure!(
        outcome == Outcome::Written,
        "a valid write was refused as a conflict"
    );
    Ok(())
}

/// Reads back an even sample of `items` byte for byte, and tries to reuse an id and an email.
pub fn stored(engine: &dyn Engine, items: &[Item]) -> Result<()> {
    let last = items.last().context("no item was written")?;
    for item in items
        .iter()
        .rev()
        .step_by(items.len().div_ceil(SAMPLED_ITEMS))
    {
        let members = item.json.trim_end_matches('}').as_bytes();
        let mut intact = false;
        engine.read(&item.tenant, &item.id, &mut |json| {
            intact = json.starts_with(members)
        })?;
        ensure!(
            intact,
            "item {} is missing or differs from what was written",
            item.id
        );
    }
    for (reused, changed) in [("id", r#""email":""#), ("email", r#""id":""#)] {
        let json = last.json.replacen(changed, &format!("{changed}other-"), 1);
        let outcome = engine.create(json.as_bytes())?;
        ensure!(
            outcome == Outcome::Conflict,
            "a second item with the same {reused} was accepted"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use lumbung_benches::Items;

    use super::*;

    #[test]
    fn a_missing_repeated_or_stale_item_fails_the_check() {
        let items = Items::new(1_000);
        let (old, new) = (items.item(1), items.revision(1, 1));
        let passes = |found: &[&str]| {
            let read = |visit: Visit| {
                found.iter().for_each(|json| visit(json.as_bytes()));
                Ok(())
            };
            Digest::of(&new).check(read).is_ok()
        };
        assert!(passes(&[&new.json]));
        assert!(passes(&[&format!(
            r#"{},"_ts":1}}"#,
            new.json.trim_end_matches('}')
        )]));
        assert!(!passes(&[]));
        assert!(!passes(&[&new.json, &new.json]));
        assert!(!passes(&[&old.json]));
    }
}
