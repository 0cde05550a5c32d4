//! The engine's blocking bucket, on an async client and a runtime of its own.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use lumbung::ErrorKind;
use lumbung::archive::{Bucket, Object};
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tokio::runtime::Runtime;

use super::service::Service;
use super::variables::Variables;

/// A call fails if it is not answered in this time, and a second more for each [`BYTES_PER_SECOND_MIN`].
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const BYTES_PER_SECOND_MIN: u64 = 128 << 10;
/// Enough for a hiccup, and short enough that an outage is soon reported.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// Marks the error of a call that took too long, which is not tried again at once.
const TIMEOUT: &str = "timeout";
const DELETES_PER_CALL: usize = 256;

pub(super) struct BlockingBucket {
    service: Service,
    variables: Variables,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl BlockingBucket {
    pub(super) fn new(service: Service, variables: Variables) -> lumbung::Result<Self> {
        // Two threads, so that signing a table holds up no slot.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("lumbung-bucket")
            .enable_all()
            .build();
        let failed = |cause| format!("cannot start threads for {}: {cause}", service.url);
        Ok(Self {
            runtime: Some(runtime.map_err(|e| lumbung::Error::new(ErrorKind::Io, failed(e)))?),
            service,
            variables,
        })
    }

    fn path(&self, name: &str) -> Path {
        (name.split('/')).fold(self.service.prefix.clone(), Path::join)
    }

    /// Runs what `call` makes, and again if that fails in a way that may pass.
    fn run<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send + 'static>(
        &self,
        call: impl Fn(Arc<dyn ObjectStore>) -> F,
    ) -> io::Result<T> {
        let runtime = self.runtime.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            // `block_on` would panic if the caller's thread belongs to a runtime too.
            let (sender, receiver) = mpsc::sync_channel(1);
            let future = call(self.service.client.clone());
            runtime.spawn(async move { _ = sender.send(future.await) });
            let answer = receiver.recv().map_err(io::Error::other)?;
            match (answer, pauses.next()) {
                (Err(Error::Generic { store, .. }), Some(pause)) if store != TIMEOUT => {
                    thread::sleep(pause)
                }
                (answer, _) => return answer.map_err(|error| self.explain(&error)),
            }
        }
    }

    fn explain(&self, error: &Error) -> io::Error {
        use io::ErrorKind::{AlreadyExists, NotFound, Other, PermissionDenied, Unsupported};
        let (kind, advice) = match error {
            Error::AlreadyExists { .. } | Error::Precondition { .. } => (AlreadyExists, ""),
            Error::NotFound { .. } => (NotFound, "; check that the bucket exists"),
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => (
                PermissionDenied,
                "; check the credentials, and their right to list, get, put and delete",
            ),
            Error::NotImplemented { .. } => (Unsupported, "; a backup needs conditional puts"),
            _ => (Other, "; check the URL, the endpoint and the credentials"),
        };
        // Only the last cause tells a refused connection from a bad certificate.
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        let mut message = error.to_string();
        if !message.contains(&root) {
            message = format!("{message}: {root}");
        }
        // The rest of a service's XML is request ids, and the request itself.
        if let Some((request, answer)) = message.split_once("<?xml") {
            let parts = ["Code", "Message"].map(|name| element(answer, name).unwrap_or_default());
            message = format!("{request}{}", parts.join(": ").trim_end_matches('.'));
        }
        let words = self.variables.redact(&message);
        let line = Vec::from_iter(words.split_whitespace()).join(" ");
        io::Error::new(kind, format!("{line}{advice}"))
    }
}

/// The first line of an element's text.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let text = xml.split_once(&format!("<{name}>"))?.1;
    text.split(['<', '\n']).next()
}

/// `call`, which moves `bytes`, unless it takes too long.
async fn in_time<T>(bytes: u64, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let limit = ANSWER_TIMEOUT + Duration::from_secs(bytes / BYTES_PER_SECOND_MIN);
    let late = |_| Error::Generic {
        store: TIMEOUT,
        source: format!("no answer in {} s", limit.as_secs()).into(),
    };
    tokio::time::timeout(limit, call).await.map_err(late)?
}

impl Bucket for BlockingBucket {
    fn url(&self) -> &str {
        &self.service.url
    }

    fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.run(|client| {
            let (path, length, bytes) = (self.path(name), bytes.len() as u64, bytes.clone());
            async move {
                let put = client.put_opts(&path, bytes.into(), PutMode::Create.into());
                in_time(length, put).await.map(drop)
            }
        })
    }

    fn get(&self, name: &str) -> io::Result<Bytes> {
        self.run(|client| {
            let path = self.path(name);
            async move {
                let found = in_time(0, client.get(&path)).await?;
                in_time(found.meta.size, found.bytes()).await
            }
        })
    }

    fn list(
        &self,
        folder: &str,
        after: Option<&str>,
        before: Option<&str>,
    ) -> io::Result<Vec<Object>> {
        let (path, is_ordered) = (self.path(folder), self.service.lists_in_order);
        let listed = self.run(|client| {
            let mut listing = match after {
                Some(after) => client.list_with_offset(Some(&path), &self.path(after)),
                None => client.list(Some(&path)),
            };
            let before = before.map(|before| self.path(before));
            async move {
                let mut listed = Vec::new();
                while let Some(meta) =
                    in_time(0, async { listing.next().await.transpose() }).await?
                {
                    if before.as_ref().is_none_or(|before| meta.location < *before) {
                        listed.push(meta);
                    } else if is_ordered {
                        break;
                    }
                }
                Ok(listed)
            }
        })?;
        let object = |meta: &ObjectMeta| {
            // What lies deeper belongs to a store whose prefix is inside this one's.
            let name = meta.location.filename()?;
            (meta.location == path.clone().join(name)).then(|| Object {
                name: format!("{folder}/{name}"),
                bytes: meta.size,
                created_micros: meta.last_modified.timestamp_micros().max(0).cast_unsigned(),
            })
        };
        Ok(listed.iter().filter_map(object).collect())
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        names.chunks(DELETES_PER_CALL).try_for_each(|names| {
            self.run(|client| {
                let paths = Vec::from_iter(names.iter().map(|name| Ok(self.path(name))));
                let mut deletes = client.delete_stream(stream::iter(paths).boxed());
                in_time(0, async move {
                    while let Some(deleted) = deletes.next().await {
                        match deleted {
                            Ok(_) | Err(Error::NotFound { .. }) => {}
                            Err(error) => return Err(error),
                        }
                    }
                    Ok(())
                })
            })
        })
    }
}

impl fmt::Debug for BlockingBucket {
    /// Leaves out the client, which has the credentials.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Bucket").field(&self.url()).finish()
    }
}

impl Drop for BlockingBucket {
    fn drop(&mut self) {
        // Dropping a runtime waits for its threads, which panics inside another runtime.
        (self.runtime.take().into_iter()).for_each(Runtime::shutdown_background);
    }
}
