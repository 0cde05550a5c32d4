//! The access path of a search: the best items by a score, from the indexes of all sources at once.

mod best;
mod hit;
mod nearest;
mod relevant;
mod stand_in;

pub(super) use best::offer_best;
pub(super) use relevant::TextLookups;
