//! User-defined functions.

use std::collections::HashMap;
use std::time::Duration;

use rquickjs::function::Rest;
use rquickjs::{Function, Persistent};

use crate::error::Error;
use crate::sandbox::{Sandbox, parse_input, result_json};
use crate::source;
use crate::thrown::OrThrown;

/// The user-defined functions of one run of a query, compiled once to be called many times.
///
/// They share one runtime, which has no `getContext` and stays on the thread that made it. Once a
/// call has met the limit of time or heap, all later calls fail in the same way.
///
/// ```
/// use std::time::Duration;
/// use lumbung_script::Udfs;
///
/// let time_left = || Duration::from_secs(5);
/// let mut udfs = Udfs::compile([("tax", "function (price) { return price / 5; }")], time_left)?;
/// assert_eq!(udfs.call("tax", &[Some("120")])?.as_deref(), Some("24"));
/// assert_eq!(udfs.call("tax", &[None])?, None);
/// # Ok::<(), lumbung_script::Error>(())
/// ```
pub struct Udfs {
    // Declared first, so that they are dropped before their runtime.
    functions: HashMap<String, Persistent<Function<'static>>>,
    sandbox: Sandbox,
}

impl Udfs {
    /// Compiles pairs of name and source. `time_left` answers for the query, as
    /// [`Host::budget`](crate::Host::budget) does for a procedure.
    pub fn compile<'a>(
        sources: impl IntoIterator<Item = (&'a str, &'a str)>,
        time_left: impl Fn() -> Duration + 'static,
    ) -> Result<Self, Error> {
        let sandbox = Sandbox::new(time_left)?;
        let functions = sandbox.enter(|ctx| {
            let compile = |(name, source): (&str, &str)| {
                Ok((
                    name.to_owned(),
                    Persistent::save(ctx, source::load(ctx, source)?),
                ))
            };
            sources.into_iter().map(compile).collect()
        })?;
        Ok(Self { functions, sandbox })
    }

    /// Calls a function. Arguments and result are JSON, with `None` for `undefined`. As in the
    /// service, an undefined argument skips the call and gives `undefined`.
    pub fn call(
        &mut self,
        name: &str,
        arguments: &[Option<&str>],
    ) -> Result<Option<String>, Error> {
        let Some(function) = self.functions.get(name) else {
            return Err(Error::UnknownFunction(name.to_owned()));
        };
        if arguments.contains(&None) {
            return Ok(None);
        }
        self.sandbox.enter(|ctx| {
            let arguments = arguments.iter().flatten();
            let arguments = arguments.map(|json| parse_input(ctx, "argument", json));
            let arguments = Rest(arguments.collect::<Result<_, _>>()?);
            let function = function.clone().restore(ctx).or_thrown(ctx)?;
            let returned = function.call((arguments,)).or_thrown(ctx)?;
            result_json(ctx, self.sandbox.settle(ctx, returned, || Ok(false))?)
        })
    }
}
