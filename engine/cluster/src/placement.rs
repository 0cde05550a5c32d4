//! Which nodes should hold each shard, and which of them should write. Every node works that out
//! for itself, from the same view.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::request::ShardId;
use crate::settings::Settings;
use crate::view::{Member, View};

/// A writer and two replicas.
const HOLDERS: usize = 3;

pub(crate) struct Placement<'a> {
    view: &'a View,
    settings: &'a Settings,
    /// Each shard's holders. The first is the one that should write, and the others follow in the
    /// order in which they should step in.
    holders: BTreeMap<ShardId, Vec<&'a str>>,
}

impl<'a> Placement<'a> {
    pub(crate) fn new(view: &'a View, settings: &'a Settings) -> Self {
        let mut placement = Self {
            view,
            settings,
            holders: BTreeMap::new(),
        };
        let (mut written, mut held) = (BTreeMap::new(), BTreeMap::new());
        for shard in ShardId::all(settings.shards) {
            // Rendezvous hashing, so that a node that comes or goes moves few shards.
            let mut nodes = Vec::from_iter(view.members.keys().map(String::as_str));
            nodes.sort_by_key(|node| xxh3_64_with_seed(node.as_bytes(), shard.0.into()));
            let count = |counts: &BTreeMap<_, usize>, node| counts.get(node).copied().unwrap_or(0);
            let writer = nodes
                .iter()
                .copied()
                .min_by_key(|node| (placement.unfitness(node), count(&written, *node)));
            nodes.sort_by_key(|node| {
                (
                    Some(*node) != writer,
                    placement.unfitness(node),
                    count(&held, *node),
                )
            });
            if shard != ShardId::CATALOG {
                placement.keep_holders(&mut nodes);
                (writer.into_iter()).for_each(|node| *written.entry(node).or_default() += 1);
                (nodes.iter()).for_each(|node| *held.entry(*node).or_default() += 1);
            }
            placement.holders.insert(shard, nodes);
        }
        placement
    }

    /// Keeps the first three that are not draining, and one more in each region that they leave out.
    fn keep_holders(&self, nodes: &mut Vec<&'a str>) {
        let mut regions = Vec::new();
        nodes.retain(|node| {
            let Some(Member {
                region,
                is_draining,
                ..
            }) = self.view.members.get(*node)
            else {
                return false;
            };
            let is_wanted = regions.len() < HOLDERS || !regions.contains(&region);
            let is_kept = regions.is_empty() || (is_wanted && !is_draining);
            regions.extend(is_kept.then_some(region));
            is_kept
        });
    }

    /// A node writes only while no fitter one can.
    fn unfitness(&self, node: &str) -> (bool, bool) {
        (self.view.members.get(node)).map_or((true, true), |member| {
            (
                member.is_draining,
                !self.settings.takes_writes(&member.region),
            )
        })
    }

    fn holders(&self, shard: ShardId) -> &[&'a str] {
        self.holders.get(&shard).map_or(&[], Vec::as_slice)
    }

    fn is_ready(&self, node: &str, shard: ShardId) -> bool {
        (self.view.members.get(node)).is_some_and(|member| member.ready.contains(&shard))
    }

    /// Whether `node` should have `shard`. One that has it keeps it until its successors are ready.
    pub(crate) fn should_hold(&self, node: &str, shard: ShardId, has_it: bool) -> bool {
        let holders = self.holders(shard);
        shard == ShardId::CATALOG
            || holders.contains(&node)
            || self.view.owner(shard) == Some(node)
            || (has_it && !holders.iter().all(|holder| self.is_ready(holder, shard)))
    }

    /// The nodes that are ready to claim `shard`, the best first.
    pub(crate) fn claimants(&self, shard: ShardId) -> Vec<&'a str> {
        let mut ready = Vec::from_iter(self.view.members.keys().map(String::as_str));
        ready.retain(|node| self.is_ready(node, shard));
        let place = |node| {
            self.holders(shard)
                .iter()
                .position(|holder| *holder == node)
        };
        ready.sort_by_key(|node| (self.unfitness(node), Reverse(place(*node).map(Reverse))));
        ready
    }

    /// Whether the writer `node` should hand `shard` on: to a fitter node, or to even out the load.
    pub(crate) fn should_hand_over(&self, node: &str, shard: ShardId) -> bool {
        let Some(&best) = self.claimants(shard).first().filter(|best| **best != node) else {
            return false;
        };
        let is_meant = self.holders(shard).first() == Some(&best);
        self.unfitness(best) < self.unfitness(node) || (is_meant && shard != ShardId::CATALOG)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Region;

    fn cluster(regions: &[&str], shard_count: u16) -> (View, Settings) {
        let settings = Settings {
            shards: shard_count,
            ..Settings::default()
        };
        let member = |(number, region): (usize, &&str)| {
            let member = Member {
                region: (*region).into(),
                ready: ShardId::all(settings.shards).collect(),
                ..Member::default()
            };
            (format!("node{number}:1"), member)
        };
        let members = regions.iter().enumerate().map(member).collect();
        (
            View {
                members,
                ..View::default()
            },
            settings,
        )
    }

    fn counts<'a>(nodes: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let mut counts = BTreeMap::<_, usize>::new();
        nodes.for_each(|node| *counts.entry(node).or_default() += 1);
        counts.into_values().collect()
    }

    #[test]
    fn writers_are_spread_evenly_and_no_node_holds_everything() {
        let (view, settings) = cluster(&["west"; 4], 8);
        let placement = Placement::new(&view, &settings);
        let holders = || (1..=8).map(|shard| placement.holders(ShardId(shard)));
        assert_eq!(counts(holders().map(|nodes| nodes[0])), [2; 4]);
        assert!(holders().all(|nodes| nodes.len() == HOLDERS));
        assert!(
            counts(holders().flatten().copied())
                .iter()
                .all(|held| *held < 8)
        );
    }

    #[test]
    fn each_region_holds_each_shard_and_only_a_write_region_writes() {
        let (view, mut settings) = cluster(&["east", "west", "west", "west", "west"], 4);
        let region = |name: &str| Region {
            name: name.into(),
            endpoint: String::new(),
            takes_writes: name == "west",
        };
        settings.regions = vec![region("east"), region("west")];
        let placement = Placement::new(&view, &settings);
        for shard in ShardId::all(settings.shards) {
            assert!(placement.should_hold("node0:1", shard, false));
            assert_eq!(placement.claimants(shard).last(), Some(&"node0:1"));
            assert!(placement.should_hand_over("node0:1", shard));
        }
    }

    #[test]
    fn a_draining_node_keeps_a_shard_until_the_others_are_ready() {
        let (mut view, settings) = cluster(&["west"; 2], 2);
        let (shard, drained) = (ShardId(1), "node0:1");
        view.members.get_mut(drained).unwrap().is_draining = true;
        let verdict = |view: &View| {
            let placement = Placement::new(view, &settings);
            (
                placement.should_hold(drained, shard, true),
                placement.should_hand_over(drained, shard),
            )
        };
        assert_eq!(verdict(&view), (false, true));
        view.members.get_mut("node1:1").unwrap().ready.clear();
        assert_eq!(verdict(&view), (true, false));
    }

    #[test]
    fn the_one_shard_stays_with_whoever_has_it() {
        let (view, settings) = cluster(&["west"; 3], 1);
        let placement = Placement::new(&view, &settings);
        assert!(
            !(view.members.keys()).any(|node| placement.should_hand_over(node, ShardId::CATALOG))
        );
    }
}
