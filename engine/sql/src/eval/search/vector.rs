//! `VectorDistance`.

use std::ops::RangeInclusive;
use std::sync::Arc;

use lumbung_json::{Path, Step, Value, display_path};
use lumbung_search::vector::{DistanceFunction, read_vector, vector_of};

use crate::error::{Error, Result};
use crate::eval::evaluator::Evaluator;
use crate::item::{Item, NO_ITEM};
use crate::search_policy::VectorSpace;
use crate::syntax::tree::{Expr, Kind};

const MULTIPLIERS: RangeInclusive<f64> = 1.0..=100.0;

/// The vector that those at one path are compared with.
#[derive(Clone, Debug)]
pub struct VectorQuery {
    /// Where the items' vectors are.
    pub path: Path,
    /// Rounded to the data type.
    pub vector: Arc<Vec<f32>>,
    /// What the policy says, as far as the call's options do not.
    pub options: VectorOptions,
}

/// How vectors are compared, and how hard an index should look for the nearest.
#[derive(Clone, Copy, Debug)]
pub struct VectorOptions {
    /// The data type and the distance function.
    pub space: VectorSpace,
    /// Whether no near vector may be missed.
    pub is_brute_force: bool,
    /// `searchListSizeMultiplier`, if it is given.
    pub search_list_size_multiplier: Option<f64>,
    /// `quantizedVectorListMultiplier`, if it is given.
    pub quantized_vector_list_multiplier: Option<f64>,
}

impl VectorOptions {
    fn set(&mut self, name: &str, value: &Value) -> std::result::Result<(), String> {
        let text = || value.as_str().ok_or("it must be a string");
        let within = |range: RangeInclusive<f64>| {
            let number = value.as_f64().filter(|number| range.contains(number));
            number.ok_or_else(|| {
                format!(
                    "it must be a number from {} to {}",
                    range.start(),
                    range.end()
                )
            })
        };
        match name {
            "distanceFunction" => self.space.distance_function = text()?.parse().map_err(reason)?,
            "dataType" => self.space.data_type = text()?.parse().map_err(reason)?,
            "searchListSizeMultiplier" => {
                self.search_list_size_multiplier = Some(within(MULTIPLIERS)?)
            }
            "quantizedVectorListMultiplier" => {
                self.quantized_vector_list_multiplier = Some(within(MULTIPLIERS)?)
            }
            // A filter always comes first.
            "filterPriority" => drop(within(0.0..=1.0)?),
            _ => {
                return Err("use distanceFunction, dataType, searchListSizeMultiplier, \
                            quantizedVectorListMultiplier or filterPriority"
                    .into());
            }
        }
        Ok(())
    }
}

fn reason(cause: impl ToString) -> String {
    cause.to_string()
}

impl Evaluator<'_> {
    /// Binds a call that compares a path of the item with a constant.
    pub(super) fn vector_query(&mut self, arguments: &[Expr]) -> Result<VectorQuery> {
        let ([own, other], options) = (
            self.sides(arguments)?,
            self.vector_options(arguments, NO_ITEM)?,
        );
        let (path, value) = (self.searched_path(own)?, self.eval(other, NO_ITEM)?);
        let vector = self.vector_in(value, options.space);
        Ok(VectorQuery {
            vector: vector.map_err(|reason| misfit(&path, &reason))?,
            path,
            options,
        })
    }

    pub(super) fn vector_score(
        &mut self,
        query: &VectorQuery,
        item: &dyn Item,
    ) -> Result<Option<f64>> {
        let space = query.options.space;
        let distance = self.distance_at(item, &query.path, &query.vector, space)?;
        Ok(distance.map(|distance| space.distance_function.score(distance)))
    }

    /// `None` unless both sides are vectors of one length.
    pub(super) fn distance(
        &mut self,
        arguments: &[Expr],
        item: &dyn Item,
    ) -> Result<Option<(f64, DistanceFunction)>> {
        let ([own, other], space) = (
            self.sides(arguments)?,
            self.vector_options(arguments, item)?.space,
        );
        let (path, value) = (self.named_path(own), self.eval(other, item)?);
        self.env.budget.read(value.memory_bytes())?;
        let vector = match (self.vector_in(value, space), &path) {
            (Ok(vector), _) => vector,
            (Err(reason), Some(path)) if space.dimensions.is_some() && !other.varies() => {
                return Err(misfit(path, &reason));
            }
            (Err(_), _) => return Ok(None),
        };
        // A path's value may come from a column, with no item behind it.
        let is_known = |kind: &Kind| matches!(kind, Kind::Path(number) if matches!(self.paths.get(*number), Some(Some(_))));
        let distance = match path.filter(|_| own.find(&is_known).is_none()) {
            Some(path) => self.distance_at(item, &path, &vector, space)?,
            None => {
                let value = self.eval(own, item)?;
                self.distance_to(&value, &vector, space)
            }
        };
        Ok(distance.map(|distance| (distance, space.distance_function)))
    }

    pub(super) fn vector_options(
        &mut self,
        arguments: &[Expr],
        item: &dyn Item,
    ) -> Result<VectorOptions> {
        let [own, _] = self.sides(arguments)?;
        let mut options = VectorOptions {
            space: self.space_of(own).unwrap_or_default(),
            is_brute_force: false,
            search_list_size_multiplier: None,
            quantized_vector_list_multiplier: None,
        };
        if let Some(flag) = arguments.get(2) {
            options.is_brute_force = (self.eval(flag, item)?.as_bool()).ok_or_else(|| {
                Error::invalid(
                    "the third argument of VectorDistance is true for an exact search, or false",
                )
            })?;
        }
        let mut names_function = false;
        if let Some(given) = arguments.get(3) {
            let Value::Object(given) = self.eval(given, item)? else {
                return Err(Error::invalid(
                    "the fourth argument of VectorDistance is an object of options",
                ));
            };
            for (name, value) in given.iter() {
                names_function |= &**name == "distanceFunction";
                options.set(name, value).map_err(|reason| {
                    Error::invalid(format!(
                        "invalid option {name:?} of VectorDistance: {reason}"
                    ))
                })?;
            }
        }
        // The value may be an embedding that has passed through a subquery or an expression.
        let differs = |(_, space): &(Path, VectorSpace)| {
            space.distance_function != options.space.distance_function
        };
        if !names_function
            && self.search_policy.vectors.iter().any(differs)
            && self.named_path(own).is_none()
            && arguments.iter().take(2).any(Expr::varies)
        {
            return Err(Error::invalid(
                "VectorDistance takes its function from the policy only for a path of the item; \
                 give it one, or the option distanceFunction",
            ));
        }
        Ok(options)
    }

    /// The two vectors of a call: first the item's own, if one is.
    fn sides<'e>(&self, arguments: &'e [Expr]) -> Result<[&'e Expr; 2]> {
        let [first, second, ..] = arguments else {
            return Err(Error::internal("a distance lacks a side"));
        };
        let standing = |side| {
            (
                self.space_of(side).is_some(),
                self.named_path(side).is_some(),
            )
        };
        Ok(match standing(second) > standing(first) {
            true => [second, first],
            false => [first, second],
        })
    }

    fn space_of(&self, expr: &Expr) -> Option<VectorSpace> {
        let (path, mut stated) = (self.named_path(expr)?, self.search_policy.vectors.iter());
        stated.find_map(|(own, space)| (*own == path).then_some(*space))
    }

    /// The vector in a value that is likely to come again.
    fn vector_in(
        &mut self,
        value: Value,
        space: VectorSpace,
    ) -> std::result::Result<Arc<Vec<f32>>, String> {
        self.env.vectors.get_or_make((value, space), |(value, _)| {
            let mut vector = Vec::new();
            vector_of(value, space.data_type, &mut vector).map_err(reason)?;
            // Cosmos DB takes a vector of any length, and finds no distance for it.
            match space.dimensions.filter(|_| !self.strict) {
                Some(wanted) if wanted != vector.len() => Err(format!(
                    "it has {} dimensions, and the container's policy gives {wanted}",
                    vector.len()
                )),
                _ => Ok(vector),
            }
        })
    }

    /// Reads a stored vector from its JSON, without making a value of each element.
    fn distance_at(
        &mut self,
        item: &dyn Item,
        path: &[Step],
        other: &[f32],
        space: VectorSpace,
    ) -> Result<Option<f64>> {
        if !matches!(path.first(), Some(Step::Member(name)) if self.is_in_body(name)) {
            let value = self.value_at(item, path)?;
            return Ok(self.distance_to(&value, other, space));
        }
        self.env.budget.spend(other.len())?;
        let own = &mut self.env.vector;
        let node = item.body().at(path)?;
        let is_vector = node.is_some_and(|node| read_vector(node, space.data_type, own).is_ok());
        Ok(is_vector
            .then(|| space.distance_function.distance(own, other))
            .flatten())
    }

    fn distance_to(&mut self, value: &Value, other: &[f32], space: VectorSpace) -> Option<f64> {
        vector_of(value, space.data_type, &mut self.env.vector).ok()?;
        space.distance_function.distance(&self.env.vector, other)
    }
}

fn misfit(path: &[Step], reason: &str) -> Error {
    Error::invalid(format!(
        "the vector to compare {} with does not fit: {reason}",
        display_path(path)
    ))
}
