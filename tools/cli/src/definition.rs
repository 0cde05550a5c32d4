//! The flags that describe a container.

use anyhow::{Context, Result, bail, ensure};
use lumbung::{
    Container, ContainerDefinition, DefaultTtl, ErrorKind, FullTextPolicy, HashVersion,
    IndexingPolicy, Store, Throughput, VectorEmbedding,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::arguments::{self, ContainerName, WrongCall};
use crate::{input, store};

/// What is fixed when a container is made, and its first settings.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Container")]
pub(crate) struct DefinitionArgs {
    /// The partition key's path, or up to three for a hierarchical key
    #[arg(long, value_name = "/A[,/B,/C]")]
    pub(crate) partition_key: Option<String>,
    /// Paths whose values no two items of a logical partition may share; repeat for more keys
    #[arg(long, value_name = "/X[,/Y]")]
    unique_key: Vec<String>,
    /// The same, but leaving out each item that has null, or nothing, at one of the paths
    #[arg(long, value_name = "/X[,/Y]")]
    sparse_unique_key: Vec<String>,
    /// How the partition key is hashed [default: 2]
    #[arg(long, value_name = "1|2", value_parser = arguments::hash_version)]
    hash_version: Option<HashVersion>,
    /// The least number of physical partitions to start with
    #[arg(long, value_name = "N")]
    physical_partitions: Option<u32>,
    /// A container's JSON from `list --json`, Cosmos DB, `az` or an ARM template, or a file of it; other flags override it
    #[arg(long, value_name = "FILE")]
    definition: Option<String>,
    #[command(flatten)]
    pub(crate) settings: SettingsArgs,
}

/// What can be changed later.
#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct SettingsArgs {
    /// Seconds until an item expires; -1 lets only items with a `ttl` expire
    #[arg(long, value_name = "N|-1|off", allow_negative_numbers = true, value_parser = default_ttl)]
    default_ttl: Option<DefaultTtl>,
    /// Cosmos DB's indexing policy JSON, or a file of it
    #[arg(long, value_name = "FILE")]
    indexing_policy: Option<String>,
    /// Cosmos DB's vector embedding policy JSON, or a file of it
    #[arg(long, value_name = "FILE")]
    vector_embedding_policy: Option<String>,
    /// Cosmos DB's full-text policy JSON, or a file of it
    #[arg(long, value_name = "FILE")]
    full_text_policy: Option<String>,
    /// How long the change feed keeps every version and delete; 0 keeps none
    #[arg(long, value_name = "MINUTES")]
    feed_retention: Option<u32>,
    /// A fixed budget of request units for each second
    #[arg(long, value_name = "RU/S")]
    throughput: Option<u32>,
    /// A budget that scales up to this many request units for each second
    #[arg(long, value_name = "RU/S", conflicts_with = "throughput")]
    autoscale: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct VectorPolicy {
    vector_embeddings: Vec<VectorEmbedding>,
}

fn read_policy<T: DeserializeOwned>(argument: &Option<String>, kind: &str) -> Result<Option<T>> {
    let json = argument.as_deref().map(input::json_or_file).transpose()?;
    let policy = json.as_deref().map(serde_json::from_str).transpose();
    policy.with_context(|| format!("invalid {kind} policy"))
}

fn default_ttl(text: &str) -> Result<DefaultTtl> {
    let seconds = (text != "off").then(|| text.parse()).transpose();
    Ok(DefaultTtl::from_number(
        seconds.context("give a number of seconds, -1 or off")?,
    )?)
}

/// Splits a list of paths at the commas that are not inside a quoted name.
pub(crate) fn paths(list: &str) -> Vec<String> {
    let mut is_quoted = false;
    let paths = list.split(|c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    });
    paths.map(|path| path.trim().into()).collect()
}

impl SettingsArgs {
    fn throughput(&self) -> Option<Throughput> {
        self.throughput
            .map(Throughput::Manual)
            .or(self.autoscale.map(Throughput::Autoscale))
    }

    /// The throughput, which is the only setting that a database has.
    pub(crate) fn for_database(&self) -> Result<Option<Throughput>> {
        let own = Self {
            throughput: self.throughput,
            autoscale: self.autoscale,
            ..Self::default()
        };
        ensure!(*self == own, NOT_FOR_A_DATABASE);
        Ok(self.throughput())
    }

    /// Reads the files that the flags name, and returns a function that applies the flags.
    pub(crate) fn read(&self) -> Result<impl Fn(&mut ContainerDefinition)> {
        let indexing = read_policy::<IndexingPolicy>(&self.indexing_policy, "indexing")?;
        let vectors =
            read_policy::<VectorPolicy>(&self.vector_embedding_policy, "vector embedding")?;
        let text = read_policy::<FullTextPolicy>(&self.full_text_policy, "full-text")?;
        Ok(move |definition: &mut ContainerDefinition| {
            definition.default_ttl = self.default_ttl.unwrap_or(definition.default_ttl);
            definition.throughput = self.throughput().or(definition.throughput);
            if let Some(minutes) = self.feed_retention {
                definition.feed_retention_minutes = minutes;
            }
            if let Some(policy) = &indexing {
                definition.indexing_policy = policy.clone();
            }
            if let Some(policy) = &vectors {
                definition.vector_embeddings = policy.vector_embeddings.clone();
            }
            if text.is_some() {
                definition.full_text_policy = text.clone();
            }
        })
    }
}

pub(crate) const NOT_FOR_A_DATABASE: WrongCall = WrongCall(
    "a database takes only --throughput or --autoscale; name a container as DATABASE/CONTAINER",
);

impl DefinitionArgs {
    /// Whether the flags say enough to make a container.
    pub(crate) fn is_complete(&self) -> bool {
        self.partition_key.is_some() || self.definition.is_some()
    }

    /// The throughput, if no flag that only containers take is given.
    pub(crate) fn for_database(mut self) -> Result<Option<Throughput>> {
        let settings = std::mem::take(&mut self.settings);
        ensure!(self == Self::default(), NOT_FOR_A_DATABASE);
        settings.for_database()
    }

    /// Reads the files that the flags name, and returns a function that applies the flags.
    pub(crate) fn read(&self) -> Result<impl Fn(&mut ContainerDefinition)> {
        let whole = self.definition.as_deref().map(input::json_or_file);
        let whole = (whole.transpose()?.as_deref())
            .map(input::container::definition)
            .transpose()?;
        let apply_settings = self.settings.read()?;
        Ok(move |definition: &mut ContainerDefinition| {
            if let Some(whole) = &whole {
                let before = std::mem::replace(definition, whole.clone());
                (definition.name, definition.throughput) =
                    (before.name, whole.throughput.or(before.throughput));
            }
            if let Some(list) = &self.partition_key {
                definition.partition_key = paths(list);
            }
            let keys = self.unique_key.iter().chain(&self.sparse_unique_key);
            if keys.clone().next().is_some() {
                definition.unique_keys = keys.map(|list| paths(list)).collect();
                definition.sparse_unique_keys = self
                    .sparse_unique_key
                    .iter()
                    .map(|list| paths(list))
                    .collect();
            }
            definition.hash_version = self.hash_version.unwrap_or(definition.hash_version);
            if let Some(count) = self.physical_partitions {
                definition.physical_partitions = count;
            }
            apply_settings(definition);
        })
    }

    /// The definition of a new container. It is checked here, so that a mistake makes no store.
    pub(crate) fn build(
        &self,
        name: &str,
        apply: impl Fn(&mut ContainerDefinition),
    ) -> Result<ContainerDefinition> {
        ensure!(
            self.is_complete(),
            WrongCall("a new container needs --partition-key or --definition")
        );
        let mut definition = ContainerDefinition::new(name, [""; 0]);
        apply(&mut definition);
        definition.validate()?;
        input::container::note_if_keyless(&definition);
        Ok(definition)
    }
}

/// The container `name`, which `apply` must leave unchanged. If there is none, it is made from
/// `new`, if that is given.
pub(crate) fn find_or_create(
    store: &Store,
    name: &ContainerName,
    apply: impl Fn(&mut ContainerDefinition),
    new: Option<ContainerDefinition>,
) -> Result<Container> {
    let is_absent = |error: &lumbung::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::OwnerNotFound)
    };
    let container = match (store::container(store, name), new) {
        (Err(error), Some(new)) if is_absent(&error) => {
            return Ok(store
                .ensure_database(&name.database)?
                .create_container(new)?);
        }
        (Err(error), None) if is_absent(&error) => {
            bail!(
                "{error}; to make it, add --partition-key, or --definition with what `lumbung list --json` prints of a container to take all its settings"
            )
        }
        (found, _) => found?,
    };
    let (own, mut asked) = (container.definition(), container.definition());
    apply(&mut asked);
    let (own_json, asked_json) = (own.to_json(), asked.to_json());
    let members = [&own_json, &asked_json]
        .into_iter()
        .filter_map(|json| json.as_object())
        .flatten();
    let differing = members
        .map(|(member, _)| member.as_str())
        .find(|member| own_json.get(member) != asked_json.get(member));
    let lacks_partitions =
        asked.physical_partitions as usize > container.physical_partitions()?.len();
    let differing = differing
        .or((own.throughput != asked.throughput).then_some("throughput"))
        .or(lacks_partitions.then_some("number of physical partitions"));
    if let Some(setting) = differing {
        bail!(
            "{name} exists with another {setting}; leave that flag out, or see `lumbung alter` and `lumbung copy`"
        );
    }
    Ok(container)
}
