//! The counts that a load ends with.

use lumbung::{Charge, ErrorKind, KeyValue, Outcome, Response};
use lumbung_json::Node;
use serde::Serialize;

use crate::edit::IdSource;
use crate::input::members;

/// What a load has done.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The items that are stored.
    pub written: u64,
    /// The items that are not.
    pub rejected: u64,
    /// Of the writes and the refusals together.
    pub charge: Charge,
    /// The written items that got a random id.
    pub given_ids: u64,
    /// Those whose numeric id was made text.
    pub ids_from_numbers: u64,
    /// Those that took their `_id` for an id.
    pub ids_from_underscore_id: u64,
    /// Those that lack a level of the partition key.
    pub lacking_key: u64,
    /// The rejected items whose id or unique value was taken.
    pub conflicts: u64,
    /// Those of them whose id was taken, which an upsert would have written.
    #[serde(skip)]
    pub taken_ids: u64,
    /// The first property that was seen to differ from a missing key's path only by case.
    pub miscased_path: Option<String>,
}

impl Summary {
    /// `key_names` has the member names along each of the partition key's paths.
    pub(crate) fn add_written(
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

    pub(crate) fn add_refusal(&mut self, error: &lumbung::Error) {
        self.rejected += 1;
        self.charge += error.charge();
        self.conflicts += u64::from(error.kind() == ErrorKind::Conflict);
        self.taken_ids += u64::from(is_taken_id(error));
    }
}

pub(crate) fn is_taken_id(error: &lumbung::Error) -> bool {
    error.kind() == ErrorKind::Conflict && error.unique_conflict().is_none()
}

/// The value at the end of these member names.
pub(crate) fn value_at<'a>(object: Node<'a>, names: &[String]) -> Option<Node<'a>> {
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
