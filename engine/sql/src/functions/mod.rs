//! The built-in functions. Each family's file has a table of names, arities and bodies.
//!
//! A body returns `None`, which is undefined, for an argument of the wrong type.

mod array;
mod date;
mod date_text;
mod env;
mod function;
#[cfg(feature = "spatial")]
mod geometry;
mod math;
#[cfg(feature = "regex")]
mod pattern;
#[cfg(feature = "regex")]
mod pcre;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "spatial")]
mod spatial;
mod string;
mod types;

use std::ops::RangeInclusive;

pub(crate) use env::Env;
pub use env::GeospatialType;
pub(crate) use function::Function;
pub(crate) use function::Search;
pub(crate) use string::CONCAT;

use crate::error::{Error, Result};
use function::MANY;

/// Names that Cosmos DB knows, and what Lumbung lacks to run them.
const UNSUPPORTED: [(&str, &str); 1] = [("HASH", "Cosmos DB's undocumented hash")];

/// The SDKs' other spellings, each with the function's name here.
const ALIASES: [(&str, &str); 5] = [
    ("CONTAINSALLCI", "CONTAINS_ALL_CI"),
    ("CONTAINSALLCS", "CONTAINS_ALL_CS"),
    ("CONTAINSANYCI", "CONTAINS_ANY_CI"),
    ("CONTAINSANYCS", "CONTAINS_ANY_CS"),
    ("IS_BOOLEAN", "IS_BOOL"),
];

/// The features that this build lacks, each with the starts of its functions' names.
const LEFT_OUT: &[(&str, &[&str])] = &[
    #[cfg(not(feature = "regex"))]
    ("regex", &["REGEX"]),
    #[cfg(not(feature = "search"))]
    (
        "search",
        &[
            "VECTORDISTANCE",
            "FULLTEXT",
            "RRF",
            "_VECTORSCORE",
            "_FULLTEXT",
        ],
    ),
    #[cfg(not(feature = "spatial"))]
    ("spatial", &["ST_"]),
];

fn all() -> impl Iterator<Item = &'static Function> {
    let families = [
        string::TABLE,
        array::TABLE,
        types::TABLE,
        math::TABLE,
        date::TABLE,
        #[cfg(feature = "regex")]
        pattern::TABLE,
        #[cfg(feature = "search")]
        search::TABLE,
        #[cfg(feature = "spatial")]
        spatial::TABLE,
    ];
    families.into_iter().flatten().chain([&CONCAT])
}

/// The function of this name, given in capitals, if it takes so many arguments.
pub(crate) fn find(name: &str, argument_count: usize) -> Result<&'static Function> {
    let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
    let own_name = alias.map_or(name, |(_, own)| own);
    if let Some(function) = all().find(|function| function.name == own_name) {
        return check_arity(name, &function.arity, argument_count).map(|()| function);
    }
    let has_name = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if let Some((feature, _)) = LEFT_OUT.iter().find(|(_, starts)| has_name(starts)) {
        return Err(Error::unsupported(format!(
            "{name} needs the `{feature}` feature of the lumbung crate, which this program was built without"
        )));
    }
    Err(match UNSUPPORTED.iter().find(|(known, _)| *known == name) {
        Some((_, need)) => {
            Error::unsupported(format!("{name} needs {need}, which Lumbung does not have"))
        }
        None => Error::invalid(format!(
            "{name} is not a built-in function; call a user-defined one as udf.name(...)"
        )),
    })
}

pub(crate) fn check_arity(name: &str, arity: &RangeInclusive<usize>, given: usize) -> Result<()> {
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, MANY) => format!("at least {least} arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(Error::invalid(format!(
        "{name} takes {wanted}, not {given}"
    )))
}
