//! Why a script was refused or did not finish.

use std::fmt;

use crate::limits::{HEAP_BYTES_MAX, RESPONSE_BYTES_MAX};

/// Why a script was refused or did not finish. After any of these the host must roll back.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The source is not valid JavaScript.
    #[error("the script does not compile: {0}")]
    Syntax(Thrown),
    /// The source does not begin with a function.
    #[error("the script must begin with a function, such as `function (a, b) {{ ... }}`")]
    NotAFunction,
    /// An argument or a body is not the JSON that the call needs.
    #[error("the script's input is not valid: {0}")]
    Input(String),
    /// A query called a function that is not in the set.
    #[error("there is no user-defined function named {0:?}")]
    UnknownFunction(String),
    /// The script threw, or rejected a promise, and nothing handled it.
    #[error("the script threw an exception: {0}")]
    Exception(Thrown),
    /// The script called `getContext().abort`.
    #[error("the script aborted its transaction: {0}")]
    Aborted(Thrown),
    /// The script's function returned a promise that nothing is left to settle.
    #[error("the script awaits a promise that never settles; reject it if a call is not accepted")]
    Unsettled,
    /// The host's time ran out.
    #[error(
        "the script ran out of time; look for an endless loop, and return once a call is not accepted"
    )]
    TimeLimit,
    /// The script needed more than [`HEAP_BYTES_MAX`].
    #[error("the script needs more than {} MiB of memory; hold less at a time", HEAP_BYTES_MAX >> 20)]
    HeapLimit,
    /// The script needed more than [`STACK_BYTES_MAX`](crate::STACK_BYTES_MAX).
    #[error("the script ran out of stack; look for endless recursion or very deep nesting")]
    StackLimit,
    /// The result is longer than [`RESPONSE_BYTES_MAX`].
    #[error("the script's result is over {} MiB; return it in parts", RESPONSE_BYTES_MAX >> 20)]
    ResponseLimit,
    /// The run's [`Owner`](crate::Owner), its container or the process has too many stragglers.
    #[error(
        "too many scripts that ran out of time are still in a long built-in call; try again later"
    )]
    Overloaded,
    /// The interpreter failed, through no fault of the script.
    #[error("the JavaScript interpreter failed: {0}")]
    Interpreter(String),
}

impl Error {
    /// The HTTP status that stands for this error in Cosmos DB's protocol.
    pub fn status(&self) -> u16 {
        match self {
            Self::TimeLimit => 408,
            Self::ResponseLimit => 413,
            Self::Overloaded => 429,
            Self::Interpreter(_) => 500,
            _ => 400,
        }
    }
}

/// A JavaScript value that was thrown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thrown {
    /// The value as text, such as `TypeError: not a function`. Very long text is cut.
    pub message: String,
    /// Its `number`: a failed call's status, or the first argument of `new Error(409, "taken")`.
    pub number: Option<i32>,
    /// The line of the source, from 1, at which the error was made.
    pub line: Option<u32>,
}

impl fmt::Display for Thrown {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        match self.line {
            Some(line) => write!(formatter, " (line {line})"),
            None => Ok(()),
        }
    }
}
