//! What is set for a whole cluster. It is kept in the catalog, as JSON.

use std::collections::BTreeSet;
use std::fmt;

use lumbung::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

const SHARDS_MAX: u16 = 64;
const REGIONS_MAX: usize = 32;

/// How fresh a read is. Every level shows the state after some transaction, and never a write that
/// is later lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Consistency {
    /// It sees all that anyone had seen before it began. That takes a call to the bucket.
    Strong,
    /// It is no older than the [bound](Settings::staleness_seconds).
    BoundedStaleness,
    /// It sees all that its session has seen.
    #[default]
    Session,
    /// It sees whatever the node has applied.
    ConsistentPrefix,
    /// The same.
    Eventual,
}

impl Consistency {
    /// From the strongest to the weakest.
    pub const ALL: [Self; 5] = [
        Self::Strong,
        Self::BoundedStaleness,
        Self::Session,
        Self::ConsistentPrefix,
        Self::Eventual,
    ];

    /// The level of this name, in any case, and with or without hyphens.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace('-', "");
        (Self::ALL.into_iter()).find(|level| level.to_string().eq_ignore_ascii_case(&name))
    }
}

impl fmt::Display for Consistency {
    /// Cosmos DB's name for it.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// A named set of nodes behind one address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Region {
    /// What its nodes and its clients call it.
    pub name: String,
    /// The URL at which clients reach any of its nodes.
    pub endpoint: String,
    /// Whether clients may write there. Writers run in such regions.
    pub takes_writes: bool,
}

/// A cluster's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// The level of a read that names none.
    pub consistency: Consistency,
    /// The bound of [`Consistency::BoundedStaleness`]. The default is 5.
    pub staleness_seconds: u32,
    /// In the order in which clients should try them. Without any, all nodes are one region.
    pub regions: Vec<Region>,
    /// How many shards hold items. It is fixed when the cluster is made. The default is 1.
    pub shards: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            consistency: Consistency::default(),
            staleness_seconds: 5,
            regions: Vec::new(),
            shards: 1,
        }
    }
}

impl Settings {
    /// Whether clients may write in the region of this name.
    pub fn takes_writes(&self, region: &str) -> bool {
        let mut regions = self.regions.iter();
        self.regions.is_empty() || regions.any(|known| known.takes_writes && known.name == region)
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let invalid = |why| Error::new(ErrorKind::InvalidInput, why);
        self.flaw().map(invalid).map_or(Ok(()), Err)?;
        Ok(serde_json::json!(self).to_string().into())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let settings = serde_json::from_slice::<Self>(bytes).ok();
        settings
            .filter(|found| found.flaw().is_none())
            .ok_or_else(|| {
                let message =
                    "the cluster's settings cannot be read; run the release that wrote them";
                Error::new(ErrorKind::UnknownVersion, message)
            })
    }

    fn flaw(&self) -> Option<String> {
        let names =
            BTreeSet::from_iter(self.regions.iter().map(|region| region.name.to_lowercase()));
        let is_address = |region: &&Region| {
            url::Url::parse(&region.endpoint).is_ok_and(|url| {
                ["http", "https"].contains(&url.scheme())
                    && url.path() == "/"
                    && url.username().is_empty()
                    && url.password().is_none()
            })
        };
        Some(if !(1..=SHARDS_MAX).contains(&self.shards) {
            format!("a cluster has 1 to {SHARDS_MAX} shards")
        } else if self.staleness_seconds == 0 {
            "the bound on staleness must be a second or more".into()
        } else if self.regions.len() > REGIONS_MAX {
            format!("a cluster has at most {REGIONS_MAX} regions")
        } else if names.len() < self.regions.len() || names.contains("") {
            "each region needs a name of its own".into()
        } else if let Some(region) = self.regions.iter().find(|region| !is_address(region)) {
            format!(
                "region {:?} needs an endpoint such as https://HOST:PORT/",
                region.name
            )
        } else if !names.is_empty() && !self.regions.iter().any(|region| region.takes_writes) {
            "some region must take writes; choose another for them first".into()
        } else {
            return None;
        })
    }
}
