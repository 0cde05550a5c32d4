//! JSON for the Lumbung storage engine. It knows nothing of items, keys, queries or storage.
//!
//! | To | Use |
//! |---|---|
//! | read parts of a stored value | [`Node`], the accessor, with a [`Path`] or a [`Cursor`] |
//! | see all of one in a single pass | [`Node::walk`] with a [`Visitor`] |
//! | see it again without parsing | [`Outline`] |
//! | compute, compare and sort | [`Value`] and [`Number`] |
//! | edit text in place | [`apply_patch`] |
//!
//! ```
//! use lumbung_json::{Node, Step, Value};
//!
//! let item = Node::new(br#"{"tags": ["rice", "dry"], "kg": 1.0}"#);
//! assert_eq!(item.value_at(&["tags".into(), Step::Element(1)])?, "dry".into());
//! assert_eq!(item.value_at(&["kg".into()])?, 1.into());
//! assert_eq!(item.value_at(&["lot".into()])?, Value::Undefined);
//! # Ok::<(), lumbung_json::Error>(())
//! ```

mod decimal;
mod error;
mod node;
mod number;
mod outline;
mod patch;
mod path;
mod plain;
mod value;
mod walker;

pub use error::{Error, Result, excerpt};
pub use node::Node;
pub use number::Number;
pub use outline::Outline;
pub use patch::{PatchOperation, apply_patch, check_patch};
pub use path::{Direction, Path, Step, display_path};
pub use value::{Array, Object, VALUE_DEPTH_MAX, Value};
pub use walker::{Cursor, Kind, Token, Visitor};
