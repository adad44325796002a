//! The runtime and the worker that the current thread is inside.
//!
//! None of these thread-locals has a destructor, so they work in other thread-locals' destructors.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::MutexGuard;

use crate::Handle;
use crate::worker::Worker;

struct Context {
    handle: ManuallyDrop<RefCell<Option<Handle>>>,
    /// How many `EnterGuard`s are alive.
    depth: Cell<usize>,
    worker: Cell<*const ()>,
}

rt_task::loom::thread_local! {
    static CONTEXT: Context = const {
        Context {
            handle: ManuallyDrop::new(RefCell::new(None)),
            depth: Cell::new(0),
            worker: Cell::new(ptr::null()),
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

/// Calls `read` with the worker that this thread holds.
#[inline(always)]
pub(crate) fn with_worker<R>(read: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
    let worker = CONTEXT.with(|context| context.worker.get()).cast::<Worker<'_>>();
    // SAFETY: `as_worker`, further up this stack, borrows the worker for as long as it is set, and
    // `read` can keep neither the reference nor its lifetime.
    read(unsafe { worker.as_ref() }.filter(|worker| worker.is_held()))
}

/// Runs `run` with `worker` as this thread's worker.
pub(crate) fn as_worker<R>(worker: &Worker<'_>, run: impl FnOnce() -> R) -> R {
    struct Restore(*const ());
    impl Drop for Restore {
        fn drop(&mut self) {
            CONTEXT.with(|context| context.worker.set(self.0));
        }
    }
    let _outer =
        Restore(CONTEXT.with(|context| context.worker.replace(ptr::from_ref(worker).cast())));
    run()
}

/// Tells live threads apart. Unlike `ThreadId`, it allocates nothing on a C program's threads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ThreadToken(usize);

pub(crate) fn thread_token() -> ThreadToken {
    CONTEXT.with(|context| ThreadToken(ptr::from_ref(context).addr()))
}

/// Keeps a runtime current on this thread. See [`Handle::enter`].
#[must_use = "the runtime is current only while the guard lives"]
pub struct EnterGuard<'a> {
    /// Has the destructor, so that the guard may be dropped after the handle that it came from.
    _entry: Entry,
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
            let outer = context.handle.replace(Some(handle.clone()));
            context.depth.update(|depth| depth + 1);
            Self { _entry: Entry { outer, depth: context.depth.get() }, _thread: PhantomData }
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
