//! Upkeep: flushes, compactions, splits and clean-ups, each made of bounded steps.

mod compact;
mod flush;
mod garbage;
mod plan;
mod rewrite;
mod split;
mod upkeep;

pub(crate) use flush::flush_tree;
pub(crate) use garbage::Garbage;
pub(crate) use rewrite::Judge;
pub(crate) use upkeep::Upkeep;
