//! The worker that this thread holds.
//!
//! The thread-local has no destructor, so it works in other thread-locals' destructors.

use std::cell::Cell;
use std::ptr;

use super::Worker;
use crate::scheduler::Scheduler;

rt_task::loom::thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// Calls `read` with the worker that this thread holds.
#[inline(always)]
pub(crate) fn with_current<R>(read: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
    let worker = CURRENT.with(Cell::get).cast::<Worker<'_>>();
    // SAFETY: `Worker::as_current`, further up this stack, borrows the worker for as long as it is
    // set, and `read` can keep neither the reference nor its lifetime.
    read(unsafe { worker.as_ref() }.filter(|worker| worker.is_held()))
}

/// Calls `read` with the worker of `scheduler` that this thread holds.
#[inline(always)]
pub(crate) fn with_own<R>(
    scheduler: *const Scheduler,
    read: impl FnOnce(Option<&Worker<'_>>) -> R,
) -> R {
    with_current(|worker| read(worker.filter(|worker| ptr::eq(worker.scheduler, scheduler))))
}

/// The index of the worker of `scheduler` that this thread holds.
#[inline]
pub(crate) fn index_in(scheduler: &Scheduler) -> Option<usize> {
    with_own(scheduler, |worker| Some(worker?.index))
}

impl Worker<'_> {
    /// Runs `run` with this as the thread's worker.
    pub(crate) fn as_current<R>(&self, run: impl FnOnce() -> R) -> R {
        struct Restore(*const (), bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
                rt_task::clock::set_counted(self.1);
            }
        }
        let outer = CURRENT.with(|current| current.replace(ptr::from_ref(self).cast()));
        let _restore = Restore(outer, rt_task::clock::is_counted());
        self.choose_clock();
        run()
    }
}
