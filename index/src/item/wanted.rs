//! The paths whose values a scan picks out, and the values that it found.

use jiter::{Jiter, JiterResult};

use crate::limits::{KEY_LEVELS_MAX, UNIQUE_PATHS_MAX};

/// Room for `id`, `ttl` and every path of a definition.
const SLOTS_MAX: usize = 2 + KEY_LEVELS_MAX + UNIQUE_PATHS_MAX;

/// Where the value of one wanted path is kept.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot(usize);

/// A tree of member names, so that a scan follows all paths at once.
#[derive(Clone, Debug, Default)]
pub(super) struct Wanted {
    root: Node,
    slots: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub(super) slot: Option<Slot>,
    children: Vec<(String, Node)>,
}

impl Wanted {
    /// A path that is added twice keeps its slot.
    pub(super) fn add(&mut self, segments: &[impl AsRef<str>]) -> Slot {
        self.slots += 1;
        self.root.add(segments, Slot(self.slots - 1))
    }

    pub(super) fn root(&self) -> &Node {
        &self.root
    }
}

impl Node {
    fn add(&mut self, segments: &[impl AsRef<str>], unused: Slot) -> Slot {
        let Some((first, rest)) = segments.split_first() else {
            return *self.slot.get_or_insert(unused);
        };
        let first = first.as_ref();
        if let Some((_, child)) = self.children.iter_mut().find(|(name, _)| name == first) {
            return child.add(rest, unused);
        }
        let mut child = Self::default();
        let slot = child.add(rest, unused);
        self.children.push((first.to_owned(), child));
        slot
    }

    /// Finds the wanted values in `json`, which has been validated, until `is_complete`.
    pub(super) fn pick<'a>(
        &self,
        json: &'a [u8],
        found: &mut Found<'a>,
        is_complete: &impl Fn(&Found<'a>) -> bool,
    ) -> JiterResult<()> {
        if let Some(slot) = self.slot {
            found.set(slot, json);
        }
        if self.children.is_empty() || !json.starts_with(b"{") {
            return Ok(());
        }
        let mut members = Jiter::new(json);
        let mut next = members.next_object()?;
        while let Some(name) = next {
            let child = self.child(name);
            let peek = members.peek()?;
            let start = members.current_index();
            members.known_skip(peek)?;
            if let Some(child) = child {
                child.pick(members.slice_to_current(start), found, is_complete)?;
                if is_complete(found) {
                    break;
                }
            }
            next = members.next_key()?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        // Most names differ at once, and the first byte spares them a call to compare the rest.
        let first = name.as_bytes().first();
        let mut children = self.children.iter();
        children
            .find(|(wanted, _)| wanted.as_bytes().first() == first && wanted == name)
            .map(|(_, child)| child)
    }
}

/// The JSON text at each wanted path of one item.
#[derive(Default)]
pub(super) struct Found<'a>([Option<&'a [u8]>; SLOTS_MAX]);

impl<'a> Found<'a> {
    pub(super) fn get(&self, slot: Slot) -> Option<&'a [u8]> {
        *self.0.get(slot.0)?
    }

    pub(super) fn set(&mut self, slot: Slot, json: &'a [u8]) {
        if let Some(value) = self.0.get_mut(slot.0) {
            *value = Some(json);
        }
    }
}
