//! The kinds of argument that several commands take.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::Context;
use jiff::Timestamp;
use lumbung::{
    Container, ErrorKind, HashVersion, Operation, Outcome, PartitionKey, QueryBuilder, Response,
    Scope,
};
use serde_json::value::RawValue;

/// A mistake in the call that clap cannot see. It exits with 2.
#[derive(Debug)]
pub(crate) struct WrongCall(pub(crate) &'static str);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// `DATABASE/CONTAINER`.
#[derive(Clone, Debug)]
pub(crate) struct ContainerName {
    pub(crate) database: String,
    pub(crate) container: String,
}

impl FromStr for ContainerName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [database, container] if !database.is_empty() && !container.is_empty() => Ok(Self {
                database: database.into(),
                container: container.into(),
            }),
            _ => Err("write it as DATABASE/CONTAINER"),
        }
    }
}

impl fmt::Display for ContainerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.database, self.container)
    }
}

/// `DATABASE` or `DATABASE/CONTAINER`.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Database(String),
    Container(ContainerName),
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || text.contains('/') {
            return text.parse().map(Self::Container);
        }
        Ok(Self::Database(text.into()))
    }
}

/// A partition key: a JSON array, or plain text for one string.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub(crate) value: PartitionKey,
    /// The plain text, if it could have been meant as a number, a boolean or null.
    scalar_text: Option<String>,
}

impl Key {
    /// Runs an operation under this key.
    pub(crate) fn execute(
        &self,
        container: &Container,
        operation: Operation<'_>,
    ) -> anyhow::Result<Response<Outcome>> {
        container
            .execute(operation.key(&self.value))
            .map_err(|error| {
                let hint = self.hint();
                if error.kind() != ErrorKind::NotFound || hint.is_empty() {
                    return error.into();
                }
                anyhow::anyhow!("{error}{hint}")
            })
    }

    /// What to add to a message that nothing was found.
    pub(crate) fn hint(&self) -> String {
        let hint = |text| format!("; plain text is a string, so did you mean --key '[{text}]'?");
        self.scalar_text.as_ref().map(hint).unwrap_or_default()
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('[') {
            let value = PartitionKey::from_json(text).map_err(|error| error.to_string())?;
            return Ok(Self {
                value,
                scalar_text: None,
            });
        }
        let is_scalar = PartitionKey::from_json(&format!("[{text}]")).is_ok();
        Ok(Self {
            value: text.into(),
            scalar_text: is_scalar.then(|| text.into()),
        })
    }
}

/// `ID --key KEY`.
#[derive(clap::Args)]
pub(crate) struct ItemArgs {
    /// The item's id
    pub(crate) id: String,
    /// Its partition key: a JSON array such as '["a",7]', or plain text for one string
    #[arg(long, allow_hyphen_values = true)]
    pub(crate) key: Key,
}

/// `[--key KEY]`.
#[derive(clap::Args)]
pub(crate) struct ScopeArgs {
    /// Only this partition key or prefix: a JSON array such as '["a",7]', or plain text for one string
    #[arg(long, allow_hyphen_values = true)]
    pub(crate) key: Option<Key>,
}

impl ScopeArgs {
    pub(crate) fn scope(&self) -> Scope {
        self.key
            .as_ref()
            .map_or(Scope::All, |key| Scope::key(&key.value))
    }
}

/// `[--param @NAME=JSON]...`.
#[derive(clap::Args)]
pub(crate) struct ParameterArgs {
    /// A query parameter's value, such as @kg=2 or '@name="ayu"'; repeat for more
    #[arg(long, value_name = "@NAME=JSON", value_parser = parameter)]
    param: Vec<(String, Box<RawValue>)>,
}

impl ParameterArgs {
    pub(crate) fn bind<'a>(&self, query: QueryBuilder<'a>) -> QueryBuilder<'a> {
        let parameters = self.param.iter();
        parameters.fold(query, |query, (name, value)| query.parameter(name, value))
    }
}

fn parameter(text: &str) -> Result<(String, Box<RawValue>), String> {
    let (name, json) = (text.split_once('='))
        .filter(|(name, _)| name.starts_with('@'))
        .ok_or("write it as @NAME=JSON")?;
    let value = serde_json::from_str(json).map_err(|error| {
        format!("the value is not JSON ({error}); a string needs quotes, as in '{name}=\"text\"'")
    })?;
    Ok((name.into(), value))
}

/// `[--json]`.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct FormatArgs {
    /// Print JSON, one value a line
    #[arg(long)]
    pub(crate) json: bool,
}

/// Reads the value of `--hash-version`.
pub(crate) fn hash_version(text: &str) -> Result<HashVersion, &'static str> {
    match text {
        "1" => Ok(HashVersion::V1),
        "2" => Ok(HashVersion::V2),
        _ => Err("give 1 or 2"),
    }
}

/// Reads a time: RFC 3339, or seconds since 1970.
pub(crate) fn moment(text: &str) -> anyhow::Result<SystemTime> {
    let time = match text.parse() {
        Ok(seconds) => Timestamp::from_second(seconds).ok(),
        Err(_) => text.parse::<Timestamp>().ok(),
    };
    let advice = "write a time with its offset, like 2026-03-01T08:00:00Z, or the seconds of a _ts";
    Ok(time.context(advice)?.try_into()?)
}

/// `[--if-match ETAG]`.
#[derive(clap::Args)]
pub(crate) struct EtagArgs {
    /// Only if the item is there and has this _etag
    #[arg(long, value_name = "ETAG")]
    pub(crate) if_match: Option<String>,
}

impl EtagArgs {
    pub(crate) fn guard<'a>(&self, operation: Operation<'a>) -> Operation<'a> {
        match &self.if_match {
            // A shell may have taken the etag's double quotes off.
            Some(etag) => operation.if_match(format!("\"{}\"", etag.trim_matches(['"', '\\']))),
            None => operation,
        }
    }
}
