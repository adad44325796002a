//! Keeping a current-thread runtime's fibers on the thread that started them.
//!
//! Such a runtime is run by whichever thread waits for it, and its tasks are dropped by whichever
//! shuts it down. But a fiber may keep the address of a thread-local across a wait. So while the
//! runtime has suspended fibers, it is *bound* to their thread:
//!
//! 1. No other thread runs it. One that waits for it sleeps until it is released.
//! 2. A shutdown that finds the bound thread running it only aborts the fibers. That thread ends
//!    them before it returns to the host, and the last of them begins the real shutdown.
//! 3. A bound thread that exits ends its fibers first.
//! 4. A shutdown that finds the bound thread in the host's own code cannot wait for it, as that may
//!    be waiting for the shutdown. Only then do fibers end on another thread. Rule 3 keeps the
//!    bound thread from exiting meanwhile, so any address of its `errno` that they have kept is
//!    valid.

use std::mem;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rt_sync::Notify;
use rt_task::spin::SpinLock;
use rt_task::{AbortHandle, Id};
use rustc_hash::FxHashMap;

use super::Runtime;
use super::threads::this_thread;

const NOBODY: u64 = 0;
/// The capacity that the map of fibers keeps once it is empty.
const KEPT_FIBERS: usize = 4096;

pub(crate) struct Affinity {
    /// The bound thread, or [`NOBODY`]. It is written under the lock, by a thread that is running
    /// the runtime or shutting it down. So a thread that is running it reads the latest value.
    thread: AtomicU64,
    state: SpinLock<BoundFibers>,
    released: Notify,
}

#[derive(Default)]
struct BoundFibers {
    fibers: FxHashMap<Id, AbortHandle>,
    /// The bound thread is inside [`Affinity::drive`].
    is_driving: bool,
    /// Somebody may be waiting for `released`.
    is_awaited: bool,
}

impl Affinity {
    pub(crate) fn new() -> Self {
        Self {
            thread: NOBODY.into(),
            state: SpinLock::new(BoundFibers::default()),
            released: Notify::new(),
        }
    }

    /// Whether the runtime is bound to this thread.
    #[inline]
    pub(crate) fn is_here(&self) -> bool {
        matches!(self.thread.load(Relaxed), thread if thread != NOBODY && thread == this_thread())
    }

    /// Whether it is bound to another.
    #[inline]
    pub(crate) fn is_elsewhere(&self) -> bool {
        matches!(self.thread.load(Relaxed), thread if thread != NOBODY && thread != this_thread())
    }

    /// Adds the fiber that is being polled and gives its id, unless shutdown has begun.
    pub(crate) fn bind(&self, runtime: &Runtime) -> Option<Id> {
        let task = AbortHandle::current().expect("this is a task");
        let id = task.id();
        let mut state = self.state.lock();
        if runtime.is_closed() {
            return None;
        }
        state.fibers.insert(id, task);
        state.is_driving = true;
        self.thread.store(this_thread(), Relaxed);
        Some(id)
    }

    /// Takes out a fiber whose function has returned.
    pub(crate) fn unbind(&self, runtime: &Runtime, task: Id) {
        let mut state = self.state.lock();
        state.fibers.remove(&task);
        if !state.fibers.is_empty() {
            return;
        }
        state.fibers.shrink_to(KEPT_FIBERS);
        self.thread.store(NOBODY, Relaxed);
        let is_awaited = mem::take(&mut state.is_awaited);
        let owes_shutdown = mem::take(&mut state.is_driving) && runtime.is_closed();
        drop(state);
        if is_awaited {
            self.released.notify_waiters();
        }
        if owes_shutdown {
            runtime.core.shutdown_within(Some(Duration::ZERO));
        }
    }

    /// Ends once the runtime has been bound to no thread.
    pub(crate) async fn released(&self) {
        let mut released = pin!(self.released.notified());
        released.as_mut().enable();
        let is_bound = {
            let mut state = self.state.lock();
            state.is_awaited = true;
            !state.fibers.is_empty()
        };
        if is_bound {
            released.await;
        }
    }

    /// Calls `run`, which runs the runtime's tasks on this thread.
    #[inline]
    pub(crate) fn drive<R>(&self, runtime: &Runtime, run: impl FnOnce() -> R) -> R {
        if self.is_here() {
            self.state.lock().is_driving = true;
        }
        let result = run();
        if self.is_here() {
            self.leave(runtime);
        }
        result
    }

    fn leave(&self, runtime: &Runtime) {
        let mut state = self.state.lock();
        if runtime.is_closed() {
            drop(state);
            self.end_fibers(runtime);
        } else {
            state.is_driving = false;
        }
    }

    fn abort_fibers(&self) {
        let fibers: Vec<_> = self.state.lock().fibers.values().cloned().collect();
        fibers.iter().for_each(AbortHandle::abort);
    }

    /// Cancels the fibers, and runs the runtime until they have returned.
    pub(crate) fn end_fibers(&self, runtime: &Runtime) {
        self.abort_fibers();
        runtime.core.block_on(self.released());
    }

    /// For a shutdown that has closed the runtime. Returns whether the fibers' thread is going to end
    /// them (rule 2).
    pub(crate) fn delegate_shutdown(&self) -> bool {
        let is_driving = self.state.lock().is_driving;
        if is_driving {
            self.abort_fibers();
        }
        is_driving
    }
}
