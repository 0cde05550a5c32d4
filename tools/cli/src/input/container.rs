//! Reads a container's definition as the portal shows it, as `az` or `list --json` prints it, or from an ARM template.

use anyhow::{Context, Result, bail};
use lumbung::{ContainerDefinition, Throughput};
use serde::Deserialize;
use serde_json::Value;

use crate::output::note;

/// The system properties that `az` prints without their underscore.
const SYSTEM_PROPERTIES: [&str; 3] = ["etag", "rid", "ts"];
/// How the type of a container's ARM resource ends.
const ARM_TYPE_END: &str = "/sqlDatabases/containers";

/// What ARM keeps beside a definition.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    throughput: Option<u32>,
    autoscale_settings: Option<Autoscale>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Autoscale {
    max_throughput: u32,
}

/// A key cannot be changed later, so one that was forgotten is pointed out.
pub(crate) fn note_if_keyless(definition: &ContainerDefinition) {
    let path = ContainerDefinition::SYSTEM_KEY_PATH;
    if definition.partition_key == [path] {
        let name = &definition.name;
        note(format_args!(
            "{name} is defined without a partition key: items that lack {path} share one logical partition"
        ));
    }
}

pub(crate) fn definition(text: &str) -> Result<ContainerDefinition> {
    let file: Value = serde_json::from_str(text).context("the definition is not JSON")?;
    if let Some(listed) = file.get("definition") {
        let mut definition = ContainerDefinition::from_json(listed.to_string())?;
        let throughput = file.get("throughput").unwrap_or(&Value::Null);
        definition.throughput =
            Option::deserialize(throughput).context("in the definition's throughput")?;
        return Ok(definition);
    }
    let resource = only_container(&file)?;
    let properties = resource.get("properties").unwrap_or(resource);
    let Some(Value::Object(members)) = properties.get("resource") else {
        return Ok(ContainerDefinition::from_json(text)?);
    };
    let mut members = members.clone();
    members.retain(|name, _| !SYSTEM_PROPERTIES.contains(&&**name));
    let options = properties.get("options").unwrap_or(&Value::Null);
    let options: Options = Option::deserialize(options)
        .context("in the definition's options, where an expression must be replaced by its value")?
        .unwrap_or_default();
    let autoscale = (options.autoscale_settings).map(|settings| settings.max_throughput);
    let mut definition = ContainerDefinition::from_json(without_nulls(members.into()).to_string())?;
    definition.throughput =
        (autoscale.map(Throughput::Autoscale)).or(options.throughput.map(Throughput::Manual));
    Ok(definition)
}

/// The container among a template's resources, or the file itself if it is no template.
fn only_container(file: &Value) -> Result<&Value> {
    let Some(Value::Array(resources)) = file.get("resources") else {
        return Ok(file);
    };
    let is_container = |resource: &&Value| {
        let kind = resource.get("type").and_then(Value::as_str);
        kind.is_some_and(|kind| kind.ends_with(ARM_TYPE_END))
    };
    match Vec::from_iter(resources.iter().filter(is_container))[..] {
        [container] => Ok(container),
        ref containers => bail!(
            "the template has {} containers among its resources; give the one resource alone",
            containers.len()
        ),
    }
}

/// `az` prints `null` for every setting that a container does not have.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(elements) => elements.into_iter().map(without_nulls).collect(),
        Value::Object(members) => (members.into_iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, without_nulls(value)))
            .collect(),
        scalar => scalar,
    }
}
