//! The sandbox's limits, and the brake that stops a script for good.

use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use rquickjs::{Ctx, Exception, qjs};

use crate::error::Error;
use crate::worker::GivenUp;

/// The memory that one run, or one set of user-defined functions, may hold.
pub const HEAP_BYTES_MAX: usize = 128 << 20;

/// The stack that a script may use. It holds about 800 nested calls, or 150 where the interpreter
/// is built without optimisation.
pub const STACK_BYTES_MAX: usize = 512 << 10;

/// The longest JSON text that a script may return.
pub const RESPONSE_BYTES_MAX: usize = 4 << 20;

/// The `console.log` text that is kept. It has to fit in a response header.
pub const LOG_BYTES_MAX: usize = 8 << 10;

/// The scripts of this process that may be past their time, and still in one long built-in call.
pub const STRAGGLERS_MAX: usize = 32;

/// Those of them that may be of one container.
pub const STRAGGLERS_PER_CONTAINER_MAX: usize = 8;

/// Those of them that may have one [`Owner`](crate::Owner).
pub const STRAGGLERS_PER_KEY_MAX: usize = 2;

/// Holds the first reason to stop a script, which then outranks whatever the script does.
pub(crate) struct Brake {
    given_up: GivenUp,
    reason: OnceCell<Error>,
    runtime: Cell<Option<NonNull<qjs::JSRuntime>>>,
}

impl Brake {
    pub(crate) fn new(given_up: GivenUp) -> Self {
        Self {
            given_up,
            reason: OnceCell::new(),
            runtime: Cell::new(None),
        }
    }

    /// Connects the brake to a runtime, whose stack limit counts from the caller's frame.
    ///
    /// # Safety
    ///
    /// [`Self::detach`] must be called before the runtime is freed.
    pub(crate) unsafe fn attach(&self, ctx: &Ctx<'_>) {
        // SAFETY: `ctx` keeps its context and runtime alive, and both belong to this thread.
        let runtime = unsafe {
            let runtime = qjs::JS_GetRuntime(ctx.as_raw().as_ptr());
            qjs::JS_UpdateStackTop(runtime);
            runtime
        };
        self.runtime.set(NonNull::new(runtime));
    }

    pub(crate) fn detach(&self) {
        self.runtime.set(None);
    }

    pub(crate) fn stop(&self, reason: Error) {
        self.reason.get_or_init(|| reason);
        // The interpreter asks whether to stop only every few thousand steps, and a promise's
        // executor swallows the answer. With no stack left, every call fails in the meantime.
        if let Some(runtime) = self.runtime.get() {
            // SAFETY: an attached runtime is alive and on this thread. The call only stores two
            // numbers in it, so it may be made from any of the runtime's callbacks.
            unsafe { qjs::JS_SetMaxStackSize(runtime.as_ptr(), 1) };
        }
    }

    /// The reason to stop, if there is one.
    pub(crate) fn poll(&self) -> Option<&Error> {
        if self.given_up.load(Relaxed) {
            self.stop(Error::TimeLimit);
        }
        self.reason.get()
    }

    /// Like [`Self::poll`], for functions that scripts call.
    pub(crate) fn throw_if_stopped(&self, ctx: &Ctx<'_>) -> rquickjs::Result<()> {
        match self.poll() {
            Some(_) => Err(Exception::throw_internal(ctx, "the script was stopped")),
            None => Ok(()),
        }
    }
}
