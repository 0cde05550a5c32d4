//! The paths seen so far. Each is a parent and one label, so no name is stored twice over.

use std::hash::{BuildHasher, RandomState};
use std::iter::successors;
use std::ops::Range;

use hashbrown::HashTable;

use super::Path;
use super::rules::{Place, Rules};

pub(super) const ROOT: u32 = 0;
/// No node.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Node {
    pub(super) parent: u32,
    label_start: u32,
    label_end: u32,
    pub(super) place: Place,
    /// The log's items among which this path's entries are.
    pub(super) items: Range<u32>,
    /// The child that was entered last.
    recent_child: u32,
    /// The sibling that came after this node last time.
    follower: u32,
}

/// Parents have lower numbers than their children. Labels must total less than 4 GiB.
#[derive(Debug)]
pub(super) struct Tree {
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

impl Tree {
    pub(super) fn new(rules: &Rules) -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            labels: Vec::new(),
            table: HashTable::new(),
            hasher: RandomState::new(),
        };
        tree.push(NONE, &[], rules.root());
        tree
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

    pub(super) fn node(&self, node: u32) -> Option<&Node> {
        self.nodes.get(node as usize)
    }

    pub(super) fn node_mut(&mut self, node: u32) -> Option<&mut Node> {
        self.nodes.get_mut(node as usize)
    }

    pub(super) fn parent(&self, node: u32) -> u32 {
        self.node(node).map_or(NONE, |node| node.parent)
    }

    pub(super) fn label(&self, node: u32) -> &[u8] {
        let label = |node: &Node| {
            self.labels
                .get(node.label_start as usize..node.label_end as usize)
        };
        self.node(node).and_then(label).unwrap_or_default()
    }

    /// The nodes from beneath the root down to `node`.
    pub(super) fn trail(&self, node: u32) -> Vec<u32> {
        let upward = successors(Some(node), |&node| Some(self.parent(node)));
        let mut trail: Vec<_> = upward
            .take_while(|&node| node != ROOT && node != NONE)
            .collect();
        trail.reverse();
        trail
    }

    pub(super) fn find(&self, path: &Path) -> Option<u32> {
        path.labels.iter().try_fold(ROOT, |parent, label| {
            self.get(self.hash(parent, label), parent, label)
        })
    }

    /// Finds or makes a child, unless `step` finds no use for it. Items mostly repeat one shape,
    /// so the first guess is the child that followed the previous one last time.
    pub(super) fn child(
        &mut self,
        parent: u32,
        label: &[u8],
        step: impl FnOnce(Place) -> Option<Place>,
    ) -> Option<u32> {
        let &Node {
            recent_child,
            place,
            ..
        } = self.node(parent)?;
        let mut child = self
            .node(recent_child)
            .map_or(NONE, |recent| recent.follower);
        if child == NONE || self.label(child) != label {
            child = self.intern(parent, label, step(place)?);
            if let Some(recent) = self.node_mut(recent_child) {
                recent.follower = child;
            }
        }
        self.node_mut(parent)?.recent_child = child;
        Some(child)
    }

    fn intern(&mut self, parent: u32, label: &[u8], place: Place) -> u32 {
        let hash = self.hash(parent, label);
        self.get(hash, parent, label).unwrap_or_else(|| {
            let node = self.push(parent, label, place);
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
            other == hash && self.parent(node) == parent && self.label(node) == label
        });
        found.map(|&(_, node)| node)
    }

    fn push(&mut self, parent: u32, label: &[u8], place: Place) -> u32 {
        let label_start = self.labels.len() as u32;
        self.labels.extend_from_slice(label);
        self.nodes.push(Node {
            parent,
            label_start,
            label_end: self.labels.len() as u32,
            place,
            items: 0..0,
            recent_child: NONE,
            follower: NONE,
        });
        (self.nodes.len() - 1) as u32
    }
}
