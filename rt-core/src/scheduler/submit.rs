//! How a new or woken task reaches a queue, and why its pointer to the scheduler is valid.
//!
//! A task holds no count on its scheduler, which would be a write to shared memory at each spawn.
//! The scheduler outlives its unfinished tasks instead:
//!
//! 1. A task is admitted only by a thread inside the `runners` or the `injectors` gate, or that
//!    holds a seat in the lobby.
//! 2. An admitted task is always queued, being polled inside `runners`, or listed in a roster.
//! 3. The scheduler holds itself until shutdown has seen both gates vacant and every queue and
//!    roster empty. If that never happens, it is leaked.
//! 4. A task may finish the moment it is queued, so an injector stays inside its gate until it has
//!    finished with the scheduler.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use rt_task::{JoinHandle, Schedule, Task};

use super::Scheduler;
use super::gate::Pass;
use crate::context;

#[derive(Clone, Copy)]
struct Home(NonNull<Scheduler>);

// SAFETY: it stands for a `&Scheduler`, which is `Send`.
unsafe impl Send for Home where Scheduler: Sync {}
// SAFETY: as for `Send`.
unsafe impl Sync for Home where Scheduler: Sync {}

impl Schedule for Home {
    #[inline]
    fn schedule(self, task: Task) {
        requeue(self, task);
    }
}

fn requeue(home: Home, task: Task) {
    context::with_worker(|worker| match worker {
        Some(worker) if ptr::eq(worker.scheduler, home.0.as_ptr()) => worker.schedule(task),
        _ => inject_woken(home, task),
    });
}

/// Takes a pointer, because the scheduler may be freed before this returns.
#[inline(never)]
fn inject_woken(home: Home, task: Task) {
    // SAFETY: `task` is unfinished (rules 2 and 3), and then the pass takes over (rule 4).
    let scheduler = unsafe { home.0.as_ref() };
    let _pass = scheduler.injectors.force();
    scheduler.observe(|observer| observer.woken(None, task.label()));
    scheduler.inject(task);
}

/// Proves that this thread is inside `injectors` or, if it has no pass, inside `runners`.
struct Admission<'a> {
    scheduler: &'a Scheduler,
    _pass: Option<Pass<'a>>,
}

impl Admission<'_> {
    #[inline(always)]
    fn queue(&self, task: Task) {
        let scheduler = self.scheduler;
        context::with_worker(|worker| match worker {
            Some(worker) if ptr::eq(worker.scheduler, scheduler) => worker.admit(task),
            _ => {
                scheduler.observe(|observer| observer.spawned(None, task.label()));
                scheduler.inject(task);
            }
        });
    }
}

impl Scheduler {
    /// For a caller inside one of the gates.
    #[inline]
    pub(crate) fn inject(&self, task: Task) {
        self.injected.push(task);
        self.notify();
    }

    /// The right to queue a new task, unless shutdown has begun (rule 1).
    #[inline(always)]
    fn admission(&self) -> Option<Admission<'_>> {
        if self.is_closed() {
            return None;
        }
        let _pass = match self.current_worker() {
            Some(_) => None,
            None => Some(self.injectors.enter()?),
        };
        Some(Admission { scheduler: self, _pass })
    }

    #[inline(always)]
    fn may_use_lobby(&self) -> bool {
        self.is_current_thread()
            && self.current_worker().is_none()
            && self.injected.is_empty()
            && !self.is_attended()
    }

    /// Queues a new task, or returns it if shutdown has begun.
    fn admit(&self, task: Task) -> Option<Task> {
        let Some(admission) = self.admission() else { return Some(task) };
        admission.queue(task);
        None
    }

    /// Spawns `future`. After shutdown its handle resolves as cancelled.
    #[inline]
    #[track_caller]
    pub(crate) fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let (task, handle) = rt_task::spawn(future, Home(self.into()));
        drop(self.admit(task));
        handle
    }

    /// Spawns `future`, or gives it back if shutdown has begun.
    #[inline]
    #[track_caller]
    pub(crate) fn try_spawn<F>(
        &self,
        future: F,
        keep: impl FnOnce(JoinHandle<F::Output>),
    ) -> Result<(), F>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let mut seat = self.may_use_lobby().then(|| self.lobby.seat()).flatten();
        let admission = if seat.is_none() { self.admission() } else { None };
        if seat.is_none() && admission.is_none() {
            return Err(future);
        }
        let (task, handle) = rt_task::spawn(future, Home(self.into()));
        // Whatever this does, the thread stays inside the gate that it is in.
        keep(handle);
        match &mut seat {
            Some(seat) => seat.fill(task),
            None => admission.expect("there is one or the other").queue(task),
        }
        Ok(())
    }

    /// Spawns `future`, and panics unless this is a `LocalRuntime` on its own thread.
    #[inline]
    #[track_caller]
    pub(crate) fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
    {
        assert!(
            self.config.local_to == Some(context::thread_token()),
            "{}",
            crate::spawn::NO_LOCAL_CONTEXT
        );
        // SAFETY: a `LocalRuntime` is not `Send`, and only its `block_on` and its destructor run or
        // drop its tasks.
        let (task, handle) = unsafe { rt_task::spawn_local(future, Home(self.into())) };
        drop(self.admit(task));
        handle
    }

    /// Makes a task that is not admitted: only our worker may poll it, inside `runners` (rule 1).
    #[track_caller]
    pub(crate) fn stand_in(
        &self,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> (Task, JoinHandle<()>) {
        let (task, handle) = rt_task::spawn(future, Home(self.into()));
        (task.stand_in(), handle)
    }
}

/// Spawns `future` on the current runtime, without taking a count on that.
#[inline]
#[track_caller]
pub(crate) fn spawn_on_current<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    // With no unwinding path that needs its address, the future can be built in its cell.
    let future = ManuallyDrop::new(future);
    let Some(home) = context::with_handle(|handle| Home((&*handle.scheduler).into())) else {
        drop(ManuallyDrop::into_inner(future));
        context::no_runtime()
    };
    let (task, handle) = rt_task::spawn(ManuallyDrop::into_inner(future), home);
    // SAFETY: the context still holds the scheduler, as no user code has run since we looked. A
    // refused task's destructor is such code, and runs after this borrow has ended.
    drop(unsafe { home.0.as_ref() }.admit(task));
    handle
}
