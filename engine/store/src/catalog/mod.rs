//! What a store holds besides items: its databases and containers, and their definitions.

mod changes;
mod definition;
mod json;
mod records;
mod registry;
mod settings;
mod state;
mod system;

#[cfg(feature = "scripts")]
pub(crate) use definition::check_name;
pub use definition::{ComputedProperty, ContainerDefinition};
pub use records::Record;
pub(crate) use records::Records;
pub(crate) use registry::Catalog;
pub(crate) use settings::Settings;
pub(crate) use state::{ContainerState, DatabaseRecord, DatabaseState, Services};
pub use system::SystemProperties;
pub(crate) use system::{ContainerRid, Etag, ItemRid};

pub(crate) type Engine = lumbung_lsm::Engine<Settings>;
pub(crate) type Snapshot = lumbung_lsm::Snapshot<Settings>;
