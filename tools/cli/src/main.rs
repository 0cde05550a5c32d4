//! The `lumbung` command. It knows the store only through the public API of the `lumbung` crate.
//!
//! Each command is a module of [`commands`]. The other modules are what commands share.

mod archive;
mod arguments;
mod chart;
mod commands;
mod definition;
mod input;
mod load;
mod log;
mod output;
mod progress;
mod stop_signal;
mod store;
mod triggers;

use std::process::ExitCode;

use clap::Parser;
use lumbung::Charge;

use arguments::WrongCall;
use commands::Command;
use output::{Output, PipeClosed, note, note_charge, printable};

/// glibc's allocator takes a quarter of a busy server's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = Command::try_parse().unwrap_or_else(|error| escaped(error).exit());
    let _flushes_log = match &command {
        Command::Serve(args) => Some(log::for_server(args.log_requests)),
        _ => {
            log::for_command();
            None
        }
    };
    let mut out = Output::new();
    let result = command.run(&mut out);
    match result.and(out.flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<PipeClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {}", describe(&error)));
            let charge = error.downcast_ref().map(lumbung::Error::charge);
            if let Some(charge) = charge.filter(|&charge| charge > Charge::ZERO) {
                note_charge(charge);
            }
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}

/// The error and its causes, down to the store's error, whose text includes its own cause.
fn describe(error: &anyhow::Error) -> String {
    let mut texts = Vec::new();
    for cause in error.chain() {
        texts.push(cause.to_string());
        if cause.is::<lumbung::Error>() {
            break;
        }
    }
    texts.join(": ")
}

/// clap quotes a wrong argument as it is, control characters included.
fn escaped(error: clap::Error) -> clap::Error {
    let arguments =
        std::env::args_os().map(|argument| printable(&argument.to_string_lossy()).into_owned());
    let again = Command::try_parse_from(arguments).err();
    again
        .filter(|again| again.kind() == error.kind())
        .unwrap_or(error)
}
