//! Runs stored procedures and triggers.

use std::rc::Rc;

use rquickjs::function::Rest;
use rquickjs::{Ctx, Function, Object, Value};

use crate::bridge::{Bridge, Message};
use crate::error::Error;
use crate::host::Host;
use crate::interrupt::CancelFlag;
use crate::sandbox::{Sandbox, parse_input, result_json};
use crate::thrown::OrThrown;
use crate::worker::Worker;
use crate::{prelude, source};

/// The write that a trigger runs for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// An item is created.
    Create,
    /// An item is replaced.
    Replace,
    /// An item is created or replaced.
    Upsert,
    /// An item is deleted.
    Delete,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Create => "Create",
            Self::Replace => "Replace",
            Self::Upsert => "Upsert",
            Self::Delete => "Delete",
        }
    }
}

/// What a finished run leaves behind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// As JSON, the body that the script set: the request's for a pre-trigger, and otherwise the
    /// response's. `None` if a procedure set none, or a trigger left it unchanged.
    pub body: Option<String>,
    /// The text of all `console.log` calls, with nothing between them, as in the service.
    pub log: String,
}

/// Runs a stored procedure. `arguments` is a JSON array; any other JSON value is a single argument,
/// and empty text is none.
pub fn run_procedure(host: &mut dyn Host, source: &str, arguments: &str) -> Result<Output, Error> {
    let run = Run {
        kind: "procedure",
        operation: "Execute",
        request: Some(arguments.to_owned()).filter(|json| !json.trim().is_empty()),
        response: None,
    };
    run.execute(host, source)
}

/// Runs a trigger before a write. `request` is the item as sent, or for a delete as stored.
/// The host must check a rewritten item as it checks any other, its partition key included.
pub fn run_pre_trigger(
    host: &mut dyn Host,
    source: &str,
    operation: Operation,
    request: Option<&str>,
) -> Result<Output, Error> {
    let run = Run {
        kind: "pre-trigger",
        operation: operation.name(),
        request: request.map(String::from),
        response: None,
    };
    run.execute(host, source)
}

/// Runs a trigger after a write. `request` is the item as the pre-trigger left it, and `response`
/// the item as stored.
pub fn run_post_trigger(
    host: &mut dyn Host,
    source: &str,
    operation: Operation,
    request: Option<&str>,
    response: Option<&str>,
) -> Result<Output, Error> {
    let run = Run {
        kind: "post-trigger",
        operation: operation.name(),
        request: request.map(String::from),
        response: response.map(String::from),
    };
    run.execute(host, source)
}

/// `Run` in `prelude/types.d.ts`.
struct Run {
    kind: &'static str,
    operation: &'static str,
    request: Option<String>,
    response: Option<String>,
}

impl Run {
    /// Serves the script's calls until it is done.
    fn execute(self, host: &mut dyn Host, source: &str) -> Result<Output, Error> {
        let (bridge, source) = (Bridge::prepare(host), source.to_owned());
        let mut worker = Worker::spawn(host.owner(), move |caller, cancelled| {
            let result = self.interpret(&source, &Rc::new(bridge(caller.clone())), cancelled);
            _ = caller.send(Message::Done(result));
        })?;
        loop {
            match worker.next(|| host.budget().time)? {
                Message::Call(call) => call(host),
                Message::Done(result) => return result,
            }
        }
    }

    fn interpret(
        &self,
        source: &str,
        bridge: &Rc<Bridge>,
        cancelled: CancelFlag,
    ) -> Result<Output, Error> {
        let sandbox = Sandbox::new(cancelled)?;
        let body = sandbox.enter(|ctx| {
            let native = bridge.native(ctx, sandbox.interrupt()).or_thrown(ctx)?;
            let run = self.to_object(ctx)?;
            let driver: Object<'_> = prelude::entry_point(ctx, "context.js")
                .and_then(|install| install.call((native, run)))
                .or_thrown(ctx)?;
            let method = |name| driver.get::<_, Function<'_>>(name).or_thrown(ctx);
            let arguments: Vec<Value<'_>> = driver.get("arguments").or_thrown(ctx)?;
            let run_callback = method("runCallback")?;

            let returned = source::load(ctx, source)?
                .call((Rest(arguments),))
                .or_thrown(ctx)?;
            sandbox.settle(ctx, returned, || run_callback.call(()))?;
            result_json(ctx, method("result")?.call(()).or_thrown(ctx)?)
        });
        Ok(Output {
            body: body?,
            log: bridge.take_log(),
        })
    }

    fn to_object<'js>(&self, ctx: &Ctx<'js>) -> Result<Object<'js>, Error> {
        let run = Object::new(ctx.clone()).or_thrown(ctx)?;
        run.set("kind", self.kind).or_thrown(ctx)?;
        run.set("operation", self.operation).or_thrown(ctx)?;
        for (name, json) in [("request", &self.request), ("response", &self.response)] {
            if let Some(json) = json {
                run.set(name, parse_input(ctx, name, json)?)
                    .or_thrown(ctx)?;
            }
        }
        Ok(run)
    }
}
