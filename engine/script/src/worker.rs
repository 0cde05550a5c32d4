//! The thread on which an interpreter runs, while its caller keeps the time.
//!
//! Nothing can stop the interpreter in the middle of one step, and a step such as a string search
//! can take minutes. So the caller does not wait for it: it gives up at the limit, and leaves the
//! thread to end by itself after that step.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::error::Error;
use crate::limits::{STACK_BYTES_MAX, STRAGGLERS_MAX};

/// How often the caller looks at the time.
const TICK: Duration = Duration::from_millis(5);
/// How long a stopped script has to unwind, before it counts as a straggler.
const UNWIND_TIME: Duration = Duration::from_millis(50);
/// For the frames below the script's, and for built-ins that do not check the stack.
const SPARE_STACK_BYTES: usize = 1 << 20;

static STRAGGLERS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Set once the caller no longer waits for the script.
pub(crate) type GivenUp = Arc<AtomicBool>;

/// The caller's end. Dropping it stops the script.
pub(crate) struct Worker<Message> {
    messages: Receiver<Message>,
    given_up: GivenUp,
    thread: Option<JoinHandle<()>>,
}

impl<Message: Send + 'static> Worker<Message> {
    pub(crate) fn spawn(
        work: impl FnOnce(Sender<Message>, GivenUp) + Send + 'static,
    ) -> Result<Self, Error> {
        if stragglers().len() >= STRAGGLERS_MAX {
            return Err(Error::Overloaded);
        }
        let ((sender, messages), given_up) = (mpsc::channel(), GivenUp::default());
        let flag = given_up.clone();
        let thread = thread::Builder::new()
            .name("lumbung-script".into())
            .stack_size(STACK_BYTES_MAX + SPARE_STACK_BYTES)
            .spawn(move || work(sender, flag))
            .map_err(|cause| Error::Interpreter(format!("it cannot get a thread: {cause}")))?;
        Ok(Self {
            messages,
            given_up,
            thread: Some(thread),
        })
    }

    /// The thread's next message, unless the time runs out first. That is final.
    pub(crate) fn next(&mut self, time_left: impl Fn() -> Duration) -> Result<Message, Error> {
        while !self.given_up.load(Relaxed) && !time_left().is_zero() {
            match self.messages.recv_timeout(TICK) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Interpreter("its thread has ended".into()));
                }
            }
        }
        self.give_up();
        Err(Error::TimeLimit)
    }

    fn give_up(&mut self) {
        self.given_up.store(true, Relaxed);
        let Some(thread) = self.thread.take() else {
            return;
        };
        while self.messages.recv_timeout(UNWIND_TIME).is_ok() {}
        stragglers().push(thread);
    }
}

impl<Message> Drop for Worker<Message> {
    fn drop(&mut self) {
        self.given_up.store(true, Relaxed);
    }
}

/// The threads that were given up on, and still run.
fn stragglers() -> MutexGuard<'static, Vec<JoinHandle<()>>> {
    let mut threads = STRAGGLERS.lock().unwrap_or_else(PoisonError::into_inner);
    threads.retain(|thread| !thread.is_finished());
    threads
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stragglers_are_bounded_and_then_forgotten() {
        let gate = Arc::new(Mutex::new(()));
        let closed = gate.lock().unwrap();
        let stuck = || {
            let gate = gate.clone();
            Worker::<()>::spawn(move |sender, _| {
                drop(sender);
                drop(gate.lock());
            })
        };
        for _ in 0..STRAGGLERS_MAX {
            let outcome = stuck().unwrap().next(|| Duration::ZERO);
            assert_eq!(outcome, Err(Error::TimeLimit));
        }
        assert_eq!(stuck().err(), Some(Error::Overloaded));
        drop(closed);
        while !stragglers().is_empty() {
            thread::yield_now();
        }
        assert!(stuck().is_ok());
    }
}
