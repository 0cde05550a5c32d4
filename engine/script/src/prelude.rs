//! The JavaScript half of the server-side API. Its modules are compiled once for the process, since
//! parsing them would take most of a short run's time.

use std::sync::OnceLock;

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::WriteOptions;
use rquickjs::{Ctx, Exception, Function, Module, Result};

struct File {
    name: &'static str,
    source: &'static str,
    bytecode: OnceLock<Vec<u8>>,
}

macro_rules! files {
    ($($name:literal),*) => {
        [$(File {
            name: $name,
            source: include_str!(concat!("prelude/", $name)),
            bytecode: OnceLock::new(),
        }),*]
    };
}

static FILES: [File; 8] = files![
    "built-ins.js",
    "calls.js",
    "chain.js",
    "collection.js",
    "context.js",
    "errors.js",
    "message.js",
    "spatial.js"
];

fn find(ctx: &Ctx<'_>, name: &str) -> Result<&'static File> {
    let file = FILES.iter().find(|file| file.name == name);
    file.ok_or_else(|| Exception::throw_reference(ctx, "scripts cannot import modules"))
}

fn declare<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Module<'js>> {
    let file = find(ctx, name)?;
    if let Some(bytecode) = file.bytecode.get() {
        // SAFETY: this process wrote the bytes, below, with the same interpreter; they are static.
        return unsafe { Module::load(ctx.clone(), bytecode) };
    }
    let module = Module::declare(ctx.clone(), file.name, file.source)?;
    let bytecode = module.write(WriteOptions {
        strip_source: true,
        ..WriteOptions::default()
    })?;
    file.bytecode.get_or_init(|| bytecode);
    Ok(module)
}

/// Evaluates one of the prelude's modules and returns its default export.
pub(crate) fn entry_point<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
    let (module, evaluated) = declare(ctx, name)?.eval()?;
    evaluated.finish::<()>()?;
    module.get("default")
}

/// Lets the prelude's modules import each other, and scripts import nothing.
pub(crate) struct Prelude;

impl Resolver for Prelude {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        find(ctx, importer)?;
        Ok(name.trim_start_matches("./").to_owned())
    }
}

impl Loader for Prelude {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        declare(ctx, name)
    }
}
