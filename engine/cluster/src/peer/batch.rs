//! Forwards requests in batches, since an HTTP/2 stream for each would cost as much as the write.
//!
//! A batch is what comes for one node while the runtime has other work or, under load, within a
//! millisecond. Responses are streamed back as they are ready, so none waits for a slower one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::Response;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Frame, Incoming};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::wire::{self, Addressed, Decoder};
use super::{Failure, Peers, REQUESTS_PATH};
use crate::etcd::root_cause;
use crate::request::{RequestRef, ShardId};

/// With this many requests in flight, a batch lingers for more to join it.
const BUSY_REQUESTS: usize = 64;
const LINGER: Duration = Duration::from_millis(1);
/// A longer request goes alone, so that short ones do not wait for its bytes.
const BATCH_BYTES_FULL: usize = 256 << 10;
/// A batch is read whole before any request of it is admitted.
const BATCH_BYTES_MAX: usize = 64 << 20;
/// Responses that are ready are sent together, until they are this long.
const CHUNK_BYTES: usize = 16 << 10;

type Outcome = Result<Response<Bytes>, Failure>;
/// `None` once it has been answered.
type Caller = Option<oneshot::Sender<Outcome>>;

pub(crate) struct Forwarder {
    peers: Arc<Peers>,
    /// The last batch for each node.
    newest: Mutex<HashMap<String, Batch>>,
    /// Each request in flight holds a clone.
    in_flight: Arc<()>,
}

struct Batch {
    /// `None` once it is on its way.
    contents: Arc<Mutex<Option<Contents>>>,
    /// Its callers share the task that sends it, so it is cancelled only when all have given up.
    sending: Weak<JoinSet<()>>,
}

#[derive(Default)]
struct Contents {
    requests: Vec<u8>,
    callers: Vec<Caller>,
}

impl Forwarder {
    pub(crate) fn new(peers: Arc<Peers>) -> Arc<Self> {
        Arc::new(Self {
            peers,
            newest: Mutex::default(),
            in_flight: Arc::default(),
        })
    }

    /// It may wait for ever for a node that is slow.
    pub(crate) async fn forward(
        self: &Arc<Self>,
        node: &str,
        (service, shard): (&str, ShardId),
        request: RequestRef<'_>,
    ) -> Outcome {
        let (caller, outcome) = oneshot::channel();
        let _in_flight = self.in_flight.clone();
        let _sending = self.add_to_batch(node, request.body.len(), |contents| {
            wire::put_request(&mut contents.requests, service, shard, request);
            contents.callers.push(Some(caller));
        });
        let left_out = |_| Failure::Unanswered(node.into(), "it has dropped the request".into());
        outcome.await.map_err(left_out)?
    }

    /// Returns the task that sends the batch.
    fn add_to_batch(
        self: &Arc<Self>,
        node: &str,
        body_bytes: usize,
        add: impl FnOnce(&mut Contents),
    ) -> Arc<JoinSet<()>> {
        let mut newest = self.newest.lock();
        if let Some(batch) = newest.get(node)
            && let Some(sending) = batch.sending.upgrade()
            && let Some(contents) = &mut *batch.contents.lock()
            && contents.requests.len() + body_bytes <= BATCH_BYTES_FULL
        {
            add(contents);
            return sending;
        }
        let (mut first, mut task) = (Contents::default(), JoinSet::new());
        first.requests.reserve(CHUNK_BYTES);
        add(&mut first);
        let contents = Arc::new(Mutex::new(Some(first)));
        task.spawn(self.clone().send(node.into(), contents.clone()));
        let task = Arc::new(task);
        let sending = Arc::downgrade(&task);
        newest.insert(node.into(), Batch { contents, sending });
        task
    }

    async fn send(self: Arc<Self>, node: String, contents: Arc<Mutex<Option<Contents>>>) {
        match Arc::strong_count(&self.in_flight) > BUSY_REQUESTS {
            true => tokio::time::sleep(LINGER).await,
            false => tokio::task::yield_now().await,
        }
        let Some(Contents {
            requests,
            mut callers,
        }) = contents.lock().take()
        else {
            unreachable!("only this task takes its batch")
        };
        let answered = async {
            let responses = self
                .peers
                .post(&node, REQUESTS_PATH, requests.into())
                .await?;
            let delivered = deliver(responses, &mut callers).await;
            delivered.map_err(|why| Failure::Unanswered(node.clone(), why))
        };
        if let Err(failure) = answered.await {
            for caller in callers.into_iter().flatten() {
                _ = caller.send(Err(failure.clone()));
            }
        }
    }
}

async fn deliver(mut responses: Incoming, callers: &mut [Caller]) -> Result<(), String> {
    let (mut arrived, mut decoder) = (BytesMut::new(), Decoder::default());
    while let Some(frame) = responses.frame().await {
        let frame = frame.map_err(|cause| root_cause(&cause))?;
        arrived.extend_from_slice(frame.data_ref().map_or(&[], |chunk| chunk));
        while let Some(message) = wire::take_message(&mut arrived) {
            let addressed =
                |(place, response)| Some((callers.get_mut(place as usize)?.take()?, response));
            let (caller, response) = (decoder.response(message).and_then(addressed))
                .ok_or("its response is malformed")?;
            _ = caller.send(Ok(response));
        }
    }
    Ok(())
}

/// The responses to a batch, in the order in which they are ready. Dropping it cancels the rest.
pub(crate) struct Responses(JoinSet<(u32, Response<Bytes>)>);

impl Responses {
    /// Starts `answer` on each request of `batch`, or on none if it is cut off, too long or malformed.
    pub(crate) async fn to<F: Future<Output = Response<Bytes>> + Send + 'static>(
        batch: Incoming,
        answer: impl Fn(Addressed) -> F,
    ) -> Option<Self> {
        let batch = Limited::new(batch, BATCH_BYTES_MAX).collect().await.ok()?;
        let requests = Decoder::default().requests(batch.to_bytes())?;
        let numbered = |(place, response): (u32, F)| async move { (place, response.await) };
        let responses = (0..).zip(requests.into_iter().map(answer));
        Some(Self(responses.map(numbered).collect()))
    }
}

impl Body for Responses {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Poll::Ready(Some(ended)) = self.0.poll_join_next(context)
        {
            // A request that has panicked is left out, and its caller learns that at the end.
            if let Ok((place, response)) = ended {
                wire::put_response(&mut chunk, place, &response);
            }
        }
        match (chunk.is_empty(), self.0.is_empty()) {
            (false, _) => Poll::Ready(Some(Ok(Frame::data(chunk.into())))),
            (true, true) => Poll::Ready(None),
            (true, false) => Poll::Pending,
        }
    }

    /// The last response ends the stream, or else its caller would leave first, and reset it.
    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }
}
