//! The counts that a load ends with.

use lumbung::{Charge, ErrorKind, KeyValue, Outcome, Response};
use lumbung_json::Node;

use crate::input::edit::IdSource;
use crate::input::members;
use crate::output::{count, note};

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) written: u64,
    pub(crate) rejected: u64,
    /// Of the writes and the refusals together.
    pub(crate) charge: Charge,
    given_ids: u64,
    ids_from_numbers: u64,
    ids_from_underscore_id: u64,
    lacking_key: u64,
    conflicts: u64,
    /// The first property that was seen to differ from a missing key's path only by case.
    miscased_path: Option<String>,
}

impl Summary {
    /// `key_names` has the member names along each of the partition key's paths.
    pub(super) fn add_written(
        &mut self,
        outcome: &Response<Outcome>,
        id_source: Option<IdSource>,
        key_names: &[Vec<String>],
    ) {
        self.written += 1;
        self.charge += outcome.charge;
        match id_source {
            Some(IdSource::Random) => self.given_ids += 1,
            Some(IdSource::Number) => self.ids_from_numbers += 1,
            Some(IdSource::UnderscoreId) => self.ids_from_underscore_id += 1,
            None => {}
        }
        let Some(item) = outcome.item() else { return };
        let key = item.partition_key();
        let levels = key.values().iter().zip(key_names);
        let mut missing = levels
            .filter(|(value, _)| **value == KeyValue::Missing)
            .peekable();
        self.lacking_key += u64::from(missing.peek().is_some());
        if self.miscased_path.is_none() {
            let body = Node::new(item.body());
            self.miscased_path = missing
                .filter(|(_, names)| value_at(body, names).is_none())
                .find_map(|(_, names)| path_in_any_case(body, names));
        }
    }

    pub(super) fn add_refusal(&mut self, error: &lumbung::Error) {
        self.charge += error.charge();
        self.conflicts += u64::from(error.kind() == ErrorKind::Conflict);
    }

    /// Prints the counts if any item was not stored as it was given, or lacks its key.
    pub(crate) fn note_surprises(&self) {
        let changed = self.given_ids + self.ids_from_numbers + self.ids_from_underscore_id;
        if changed + self.lacking_key > 0 {
            self.note();
        }
    }

    /// Prints the counts on standard error.
    pub(crate) fn note(&self) {
        note(format_args!("written: {}", self.written));
        note(format_args!("given ids: {}", self.given_ids));
        for (label, ids) in [
            ("numeric ids made text", self.ids_from_numbers),
            ("ids taken from _id", self.ids_from_underscore_id),
        ] {
            if ids > 0 {
                note(format_args!("{label}: {ids}"));
            }
        }
        let miscased = self
            .miscased_path
            .as_ref()
            .map(|path| format!(" (found {path}, which differs only by case)"));
        note(format_args!(
            "lacking the partition key: {}{}",
            self.lacking_key,
            miscased.unwrap_or_default()
        ));
        let conflicts =
            (self.conflicts > 0).then(|| format!(" ({})", count(self.conflicts, "conflict")));
        note(format_args!(
            "rejected: {}{}",
            self.rejected,
            conflicts.unwrap_or_default()
        ));
    }
}

/// The value at the end of these member names.
pub(super) fn value_at<'a>(object: Node<'a>, names: &[String]) -> Option<Node<'a>> {
    (names.iter()).try_fold(object, |object, name| object.member(name).ok()?)
}

fn path_in_any_case(object: Node<'_>, names: &[String]) -> Option<String> {
    let Some((wanted, below)) = names.split_first() else {
        return Some(String::new());
    };
    let wanted = wanted.to_lowercase();
    let mut matches = members(object).filter(|(name, _)| name.to_lowercase() == wanted);
    matches.find_map(|(name, value)| Some(format!("/{name}{}", path_in_any_case(value, below)?)))
}
