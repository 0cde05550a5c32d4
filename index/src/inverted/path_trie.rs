//! The path trie: every path seen so far, as a parent and one label, so that a long name is stored
//! once however many paths lie beneath it. A node's number also names its column.

#![expect(
    clippy::indexing_slicing,
    reason = "every node number was given out here"
)]

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use hashbrown::HashTable;

use super::format::prefix_key;
use super::rules::{Coverage, Rules};

pub(super) const ROOT: u32 = 0;
/// No node.
const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Node {
    parent: u32,
    label_start: u32,
    label_end: u32,
    pub(super) coverage: Coverage,
    /// The positions of the term buffer's rows among which this path's entries are.
    pub(super) rows: Range<u32>,
    /// The child that was entered last.
    recent_child: u32,
    /// The sibling that came after this node last time.
    follower: u32,
}

/// Parents have lower numbers than their children. Labels must total less than 4 GiB.
#[derive(Debug)]
pub(super) struct PathTrie {
    nodes: Vec<Node>,
    labels: Vec<u8>,
    /// Each node's hash and number. Names come from users, so the hash is keyed.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// The table wants entropy in both the low and the high bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl PathTrie {
    pub(super) fn new(rules: &Rules) -> Self {
        let mut trie = Self {
            nodes: Vec::new(),
            labels: Vec::new(),
            table: HashTable::new(),
            hasher: RandomState::new(),
        };
        trie.push(NONE, &[], rules.root());
        trie
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn label_bytes(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
            + self.labels.capacity()
            + self.table.allocation_size()
    }

    pub(super) fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }

    pub(super) fn node_mut(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }

    pub(super) fn label(&self, node: u32) -> &[u8] {
        let node = self.node(node);
        &self.labels[node.label_start as usize..node.label_end as usize]
    }

    /// The nodes from beneath the root down to `node`.
    pub(super) fn ancestry(&self, mut node: u32) -> Vec<u32> {
        let mut nodes = Vec::new();
        while node != ROOT {
            nodes.push(node);
            node = self.node(node).parent;
        }
        nodes.reverse();
        nodes
    }

    /// Every node with its parent's position in this list, sorted by that and then by label.
    pub(super) fn breadth_first(&self) -> Vec<(u32, Option<u32>)> {
        let entry = |node| (self.node(node).parent, prefix_key(self.label(node)), node);
        let mut children = Vec::from_iter((1..self.len() as u32).map(entry));
        children.sort_unstable_by(|a, b| {
            let by_label = || self.label(a.2).cmp(self.label(b.2));
            (a.0, a.1).cmp(&(b.0, b.1)).then_with(by_label)
        });
        let (mut nodes, mut position) = (vec![(ROOT, None)], 0);
        while let Some(&(node, _)) = nodes.get(position) {
            if self.node(node).recent_child != NONE {
                let later = children[children.partition_point(|child| child.0 < node)..].iter();
                let own = later.take_while(|child| child.0 == node);
                nodes.extend(own.map(|child| (child.2, Some(position as u32))));
            }
            position += 1;
        }
        nodes
    }

    pub(super) fn find(&self, parent: u32, label: &[u8]) -> Option<u32> {
        self.get(self.hash(parent, label), parent, label)
    }

    /// Finds or makes a child, unless `step` finds no use for it. Items mostly repeat one shape,
    /// so the first guess is the child that followed the previous one last time.
    pub(super) fn child(
        &mut self,
        parent: u32,
        label: &[u8],
        step: impl FnOnce(Coverage) -> Option<Coverage>,
    ) -> Option<u32> {
        let &Node {
            recent_child,
            coverage,
            ..
        } = self.node(parent);
        let mut child = self
            .nodes
            .get(recent_child as usize)
            .map_or(NONE, |recent| recent.follower);
        if child == NONE || self.label(child) != label {
            child = self.intern(parent, label, step(coverage)?);
            if let Some(recent) = self.nodes.get_mut(recent_child as usize) {
                recent.follower = child;
            }
        }
        self.node_mut(parent).recent_child = child;
        Some(child)
    }

    fn intern(&mut self, parent: u32, label: &[u8], coverage: Coverage) -> u32 {
        let hash = self.hash(parent, label);
        self.get(hash, parent, label).unwrap_or_else(|| {
            let node = self.push(parent, label, coverage);
            self.table
                .insert_unique(widen(hash), (hash, node), |&(hash, _)| widen(hash));
            node
        })
    }

    fn hash(&self, parent: u32, label: &[u8]) -> u32 {
        self.hasher.hash_one((parent, label)) as u32
    }

    fn get(&self, hash: u32, parent: u32, label: &[u8]) -> Option<u32> {
        let found = self.table.find(widen(hash), |&(other, node)| {
            other == hash && self.node(node).parent == parent && self.label(node) == label
        });
        found.map(|&(_, node)| node)
    }

    fn push(&mut self, parent: u32, label: &[u8], coverage: Coverage) -> u32 {
        let label_start = self.labels.len() as u32;
        self.labels.extend_from_slice(label);
        self.nodes.push(Node {
            parent,
            label_start,
            label_end: self.labels.len() as u32,
            coverage,
            rows: 0..0,
            recent_child: NONE,
            follower: NONE,
        });
        (self.nodes.len() - 1) as u32
    }
}
