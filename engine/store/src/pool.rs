//! Threads for what async callers must not do on their own: they start on demand, and end when idle.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// For work that may take long, so that a few slow jobs do not hold up the rest.
const THREADS_MAX: usize = 16;
const IDLE_MAX: Duration = Duration::from_secs(1);

/// No job waits for a lock on a thread, so none waits for a job that has no thread yet.
pub(crate) struct Pools {
    /// Operations and batches that had to wait, each in its container's [`Lane`].
    pub(crate) writes: Arc<Pool>,
    /// Closures and scripts.
    pub(crate) transactions: Arc<Pool>,
    /// Steps of queries and feeds.
    pub(crate) reads: Arc<Pool>,
}

impl Default for Pools {
    fn default() -> Self {
        Self {
            writes: Pool::new("lumbung-write"),
            transactions: Pool::new("lumbung-closure"),
            reads: Pool::new("lumbung-read"),
        }
    }
}

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    name: &'static str,
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    /// By rank, and then by arrival.
    jobs: BTreeMap<(u64, u64), Job>,
    arrivals: u64,
    threads: usize,
    running_jobs: usize,
}

impl Pool {
    fn new(name: &'static str) -> Arc<Self> {
        Arc::new(Self {
            name,
            state: Mutex::default(),
            has_job: Condvar::new(),
        })
    }

    /// Has a thread run `job`, which must not panic. Jobs of a lower `rank` begin first.
    pub(crate) fn run(self: &Arc<Self>, rank: u64, job: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.arrivals += 1;
        let place = (rank, state.arrivals);
        state.jobs.insert(place, Box::new(job));
        if state.threads >= THREADS_MAX.min(state.running_jobs + state.jobs.len()) {
            self.has_job.notify_one();
            return;
        }
        state.threads += 1;
        drop(state);
        let (pool, builder) = (self.clone(), thread::Builder::new().name(self.name.into()));
        if let Err(error) = builder.spawn(move || pool.work(IDLE_MAX)) {
            tracing::warn!(%error, "a thread cannot be started, so its caller does the work");
            self.work(Duration::ZERO);
        }
    }

    /// Has a thread run `work`, after the jobs so far.
    pub(crate) fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Promise<T> {
        let promise = Promise::new();
        let own = promise.clone();
        self.run(u64::MAX, move || {
            own.keep(catch_unwind(AssertUnwindSafe(work)))
        });
        promise
    }

    /// Runs the job of this `rank` on the caller's thread, if it still waits for one.
    pub(crate) fn run_now(&self, rank: u64) {
        let mut state = self.state.lock();
        let places = (rank, 0)..=(rank, u64::MAX);
        let found = state.jobs.extract_if(places, |_, _| true).next();
        drop(state);
        found.into_iter().for_each(|(_, job)| job());
    }

    fn work(&self, idle_max: Duration) {
        let mut state = self.state.lock();
        loop {
            if let Some((_, job)) = state.jobs.pop_first() {
                state.running_jobs += 1;
                MutexGuard::unlocked(&mut state, job);
                state.running_jobs -= 1;
            } else if self.has_job.wait_for(&mut state, idle_max).timed_out()
                && state.jobs.is_empty()
            {
                state.threads -= 1;
                return;
            }
        }
    }
}

/// One container's waiting writes. They run one at a time, which keeps their order, and so a
/// container that is slowed takes one thread from the others at most.
#[derive(Default)]
pub(crate) struct Lane {
    /// By rank. `None` while the lane is neither running nor in a pool's queue.
    jobs: Mutex<Option<BTreeMap<u64, Job>>>,
    /// Each write that waits for room holds a clone.
    stalled: Arc<()>,
}

impl Lane {
    /// Like [`Pool::run`]. No two jobs may have one `rank`.
    pub(crate) fn run(
        self: &Arc<Self>,
        pool: &Arc<Pool>,
        rank: u64,
        job: impl FnOnce() + Send + 'static,
    ) {
        let mut jobs = self.jobs.lock();
        let was_idle = jobs.is_none();
        jobs.get_or_insert_default().insert(rank, Box::new(job));
        drop(jobs);
        if was_idle {
            self.clone().queue(pool);
        }
    }

    fn queue(self: Arc<Self>, pool: &Arc<Pool>) {
        let own = pool.clone();
        pool.run(u64::MAX, move || {
            while let Some(job) = self.next_job() {
                job();
                if !own.state.lock().jobs.is_empty() {
                    return self.queue(&own);
                }
            }
        });
    }

    fn next_job(&self) -> Option<Job> {
        let mut jobs = self.jobs.lock();
        jobs.take_if(|jobs| jobs.is_empty());
        Some(jobs.as_mut()?.pop_first()?.1)
    }

    /// Marks the lane as stalled until the result is dropped.
    pub(crate) fn stall(&self) -> Arc<()> {
        self.stalled.clone()
    }

    /// Whether writes wait for room. Later ones queue behind them, to keep their order.
    pub(crate) fn is_stalled(&self) -> bool {
        Arc::strong_count(&self.stalled) > 1
    }
}

/// A value that a job will give, or the panic that it ends in. Clones are one and the same.
pub(crate) struct Promise<T>(Arc<(Mutex<Slot<T>>, Condvar)>);

struct Slot<T> {
    value: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

impl<T> Promise<T> {
    pub(crate) fn new() -> Self {
        let (value, waker) = (None, None);
        Self(Arc::new((
            Mutex::new(Slot { value, waker }),
            Condvar::new(),
        )))
    }

    pub(crate) fn keep(self, value: thread::Result<T>) {
        let mut slot = self.0.0.lock();
        slot.value = Some(value);
        let waker = slot.waker.take();
        drop(slot);
        self.0.1.notify_one();
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.0.0.lock().value.is_some()
    }

    pub(crate) fn wait(&self) -> T {
        let mut slot = self.0.0.lock();
        loop {
            match slot.value.take() {
                Some(value) => return value.unwrap_or_else(|panic| resume_unwind(panic)),
                None => self.0.1.wait(&mut slot),
            }
        }
    }
}

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Future for Promise<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let mut slot = self.0.0.lock();
        let Some(value) = slot.value.take() else {
            slot.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        Poll::Ready(value.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
