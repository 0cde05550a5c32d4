//! Results for async callers.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::error::{Error, ErrorKind, Result};

/// The results of a [query](crate::QueryBuilder::stream), or the pages of a
/// [feed](crate::Feed::stream), for async code.
///
/// Threads of the store do the reading, a stride at a time and only when asked. So polling never
/// blocks, and a stream that is not polled holds no thread. It works on any runtime, and is a
/// `futures` stream.
///
/// It goes on after an error only if that is a [result that does not fit](ErrorKind::TypeMismatch),
/// or a [throttled](ErrorKind::Throttled) step after a query's first.
#[must_use = "nothing is read until it is polled"]
pub struct Stream<T> {
    ready: VecDeque<Result<T>>,
    rest: Option<Pin<Box<dyn Future<Output = Self> + Send>>>,
}

impl<T> Stream<T> {
    pub(crate) fn of(results: impl Into<VecDeque<Result<T>>>) -> Self {
        Self {
            ready: results.into(),
            rest: None,
        }
    }

    /// Goes on with the stream that `rest` gives, which is first polled when these results are used up.
    pub(crate) fn followed_by(self, rest: impl Future<Output = Self> + Send + 'static) -> Self {
        Self {
            rest: Some(Box::pin(rest)),
            ..self
        }
    }

    /// The next result, or `None` at the end. Cancelling the call loses nothing.
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|context| self.poll(context)).await
    }

    /// The same with the error outside, so that `try_next().await?` gives a query's first result.
    pub async fn try_next(&mut self) -> Result<Option<T>> {
        self.next().await.transpose()
    }

    /// All results that are left, or the first error.
    pub async fn try_collect(mut self) -> Result<Vec<T>> {
        let mut results = Vec::new();
        while let Some(result) = self.next().await {
            results.push(result?);
        }
        Ok(results)
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        while self.ready.is_empty()
            && let Some(rest) = &mut self.rest
        {
            *self = ready!(rest.as_mut().poll(context));
        }
        Poll::Ready(self.ready.pop_front())
    }
}

/// Whether a stream ends with this error of its source.
pub(crate) fn is_final(error: &Error) -> bool {
    error.kind() != ErrorKind::Throttled
}

// Results are only ever moved out whole, so none is pinned.
impl<T> Unpin for Stream<T> {}

impl<T> futures_core::Stream for Stream<T> {
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.get_mut().poll(context)
    }
}
