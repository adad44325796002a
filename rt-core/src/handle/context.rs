//! The runtime that the current thread is inside.
//!
//! The thread-local has no destructor, so it works in other thread-locals' destructors.

#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use rt_task::PriorityGuard;

use super::Handle;

struct Context {
    handle: ManuallyDrop<RefCell<Option<Handle>>>,
    /// How many `EnterGuard`s are alive.
    depth: Cell<usize>,
}

rt_task::loom::thread_local! {
    static CONTEXT: Context = const {
        Context {
            handle: ManuallyDrop::new(RefCell::new(None)),
            depth: Cell::new(0),
        }
    };
}

/// Calls `read` with the current runtime, if there is one. `read` must not enter or leave a runtime.
#[inline]
pub(crate) fn with_handle<R>(read: impl FnOnce(&Handle) -> R) -> Option<R> {
    CONTEXT.with(|context| context.handle.borrow().as_ref().map(read))
}

pub(crate) const NO_RUNTIME: &str = "there is no runtime on this thread: call this inside \
    `block_on` or a task, or enter a runtime first with `Handle::enter`";

#[cold]
#[track_caller]
pub(crate) fn no_runtime() -> ! {
    panic!("{NO_RUNTIME}")
}

/// Keeps a runtime current on this thread. See [`Handle::enter`].
#[must_use = "the runtime is current only while the guard lives"]
pub struct EnterGuard<'a> {
    /// Has the destructor, so that the guard may be dropped after the handle that it came from.
    _entry: Entry,
    _priority: Option<PriorityGuard>,
    /// `Sync`, but not `Send`.
    _thread: PhantomData<(&'a Handle, MutexGuard<'static, ()>)>,
}

struct Entry {
    outer: Option<Handle>,
    depth: usize,
}

impl<'a> EnterGuard<'a> {
    pub(crate) fn new(handle: &'a Handle) -> Self {
        CONTEXT.with(|context| {
            // A task that is polled inside passes its own priority on, through `Handle::current` too.
            let outer = context
                .handle
                .replace(Some(Handle { scheduler: handle.scheduler.clone(), priority: None }));
            context.depth.update(|depth| depth + 1);
            let _entry = Entry { outer, depth: context.depth.get() };
            Self { _entry, _priority: handle.lend_priority(), _thread: PhantomData }
        })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let (left, depth) = CONTEXT.with(|context| {
            (context.handle.replace(self.outer.take()), context.depth.replace(self.depth - 1))
        });
        drop(left);
        assert!(
            depth == self.depth || std::thread::panicking(),
            "`EnterGuard`s were dropped out of order: drop them in the reverse order of entering"
        );
    }
}

impl fmt::Debug for EnterGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnterGuard").finish_non_exhaustive()
    }
}
