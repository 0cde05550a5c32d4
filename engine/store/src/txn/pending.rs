//! A write that is under way.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::commit::Committed;
use crate::catalog::StoreRef;
use crate::charge::Response;
use crate::error::Error;
use crate::partition::{InTransaction, Watch};
use crate::pool::Promise;

/// A write that has been submitted, but may not be on disk yet.
///
/// Await it on any runtime, or [`wait`](Pending::wait) for it. The write goes on whether or not it
/// is polled, and dropping this does not undo it. So that memory stays bounded, the drop blocks
/// while 32 MiB of such abandoned writes wait for their partition keys or for room. What a closure
/// holds on the heap is not counted.
#[must_use = "only the result tells whether the write happened"]
pub struct Pending<T, E = Error> {
    state: State<T, E>,
    store: StoreRef,
}

enum State<T, E> {
    Queued(Promise<Committed<T, E>>, Watch),
    Committed(Committed<T, E>),
    Answered,
}

impl<T, E: From<Error>> Pending<T, E> {
    pub(crate) fn new(store: StoreRef, committed: Committed<T, E>) -> Self {
        store.engine().start_sync(committed.lsn);
        let state = State::Committed(committed);
        Self { store, state }
    }

    pub(super) fn queued(store: StoreRef, promise: Promise<Committed<T, E>>, watch: Watch) -> Self {
        let state = State::Queued(promise, watch);
        Self { store, state }
    }

    /// Blocks until the write is acknowledged, or has failed.
    pub fn wait(mut self) -> Result<Response<T>, E> {
        self.take().wait_in(self.store.engine())
    }

    /// Whether the write had to wait for its partition key or for room, and so
    /// [`wait_for_turn`](Self::wait_for_turn) may block.
    pub fn is_queued(&self) -> bool {
        matches!(self.state, State::Queued(..))
    }

    /// Blocks until the write has had its turn, so that only the disk is left to wait for. A server
    /// that bounds its own queues calls this on the thread that holds the write's place in them.
    pub fn wait_for_turn(mut self) -> Self {
        self.state = State::Committed(self.take());
        self
    }

    fn take(&mut self) -> Committed<T, E> {
        match mem::replace(&mut self.state, State::Answered) {
            State::Queued(promise, _)
                if InTransaction::is_current_thread() && !promise.is_kept() =>
            {
                Committed::refused(Error::invalid(
                    "a write was waited for inside a transaction's closure, and may be queued behind that; it goes on unwatched",
                ))
            }
            State::Queued(promise, watch) => {
                // Within a transaction the promise is kept by now, so no job is left to run.
                (self.store.services.pools.transactions).run_now(watch.number);
                promise.wait()
            }
            State::Committed(committed) => committed,
            State::Answered => {
                Committed::refused(Error::invalid("the write was awaited after it had ended"))
            }
        }
    }
}

// The answer is only ever moved out whole, so nothing in it is pinned.
impl<T, E> Unpin for Pending<T, E> {}

impl<T, E: From<Error>> Future for Pending<T, E> {
    type Output = Result<Response<T>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let State::Queued(promise, _) = &mut self.state {
            self.state = State::Committed(ready!(Pin::new(promise).poll(context)));
        }
        if let State::Committed(Committed { lsn, .. }) = self.state {
            ready!(self.store.engine().poll_wait(lsn, context.waker())).map_err(Error::from)?;
        }
        Poll::Ready(self.take().answer)
    }
}
