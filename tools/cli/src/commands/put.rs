use anyhow::{Context, Result, ensure};
use lumbung::{Json, Operation};
use lumbung_json::Node;
use lumbung_load::edit;

use crate::arguments::{EtagArgs, Key};
use crate::input;
use crate::output::Output;
use crate::store::ContainerArgs;
use crate::triggers::TriggerArgs;

/// Add or replace one item, and print it
#[derive(clap::Args)]
#[command(
    override_usage = "lumbung put [OPTIONS] <DIR> <DATABASE/CONTAINER> [ITEM]\n       \
                      lumbung put [OPTIONS] <DIR> <DATABASE/CONTAINER> <ID> --key <KEY> [ITEM]",
    after_help = "\
Examples:
  lumbung put data shop/orders '{\"id\":\"1042\",\"customer\":\"ayu\",\"kg\":5}'
  lumbung put data shop/orders 1042 --key ayu --create < order.json"
)]
pub(crate) struct Args {
    #[command(flatten)]
    container: ContainerArgs,
    /// The id, which the item must have or is given
    id: Option<String>,
    /// The item's JSON, or a file of it [default: standard input]
    item: Option<String>,
    /// The partition key that the item must have
    #[arg(long, allow_hyphen_values = true)]
    key: Option<Key>,
    /// Fail if the item is already there
    #[arg(long, conflicts_with = "if_match")]
    create: bool,
    #[command(flatten)]
    etag: EtagArgs,
    #[command(flatten)]
    triggers: TriggerArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let is_item = |lone: &str| self.key.is_none() || lone == "-" || lone.starts_with('{');
        let (id, item) = match (self.id.as_deref(), self.item.as_deref()) {
            (Some(lone), None) if is_item(lone) => (None, lone),
            (id, item) => (id, item.unwrap_or("-")),
        };
        let json = with_id(input::json_or_file(item)?.trim().as_bytes(), id)?;
        let json = edit::shrunk(&json).unwrap_or(json);
        let operation = match self.etag.if_match {
            // An upsert would ignore the etag of an item that has been deleted meanwhile.
            Some(_) => {
                let id = id_of(&json).context("the item must be an object whose id is a string")?;
                self.etag.guard(Operation::replace(id, Json(json)))
            }
            None if self.create => Operation::create(Json(json)),
            None => Operation::upsert(Json(json)),
        };
        out.outcome(&self.container.write(|container| {
            self.triggers
                .execute(container, self.key.as_ref(), operation)
        })?)
    }
}

fn id_of(json: &[u8]) -> Option<String> {
    let id = Node::new(json).value_at(&["id".into()]).ok()?;
    id.as_str().map(String::from)
}

fn with_id(json: &[u8], id: Option<&str>) -> Result<Vec<u8>> {
    ensure!(
        !json.is_empty(),
        "no item was given; pass its JSON, a file, or standard input"
    );
    if edit::lacks_id(json) {
        return Ok(edit::with_id(
            json,
            &id.map_or_else(edit::new_id, String::from),
        ));
    }
    if let Some((given, own)) = id.zip(id_of(json)) {
        ensure!(
            given == own,
            "the item's id is {own:?}, not {given:?}; make them agree"
        );
    }
    Ok(json.into())
}
