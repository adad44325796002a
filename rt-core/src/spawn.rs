//! The functions that act on the current runtime.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use rt_task::park::Driving;
use rt_task::{JoinHandle, box_if_large};

use crate::handle::{Handle, context};
use crate::local_set;
use crate::worker;
use crate::worker::submit::{self, NO_LOCAL_CONTEXT};

/// Starts `future` as a task on the current runtime.
///
/// The future is never polled inside this call, so it is safe under a lock. The task runs whether
/// or not the handle is awaited, and dropping the handle does not cancel it. Once shutdown has begun
/// the future is dropped inside this call, and the handle resolves as cancelled.
///
/// # Panics
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    box_if_large!(future: F => spawn_on_current(future))
}

/// Spawns without cloning the current `Handle`.
#[inline]
#[track_caller]
fn spawn_on_current<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    // With no unwinding path that needs its address, the future can be built in its cell.
    let future = ManuallyDrop::new(future);
    let Some(scheduler) = context::with_handle(|handle| NonNull::from(&*handle.scheduler)) else {
        drop(ManuallyDrop::into_inner(future));
        context::no_runtime()
    };
    // SAFETY: the context holds the scheduler, and only user code can change the context.
    unsafe { submit::spawn_at(scheduler, ManuallyDrop::into_inner(future)) }
}

/// Starts a future that need not be `Send`, on the current [`LocalSet`](crate::LocalSet) or
/// [`LocalRuntime`](crate::LocalRuntime). It is polled and dropped only on this thread.
///
/// # Panics
/// Outside both.
#[inline]
#[track_caller]
pub fn spawn_local<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + 'static,
    F::Output: 'static,
{
    box_if_large!(future: F => match local_set::current() {
        Some(set) => set.spawn(future),
        None => match Handle::try_current() {
            Ok(runtime) => submit::spawn_local(&runtime.scheduler, future),
            Err(_) => panic!("{NO_LOCAL_CONTEXT}"),
        },
    })
}

/// Runs a closure that may block on the current runtime's blocking pool.
///
/// Threads start on demand, up to [`max_blocking_threads`](crate::Builder::max_blocking_threads).
/// Past that, jobs queue in order of [priority](crate::Priority) and this call still returns at once, since blocking its caller
/// would stall a worker. A job can be aborted only until it starts.
///
/// # Panics
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn spawn_blocking<F, R>(f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    Handle::current().spawn_blocking(f)
}

/// Runs a closure that may block on this thread, while another thread takes over its worker.
///
/// The closure can borrow from the task, and can call `block_on` and `blocking_*` methods. It has no
/// budget. The rest of the task, such as other arms of a `join!`, waits for it. Outside a runtime it
/// is simply called.
///
/// The other thread counts towards [`max_blocking_threads`](crate::Builder::max_blocking_threads). At
/// that cap, the worker waits for one to come free.
///
/// # Panics
/// On the thread that runs a `current_thread` runtime's tasks, since no other could, and for the same
/// reason inside a `LocalSet`.
#[track_caller]
pub fn block_in_place<F, R>(f: F) -> R
where
    F: FnOnce() -> R,
{
    if !Driving::is_active() {
        return f();
    }
    assert!(
        !worker::with_current(|at| at.is_some_and(|at| at.scheduler.is_current_thread())),
        "`block_in_place` needs a multi-thread runtime: on `current_thread`, use `spawn_blocking`"
    );
    assert!(
        !local_set::is_in_task(),
        "`block_in_place` would stall every task of this `LocalSet`: use `spawn_blocking`"
    );
    worker::with_current(|worker| match worker {
        Some(worker) => worker.hand_off(|| Driving::suspend(f)),
        None => Driving::suspend(f),
    })
}

/// The index, from zero, of the worker that this thread holds. It can change at any `.await`.
pub fn worker_index() -> Option<usize> {
    worker::with_current(|worker| worker.map(|worker| worker.index))
}
