//! Items as a run sees them, and the reader that parses no more of one than is asked for.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiter::{Jiter, JiterResult, Peek};

use crate::error::{Result, bad_json};
use crate::path::{Path, Step, follow};
use crate::value::{Parse, Value, read_value};

/// A property that the store, not the user, gives each item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemProperty {
    /// `_rid`.
    Rid,
    /// `_self`.
    SelfLink,
    /// `_etag`.
    Etag,
    /// `_attachments`.
    Attachments,
    /// `_ts`.
    Timestamp,
    /// The number that `DOCUMENTID` returns.
    DocumentId,
}

impl SystemProperty {
    fn named(name: &str) -> Option<Self> {
        match name {
            "_rid" => Some(Self::Rid),
            "_self" => Some(Self::SelfLink),
            "_etag" => Some(Self::Etag),
            "_attachments" => Some(Self::Attachments),
            "_ts" => Some(Self::Timestamp),
            _ => None,
        }
    }
}

/// One item of input.
pub trait Item {
    /// The item as a JSON object without system properties. No object in it repeats a name.
    fn body(&self) -> &[u8];

    /// A system property. With `None`, a member of that name is looked for in the body.
    fn system_property(&self, property: SystemProperty) -> Option<Value>;

    /// Appends the whole item as a JSON object, system properties included.
    fn write_json(&self, out: &mut Vec<u8>);
}

impl<T: Item + ?Sized> Item for &T {
    fn body(&self) -> &[u8] {
        (**self).body()
    }

    fn system_property(&self, property: SystemProperty) -> Option<Value> {
        (**self).system_property(property)
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        (**self).write_json(out);
    }
}

/// An item that is just the text of a JSON object, with whatever system properties that holds.
#[derive(Clone, Copy, Debug)]
pub struct JsonItem<T>(pub T);

impl<T: AsRef<[u8]>> Item for JsonItem<T> {
    fn body(&self) -> &[u8] {
        self.0.as_ref()
    }

    fn system_property(&self, _: SystemProperty) -> Option<Value> {
        None
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.body());
    }
}

/// Stands in where an expression cannot refer to an item.
pub(crate) const NO_ITEM: &dyn Item = &JsonItem("{}");

/// The top-level members that a query names, each with a number of its own.
pub(crate) type MemberNumbers = BTreeMap<Arc<str>, usize>;

/// A path that a query names outright.
#[derive(Debug)]
pub(crate) struct ItemPath {
    pub(crate) member: Arc<str>,
    pub(crate) member_number: usize,
    pub(crate) rest: Vec<Step>,
}

impl ItemPath {
    pub(crate) fn steps(&self) -> Path {
        [Step::Member(Arc::clone(&self.member))]
            .into_iter()
            .chain(self.rest.clone())
            .collect()
    }
}

#[derive(Clone, Copy, Default)]
enum Scan {
    #[default]
    Unstarted,
    /// Stopped before the value that begins at this byte.
    Before(usize),
    Finished,
}

/// Walks an item's top-level members once, and only as far as the members asked for so far.
#[derive(Default)]
pub(crate) struct Reader {
    scan: Scan,
    /// Where the value of each numbered member begins, once the scan has passed it.
    offsets: Vec<Option<usize>>,
    whole: Option<Value>,
}

impl Reader {
    pub(crate) fn start_item(&mut self, members: &MemberNumbers) {
        self.scan = Scan::Unstarted;
        self.offsets.clear();
        self.offsets.resize(members.len(), None);
        self.whole = None;
    }

    pub(crate) fn whole(&mut self, item: &dyn Item) -> Result<Value> {
        if let Some(whole) = &self.whole {
            return Ok(whole.clone());
        }
        let mut json = Vec::new();
        item.write_json(&mut json);
        let whole = read_value(&mut Jiter::new(&json), Parse::Item)?;
        Ok(self.whole.insert(whole).clone())
    }

    /// Reads the value at a path, and says how many bytes were passed to reach it in its member.
    pub(crate) fn read(
        &mut self,
        item: &dyn Item,
        members: &MemberNumbers,
        path: &ItemPath,
    ) -> Result<(Value, usize)> {
        let system = SystemProperty::named(&path.member);
        if let Some(value) = system.and_then(|property| item.system_property(property)) {
            return Ok((follow(&value, &path.rest), 0));
        }
        let body = item.body();
        let Some(offset) = self
            .find(body, members, path.member_number)
            .map_err(bad_json)?
        else {
            return Ok((Value::Undefined, 0));
        };
        let mut jiter = Jiter::new(body.get(offset..).unwrap_or_default());
        for step in &path.rest {
            if !descend(&mut jiter, step).map_err(bad_json)? {
                return Ok((Value::Undefined, jiter.current_index()));
            }
        }
        Ok((read_value(&mut jiter, Parse::Item)?, jiter.current_index()))
    }

    fn find(
        &mut self,
        body: &[u8],
        members: &MemberNumbers,
        wanted: usize,
    ) -> JiterResult<Option<usize>> {
        if let Some(&Some(offset)) = self.offsets.get(wanted) {
            return Ok(Some(offset));
        }
        let start = match self.scan {
            Scan::Unstarted => 0,
            Scan::Before(offset) => offset,
            Scan::Finished => return Ok(None),
        };
        let mut jiter = Jiter::new(body.get(start..).unwrap_or_default());
        let mut next = if start == 0 {
            jiter.next_object()?
        } else {
            next_member(&mut jiter)?
        };
        while let Some(name) = next {
            if let Some(&number) = members.get(name) {
                let offset = start + jiter.current_index();
                if let Some(slot) = self.offsets.get_mut(number) {
                    *slot = Some(offset);
                }
                if number == wanted {
                    self.scan = Scan::Before(offset);
                    return Ok(Some(offset));
                }
            }
            next = next_member(&mut jiter)?;
        }
        self.scan = Scan::Finished;
        Ok(None)
    }
}

/// Reads the value at any path, from the item's beginning.
pub(crate) fn read_path(item: &dyn Item, path: &[Step]) -> Result<Value> {
    if let Some((Step::Member(name), rest)) = path.split_first()
        && let Some(value) = SystemProperty::named(name).and_then(|name| item.system_property(name))
    {
        return Ok(follow(&value, rest));
    }
    let mut jiter = Jiter::new(item.body());
    for step in path {
        if !descend(&mut jiter, step).map_err(bad_json)? {
            return Ok(Value::Undefined);
        }
    }
    read_value(&mut jiter, Parse::Item)
}

fn next_member<'j>(jiter: &'j mut Jiter<'_>) -> JiterResult<Option<&'j str>> {
    jiter.next_skip()?;
    jiter.next_key()
}

/// Moves from before a value to before the part of it that `step` names, if there is one.
fn descend(jiter: &mut Jiter<'_>, step: &Step) -> JiterResult<bool> {
    match (step, jiter.peek()?) {
        (Step::Member(wanted), Peek::Object) => {
            let mut next = jiter.known_object()?;
            while next.is_some_and(|name| *name != **wanted) {
                next = next_member(jiter)?;
            }
            Ok(next.is_some())
        }
        (Step::Element(position), Peek::Array) => {
            let mut next = jiter.known_array()?;
            for _ in 0..*position {
                let Some(peek) = next else { break };
                jiter.known_skip(peek)?;
                next = jiter.array_step()?;
            }
            Ok(next.is_some())
        }
        _ => Ok(false),
    }
}
