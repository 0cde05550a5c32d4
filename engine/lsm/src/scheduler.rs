//! Runs background tasks: on threads of their own, or one step at a time for a caller who must be
//! able to replay a run.
//!
//! It is fair. On threads no task waits for another, so a long compaction delays neither a sync
//! nor an expiry. Stepped by hand, the tasks take turns.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, TryRecvError, bounded, select};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};

/// Tells a task that there may be work. Clones wake the same task.
#[derive(Clone)]
pub(crate) struct Wakeup(Sender<()>, Receiver<()>);

impl Default for Wakeup {
    fn default() -> Self {
        let (sender, receiver) = bounded(1);
        Self(sender, receiver)
    }
}

impl Wakeup {
    pub(crate) fn wake(&self) {
        // A full channel means that the task has been woken already.
        _ = self.0.try_send(());
    }
}

/// Background work that is done in bounded steps.
pub(crate) struct Task {
    pub(crate) name: &'static str,
    pub(crate) threads: usize,
    /// How long it rests when it has found no work or has failed, unless it is woken.
    pub(crate) interval: Duration,
    pub(crate) wakeup: Wakeup,
    /// Takes a step, and returns whether there was one to take.
    pub(crate) step: Box<dyn Fn() -> Result<bool> + Send + Sync>,
}

pub(crate) struct Scheduler {
    has_threads: bool,
    tasks: Mutex<Vec<Arc<Task>>>,
    /// The task whose turn comes first in the next [`Scheduler::step`].
    turn: AtomicUsize,
    /// Shared by each step that runs on a thread, so that taking it whole waits for them.
    running: Arc<RwLock<()>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Nothing is ever sent. Dropping the sender stops the threads.
    stop: (Mutex<Option<Sender<()>>>, Receiver<()>),
}

impl Scheduler {
    pub(crate) fn new(has_threads: bool) -> Self {
        let (sender, receiver) = bounded(0);
        Self {
            has_threads,
            tasks: Mutex::default(),
            turn: AtomicUsize::new(0),
            running: Arc::default(),
            threads: Mutex::default(),
            stop: (Mutex::new(Some(sender)), receiver),
        }
    }

    /// An error names `owner`, the store or the bucket that the task works for.
    pub(crate) fn add(&self, task: Task, owner: &Path) -> Result<()> {
        let task = Arc::new(task);
        self.tasks.lock().push(task.clone());
        for _ in (0..task.threads).filter(|_| self.has_threads) {
            let (task, running, stop) = (task.clone(), self.running.clone(), self.stop.1.clone());
            let builder = thread::Builder::new().name(format!("lumbung-{}", task.name));
            let spawned = builder.spawn(move || run(&task, &running, &stop));
            let thread = spawned.map_err(|cause| Error::io("start a thread for", owner, cause))?;
            self.threads.lock().push(thread);
        }
        Ok(())
    }

    /// Takes one step of the next task that has work. Returns whether there was one.
    pub(crate) fn step(&self) -> Result<bool> {
        let tasks = self.tasks.lock().clone();
        let turns = tasks.iter().enumerate().cycle();
        for (turn, task) in turns.skip(self.turn.load(SeqCst)).take(tasks.len()) {
            self.turn.store(turn + 1, SeqCst);
            if (task.step)()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns once the steps that are running now have ended.
    pub(crate) fn wait_for_running_steps(&self) {
        drop(self.running.write());
    }

    /// Ends the threads, each after its step, and drops the tasks.
    pub(crate) fn stop(&self) {
        self.stop.0.lock().take();
        let threads = std::mem::take(&mut *self.threads.lock());
        // A waker that the sync thread runs may drop the store's last handle, and so get here.
        let others =
            (threads.into_iter()).filter(|other| other.thread().id() != thread::current().id());
        others.for_each(|other| _ = other.join());
        self.tasks.lock().clear();
    }
}

fn run(task: &Task, running: &RwLock<()>, stop: &Receiver<()>) {
    let mut last_error = None;
    while stop.try_recv() == Err(TryRecvError::Empty) {
        let stepped = {
            let _running = running.read();
            (task.step)()
        };
        match stepped {
            Err(Error::Closed | Error::Stopped(_)) => return,
            Err(error) => {
                // A full disk fails every try, so only a new kind of failure is logged.
                let kind = std::mem::discriminant(&error);
                if last_error.replace(kind) != Some(kind) {
                    tracing::warn!(task = task.name, %error, "background work failed, and will be tried again");
                }
                _ = stop.recv_timeout(task.interval);
            }
            Ok(true) => last_error = None,
            Ok(false) => select! {
                recv(task.wakeup.1) -> _ => {}
                recv(stop) -> _ => {}
                default(task.interval) => {}
            },
        }
    }
}
