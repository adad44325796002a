//! Blocking a thread on a future, and knowing which threads must not block.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

pub use crate::base::spinner::{Spinner, WAKE_UP};
use crate::loom::atomic::AtomicU8;
use crate::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::loom::{Condvar, Mutex};
use crate::{budget, cache};

crate::loom::thread_local! {
    static DRIVING: Cell<bool> = const { Cell::new(false) };
    static SPINNER: Cell<Spinner> = const { Cell::new(Spinner::new()) };
}

/// Marks the thread as one that drives futures, and so must not block, until it is dropped.
#[derive(Debug)]
pub struct Driving(PhantomData<*mut ()>);

impl Driving {
    /// Marks the thread, or returns `None` if it is marked already.
    pub fn begin() -> Option<Self> {
        if DRIVING.with(|driving| driving.replace(true)) {
            return None;
        }
        cache::open();
        Some(Self(PhantomData))
    }

    /// Whether the thread is marked.
    #[inline]
    pub fn is_active() -> bool {
        DRIVING.with(Cell::get)
    }

    /// Runs `run` with the mark lifted and no budget.
    pub fn suspend<R>(run: impl FnOnce() -> R) -> R {
        struct Resume(bool);
        impl Drop for Resume {
            fn drop(&mut self) {
                DRIVING.with(|driving| driving.update(|marked| marked || self.0));
            }
        }
        let _resume = Resume(DRIVING.with(Cell::take));
        cache::trim();
        budget::suspend(run)
    }
}

impl Drop for Driving {
    fn drop(&mut self) {
        DRIVING.with(|driving| driving.set(false));
        cache::close();
    }
}

/// Panics, at the caller's line, if this thread drives futures.
#[inline]
#[track_caller]
pub fn assert_may_block() {
    assert!(
        !Driving::is_active(),
        "cannot block a thread that runs async tasks: `.await` the async form of this call, or \
         move the call into `spawn_blocking` or `block_in_place`"
    );
}

/// Blocks the thread until `future` completes. It needs no runtime and has no budget.
///
/// # Panics
/// Inside a task or a runtime's `block_on`.
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    assert_may_block();
    let mut future = pin!(future);
    let mut poll =
        |waker: &Waker| budget::suspend(|| future.as_mut().poll(&mut Context::from_waker(waker)));
    // Most blocking calls need not wait, and then need no parker.
    if let Poll::Ready(output) = poll(Waker::noop()) {
        return output;
    }
    let parker = Parker::new();
    loop {
        match poll(parker.waker()) {
            Poll::Ready(output) => return output,
            Poll::Pending => parker.park(None),
        };
    }
}

/// Lets one thread sleep until a [`Waker`] is woken.
pub struct Parker {
    signal: Arc<Signal>,
    waker: Waker,
    /// Only one thread may sleep on it.
    _not_sync: PhantomData<Cell<()>>,
}

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const WOKEN: u8 = 2;

/// The sleeper stores `ASLEEP` under the lock, which it keeps until it waits. A waker that replaces
/// `ASLEEP` passes through the lock before it notifies, so its notification finds the sleeper waiting.
struct Signal {
    state: AtomicU8,
    lock: Mutex<()>,
    condvar: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Release) == ASLEEP {
            crate::as_wake_up(|| {
                drop(self.lock.lock());
                self.condvar.notify_one();
            });
        }
    }
}

impl Parker {
    /// A parker that has not been woken.
    pub fn new() -> Self {
        let state = AtomicU8::new(AWAKE);
        let signal = Arc::new(Signal { state, lock: Mutex::new(()), condvar: Condvar::new() });
        Self { waker: Waker::from(Arc::clone(&signal)), signal, _not_sync: PhantomData }
    }

    /// The waker that ends the current or the next [`park`](Self::park).
    #[inline]
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Waits for a wake, spinning first if that has lately paid on this thread. Returns false if
    /// `deadline` came first.
    pub fn park(&self, deadline: Option<Instant>) -> bool {
        if !self.is_woken() {
            let mut spinner = SPINNER.with(Cell::get);
            spinner.spin(|| self.is_woken());
            SPINNER.with(|cell| cell.set(spinner));
        }
        self.sleep(deadline)
    }

    /// Like [`park`](Self::park) with no spin, for when every processor has work.
    #[inline]
    pub fn sleep(&self, deadline: Option<Instant>) -> bool {
        if !self.is_woken() {
            self.wait(deadline);
        }
        self.signal.state.swap(AWAKE, Acquire) == WOKEN
    }

    fn wait(&self, deadline: Option<Instant>) {
        let Signal { state, lock, condvar } = &*self.signal;
        cache::trim();
        let mut guard = lock.lock();
        // This fails if a wake came first, which ends the wait at once.
        let _ = state.compare_exchange(AWAKE, ASLEEP, Relaxed, Relaxed);
        condvar.wait_until(&mut guard, deadline, |()| self.is_woken());
    }

    /// Whether the next park would end at once.
    #[inline]
    pub fn is_woken(&self) -> bool {
        self.signal.state.load(Relaxed) == WOKEN
    }
}

impl Default for Parker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Parker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parker").finish_non_exhaustive()
    }
}
