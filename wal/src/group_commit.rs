//! The WAL's writer. It appends records, and does group commit: the threads that wait share one sync.

use std::collections::VecDeque;
use std::mem;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::SeqCst;
#[cfg(not(test))]
use std::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicU64};
use std::task::{Poll, Waker};

#[cfg(test)]
use shuttle::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicU64};

use crate::format::{FRAME_HEADER_BYTES, Position, SEAL, SYNC_MARK, SegmentId};
use crate::segment::{File, Segment, Unwritten};

/// A record's own frame header, a sync mark before and behind it, and the seal.
const ROOM_BYTES_PER_RECORD: u64 = 4 * FRAME_HEADER_BYTES as u64 + 2 * SYNC_MARK.len() as u64;
/// A full segment without a spare grows by this part of its size at a time.
const GROWTH_DIVISOR: u64 = 16;

/// What came of an append.
#[derive(Clone, Copy, Debug)]
pub struct Appended {
    /// The segment that took the record.
    pub segment: SegmentId,
    /// It is time to call [`WalWriter::add_spare`].
    pub wants_spare: bool,
}

/// When a record reaches its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// With the next sync, in one write for the whole group.
    Grouped,
    /// Before [`WalWriter::append`] returns, so that it survives a killed process.
    Immediate,
}

/// The writing end of the WAL.
///
/// Any thread may call any method, but appends must come in the order of their sequence numbers.
/// One waiter leads a sync for all records so far. The others sleep until the sync that covers them
/// ends, or until they are picked to lead it. The next sync is held back while more of the last one's
/// waiters have yet to run than there are cores, since their next records would just miss it.
/// After one failure nothing more is written or acknowledged.
pub struct WalWriter<F: File> {
    mode: Mode,
    state: Mutex<State<F>>,
    /// The waiters for even syncs and for odd ones. In one queue, each sync would wake the next
    /// group too, only for it to sleep again.
    queues: [Condvar; 2],
    /// The sequence number of the last record that is in its file. Raised under `state`.
    written: AtomicU64,
    /// The sequence number of the last record that is on disk. Raised under `state`.
    synced: AtomicU64,
}

struct State<F: File> {
    /// The current segment.
    tail: Unwritten<F>,
    /// Segments that were sealed since the last sync began.
    sealed: Vec<Unwritten<F>>,
    spares: VecDeque<Segment<F>>,
    /// The second buffer: one is filled while the other is written.
    idle_buffer: Vec<u8>,
    /// The length of the current segment's file.
    allocated_bytes: u64,
    /// The last record.
    appended: Progress,
    synced: Progress,
    /// What the sync that is under way covers.
    syncing: Option<Progress>,
    /// How many syncs have ended, and so the number of the one that is under way or next.
    syncs: u64,
    /// How many threads are in each queue, with those that are woken and have yet to run.
    queued: [usize; 2],
    cores: usize,
    wakers: Vec<(u64, Waker)>,
    failure: Option<F::Error>,
}

/// How far the WAL has come.
#[derive(Clone, Copy)]
struct Progress {
    sequence: u64,
    end: Position,
}

impl<F: File> WalWriter<F> {
    /// A WAL that begins in `first`, after the record numbered `last_sequence`. `cores` is how
    /// many threads can run at once.
    pub fn new(first: Segment<F>, last_sequence: u64, mode: Mode, cores: usize) -> Self {
        let tail = Unwritten::new(first);
        let start = Progress {
            sequence: last_sequence,
            end: tail.end(),
        };
        let state = State {
            allocated_bytes: tail.header.size_bytes.into(),
            tail,
            sealed: Vec::new(),
            spares: VecDeque::new(),
            idle_buffer: Vec::new(),
            appended: start,
            synced: start,
            syncing: None,
            syncs: 0,
            queued: [0; 2],
            cores,
            wakers: Vec::new(),
            failure: None,
        };
        Self {
            mode,
            state: Mutex::new(state),
            queues: [Condvar::new(), Condvar::new()],
            written: AtomicU64::new(last_sequence),
            synced: AtomicU64::new(last_sequence),
        }
    }

    /// Supplies the segment to go on in. Without one the current segment grows past its size, so
    /// a writer never waits for a file to be made. [`File::allocate`] must keep it under 4 GiB.
    pub fn add_spare(&self, spare: Segment<F>) {
        self.lock().spares.push_back(spare);
    }

    /// Seals the current segment and all spares, and goes on in `next`. No record may be between its
    /// [`reserve`](Self::reserve) and its [`append`](Self::append).
    pub fn skip_to(&self, next: Segment<F>) {
        let mut state = self.lock();
        for segment in mem::take(&mut state.spares).into_iter().chain([next]) {
            state.rotate_to(segment);
        }
    }

    /// Whether the current segment is half full and has none to follow it.
    pub fn wants_spare(&self) -> bool {
        self.lock().wants_spare()
    }

    /// Makes room on disk for the next record. An error leaves the WAL as it was, and usable, so a
    /// full disk refuses a record instead of cutting it short.
    pub fn reserve(&self, record_bytes: usize) -> Result<(), F::Error> {
        let state = &mut *self.lock();
        state.check()?;
        let needed_bytes = record_bytes as u64 + ROOM_BYTES_PER_RECORD;
        let end_bytes = |tail: &Unwritten<F>| u64::from(tail.end().offset) + needed_bytes;
        if end_bytes(&state.tail) > state.tail.header.size_bytes.into()
            && let Some(spare) = state.spares.pop_front()
        {
            state.rotate_to(spare);
        }
        if end_bytes(&state.tail) > state.allocated_bytes {
            let step_bytes = u64::from(state.tail.header.size_bytes) / GROWTH_DIVISOR;
            let grown_bytes = end_bytes(&state.tail).max(state.allocated_bytes + step_bytes);
            (state.tail.file).allocate(state.allocated_bytes..grown_bytes)?;
            state.allocated_bytes = grown_bytes;
        }
        Ok(())
    }

    /// Adds the record that room was just [reserved](Self::reserve) for. It may repeat the last
    /// `sequence`, and then only [`WalWriter::sync`] waits for it.
    pub fn append(&self, sequence: u64, record: &[u8]) -> Result<Appended, F::Error> {
        assert!(record != SEAL && record != SYNC_MARK, "a reserved record");
        let mut guard = self.lock();
        let state = &mut *guard;
        state.check()?;
        state.tail.push(record);
        let end = state.tail.end();
        state.appended = Progress { sequence, end };
        if self.mode == Mode::Immediate {
            let synced = state.synced.end;
            let written = (state.sealed.iter_mut().chain([&mut state.tail]))
                .try_for_each(|part| part.write(synced));
            if let Err(error) = written {
                state.failure = Some(error.clone());
                self.wake(guard);
                return Err(error);
            }
            self.written.store(sequence, SeqCst);
        }
        Ok(Appended {
            segment: state.tail.header.id,
            wants_spare: state.wants_spare(),
        })
    }

    /// Returns once the appended record numbered `sequence`, and all before it, are on disk.
    pub fn sync_through(&self, sequence: u64) -> Result<(), F::Error> {
        if self.synced() >= sequence {
            return Ok(());
        }
        let state = self.lock();
        let wanted = sequence.min(state.appended.sequence);
        self.sync_until(state, |progress| progress.sequence >= wanted)?;
        // A record that was never appended is not durable either.
        if self.synced() < sequence {
            self.check()?;
        }
        Ok(())
    }

    /// Returns once every record so far is on disk.
    pub fn sync(&self) -> Result<(), F::Error> {
        let state = self.lock();
        let wanted = state.appended.end;
        self.sync_until(state, |progress| progress.end >= wanted)
    }

    fn sync_until<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<F>>,
        is_enough: impl Fn(Progress) -> bool,
    ) -> Result<(), F::Error> {
        while !is_enough(state.synced) {
            state.check()?;
            if state.may_begin_sync() {
                return self.lead_sync(state);
            }
            let is_late = state.syncing.is_some_and(|under_way| !is_enough(under_way));
            let sync = state.syncs + u64::from(is_late);
            *of_sync(state.queued.each_mut(), sync) += 1;
            state = (self.queue(sync).wait(state)).unwrap_or_else(PoisonError::into_inner);
            let could_begin = state.may_begin_sync();
            *of_sync(state.queued.each_mut(), sync) -= 1;
            // The thread that ends the hold picks the next leader, since `wake` could not.
            if !could_begin && state.may_begin_sync() {
                self.queue(state.syncs).notify_one();
            }
        }
        Ok(())
    }

    fn queue(&self, sync: u64) -> &Condvar {
        of_sync(self.queues.each_ref(), sync)
    }

    /// Like [`WalWriter::sync_through`], but leaves the sync to another thread and wakes `waker` after.
    pub fn poll_synced(&self, sequence: u64, waker: &Waker) -> Poll<Result<(), F::Error>> {
        let mut state = self.lock();
        if self.synced() >= sequence {
            return Poll::Ready(Ok(()));
        }
        state.check()?;
        state.wakers.push((sequence, waker.clone()));
        Poll::Pending
    }

    /// The sequence number of the last record that would survive a killed process.
    pub fn written(&self) -> u64 {
        self.written.load(SeqCst)
    }

    /// The sequence number of the last record that would survive a power cut.
    pub fn synced(&self) -> u64 {
        self.synced.load(SeqCst)
    }

    /// Everything before this is on disk.
    pub fn synced_position(&self) -> Position {
        self.lock().synced.end
    }

    /// Fails every waiting and later writer with `error`, unless the WAL has failed already.
    pub fn fail(&self, error: F::Error) {
        let mut state = self.lock();
        state.failure.get_or_insert(error);
        self.wake(state);
    }

    /// The first failure, if there was one.
    pub fn check(&self) -> Result<(), F::Error> {
        self.lock().check()
    }

    fn lead_sync(&self, mut state: MutexGuard<'_, State<F>>) -> Result<(), F::Error> {
        let (sequence, synced, end) = (state.appended.sequence, state.synced.end, state.tail.end());
        state.syncing = Some(Progress { sequence, end });
        let mut sealed = mem::take(&mut state.sealed);
        let buffer = mem::take(&mut state.idle_buffer);
        let mut tail = state.tail.take(buffer);
        drop(state);

        let result = sealed.iter_mut().chain([&mut tail]).try_for_each(|part| {
            part.write(synced)?;
            part.file.sync()
        });

        let mut state = self.lock();
        (state.syncing, state.syncs) = (None, state.syncs + 1);
        // A failure elsewhere may already have been reported to writers of this group.
        let result = result.and_then(|()| state.check());
        match &result {
            Ok(()) => {
                state.synced = Progress { sequence, end };
                state.idle_buffer = tail.frames;
                self.written.fetch_max(sequence, SeqCst);
                self.synced.store(sequence, SeqCst);
                // With no later frame to say that this group was synced, corruption in it would
                // pass for a torn write. The group is durable even if the mark fails.
                if state.tail.end() == end {
                    state.tail.push(SYNC_MARK);
                    state.failure = state.tail.write(end).err();
                }
            }
            Err(error) => _ = state.failure.get_or_insert_with(|| error.clone()),
        }
        self.wake(state);
        result
    }

    /// Called after a sync or a failure.
    fn wake(&self, mut state: MutexGuard<'_, State<F>>) {
        let (has_failed, next_sync) = (state.failure.is_some(), state.syncs);
        let may_begin_sync = state.may_begin_sync();
        let settled = if has_failed { u64::MAX } else { self.synced() };
        let wakers: Vec<_> = state
            .wakers
            .extract_if(.., |(sequence, _)| *sequence <= settled)
            .collect();
        drop(state);
        // Unless the next sync is held back, its leader is woken first, so that the disk does not wait.
        if has_failed {
            self.queue(next_sync).notify_all();
        } else if may_begin_sync {
            self.queue(next_sync).notify_one();
        }
        // All of them, since one may have taken the wake-up of a later leader in the same queue.
        self.queue(next_sync.wrapping_sub(1)).notify_all();
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }

    fn lock(&self) -> MutexGuard<'_, State<F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F: File> State<F> {
    fn rotate_to(&mut self, next: Segment<F>) {
        self.tail.push(SEAL);
        self.allocated_bytes = next.header.size_bytes.into();
        let sealed = mem::replace(&mut self.tail, Unwritten::new(next));
        self.sealed.push(sealed);
    }

    fn may_begin_sync(&self) -> bool {
        self.syncing.is_none() && of_sync(self.queued, self.syncs.wrapping_sub(1)) <= self.cores
    }

    fn wants_spare(&self) -> bool {
        self.spares.is_empty() && self.tail.end().offset >= self.tail.header.size_bytes / 2
    }

    fn check(&self) -> Result<(), F::Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

fn of_sync<T>([even, odd]: [T; 2], sync: u64) -> T {
    if sync.is_multiple_of(2) { even } else { odd }
}
