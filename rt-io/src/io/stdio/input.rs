//! The standard input: one read at a time, whose outcome goes to whichever handle asks next.

#![forbid(unsafe_code)]

use std::io::{self, Read, Result};
use std::mem::take;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rt_blocking::Pool;
use rt_core::driver;
use rt_task::budget::{self, Wait};

use super::process::{if_closed, streams};
use crate::io::ReadBuf;
use crate::mutex::lock;
use crate::offload::{DEFAULT_MAX_CHUNK, never_ran};
use crate::runtime::shutdown::JobShutdownWatch;
use crate::sys::blocking::wait_for_input;
use crate::sys::retry::retrying;
use crate::sys::stdio::STD_STREAMS;

/// How long a paused clock waits for a read before it jumps. The first applies if the descriptor is
/// readable. The second applies if it is not, since the standard library's buffer may still have input.
const CLOCK_TIMEOUTS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(50));

#[derive(Default)]
pub(super) struct SharedStdin(Mutex<StdinState>);

#[derive(Default)]
struct StdinState {
    /// The thread that reads. It starts at the first read, and ends once no handle and no read is left.
    pool: Option<Pool>,
    handles: usize,
    last_id: u64,
    is_reading: bool,
    /// By the handle's id.
    waiters: Vec<(u64, Waker)>,
    bytes: Vec<u8>,
    /// The part of `bytes` that no caller has had.
    unconsumed: Range<usize>,
    /// The end, or the error, that a read met and no caller has had.
    stop: Option<Result<()>>,
}

/// The state of one `Stdin` handle.
pub(super) struct StdinReader {
    input: &'static SharedStdin,
    id: u64,
    /// While a job waits for input.
    shutdown: JobShutdownWatch,
}

// No user code runs in the middle of an update, so a panic cannot leave it inconsistent.
impl UnwindSafe for StdinReader {}
impl RefUnwindSafe for StdinReader {}

impl StdinReader {
    pub(super) fn new() -> Self {
        let input = &streams().input;
        let mut state = lock(&input.0);
        state.handles += 1;
        state.last_id += 1;
        Self { input, id: state.last_id, shutdown: JobShutdownWatch::default() }
    }

    fn is_inherited(&self) -> bool {
        !std::ptr::eq(self.input, &streams().input)
    }

    /// Asks for no more than `buf` has room for.
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        if self.is_inherited() {
            *self = Self::new();
        }
        let mut poll = self.poll_input(cx, buf);
        if poll.is_pending() {
            poll = self.shutdown.poll(cx).map(Err);
        }
        if poll.is_ready() {
            self.shutdown = JobShutdownWatch::default();
        }
        poll
    }

    fn poll_input(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            if buf.remaining() == 0 {
                return Poll::Ready(Ok(()));
            }
            // These two are declared first, so that neither is dropped under the lock.
            let (waker, _stale);
            waker = cx.waker().clone();
            let mut state = lock(&self.input.0);
            if !state.unconsumed.is_empty() {
                let count = state.unconsumed.len().min(buf.remaining());
                buf.put_slice(&state.bytes[state.unconsumed.start..][..count]);
                state.unconsumed.start += count;
                return Poll::Ready(Ok(()));
            }
            if let Some(stop) = state.stop.take() {
                return Poll::Ready(stop);
            }
            if !state.is_reading {
                let len = buf.remaining().min(DEFAULT_MAX_CHUNK);
                self.input.start(&mut state, len, hold_paused_clock())?;
            }
            _stale = state.remove_waiter(self.id);
            state.waiters.push((self.id, waker));
            Poll::Pending
        })
    }
}

impl Drop for StdinReader {
    fn drop(&mut self) {
        if self.is_inherited() {
            // It is registered in the parent's poller, which a forked child must not change.
            std::mem::forget(take(&mut self.shutdown));
        } else {
            let mut state = lock(&self.input.0);
            state.handles -= 1;
            let _waker = state.remove_waiter(self.id);
            unlock(state);
        }
    }
}

impl SharedStdin {
    fn start(
        &'static self,
        state: &mut StdinState,
        len: usize,
        hold: Option<Sender<()>>,
    ) -> Result<()> {
        let mut bytes = take(&mut state.bytes);
        let pool = state.pool.get_or_insert_with(|| {
            // A thread that ended sooner would be left unjoined if the process then exited.
            let pool = Pool::builder().max_threads(1).keep_alive(Duration::MAX);
            pool.thread_name_fn(|| "rt-stdin".into()).build()
        });
        let mut job = pool.spawn(move || {
            bytes.resize(len.max(bytes.len()), 0);
            let result = read(&mut bytes[..len]);
            self.store(bytes, result);
            drop(hold);
        });
        // The job needs the lock to end, so it can only have been refused a thread.
        job.try_join().transpose().map_err(never_ran)?;
        state.is_reading = true;
        Ok(())
    }

    fn store(&self, bytes: Vec<u8>, result: Result<usize>) {
        let mut state = lock(&self.0);
        (state.bytes, state.is_reading) = (bytes, false);
        match result {
            Ok(count @ 1..) => state.unconsumed = 0..count,
            stop => state.stop = Some(stop.map(drop)),
        }
        let waiters = take(&mut state.waiters);
        unlock(state);
        let wakers = waiters.into_iter().map(|(_, waker)| waker);
        budget::waking_as(Wait::Blocking, || wakers.for_each(rt_task::wake_contained));
    }
}

impl StdinState {
    fn remove_waiter(&mut self, id: u64) -> Option<Waker> {
        let at = self.waiters.iter().position(|waiter| waiter.0 == id)?;
        Some(self.waiters.remove(at).1)
    }
}

/// Unlocks, and frees what is no longer needed.
fn unlock(mut state: MutexGuard<'_, StdinState>) {
    if state.handles == 0 && !state.is_reading {
        if state.unconsumed.is_empty() {
            state.bytes = Vec::new();
        }
        let _joined_after_unlocking = state.pool.take();
        drop(state);
    }
}

/// A paused clock must not jump past input that has already come. It waits only for its runtime's
/// own jobs, so this starts one, which ends when the result is dropped.
fn hold_paused_clock() -> Option<Sender<()>> {
    driver::with_current(|runtime, _| {
        driver::is_paused(runtime).then(|| {
            let is_ready = STD_STREAMS[0].has_input();
            let timeout = if is_ready { CLOCK_TIMEOUTS.0 } else { CLOCK_TIMEOUTS.1 };
            let (hold, released) = mpsc::channel();
            driver::blocking_pool(runtime).spawn(move || released.recv_timeout(timeout));
            hold
        })
    })?
}

fn read(buf: &mut [u8]) -> Result<usize> {
    let descriptor = &STD_STREAMS[0];
    let raw = descriptor.raw();
    let mut read = |std: Option<io::StdinLock<'_>>| match std {
        Some(mut std) => std.read(buf),
        None => if_closed((&*raw).read(buf), 0),
    };
    retrying(|| descriptor.locked(|| io::stdin().lock(), &mut read), || wait_for_input(&raw))
}
