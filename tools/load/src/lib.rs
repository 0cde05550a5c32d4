//! Loads a file of JSON items into a container, for `lumbung import` and the data explorer's
//! upload. It knows neither terminals nor protocols: a [`Watcher`] hears how the load goes.
//!
//! The file may be an array, JSON Lines, concatenated objects or a REST response, gzipped or not,
//! in UTF-8 or UTF-16. Memory does not grow with its size.

pub mod edit;
mod input;
mod load;
mod summary;

pub use input::{Entry, Position, VALUE_BYTES_MAX, decode};
pub use load::{Load, Settings, Watcher, is_about_the_item};
pub use summary::Summary;
