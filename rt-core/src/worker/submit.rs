//! How a new or woken task reaches a queue, and why its scheduler is still there.
//!
//! A task holds no reference count on its scheduler, which would be a write to shared memory at
//! each spawn. The scheduler outlives its unfinished tasks instead. A thread is *inside* its
//! [`runners`](Scheduler::runners) or [`injectors`](Scheduler::injectors) while it holds a guard of
//! that count.
//!
//! 1. A task is admitted only by a thread that is inside `runners` or `injectors`.
//! 2. An admitted task is always queued, being polled inside `runners`, or in a list of owned tasks.
//! 3. The scheduler holds itself until shutdown has seen both of those vacant and every queue and
//!    such list empty. If that never happens, it is leaked.
//! 4. A task may finish the moment it is queued, so an injector stays inside until it has finished
//!    with the scheduler.

use std::ptr::NonNull;

use rt_task::{JoinHandle, Schedule, Task, spans};

use super::{index_in, with_own};
use crate::queue::Arrival;
use crate::scheduler::Scheduler;
use crate::scheduler::thread_token::ThreadToken;

/// Other crates' tests expect the words before the colon.
pub(crate) const NO_LOCAL_CONTEXT: &str = "`spawn_local` called from outside of a `task::LocalSet` \
    or `runtime::LocalRuntime`: call it inside `LocalSet::run_until`, or use `spawn` for a future \
    that is `Send`";

/// Sends a woken task to the scheduler that owns it. Only that scheduler's workers run it, so the list
/// of owned tasks that it is in is one of theirs.
#[derive(Clone, Copy)]
struct ToOwner;

impl Schedule for ToOwner {
    #[inline]
    fn schedule(self, task: Task) {
        requeue(task);
    }
}

fn requeue(task: Task) {
    let scheduler = task.owner().cast::<Scheduler>();
    with_own(scheduler, |worker| match worker {
        Some(worker) => worker.schedule(task),
        None => inject_woken(scheduler, task),
    });
}

/// Takes a pointer, because the scheduler may be freed before this returns.
#[inline(never)]
fn inject_woken(scheduler: *const Scheduler, task: Task) {
    // SAFETY: `task` is unfinished (rules 2 and 3), and then the guard takes over (rule 4).
    let scheduler = unsafe { scheduler.as_ref() }.expect("a task that is woken has waited");
    let _guard = scheduler.injectors.force();
    scheduler.outside.wakes.note(&task);
    scheduler.observers.woken(None, &task);
    scheduler.inject(Arrival::Woken, task);
}

/// Queues a new task, or returns it if shutdown has begun (rule 1).
fn admit(scheduler: &Scheduler, task: Task) -> Option<Task> {
    if scheduler.is_closed() {
        return Some(task);
    }
    with_own(scheduler, |worker| {
        match worker {
            Some(worker) => worker.admit(task),
            None => match scheduler.injectors.enter() {
                Some(_guard) => inject_new(scheduler, task),
                None => return Some(task),
            },
        }
        None
    })
}

/// For a caller inside `injectors`.
#[inline(never)]
fn inject_new(scheduler: &Scheduler, task: Task) {
    scheduler.observers.spawned(None, &task);
    scheduler.inject(Arrival::Spawned, task);
}

/// Spawns `future`. After shutdown its handle resolves as cancelled.
#[inline]
#[track_caller]
pub(crate) fn spawn<F>(scheduler: &Scheduler, future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    // SAFETY: the reference outlasts the call.
    unsafe { spawn_at(scheduler.into(), future) }
}

/// Like [`spawn`].
///
/// # Safety
/// The scheduler stays alive until the call runs user code, as it does to drop a refused future.
#[inline]
#[track_caller]
pub(crate) unsafe fn spawn_at<F>(scheduler: NonNull<Scheduler>, future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    let (task, handle) = rt_task::spawn(future, ToOwner);
    // SAFETY: the caller's promise. A subscriber is user code, so the scheduler is held across it.
    let held = spans::is_on().then(|| unsafe { scheduler.as_ref() }.to_arc());
    if held.is_some() {
        task.open_span::<F>("task");
    }
    // SAFETY: the caller's promise. A refused task is dropped after this borrow has ended.
    drop(admit(unsafe { scheduler.as_ref() }, task));
    handle
}

/// Spawns `future`, or gives it back if shutdown has begun.
#[inline]
#[track_caller]
pub(crate) fn try_spawn<F>(
    scheduler: &Scheduler,
    future: F,
    keep: impl FnOnce(JoinHandle<F::Output>),
) -> Result<(), F>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    // A thread that holds a worker is inside `runners`, and stays there whatever `keep` does.
    let _guard = match index_in(scheduler) {
        _ if scheduler.is_closed() => return Err(future),
        Some(_) => None,
        None => match scheduler.injectors.enter() {
            None => return Err(future),
            guard => guard,
        },
    };
    let (task, handle) = rt_task::spawn(future, ToOwner);
    task.open_span::<F>("task");
    keep(handle);
    with_own(scheduler, |worker| match worker {
        Some(worker) => worker.admit(task),
        None => inject_new(scheduler, task),
    });
    Ok(())
}

/// Spawns `future`, and panics unless this is a `LocalRuntime` on its own thread.
#[inline]
#[track_caller]
pub(crate) fn spawn_local<F: Future + 'static>(
    scheduler: &Scheduler,
    future: F,
) -> JoinHandle<F::Output> {
    assert!(scheduler.config.local_to == Some(ThreadToken::current()), "{NO_LOCAL_CONTEXT}");
    // SAFETY: a `LocalRuntime` is not `Send`, and only its `block_on` and its destructor run or
    // drop its tasks.
    let (task, handle) = unsafe { rt_task::spawn_local(future, ToOwner) };
    task.open_span::<F>("local");
    drop(admit(scheduler, task));
    handle
}

/// Makes a task that is not admitted: only our worker may poll it, inside `runners` (rule 1).
#[track_caller]
pub(super) fn stand_in(
    future: impl Future<Output = ()> + Send + 'static,
) -> (Task, JoinHandle<()>) {
    let (task, handle) = rt_task::spawn(future, ToOwner);
    (task.stand_in(), handle)
}
